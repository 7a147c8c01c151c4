# Restaurant descriptions, each in several people's words. Run it from the data folder.
# Its answer is in figures/e2e-example/.
your_pairs: e2e/trainset.csv.gz
your_validation: e2e/devset.csv.gz
your_test: e2e/testset_w_refs.csv.gz
your_source_column: mr
your_target_column: ref
your_extra: rows
your_batching: sorted  # as the committed records have it
