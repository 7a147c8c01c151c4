# The map's runs, but for those that Figure 3 and the controls already have.
profile: laptop
seeds: [1, 2, 3]
only: [cfq/mcd1/arbitrary/x100, cfq/mcd1/*/1000, cfq/mcd1/*/10000]
cfq_map_sizes: [1000, 10000, 0]
