"""Outputs of models that were trained elsewhere: their scores, and their paired differences."""

import os
from collections.abc import Mapping, Sequence
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from simor_lib.base.checks import checked
from simor_lib.base.errors import InputError
from simor_lib.data.dataset import Data
from simor_lib.data.outputs import read_outputs
from simor_lib.metrics.estimates import Estimate, resampled
from simor_lib.metrics.metric import Scorer, Scores
from simor_lib.metrics.totals import scale_of
from simor_lib.show.formats import Table, listed
from simor_lib.study.answer import number
from simor_lib.study.frames import mean_and_spread


def _seeds(name: str, given: Any, data: Data) -> list[list[str]]:
    """Each seed's outputs, in the order of the test sources."""
    if isinstance(given, str | os.PathLike):
        return [read_outputs(Path(given), data)]
    own = list(given) if isinstance(given, Sequence | pd.Series | np.ndarray) else []
    if own and not any(isinstance(one, str) for one in own):
        return [seed for one in own for seed in _seeds(name, one, data)]
    wanted = len(data.splits["test"].sources)
    if len(own) != wanted or not all(isinstance(one, str) for one in own):
        raise InputError(
            f"System {name}: give a file, a list of {wanted:,} strings with one for each test "
            "source, or a list of such lists or of Path objects with one for each seed"
        )
    return [own]


def scores_of(data: Data, systems: Mapping[str, Any], metrics: Any) -> dict[str, list[Scores]]:
    if not systems or "test" not in data.splits:
        raise InputError("Scoring needs data with a test split, and one system or more")
    scorer = Scorer([*data.metrics, *data.added_metrics(metrics)])
    seeds = {name: _seeds(name, given, data) for name, given in systems.items()}
    return {name: [scorer(one, data.splits["test"]) for one in own] for name, own in seeds.items()}


def _differences(
    scores: dict[str, list[Scores]], metric: str, groups: Sequence[int]
) -> list[dict[str, Any]]:
    first = next(iter(scores.values()))[0]
    scale, rows = scale_of(metric, first.signatures[metric]), []
    drawn = {
        name: [resampled(scale.summands(np.array(one.items[metric])), scale, groups) for one in own]
        for name, own in scores.items()
    }
    for old, new in combinations(drawn, 2):
        sides = [drawn[new], [-run for run in drawn[old]]]
        found = Estimate.of(sides, len(first.items[metric]), scale, groups)
        ends = found.interval(fewest_seeds=1).within(-scale.most, scale.most)
        shown = [number(end, found, "+") for end in ends]
        rows.append(
            {"system": new, "baseline": old, "metric": metric}
            | {"value": np.mean(drawn[new], 0)[0], "baseline_value": np.mean(drawn[old], 0)[0]}
            | dict(zip(("effect", "low", "high"), ends, strict=True))
            | {"verdict": ends.verdict(scale.lower_is_better)}
            | {
                "Difference": shown[0],
                "95% interval": "none" if np.isnan(ends.low) else " to ".join(shown[1:]),
            }
        )
    return rows


@checked
def score_systems(data: Data, systems: dict[str, Any], *, metrics: Any = ()) -> Table:
    """Each system's scores on the test set, and its difference from each earlier system.

    A system is a file of outputs or a list of them; or, for several seeds, a list of such lists or
    of `Path` objects.
    """
    scores = scores_of(data, systems, metrics)
    first = next(iter(scores.values()))[0]
    scales = {metric: scale_of(metric, own) for metric, own in first.signatures.items()}
    means = [
        [
            name,
            len(own),
            *(mean_and_spread([one.values[m] for one in own], scales[m]) for m in scales),
        ]
        for name, own in scores.items()
    ]
    blocks = {"Scores": pd.DataFrame(means, columns=["System", "Seeds", *first.values])}
    notes = [f"{metric}: {own}" for metric, own in first.signatures.items() if "|" in own]
    if len(scores) == 1:
        values = pd.DataFrame(one.values for one in next(iter(scores.values()))).mean()
        frame = pd.DataFrame(
            {"system": means[0][0], "metric": values.index, "value": values.values}
        )
    else:
        frame = pd.DataFrame(
            row for m in first.values for row in _differences(scores, m, data.splits["test"].groups)
        )
        shown = ["system", "baseline", "metric", "Difference", "95% interval", "verdict"]
        blocks["Differences"] = frame[shown].rename(columns=str.capitalize)
        frame = frame.drop(columns=shown[3:5])
        single = listed(name for name, own in scores.items() if len(own) == 1)
        limit = f" With one seed of {single}, it cannot cover how much their training varies."
        covers = "An interval covers the test sources, paired between the systems, and their seeds."
        notes.insert(0, covers + limit * bool(single))
    title = f"{len(data.splits['test'].sources):,} test sources of {data.name or 'the data'}"
    return Table(title, blocks, notes, frame)
