"""One rule for a difference between systems: its interval over seeds and items, and its power.

The variance is that of a bootstrap that draws the same items for every run, plus that of each
side's mean over its seeds. Noise that is particular to one seed on one item is in both, so the
interval errs on the wide side. The degrees of freedom are Welch and Satterthwaite's.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from math import nan
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from simor_lib.metrics.intervals import Difference, Floats, resampled_items, t_margin
from simor_lib.metrics.totals import Scale

LEVEL, POWER = 0.95, 0.8
MOST_SEEDS, MOST_GROWTH = 100, 100  # that advice goes up to; the second is times as many items
# Runs that are right on the same of n items may yet differ on 3 in n: the "rule of three".
LEAST_DEVIATION = 150  # in points, times the number of items
FEWEST_DRAWN = 5  # items or groups, for an interval
MOST_KEPT = 2**16  # items whose resamples are kept for the next run, in a kilobyte each


@lru_cache(1)
def _kept_blocks(items: int) -> list[NDArray[np.uint8]]:
    return list(resampled_items(items))


def resampled(summands: Floats, scale: Scale, groups: Sequence[int] = ()) -> Floats:
    """A run's score, and then its score on each resample of the items, or of their groups."""
    rows = np.column_stack([summands, np.ones(len(summands))])  # the last column counts the items
    if len(groups):
        rows = pd.DataFrame(rows).groupby(np.array(groups)).sum().to_numpy()
    blocks = _kept_blocks(len(rows)) if len(rows) <= MOST_KEPT else resampled_items(len(rows))
    sums = np.vstack([rows.sum(0), *(block.astype(float) @ rows for block in blocks)])
    return np.array([scale.total(own[:-1], int(own[-1])) for own in sums])


class Side(NamedTuple):
    seeds: int
    of_runs: float  # the variance between its runs' scores
    of_noise: float  # the part of that which more items would average out

    @classmethod
    def of(cls, runs: Floats) -> "Side":
        if len(runs) < 2:
            return cls(1, 0, 0)
        noise = np.var(runs[:, 1:] - runs[:, :1], 0, ddof=1).mean()
        return cls(len(runs), float(np.var(runs[:, 0], ddof=1)), float(noise))


class Needed(NamedTuple):
    seeds: int
    items: int


@dataclass(frozen=True)
class Estimate:
    mean: float
    items: int
    of_items: float  # the bootstrap's variance
    sides: tuple[Side, ...]
    scale: Scale
    drawn: int  # by the bootstrap: the items, or their groups

    @classmethod
    def of(
        cls, sides: Iterable[Sequence[Floats]], items: int, scale: Scale, groups: Sequence[int] = ()
    ) -> Self:
        """Of the sum of the sides' means. A side has the `resampled` scores of each of its runs."""
        arrays = [np.array(side) for side in sides]
        whole = np.sum([runs.mean(0) for runs in arrays], 0)
        of_items = float(np.var(whole[1:], ddof=1))
        if (drawn := len(set(groups)) or items) < items:  # few draws understate the variance
            of_items *= drawn / max(drawn - 1, 1)
        return cls(float(whole[0]), items, of_items, tuple(map(Side.of, arrays)), scale, drawn)

    @classmethod
    def between(
        cls, new: Sequence[Floats], old: Sequence[Floats], scale: Scale, groups: Sequence[int] = ()
    ) -> Self:
        """The mean score of some runs less that of others, from each run's summands."""
        ahead, behind = ([resampled(run, scale, groups) for run in own] for own in (new, old))
        return cls.of([ahead, [-run for run in behind]], len(new[0]), scale, groups)

    @property
    def seeds(self) -> int:
        return min(side.seeds for side in self.sides)

    def _margin(self, quantiles: Sequence[float], seeds: int = 0, growth: float = 1) -> float:
        """Had each side had so many seeds, on `growth` times the items."""
        of_items, parts = self.of_items, []
        for side in (side for side in self.sides if side.seeds > 1):
            count, noise = seeds or side.seeds, min(side.of_noise, side.of_runs)
            of_items -= side.of_noise * (1 / side.seeds - 1 / count)
            parts.append(((side.of_runs - noise * (1 - 1 / growth)) / count, count - 1))
        if self.scale.is_share:
            of_items = max(of_items, (LEAST_DEVIATION / self.items) ** 2 / growth)
        parts.append((max(of_items, 0) / growth, max(round(self.drawn * growth) - 1, 1)))
        variances, freedoms = np.array(parts).T
        return sum(t_margin(variances, freedoms, quantile) for quantile in quantiles)

    def interval(self, level: float = LEVEL, *, fewest_seeds: int = 2) -> Difference:
        """None with fewer seeds, or too few items. One seed adds no variance over seeds."""
        is_enough = self.seeds >= fewest_seeds and self.drawn >= FEWEST_DRAWN
        half = self._margin([(1 + level) / 2]) if is_enough else nan
        return Difference(self.mean, self.mean - half, self.mean + half)

    def detectable(self, seeds: int = 0, growth: float = 1, level: float = LEVEL) -> float:
        """The true difference that such a study finds four times in five."""
        return self._margin([(1 + level) / 2, POWER], seeds, growth)

    def needed(self, effect: float) -> list[Needed]:
        """To find such an effect: more seeds, or more items; if neither will do, more of both."""
        growths = np.geomspace(1, MOST_GROWTH, 200)
        alone = (
            ((seeds, 1.0) for seeds in range(self.seeds, MOST_SEEDS + 1)),
            ((self.seeds, growth) for growth in growths),
        )
        both = ((min(round(self.seeds * growth), MOST_SEEDS), growth) for growth in growths)
        for choices in (alone, [both]):
            enough = ((one for one in own if self.detectable(*one) <= effect) for own in choices)
            if found := dict.fromkeys(filter(None, (next(own, None) for own in enough))):
                return [Needed(seeds, round(self.items * growth)) for seeds, growth in found]
        return []
