# English to French, where some sentences have several translations. Run it from the data folder.
your_pairs: tatoeba/fra.txt.gz
your_extra: rows
# As the committed records have them:
your_batching: sorted
your_split_by: position
