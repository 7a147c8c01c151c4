# Figure 3 at the paper's size, on MCD1. It needs a GPU, and goes on from its checkpoints.
profile: paper
study_name: figure3
only: [cfq]
seeds: [1, 2, 3]
engine: torch
threads: 2

cfq_splits: [mcd1]
cfq_seen_size: 2000
cfq_curve_size: 1000
cfq_thresholds: [20, 35, 42, 80]
cfq_smoothing: 3
cfq_validate_every: 500
