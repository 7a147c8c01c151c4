# Which target should I train on? The plan's seven studies on real data, in about 16 hours of two
# cores. Its records are in figures/laptop-targets/.
profile: laptop
target_data: [cfq-1000, cfq-10000, cfq-all, e2e, tatoeba, cogs, svamp]
