# The paper's CFQ model, batch size and learning rate, for its first 3,000 steps on MCD1.
# It needs a GPU.
profile: paper
study_name: paper-model
only: [cfq]
seeds: [1, 2, 3]
engine: torch

cfq_splits: [mcd1]
cfq_seen_size: 2000
cfq_curve_size: 500
cfq_thresholds: [20, 42, 80]
cfq_smoothing: 3
cfq_steps: 3000
cfq_validate_every: 100
