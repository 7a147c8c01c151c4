"""Views of one run: what it is, how it learnt, and what it gets wrong."""

import random
from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import repeat
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from simor_lib.app.kept import kept_models
from simor_lib.base.errors import InputError
from simor_lib.base.pairs import Split
from simor_lib.base.progress import log
from simor_lib.metrics.built_in import headline
from simor_lib.metrics.intervals import percent_right
from simor_lib.metrics.translations import ter_row
from simor_lib.parameters.params import Params, changed_from_profile
from simor_lib.show.colours import COLOURS
from simor_lib.show.style import panels
from simor_lib.show.texts import Texts
from simor_lib.study.records import Record
from simor_lib.study.runs import Run
from simor_lib.targets.cfq import parse_query, ungrouped

# Never the test set.
SHOWN_SPLIT = {"cfq": "dev", "mt": "validation", "linking": "dev", "yours": "validation"}
RIGHT = {  # by the strictest metric that accepts it
    "match_text": "right, as written",
    "match_order": "right, in another order",
    "match_renaming": "right, but for the variables' names",
    "sequence_accuracy": "right",
    "exact": "right, as written",
    "valid": "right, in another form",
}


def _column(values: Mapping[str, object], heading: str) -> pd.DataFrame:
    return pd.DataFrame({heading: {name: str(value) for name, value in values.items()}})


def describe(run: Run) -> pd.DataFrame:
    identity = {"run_id": run.id, "data": run.data, "engine": run.training.engine}
    return _column(
        identity | {"training pairs": len(run.training.pairs)} | run.parameters, run.name
    )


def models(run: Run, params: Params) -> Texts:
    """This run's model, then the others that notebook 04 has trained, the latest first."""
    own, kept, recipe = run.training.folder.name, kept_models(params), run.training.recipe
    if next(iter(kept), own) != own:
        log.warning('This is not the model that 04 trained last. For that, set trained = "last".')
    shape = f"width {recipe.width}, {recipe.layers} layers"
    sizes = (
        f"{run.training.stated['model'] if recipe.is_pretrained else shape}, {recipe.steps:,} steps"
    )
    used = {"profile": params.profile} | changed_from_profile(params)
    rows = {own: (f"this one: {run.name}, on {run.data}; {sizes}", used)}
    rows |= {name: ("trained by 04", values) for name, values in kept.items() if name != own}
    texts = [
        (words, ", ".join(f"{name} = {value}" for name, value in values.items()))
        for words, values in rows.values()
    ]
    return Texts(pd.DataFrame(texts, list(rows), ["model", "parameters"]))


def some_pairs(run: Run, count: int = 4) -> Texts:
    pairs = run.training.pairs
    numbers = random.Random(0).sample(range(len(pairs)), min(count, len(pairs)))
    return Texts(pd.DataFrame([pairs[number] for number in numbers], numbers))


def measurements(training: Mapping[str, Any]) -> pd.DataFrame:
    own = {name: training[name] for name in ("device", "threads", "seconds", "kept_step")}
    return _column(own | training["counts"], "value")


def plot_curves(run: Run, training: Mapping[str, Any], params: Params) -> Figure:
    curve = pd.DataFrame(training["curve"], columns=["step", "split", "metric", "value"])
    asked = {"metric": f"match_{params.cfq_match}"} | run.settings
    score = headline(asked, set(curve["metric"]))
    figure, (axes,) = panels(f"{run.name}, on {run.data}", 1, 2, (4.6, 3))
    for ax, metric in zip(axes, ("loss", score), strict=True):
        own = curve[(curve["metric"] == metric) & (curve["split"] != "test")]
        for colour, (split, rows) in zip(COLOURS, own.groupby("split"), strict=False):
            ax.plot(rows["step"], rows["value"], color=colour, marker=".", label=split)
        ax.axvline(training["kept_step"], color="0.6", linestyle=":", label="kept checkpoint")
        ax.set(xlabel="Training steps", ylabel=metric, xlim=(0, None), ylim=(0, None))
        ax.legend(frameon=False)
        ends = own.groupby("split")["value"].last().items()
        figure.alt += f". At the end, {metric} is {', '.join(f'{v:.3g} on {s}' for s, v in ends)}"
    return figure


def scores(record: Record) -> pd.DataFrame:
    table: dict[str, dict[str, float]] = {}
    for score in record.scores:
        table.setdefault(score.metric, {})[score.split] = round(score.value, 1)
    return pd.DataFrame(table)


def _query_fault(prediction: str, golds: list[str]) -> str:
    try:
        given, wanted = parse_query(ungrouped(prediction)), parse_query(golds[0])
    except InputError:
        return "wrong: not a query"
    if given.head != wanted.head:
        return "wrong: the head"
    if set(given.clauses) < set(wanted.clauses):
        return "wrong: clauses are missing"
    return "wrong: extra clauses" if set(given.clauses) > set(wanted.clauses) else "wrong: a clause"


def _translation_outcome(prediction: str, references: list[str], tokenizer: str) -> str:
    edits, words, _ = ter_row(prediction, references, "best", tokenizer)
    if edits == 0:
        return "the same as a reference"
    return f"differs in {'over' if edits > words / 2 else 'up to'} half of the words"


def _sequence_fault(prediction: str, golds: list[str]) -> str:
    given, wanted = prediction.split(), golds[0].split()
    if len(given) != len(wanted):
        return f"wrong: too {'long' if len(given) > len(wanted) else 'short'}"
    return "wrong: other words"


def _outcomes(run: Run, predictions: list[str], split: Split) -> Iterator[str]:
    """The run's own scorer says what is right, so the list agrees with the score."""
    if run.training.prefix == "mt_" or run.settings.get("metric") == "bleu":
        tokenizer = run.settings.get("tokenizer", "13a")
        yield from map(_translation_outcome, predictions, split.references, repeat(tokenizer))
        return
    items = run.scorer(predictions, split).items
    fault = _query_fault if run.experiment == "cfq" else _sequence_fault
    for place, texts in enumerate(zip(predictions, split.references, strict=True)):
        shares = {m: percent_right(np.array(items[m][place]), 1) for m in RIGHT if m in items}
        wrong = "partly right" if any(shares.values()) else fault(*texts)
        yield next((RIGHT[metric] for metric, share in shares.items() if share == 100), wrong)


def errors(run: Run, params: Params, each: int = 2) -> Texts:
    """How often each outcome occurs on dev or validation, with its first examples."""
    if not run.training.is_done:
        absent = {"model": "This run was made elsewhere: only its record is here."}
        return Texts(_column(absent, run.name))
    name = SHOWN_SPLIT[run.experiment]
    split, predictions = run.tests[name], run.predictions(params.hardware)[name]
    outcomes = list(_outcomes(run, predictions, split))
    predictions = list(map(run.scorer.read_back, predictions))
    rows = []
    for outcome, count in Counter(outcomes).most_common():
        heading = f"{outcome} ({count / len(outcomes):.1%} of {name})"
        for place in [i for i, own in enumerate(outcomes) if own == outcome][:each]:
            texts = split.sources[place], split.references[place][0], predictions[place]
            parts = zip(("source", "reference", "prediction"), texts, strict=True)
            rows += [(heading, place, *part) for part in parts]
    frame = pd.DataFrame(rows, columns=["outcome", "item", "", "text"])
    return Texts(frame.set_index(["outcome", "item", ""]))
