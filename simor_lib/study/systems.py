"""Outputs of models that were trained elsewhere: their scores, and their paired differences."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from pathlib import Path
from statistics import mean
from typing import Any

import numpy as np
import pandas as pd

from simor_lib.base.checks import checked
from simor_lib.base.errors import InputError
from simor_lib.data.dataset import Data
from simor_lib.data.outputs import read_outputs
from simor_lib.metrics.metric import Scorer, Scores
from simor_lib.show.formats import Table, listed
from simor_lib.study.effects import difference
from simor_lib.study.frames import mean_and_spread
from simor_lib.study.records import Score


def _seeds(name: str, given: Any, data: Data) -> list[list[str]]:
    """Each seed's outputs, in the order of the test sources."""
    if isinstance(given, str | os.PathLike):
        return [read_outputs(Path(given), data)]
    items = list(given) if isinstance(given, Sequence | pd.Series | np.ndarray) else []
    if items and not any(isinstance(one, str) for one in items):
        return [seed for one in items for seed in _seeds(name, one, data)]
    wanted = len(data.splits["test"].sources)
    if len(items) != wanted or not all(isinstance(one, str) for one in items):
        raise InputError(
            f"System {name}: give a file, a list of {wanted:,} strings with one for each test "
            "source, or a list of such lists or of Path objects with one for each seed"
        )
    return [items]


def scores_of(data: Data, systems: Mapping[str, Any], metrics: Any) -> dict[str, list[Scores]]:
    if not systems or "test" not in data.splits:
        raise InputError("Scoring needs data with a test split, and one system or more")
    scorer = Scorer([*data.metrics, *data.added_metrics(metrics)])
    seeds = {name: _seeds(name, given, data) for name, given in systems.items()}
    return {
        name: [scorer(run, data.splits["test"]) for run in runs] for name, runs in seeds.items()
    }


@checked
def score_systems(data: Data, systems: dict[str, Any], *, metrics: Any = ()) -> Table:
    """Score other systems' outputs on the test set, and set each against the earlier ones.

    `systems` maps a name to a file, or to a list with a string for each test source. For several
    seeds, give a list of such lists or of `Path` objects.
    """
    scores, test = scores_of(data, systems, metrics), data.splits["test"]
    signatures = next(iter(scores.values()))[0].signatures
    means, numbers, differences = {name: [name, len(runs)] for name, runs in scores.items()}, [], []
    for metric, signature in signatures.items():
        seeds, value = {}, {}
        for name, runs in scores.items():
            values = [run.values[metric] for run in runs]
            seeds[name] = [Score.of("test", metric, 0, signature, r.items[metric]) for r in runs]
            means[name].append(mean_and_spread(values, seeds[name][0].scale))
            value[name] = mean(values)
        if len(scores) == 1:
            numbers.append({"system": name, "metric": metric, "value": value[name]})
        for old, new in combinations(scores, 2):
            found = replace(difference(seeds[new], seeds[old], test.groups), fewest_seeds=1)
            pair = {"system": new, "baseline": old, "metric": metric}
            numbers.append(pair | {"value": value[new], "baseline_value": value[old]} | found.row())
            differences.append(pair | found.cells())
    blocks = {
        "Scores": pd.DataFrame(list(means.values()), columns=["System", "Seeds", *signatures])
    }
    notes = [f"{metric}: {text}" for metric, text in signatures.items() if "|" in text]
    if differences:
        blocks["Differences"] = pd.DataFrame(differences).rename(columns=str.capitalize)
        single = listed(name for name, runs in scores.items() if len(runs) == 1)
        limit = f" With one seed of {single}, it cannot cover how much their training varies."
        covers = "An interval covers the test sources, paired between the systems, and their seeds."
        notes.insert(0, covers + limit * bool(single))
    title = f"{len(test.sources):,} test sources of {data.name or 'the data'}"
    return Table(title, blocks, notes, pd.DataFrame(numbers))
