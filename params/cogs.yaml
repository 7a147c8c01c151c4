# Sentences to logical forms, whose conjuncts can stand in any order. Run it from the data folder.
your_pairs: cogs/train.tsv.gz
your_validation: cogs/dev.tsv.gz
your_test: cogs/test.tsv.gz
your_source_column: 1
your_target_column: 2
your_extra: orders
your_batching: sorted  # as the committed records have it
