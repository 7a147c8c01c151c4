"""Records as data frames: results.csv and curves.csv."""

from collections.abc import Mapping, Sequence
from math import nan
from pathlib import Path
from statistics import mean, stdev

import pandas as pd

from simor_lib.metrics.totals import Scale
from simor_lib.show.formats import write
from simor_lib.study.records import Record

PERCENT = Scale()
RUN = ["experiment", "condition", "seed"]
ORIGIN = ["data", "run_id", "engine", "engine_revision", "device", "kept_step", "references_digest"]


def results_frame(records: Sequence[Record]) -> pd.DataFrame:
    """A row for each run, split and metric."""
    scored = ["split", "metric", "value", "items", "signature"]
    rows = [
        {name: getattr(score if name in scored else record, name) for name in RUN + scored + ORIGIN}
        | {"versions": " ".join(f"{name}={number}" for name, number in record.versions.items())}
        | {"commit": record.commit, "processor": record.processor}
        for record in records
        for score in record.scores
    ]
    return pd.DataFrame(rows, columns=[*RUN, *scored, *ORIGIN, "versions", "commit", "processor"])


def curves_frame(records: Sequence[Record]) -> pd.DataFrame:
    """A row for each run, split, metric and validation step."""
    rows = [
        (record.experiment, record.condition, record.seed, split, metric, value, step)
        for record in records
        for step, split, metric, value in record.curve
    ]
    return pd.DataFrame(rows, columns=[*RUN, "split", "metric", "value", "step"])


def write_frames(records: Sequence[Record], folder: Path) -> None:
    write(results_frame(records), folder / "results")
    write(curves_frame(records), folder / "curves")


def arms_frame(arms: Mapping[str, Sequence[Record]]) -> pd.DataFrame:
    """A row for each arm: its levels, its first run's facts, and each score's mean and spread."""
    rows = {}
    for arm, runs in arms.items():
        row = rows[arm] = {**runs[0].levels, "seeds": len(runs), **runs[0].facts}
        for score in runs[0].scores:
            key, name = (score.split, score.metric), f"{score.split}_{score.metric}"
            values = [run.score(*key).value for run in runs if run.has(*key)]
            spread = stdev(values) if len(values) > 1 else nan
            row |= {f"{score.split}_items": score.items, name: mean(values), f"{name}_sd": spread}
    return pd.DataFrame(rows.values(), pd.Index(rows, name="arm"))


def mean_and_spread(values: Sequence[float], scale: Scale = PERCENT) -> str:
    """Of one score over seeds, for a table's cell."""
    if not values:
        return "not run"
    numbers = [mean(values), *([stdev(values)] if len(values) > 1 else [])]
    return " ± ".join(scale.text(number, like=numbers[0]) for number in numbers)


def by_condition(records: Sequence[Record]) -> dict[str, list[Record]]:
    found: dict[str, list[Record]] = {}
    for record in records:
        found.setdefault(record.condition, []).append(record)
    return found
