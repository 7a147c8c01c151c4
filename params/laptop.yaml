# Real data and small models, for two CPU cores. Its records are in figures/laptop/.
# The sizes were chosen on validation, without extra targets. CFQ's batch and learning rate are four
# times and twice the tuned ones, for every arm. A CFQ step takes four small sorted batches.
profile: laptop
precision: fp32

cfq_splits: [mcd1]
cfq_seen_size: 2000
cfq_held_out_size: 2000
cfq_curve_size: 500
cfq_thresholds: [10, 15, 20, 42, 80]
cfq_max_length: 160
cfq_width: 128
cfq_feed_forward: 256
cfq_heads: 8
cfq_batch_size: 64
cfq_batching: sorted
cfq_accumulate: 4
cfq_steps: 4000
cfq_warmup_steps: 300
cfq_learning_rate: 0.003
cfq_validate_every: 200

beyond_steps: 8000
beyond_triples_steps: 4500

mt_data: multi30k
mt_vocabulary: sentencepiece
mt_vocabulary_size: 4000
mt_max_length: 100
mt_layers: 2
mt_width: 128
mt_feed_forward: 512
mt_batch_size: 1000
mt_batching: sorted
mt_steps: 3000
mt_warmup_steps: 300
mt_learning_rate: 0.003
mt_validate_every: 250

paraphraser_steps: 15000

linking_engine: torch
linking_data: [scan, geo, adv, geography, advising, translation]
linking_models: [rnn, cnn, transformer]
linking_further_models: [cnn]
linking_ablations:
  [samples2, samples8, primitives1, primitives2, primitives3,
   contexts0, contexts1, contexts10, unprompted]
linking_order_factors: [1, 10]
linking_pilot_seeds: [1]
linking_batching: sorted
linking_link_percent: 6
linking_scan_steps: 8000
linking_geo_steps: 3000
linking_adv_steps: 6000
linking_validate_every: 500
