# Word problems to expressions. SVAMP itself is the file dev.csv. Run it from the data folder.
your_pairs: svamp/train.csv.gz
your_test: svamp/dev.csv.gz
your_source_column: Question
your_target_column: Equation
your_forms: arithmetic
# As the committed records have them:
your_batching: sorted
your_split_by: position
