# English to French, where some sentences have several translations. Run it from the data folder.
your_pairs: tatoeba/fra.txt.gz
your_extra: rows
your_batching: sorted  # as the committed records have it
