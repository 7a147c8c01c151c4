"""A look at a study before anything is trained."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from heapq import nsmallest
from itertools import islice

import pandas as pd

from simor_lib.base.pairs import Pair, by_source
from simor_lib.data.caveats import caveats
from simor_lib.data.dataset import Data
from simor_lib.show.formats import listed
from simor_lib.show.texts import MOST_CHARACTERS, Texts
from simor_lib.study.choices import Choices
from simor_lib.study.reading import forms_note, kind_and_metric
from simor_lib.study.runs import Run

SOURCES, TARGETS, SEARCHED = 3, 3, 300  # that are shown; the pairs that they are looked for in


@dataclass(frozen=True, repr=False)
class Preview:
    facts: dict[str, str]
    examples: Texts  # a few sources, with the targets that each arm trains on

    def _repr_html_(self) -> str:
        facts = Texts(pd.Series(self.facts).to_frame(""))
        return facts._repr_html_() + self.examples._repr_html_()

    def __repr__(self) -> str:
        lines = [f"{name + ':':20}{text}" for name, text in self.facts.items()]
        for source, targets in self.examples["target"].groupby("source", sort=False):
            rows = [("source", source), *targets.droplevel("source").items()]
            lines += ["", *(f"{name:>12}  {text!s:.{MOST_CHARACTERS}}" for name, text in rows)]
        escape = re.compile(r"[\x00-\x1f\x7f-\x9f]").sub  # a terminal would obey these
        return "\n".join(escape(lambda found: repr(found[0])[1:-1], line) for line in lines)


def _targets(run: Run, sources: int) -> dict[str, list[str]]:
    """Give the first sources' targets. An arm with several has those of one pair side by side."""
    pairs, factor = run.training.pairs, max(len(run.training.pairs) // sources, 1)
    firsts = islice(range(0, len(pairs) - factor + 1, factor), SEARCHED)
    return by_source(pairs[i + copy] for i in firsts for copy in range(min(factor, TARGETS + 1)))


def _new_sources(data: Data, runs: Sequence[Run]) -> dict[str, list[Pair]]:
    """For each arm with a function of the pairs, give its pairs whose source the data lacks."""
    arms = {run.condition: run.training.pairs for run in runs if "dropped_held_back" in run.facts}
    known = {pair.source for pair in data.train} if arms else set()
    return {
        arm: [pairs[i] for i in range(len(pairs)) if pairs[i].source not in known]
        for arm, pairs in arms.items()
    }


def _examples(runs: Sequence[Run], new_sources: dict[str, list[Pair]]) -> Texts:
    """Show sources on which the arms differ most, then new ones, with the same targets if any.

    An arm with the first arm's pairs is left out.
    """
    first, size = runs[0], len(runs[0].training.pairs)
    changing = (run for run in runs if run.training.pairs_digest != first.training.pairs_digest)
    arms = {run.condition: _targets(run, size) for run in (first, *changing)}
    given = arms[first.condition]

    def variety(source: str) -> tuple[int, int]:
        found = {text for answers in arms.values() for text in answers.get(source, ())}
        return -min(len(found), TARGETS + 1), abs(len(given[source][0]) - 80)

    rows = [
        (source, arm, text)
        for source in sorted(given, key=variety)[:SOURCES]
        for arm, answers in arms.items()
        for text in answers.get(source, [])[-TARGETS:]
    ]
    shown = {text for *_, text in rows}
    for arm, pairs in new_sources.items():
        some = nsmallest(SOURCES, pairs, key=lambda pair: pair.target not in shown)
        rows += [(source, arm, text) for source, text in some if (source, arm, text) not in rows]
    frame = pd.DataFrame(rows, columns=["source", "arm", "target"])
    return Texts(frame.set_index(["source", "arm"]))


def _sizes(data: Data) -> Iterator[tuple[str, str]]:
    train = list(Counter(pair.source for pair in set(data.train)).values())
    each = {name: list(map(len, split.references)) for name, split in data.splits.items()}
    for name, counts in ({"train": train} | each).items():
        rows = f"{len(data.train):,} rows, " * (name == "train")
        origin = ", split off the training pairs" * bool(data.parts and name not in data.parts)
        several = f"; {sum(n > 1 for n in counts):,} have several targets, up to {max(counts):,}"
        average = f", and the mean is {sum(counts) / len(counts):.1f}"
        more = several + average if max(counts) > 1 else ", each with one target"
        yield name.capitalize(), f"{rows}{len(counts):,} sources{origin}{more}."


def _dropped(data: Data, run: Run) -> Iterator[tuple[str, str]]:
    facts = Counter(run.facts)
    yield (
        "Overlap",
        f"{facts['dropped_shared']:,} rows are dropped, as their source is in a validation or test "
        f"file. {facts['alike_validation']:,} validation and {facts['alike_test']:,} test sources "
        "stay that differ from a training source only in case, spacing or punctuation.",
    )
    others = {name: float(facts[name]) for name in ("unread_targets", "unwritable", "seen_targets")}
    dropped = (
        f"{facts['dropped_empty']:,} rows with an empty side, and {facts['dropped_long']:,} of "
        f"over {run.training.recipe.max_length:,} tokens."
    )
    yield "Also dropped", " ".join([dropped, *caveats(others, data.prefix)])


def _training(run: Run, choices: Choices) -> Iterator[tuple[str, str]]:
    recipe = run.training.recipe
    model = f"{recipe.model}, {recipe.layers} layers of width {recipe.width}"
    batches = (
        f"{recipe.batch_size:,} {recipe.batch_unit} a batch, learning rate {recipe.learning_rate:g}"
    )
    yield "Model", f"{recipe.model if recipe.is_pretrained else model}; {batches}."
    grows = not choices.tried and recipe.steps < choices.most_steps
    more = f", doubled up to {choices.most_steps:,} while validation curves rise" * grows
    yield "Steps", f"{recipe.steps:,}{more}."


def preview(data: Data, runs: Sequence[Run], choices: Choices, plan: dict[str, str]) -> Preview:
    """`runs` has one for each arm and rival. `plan` has the last lines."""
    facts, rows = {}, data.parts.get("train")
    if rows and rows.columns:
        unread = f" Not trained on: {', '.join(rows.unread)}." * bool(rows.unread)
        facts["Columns"] = f"The pairs are {' and '.join(rows.columns)}.{unread}"
    facts |= [*_sizes(data), *_dropped(data, runs[0])]
    facts |= [("Extra targets", note) for run in runs for note in forms_note(run.facts)][:1]
    new = _new_sources(data, runs)
    if counts := [f"{len(pairs):,} pairs of {arm}" for arm, pairs in new.items() if pairs]:
        facts["New sources"] = f"{listed(counts)} have a source that the data lacks."
    scores = f"Each run is scored by {listed(metric.name for metric in runs[0].scorer.metrics)}."
    facts["Metric"] = " ".join([*kind_and_metric(data.settings, data.facts), scores])
    return Preview(facts | dict(_training(runs[0], choices)) | plan, _examples(runs, new))
