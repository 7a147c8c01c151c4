# The paper's data and sizes, for a GPU. Data and paraphrasers are downloaded.
# For CFQ, the paper gives only the layers, heads, batch size and learning rate. The rest follows
# CFQ's own baseline. For translation, the vocabulary, batch unit, schedule and final beam are ours.
profile: paper
engine: opennmt
workers: 1

cfq_splits: [mcd1, pooled]
cfq_factors: [1, 10, 100]
cfq_held_out_size: 2000
cfq_curve_size: 2000
cfq_thresholds: [20, 30, 42, 80]
cfq_smoothing: 5
cfq_beam: 1
cfq_max_length: 256
cfq_layers: 2
cfq_width: 128
cfq_heads: 16
cfq_feed_forward: 2048
cfq_dropout: 0.1
cfq_attention_dropout: 0.1
cfq_batch_size: 1024
cfq_batch_unit: examples
cfq_accumulate: 1
cfq_steps: 35000
cfq_warmup_steps: 1000
cfq_learning_rate: 0.0005
cfq_schedule: constant
cfq_validate_every: 250

mt_data: wmt16
mt_percents: [2, 4, 6, 8, 10]
mt_paraphrases: 4
mt_paraphrase_beam: 2
mt_references: 10
mt_validation_references: 10
mt_reference_trips: 25
mt_reference_beam: 5
mt_beam: 5
mt_vocabulary: sentencepiece
mt_vocabulary_size: 16000
mt_max_length: 200
mt_layers: 3
mt_width: 512
mt_heads: 8
mt_feed_forward: 2048
mt_dropout: 0.1
mt_attention_dropout: 0.1
mt_label_smoothing: 0.1
mt_batch_size: 2048
mt_batch_unit: tokens
mt_accumulate: 3
mt_steps: 100000
mt_warmup_steps: 4000
mt_initial_learning_rate: 0.00002
mt_learning_rate: 0.001
mt_schedule: inverse_sqrt
mt_validate_every: 1000

paraphraser: pretrained
paraphraser_steps: 1500
paraphraser_there: facebook/wmt19-en-ru
paraphraser_back: facebook/wmt19-ru-en

linking_engine: torch
linking_data: [scan, geo, adv, geography, advising, translation]
linking_models: [rnn, cnn, transformer]
linking_links: [none, inductive, deductive, deductive_variants]
linking_ablations:
  [samples2, samples8, samples32, primitives1, primitives2, primitives3,
   contexts0, contexts1, contexts10, contexts50, unprompted]
linking_further_models: [rnn, cnn, transformer]
linking_link_percent: 0
linking_test_size: 0
linking_curve_size: 1000
linking_scan_steps: 94000
linking_geo_steps: 3200
linking_adv_steps: 20000
linking_rnn_layers: 1
linking_cnn_layers: 10
linking_transformer_layers: 2
linking_rnn_learning_rate: 0.0001
linking_cnn_learning_rate: 0.0001
linking_transformer_learning_rate: 0.0001
linking_width: 512
linking_heads: 8
linking_feed_forward: 2048
linking_dropout: 0.5
linking_batch_size: 128
linking_accumulate: 1
linking_warmup_steps: 0
linking_schedule: constant
linking_max_gradient_norm: 5.0
linking_validate_every: 1000
