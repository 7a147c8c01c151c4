# Word problems to expressions. SVAMP itself is the file dev.csv. Run it from the data folder.
your_pairs: svamp/train.csv.gz
your_test: svamp/dev.csv.gz
your_source_column: Question
your_target_column: Equation
your_forms: arithmetic
your_batching: sorted  # as the committed records have it
