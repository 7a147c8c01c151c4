# COGS in the study of targets, again with mixed batches. Nothing else differs.
profile: laptop
study_name: laptop-cogs-mixed
target_data: [cogs]
target_batching: mixed
