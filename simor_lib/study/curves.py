"""Records' curves, side by side."""

from collections.abc import Iterable, Sequence
from math import nan

import numpy as np
import pandas as pd

from simor_lib.models.recipe import Recipe
from simor_lib.study.records import Record

FEWEST_POINTS = 3
FLOOR, LEARNT_LOSS = 5, 0.1  # under this score, a loss above that says more than the score does


def seed_curves(
    records: Iterable[Record], split: str, metric: str, smoothing: int = 1
) -> pd.DataFrame:
    """A row for each step, and a column for each seed.

    The moving average ends at its step, so a threshold is never reached on later scores.
    """
    seeds = {r.seed: {p[0]: p[3] for p in r.curve if p[1:3] == (split, metric)} for r in records}
    return pd.DataFrame(seeds).rolling(smoothing, min_periods=1).mean().round(6)


def crossing(curve: "pd.Series[float]", threshold: float) -> float:
    """Where the line through the validations, from zero at step 0, first meets the threshold."""
    step, value = 0, 0.0
    for next_step, next_value in zip(curve.index, curve, strict=True):
        if next_value >= threshold:
            return step + (next_step - step) * (threshold - value) / (next_value - value)
        step, value = next_step, next_value
    return nan


def is_rising(records: Sequence[Record], split: str, metric: str) -> bool | None:
    """Whether the runs' mean curve was [still rising](method.md#model-size-and-steps), if known."""
    first = records[0]
    end = Recipe(**{name: first.parameters[name] for name in ("steps", "schedule")}).stable_steps
    whole = seed_curves(records, split, metric).mean(axis=1)
    late = whole.loc[end // 2 : end]
    if len(late) < FEWEST_POINTS:
        return None
    scale = next(score.scale for score in first.scores if score.metric == metric)
    if not scale.is_open and not scale.lower_is_better:
        if whole.max() >= scale.most - 1:
            return False
        loss = seed_curves(records, "train", "loss").mean(axis=1).loc[late.index]
        if whole.max() < FLOOR and LEARNT_LOSS < loss.iloc[-1] < 0.95 * loss.iloc[0]:
            return True
    (slope, _), covariance = np.polyfit(np.log2(late.index), late, 1, cov=True)
    least = max(scale.point(late.mean()), np.sqrt(covariance[0, 0]))
    return bool((-slope if scale.lower_is_better else slope) > least)
