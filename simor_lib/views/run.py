"""Views of one run: what it is, how it learnt, and what it gets wrong."""

import random
from collections import Counter
from collections.abc import Mapping
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from simor_lib.augment.grouping import ungrouped
from simor_lib.errors import InputError
from simor_lib.params import Params
from simor_lib.records import Record
from simor_lib.report.style import COLOURS, panels
from simor_lib.runs import Run
from simor_lib.scoring.queries import MatchLevel, queries_match
from simor_lib.scoring.translations import ter_row
from simor_lib.sparql import parse_query
from simor_lib.views.texts import Texts

SHOWN_SPLIT = {"cfq": "dev", "mt": "validation", "linking": "dev"}  # never the test set
RIGHT: dict[MatchLevel, str] = {
    "text": "right, as written",
    "order": "right, in another order",
    "renaming": "right, but for the variables' names",
}


def _column(values: Mapping[str, object], heading: str) -> pd.DataFrame:
    return pd.DataFrame({heading: {name: str(value) for name, value in values.items()}})


def describe(run: Run) -> pd.DataFrame:
    identity = {"run_id": run.id, "data": run.data, "engine": run.training.engine}
    return _column(
        identity | {"training pairs": len(run.training.pairs)} | run.parameters, run.name
    )


def some_pairs(run: Run, count: int = 4) -> Texts:
    pairs = run.training.pairs
    numbers = random.Random(0).sample(range(len(pairs)), min(count, len(pairs)))
    return Texts(pd.DataFrame([pairs[number] for number in numbers], numbers))


def measurements(training: Mapping[str, Any]) -> pd.DataFrame:
    own = {name: training[name] for name in ("device", "threads", "seconds", "kept_step")}
    return _column(own | training["counts"], "value")


def plot_curves(run: Run, training: Mapping[str, Any], params: Params) -> Figure:
    curve = pd.DataFrame(training["curve"], columns=["step", "split", "metric", "value"])
    shown = {f"match_{params.cfq_match}", "bleu_best", "sequence_accuracy"}
    (score,) = shown.intersection(curve["metric"])
    figure, (axes,) = panels(f"{run.name}, on {run.data}", 1, 2, (4.6, 3))
    for ax, metric in zip(axes, ("loss", score), strict=True):
        own = curve[(curve["metric"] == metric) & (curve["split"] != "test")]
        for colour, (split, rows) in zip(COLOURS, own.groupby("split"), strict=False):
            ax.plot(rows["step"], rows["value"], color=colour, marker=".", label=split)
        ax.axvline(training["kept_step"], color="0.6", linestyle=":", label="kept checkpoint")
        ax.set(xlabel="Training steps", ylabel=metric, xlim=(0, None), ylim=(0, None))
        ax.legend(frameon=False)
    return figure


def scores(record: Record) -> pd.DataFrame:
    table: dict[str, dict[str, float]] = {}
    for score in record.scores:
        table.setdefault(score.metric, {})[score.split] = round(score.value, 1)
    return pd.DataFrame(table)


def _query_outcome(prediction: str, golds: list[str]) -> str:
    for level, outcome in RIGHT.items():
        if queries_match(prediction, golds[0], level):
            return outcome
    try:
        given, wanted = parse_query(prediction), parse_query(golds[0])
    except InputError:
        return "wrong: not a query"
    if given.head != wanted.head:
        return "wrong: the head"
    if set(given.clauses) < set(wanted.clauses):
        return "wrong: clauses are missing"
    return "wrong: extra clauses" if set(given.clauses) > set(wanted.clauses) else "wrong: a clause"


def _translation_outcome(prediction: str, references: list[str]) -> str:
    edits, words, _ = ter_row(prediction, references, "best")
    if edits == 0:
        return "the same as a reference"
    return f"differs in {'over' if edits > words / 2 else 'up to'} half of the words"


def _sequence_outcome(prediction: str, golds: list[str]) -> str:
    given, wanted = prediction.split(), golds[0].split()
    if len(given) != len(wanted):
        return f"wrong: too {'long' if len(given) > len(wanted) else 'short'}"
    return "right" if given == wanted else "wrong: other words"


def errors(run: Run, params: Params, each: int = 2) -> Texts:
    """How often each outcome occurs on dev or validation, with its first examples."""
    if not run.training.is_done:
        absent = {"model": "This run was made elsewhere: only its record is here."}
        return Texts(_column(absent, run.name))
    name = SHOWN_SPLIT[run.experiment]
    split, predictions = run.tests[name], run.predictions(params.hardware)[name]
    if run.parameters.get("grouped"):
        predictions = list(map(ungrouped, predictions))
    judges = {"cfq": _query_outcome, "mt": _translation_outcome, "linking": _sequence_outcome}
    judge = judges[run.training.prefix]
    outcomes = list(map(judge, predictions, split.references))
    rows = []
    for outcome, count in Counter(outcomes).most_common():
        heading = f"{outcome} ({count / len(outcomes):.1%} of {name})"
        for place in [i for i, own in enumerate(outcomes) if own == outcome][:each]:
            texts = split.sources[place], split.references[place][0], predictions[place]
            parts = zip(("source", "reference", "prediction"), texts, strict=True)
            rows += [(heading, place, *part) for part in parts]
    frame = pd.DataFrame(rows, columns=["outcome", "item", "", "text"])
    return Texts(frame.set_index(["outcome", "item", ""]))
