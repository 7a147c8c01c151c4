# Figure 3 with laptop's model, trained for longer. A run takes 70 minutes of a Zen 5 core with
# -p precision bf16, which is slow on processors that lack the instructions for it.
profile: laptop
study_name: laptop-long
only: [cfq/mcd1/order/*]
seeds: [1, 2, 3]

cfq_factors: [1, 100]
cfq_curve_size: 1000
cfq_thresholds: [20, 35, 42, 80]
cfq_dropout: 0.1
cfq_batching: mixed
cfq_batch_size: 256
cfq_accumulate: 1
cfq_steps: 16000
cfq_learning_rate: 0.0015
cfq_schedule: constant
cfq_validate_every: 250
