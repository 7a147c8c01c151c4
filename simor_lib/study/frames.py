"""Records as data frames: results.csv and curves.csv."""

from collections.abc import Mapping, Sequence
from math import nan
from statistics import mean, stdev

import pandas as pd

from simor_lib.metrics.totals import Scale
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


def mean_and_spread(values: Sequence[float], scale: Scale = PERCENT) -> str:
    """Of one score over seeds, for a table's cell."""
    if not values:
        return "not run"
    numbers = [mean(values), *([stdev(values)] if len(values) > 1 else [])]
    return " ± ".join(f"{number:.{scale.digits(numbers[0])}f}" for number in numbers)


def by_condition(records: Sequence[Record]) -> dict[str, list[Record]]:
    found: dict[str, list[Record]] = {}
    for record in records:
        found.setdefault(record.condition, []).append(record)
    return found


def scores_of(
    arms: Mapping[str, Sequence[Record]], columns: Mapping[str, tuple[str, str]]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A row for each condition, for people and for programs. A score that none has is left out."""
    shown = pd.DataFrame(index=range(len(arms)))
    data = pd.DataFrame({"condition": list(arms), "seeds": [len(own) for own in arms.values()]})
    for heading, key in columns.items():
        values = [[r.score(*key).value for r in own if r.has(*key)] for own in arms.values()]
        if any(values):
            shown[heading] = [mean_and_spread(own) if own else "" for own in values]
            name = "_".join(key)
            data[name] = [mean(own) if own else nan for own in values]
            data[f"{name}_sd"] = [stdev(own) if len(own) > 1 else nan for own in values]
    return shown, data.round(3)


def seeds_in_words(counts: Sequence[int], each: str) -> str:
    """Such as 'One seed a cell' or 'Mean of 2 to 3 seeds a cell'."""
    fewest, most = min(counts), max(counts)
    if most == 1:
        return f"One seed a {each}"
    return f"Mean of {most if fewest == most else f'{fewest} to {most}'} seeds a {each}"


def seeds_and_spread(counts: Sequence[int], each: str) -> str:
    """The same, for a table whose cells come from `mean_and_spread`."""
    return seeds_in_words(counts, each) + ", ± their standard deviation" * (max(counts) > 1)
