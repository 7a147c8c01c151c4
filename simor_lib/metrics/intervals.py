"""Intervals for scores and their differences, over test items or over seeds."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit  # scipy.stats takes a second to import, in every worker

RESAMPLES = 1000
BLOCK = 2**20  # weights
Rows = NDArray[np.int32]  # a run's statistics: a row for each test item
Floats = NDArray[np.float64]
Total = Callable[[Floats, int], float]  # the score, from the rows' sums and their number


def percent_right(sums: Floats, items: int) -> float:
    """A second statistic, if there is one, is what each item's first is out of."""
    return 100 * float(sums[0]) / float(sums[1] if len(sums) > 1 else items)


class Difference(NamedTuple):
    mean: float
    low: float  # both are NaN with one seed
    high: float

    def within(self, least: float, most: float) -> "Difference":
        """Cut to what the quantity can be, which a t interval knows nothing of."""
        return Difference(self.mean, *np.clip([self.low, self.high], least, most).tolist())


def over_seeds(samples: Sequence[Sequence[float]], level: float) -> Difference:
    """The t interval of a sum of means, of samples that are independent of each other.

    One sample of differences gives the paired interval; two, one of them negated, give Welch's.
    """
    mean, counts = float(sum(map(np.mean, samples))), np.array([len(one) for one in samples])
    if counts.min() < 2:
        return Difference(mean, np.nan, np.nan)
    variances = np.array([np.var(one, ddof=1) for one in samples]) / counts
    half = t_margin(variances, counts - 1, (1 + level) / 2)
    return Difference(mean, mean - half, mean + half)


def t_margin(variances: Floats, freedoms: NDArray[Any], quantile: float) -> float:
    """The margin of a sum of independent estimates, by Welch and Satterthwaite."""
    if not (variance := variances.sum()):
        return 0.0
    freedom = variance**2 / (variances**2 / freedoms).sum()
    return float(stdtrit(freedom, quantile) * np.sqrt(variance))


def resampled_items(items: int, resamples: int = RESAMPLES) -> Iterator[NDArray[np.uint8]]:
    """How often each resample draws each item, in blocks of resamples.

    It is the same for every run, which pairs them.
    """
    rng, rows = np.random.RandomState(0), max(BLOCK // items, 1)
    for start in range(0, resamples, rows):
        draws = (rng.randint(items, size=items) for _ in range(min(rows, resamples - start)))
        yield np.array([np.bincount(draw, minlength=items) for draw in draws], np.uint8)
