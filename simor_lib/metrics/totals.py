"""A metric's value from the sums of its items' statistics, which a bootstrap redraws."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from simor_lib.metrics.intervals import Floats, Rows, Total, percent_right
from simor_lib.metrics.translations import corpus_bleu, corpus_chrf

PERCENTAGE, MEAN, LOWER = "percentage", "mean", "|lower is better"  # a user's metric's signature


@dataclass(frozen=True)
class Scale:
    total: Total = percent_right
    least: float = 0
    most: float = 100
    lower_is_better: bool = False
    summands: Callable[[Rows], Floats] = lambda rows: rows.astype(float)

    @property
    def is_open(self) -> bool:
        """Whether it is a user's own, whose range is unknown."""
        return self.least == -math.inf

    @property
    def is_share(self) -> bool:
        """Whether it is the percentage of items that are right."""
        return self.total is percent_right and self.most == 100

    def point(self, level: float) -> float:
        """What counts as one point, for scores of about this size."""
        return abs(level) / 100 if self.is_open else 1

    def text(self, value: float, sign: str = "", like: float | None = None) -> str:
        """A user's own score may be a small fraction, so its decimals follow its size or `like`."""
        size = abs(value if like is None else like)
        digits = 1 if not self.is_open or size >= 10 else 3 if size >= 0.01 else 4
        return f"{value:{sign}z.{digits}f}"

    def is_at_floor(self, level: float) -> bool:
        """Whether a model with this score has not learnt the task."""
        return not (self.is_open or self.lower_is_better) and level < 1

    def value(self, rows: Rows) -> float:
        return self.total(self.summands(rows).sum(axis=0), len(rows))


_SCALES = {
    "bleu": Scale(lambda sums, _: corpus_bleu([sums.astype(int).tolist()])),
    "chrf": Scale(lambda sums, _: corpus_chrf([sums.astype(int).tolist()])),
    "ter": Scale(
        most=math.inf,
        lower_is_better=True,
        summands=lambda rows: np.column_stack([rows[:, 0], rows[:, 1] / rows[:, 2]]),
    ),
    "token": Scale(summands=lambda rows: rows[:, :1] / rows[:, 1:]),  # each sentence weighs alike
    **dict.fromkeys((MEAN, "score"), Scale(least=-math.inf, most=math.inf)),
}


def scale_of(metric: str, signature: str) -> Scale:
    """A user's metric may have any name, so the signature decides wherever there is one."""
    scale = _SCALES.get(signature.partition("|")[0].lower() or metric.partition("_")[0], Scale())
    return replace(scale, lower_is_better=True) if signature.endswith(LOWER) else scale
