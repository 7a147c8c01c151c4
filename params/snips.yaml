# Do shuffled JSON keys help a pretrained decoder? Run it from the data folder. Each line of the
# files has one of SNIPS's commands, a tab, and {"name": its intent, "arguments": {slot: text, …}}.
# The slots stand in the command's order. Its records are in figures/snips-lora/.
study_name: snips-lora
your_pairs: snips/train.tsv.gz
your_test: snips/dev.tsv.gz
your_extra: orders
your_rivals: []
your_held_out_size: 60

your_model: HuggingFaceTB/SmolLM2-135M-Instruct
your_lora_rank: 8
your_max_length: 120
your_learning_rate: 0.001
your_batch_size: 8
your_steps: 240
your_warmup_steps: 20
your_validate_every: 60
