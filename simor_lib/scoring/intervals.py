"""Intervals for a score on a sampled test set, and for the difference between two arms."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.stats import binomtest, t

RESAMPLES = 1000
Rows = NDArray[np.int32]  # a run's statistics: a row for each test item
Total = Callable[[NDArray[np.int64], int], float]  # the score, from the rows' sums and their number


def wilson(percent: float, items: int) -> tuple[float, float]:
    """The 95% interval of a percentage of items that are right. It does not cover seeds."""
    found = binomtest(round(percent * items / 100), items).proportion_ci(method="wilson")
    return 100 * found.low, 100 * found.high


def percent_right(sums: NDArray[np.int64], items: int) -> float:
    return 100 * float(sums[0]) / items


class Difference(NamedTuple):
    mean: float
    low: float  # both are NaN with one seed
    high: float


def paired_difference(
    pairs: Sequence[tuple[Rows, Rows]], total: Total, resamples: int = RESAMPLES
) -> Difference:
    """The second run's score less the first's, over a pair of runs for each seed, at 95%.

    The interval covers both seeds and test items. Its variance is the seeds' variance of the mean,
    plus that of a bootstrap that draws the same items for every run. Noise that is particular to
    one seed on one item is in both, so the interval errs on the wide side. The degrees of freedom
    are Welch and Satterthwaite's.
    """
    rows = np.array(pairs, dtype=np.int64)  # seed, arm, item, statistic
    seeds, _, items, _ = rows.shape

    def differences(weights: NDArray[np.int64]) -> list[float]:
        return [total(second, items) - total(first, items) for first, second in weights @ rows]

    each = differences(np.ones(items, dtype=np.int64))
    mean = float(np.mean(each))
    if seeds < 2:
        return Difference(mean, np.nan, np.nan)
    rng = np.random.RandomState(0)
    draws = (np.bincount(rng.randint(items, size=items), minlength=items) for _ in range(resamples))
    of_items = np.var([np.mean(differences(weights)) for weights in draws], ddof=1)
    of_seeds = np.var(each, ddof=1) / seeds
    if not (variance := of_seeds + of_items):
        return Difference(mean, mean, mean)
    freedom = variance**2 / (of_seeds**2 / (seeds - 1) + of_items**2 / max(items - 1, 1))
    half = float(t.ppf(0.975, freedom) * np.sqrt(variance))
    return Difference(mean, mean - half, mean + half)
