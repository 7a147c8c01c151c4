"""One rule for a difference between systems: its interval over seeds and items, and its power.

The variance is that of a bootstrap that draws the same items for every run, plus that of each
side's mean over its seeds. Noise that is particular to one seed on one item is in both, so the
interval errs on the wide side. The degrees of freedom are Welch and Satterthwaite's.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from math import isnan, nan
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import ndtri

from simor_lib.metrics.intervals import Difference, Floats, percent_right, resampled_items, t_margin
from simor_lib.metrics.totals import Scale

LEVEL, POWER = 0.95, 0.8
MOST_SEEDS, MOST_GROWTH = 100, 100  # that advice goes up to; the second is times as many items
# Runs that are right on the same of n items may yet differ on 3 in n: the "rule of three".
LEAST_DEVIATION = 150  # in points, times the number of items
FEWEST_DRAWN = 5  # items or groups, for an interval
MOST_KEPT = 2**16  # items whose resamples are kept for the next run, in a kilobyte each
Runs = Sequence[Floats]  # each one's `resampled` scores


@lru_cache(4)  # comparisons go to and fro between a study's splits
def _kept_blocks(items: int) -> list[NDArray[np.uint8]]:
    return list(resampled_items(items))


def resampled(summands: Floats, scale: Scale, groups: Sequence[int] = ()) -> Floats:
    """A run's score, and then its score on each resample of the items, or of their groups."""
    rows = np.column_stack([summands, np.ones(len(summands))])  # the last column counts the items
    if len(groups):
        rows = pd.DataFrame(rows).groupby(np.array(groups)).sum().to_numpy()
    blocks = _kept_blocks(len(rows)) if len(rows) <= MOST_KEPT else resampled_items(len(rows))
    sums = np.vstack([rows.sum(0), *(block.astype(float) @ rows for block in blocks)])
    if scale.total is percent_right:  # the same arithmetic, for all resamples at once
        return 100 * sums[:, 0] / sums[:, 1]
    return np.array([scale.total(row[:-1], int(row[-1])) for row in sums])


class Side(NamedTuple):
    """The runs of one arm, or the paired differences between two arms' runs."""

    seeds: int
    of_runs: float  # the variance between its runs' scores
    of_noise: float  # the part of that which more items would average out

    @classmethod
    def of(cls, runs: Floats) -> "Side":
        if len(runs) < 2:
            return cls(1, 0, 0)
        noise = np.var(runs[:, 1:] - runs[:, :1], 0, ddof=1).mean()
        return cls(len(runs), float(np.var(runs[:, 0], ddof=1)), float(noise))


@dataclass(frozen=True)
class Estimate:
    mean: float
    items: int
    of_items: float  # the bootstrap's variance
    sides: tuple[Side, ...]
    scale: Scale
    drawn: int  # by the bootstrap: the items, or their groups
    is_level: bool = False  # whether it is of one score, and not of a difference
    is_at_floor: bool = False  # whether neither side has learnt the task
    fewest_seeds: int = 2  # for an interval; one seed adds no variance over seeds

    @classmethod
    def of(
        cls, sides: Iterable[Runs], items: int, scale: Scale, groups: Sequence[int] = ()
    ) -> Self:
        """Estimate the sum of the sides' means."""
        arrays = [np.array(side) for side in sides]
        whole = np.sum([runs.mean(0) for runs in arrays], 0)
        of_items = float(np.var(whole[1:], ddof=1))
        if (drawn := len(set(groups)) or items) < items:  # few draws understate the variance
            of_items *= drawn / max(drawn - 1, 1)
        return cls(float(whole[0]), items, of_items, tuple(map(Side.of, arrays)), scale, drawn)

    @classmethod
    def between(
        cls, new: Runs, old: Runs, items: int, scale: Scale, groups: Sequence[int] = ()
    ) -> Self:
        """Estimate the mean score of some runs, less that of the old ones if there are any."""
        found = cls.of(filter(None, [new, [-run for run in old]]), items, scale, groups)
        if not old:
            return replace(found, is_level=True)
        best = max(float(np.mean(side, 0)[0]) for side in (new, old))
        return replace(found, is_at_floor=scale.is_at_floor(best))

    @property
    def seeds(self) -> int:
        return min(side.seeds for side in self.sides)

    def _margin(self, quantiles: Sequence[float], seeds: int = 0, growth: float = 1) -> float:
        """The margin of error, had each side had so many seeds on `growth` times the items."""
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

    def interval(self, level: float = LEVEL) -> Difference:
        """The interval over both seeds and items. Its ends are NaN with too few of either."""
        is_enough = self.seeds >= self.fewest_seeds and self.drawn >= FEWEST_DRAWN
        half = self._margin([(1 + level) / 2]) if is_enough else nan
        ends = Difference(self.mean, self.mean - half, self.mean + half)
        return ends.within(self.scale.least if self.is_level else -self.scale.most, self.scale.most)

    def over_items(self, level: float) -> Difference:
        """A normal interval that holds the seeds fixed. Percentiles would need more resamples."""
        half = float(ndtri((1 + level) / 2) * np.sqrt(self.of_items))
        return Difference(self.mean, self.mean - half, self.mean + half)

    @property
    def verdict(self) -> str:
        _, low, high = self.interval()
        if isnan(low) or self.is_at_floor:
            return "no verdict"
        if low <= 0 <= high:
            return "not distinguishable"
        return "better" if (low > 0) != self.scale.lower_is_better else "worse"

    def number(self, value: float, sign: str = "") -> str:
        return self.scale.text(value, sign)

    def span(self) -> str:
        """The 95% interval in words."""
        _, low, high = self.interval()
        if self.seeds < self.fewest_seeds:
            return "none with one seed"
        sign, larger = "" if self.is_level else "+", max(abs(low), abs(high))
        ends = " to ".join(self.scale.text(end, sign, like=larger) for end in (low, high))
        return "none with so few test items" if isnan(low) else ends

    def row(self, name: str = "effect") -> dict[str, Any]:
        """The columns of a table of differences, as numbers."""
        return dict(zip((name, "low", "high"), self.interval(), strict=True), verdict=self.verdict)

    def cells(self) -> dict[str, str]:
        """The same columns as text."""
        difference = self.number(self.mean, "+")
        return {"Difference": difference, "95% interval": self.span(), "Verdict": self.verdict}

    def detectable(self, seeds: int = 0, growth: float = 1, level: float = LEVEL) -> float:
        """The true difference that such a study finds four times in five."""
        return self._margin([(1 + level) / 2, POWER], seeds, growth)

    def needed(self, effect: float) -> list[tuple[int, int]]:
        """The seeds and items that would find such an effect: more of either, or else of both."""
        growths = np.geomspace(1, MOST_GROWTH, 200)
        alone = (
            ((seeds, 1.0) for seeds in range(self.seeds, MOST_SEEDS + 1)),
            ((self.seeds, growth) for growth in growths),
        )
        both = ((min(round(self.seeds * growth), MOST_SEEDS), growth) for growth in growths)
        for choices in (alone, [both]):
            enough = ((one for one in way if self.detectable(*one) <= effect) for way in choices)
            if found := dict.fromkeys(filter(None, (next(way, None) for way in enough))):
                return [(seeds, round(self.items * growth)) for seeds, growth in found]
        return []
