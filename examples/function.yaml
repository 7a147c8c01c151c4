# Sums of products, reordered by a function.
your_pairs: example:sums.tsv
your_extra: example:sums.py:commuted
