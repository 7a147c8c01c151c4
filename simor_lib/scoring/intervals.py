"""Intervals for a score on a sampled test set. They cover the draw of items, and not of seeds."""

from scipy.stats import binomtest


def wilson(percent: float, items: int) -> tuple[float, float]:
    """The 95% interval of a percentage of items that are right."""
    found = binomtest(round(percent * items / 100), items).proportion_ci(method="wilson")
    return 100 * found.low, 100 * found.high
