# Questions to SPARQL, whose variables can have any names.
your_pairs: example:queries.tsv
your_extra: renamings
your_variables: '\?\w+'
