# Every step of the study on generated data, in minutes and with no network.
# These are also the defaults: other profiles list only what they change.
# docs/parameters.md explains each one.
profile: demo
study_name: ""
data_dir: ""
out_dir: ""
mirror: ""
seeds: [1]
data_seed: 0
only: ["*"]
engine: torch
device: auto
precision: auto
workers: 2
threads: 1

cfq_splits: [generated]
cfq_augmentation: order
cfq_factors: [1, 10, 100]
cfq_train_size: 0
cfq_held_out_size: 400
cfq_test_size: 0
cfq_curve_size: 200
cfq_match: order
cfq_thresholds: [20, 42, 80]
cfq_smoothing: 3
cfq_beam: 1
cfq_vocabulary: word
cfq_vocabulary_size: 1000
cfq_max_length: 50
cfq_layers: 2
cfq_width: 64
cfq_heads: 4
cfq_feed_forward: 128
cfq_dropout: 0.0
cfq_attention_dropout: 0.0
cfq_label_smoothing: 0.0
cfq_batch_size: 32
cfq_batch_unit: examples
cfq_accumulate: 1
cfq_steps: 2000
cfq_warmup_steps: 100
cfq_initial_learning_rate: 0.0
cfq_learning_rate: 0.003
cfq_schedule: linear
cfq_validate_every: 100

mt_data: generated
mt_percents: [20, 40, 60, 80, 100]
mt_train_size: 0
mt_test_size: 0
mt_paraphrases: 4
mt_paraphrase_beam: 2
mt_references: 10
mt_validation_references: 1
mt_reference_trips: 25
mt_reference_beam: 5
mt_beam: 5
mt_vocabulary: word
mt_vocabulary_size: 1000
mt_max_length: 20
mt_layers: 1
mt_width: 64
mt_heads: 4
mt_feed_forward: 128
mt_dropout: 0.1
mt_attention_dropout: 0.0
mt_label_smoothing: 0.1
mt_batch_size: 400
mt_batch_unit: tokens
mt_accumulate: 1
mt_steps: 800
mt_warmup_steps: 100
mt_initial_learning_rate: 0.00002
mt_learning_rate: 0.005
mt_schedule: linear
mt_validate_every: 100

paraphraser: trained
paraphraser_steps: 1500
paraphraser_there: facebook/wmt19-en-ru
paraphraser_back: facebook/wmt19-ru-en
paraphraser_there_prompt: ""
paraphraser_back_prompt: ""
paraphraser_max_length_ratio: 1.5
