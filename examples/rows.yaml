# Sentences with up to four wordings, each in a row of its own.
your_pairs: example:wordings.jsonl
your_extra: rows
your_metric: bleu
