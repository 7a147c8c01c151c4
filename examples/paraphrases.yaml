# Sentences in two aligned files. The profile's paraphraser rewords the targets.
your_pairs: example:sentences.src
your_targets: example:sentences.tgt
your_extra: paraphrases
