# The set model and Figure 3's Transformer, unchanged, on two splits that neither was designed on.
profile: laptop
study_name: laptop-splits
only: [cfq/*/triples, cfq/*/order/x1]
seeds: [1, 2, 3]

cfq_splits: [mcd2-partial, mcd3-partial]
cfq_factors: [1]
