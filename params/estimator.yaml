# Is the model a one-to-many estimator? This is the part of the plan that has run. Its records are
# in figures/laptop-estimator/.
profile: laptop
estimator_data: [cfq, cmudict, tatoeba, e2e]
only: [cfq/one, cfq/many, cmudict, tatoeba, e2e]
