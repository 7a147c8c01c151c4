# The whole study whose records are in figures/laptop/: the laptop profile, with controls and seeds.
profile: laptop
cfq_controls: [arbitrary, fresh, variables, entities]
cfq_tenfold_steps: 3000
mt_controls: [duplicates, descriptions]
other_paraphraser: google/flan-t5-base

arm_seeds:
  cfq/*/triples: [1, 2, 3, 4, 5, 6, 7, 8]
  cfq/*/order/*: [1, 2, 3, 4, 5]
  cfq: [1, 2, 3]
  mt: [1, 2, 3]
  linking/geo/cnn/*/orders*: [2, 3, 4, 5, 6]
  linking/geo/cnn/*: [1, 2, 3, 4, 5, 6]
  linking/scan/cnn/none: [1, 2, 3, 4, 5, 6]
  linking/scan/cnn/*ductive: [1, 2, 3, 4, 5, 6]
  linking/scan/cnn/*/contexts1: [1, 2, 3, 4, 5, 6]
