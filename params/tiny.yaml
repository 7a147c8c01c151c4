# The demo, cut down for the tests. Its models learn very little.
profile: tiny

cfq_train_size: 500
cfq_held_out_size: 30
cfq_test_size: 30
cfq_curve_size: 20
cfq_layers: 1
cfq_width: 32
cfq_feed_forward: 64
cfq_steps: 120
cfq_warmup_steps: 10
cfq_learning_rate: 0.01
cfq_schedule: constant
cfq_validate_every: 40

mt_train_size: 300
mt_test_size: 20
mt_width: 32
mt_feed_forward: 64
mt_steps: 60
mt_warmup_steps: 10
mt_learning_rate: 0.01
mt_validate_every: 30

paraphraser_steps: 250

linking_test_size: 30
linking_curve_size: 20
linking_held_out_percent: 0.2
linking_scan_steps: 60
linking_geo_steps: 60
linking_adv_steps: 60
linking_width: 32
linking_feed_forward: 64
linking_warmup_steps: 10
linking_validate_every: 30

target_seeds: [1]
target_steps: 20

your_curve_size: 20
your_held_out_size: 30
your_rivals: []
your_layers: 1
your_width: 32
your_feed_forward: 64
your_steps: 60
your_warmup_steps: 10
your_learning_rate: 0.01
your_validate_every: 30
