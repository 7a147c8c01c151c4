"""Where the arms differ: item by item, by groups of items, and by the kind of error."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from simor_lib.base.checks import hint
from simor_lib.base.errors import InputError
from simor_lib.base.pairs import Pair, Split
from simor_lib.base.text import WORD, tidy
from simor_lib.data.dataset import Data
from simor_lib.metrics.built_in import valid
from simor_lib.metrics.estimates import Estimate
from simor_lib.metrics.intervals import Floats
from simor_lib.metrics.totals import Scale
from simor_lib.models.recipe import Hardware
from simor_lib.show.formats import Table
from simor_lib.show.texts import MARKED, Texts
from simor_lib.study.fitting import fitted
from simor_lib.study.records import Record
from simor_lib.study.runs import Run
from simor_lib.targets.faults import FAULTS, MALFORMED, facing, fault, nearest

RIGHT, PARTLY = "valid", "partly valid"  # the second, by a share from the user's `match`
MOST_VALID = 10**9  # targets that are counted for a source
BINS, MOST_NUMBERS, MOST_GROUPS = 4, 8, 30  # a column with more numbers is cut into quartiles
FEWEST_ITEMS = 10  # for a group's interval

Finished = tuple[Record, Run]


def marked(text: str, other: str) -> str:
    """With each stretch of words that the other text lacks in that place between ⟦ and ⟧."""
    words = list(WORD.finditer(text))
    matcher = SequenceMatcher(None, [one[0] for one in words], WORD.findall(other), autojunk=False)
    for kind, first, last, *_ in reversed(matcher.get_opcodes()):
        if kind != "equal" and last > first:
            start, end = words[first].start(), words[last - 1].end()
            text = text[:start] + MARKED.format(text[start:end]) + text[end:]
    return text


def _groups(column: "pd.Series[Any]") -> "pd.Series[Any]":
    """Ordered labels: numbers in ranges, and texts up to the commonest few."""
    numbers = pd.to_numeric(column.astype(str), errors="coerce")
    if np.isfinite(numbers).all():
        is_few = numbers.nunique() <= MOST_NUMBERS
        bins = numbers if is_few else pd.qcut(numbers, BINS, labels=False, duplicates="drop")
        ranges = numbers.groupby(bins).agg(["min", "max"])
        names = [" to ".join(dict.fromkeys(f"{end:,.10g}" for end in e)) for e in ranges.to_numpy()]
        labels = bins.map(dict(zip(ranges.index, names, strict=True)))
        return labels.astype(pd.CategoricalDtype(list(dict.fromkeys(names))))
    texts = column.map(lambda cell: "(empty)" if cell in (None, "") else str(cell))
    kept = sorted(texts.value_counts().index[:MOST_GROUPS])
    labels = texts.where(texts.isin(kept), "(others)")
    return labels.astype(pd.CategoricalDtype(list(dict.fromkeys([*kept, "(others)"]))))


@dataclass(frozen=True)
class Items:
    """A split's items, and each arm's finished runs."""

    data: Data
    split: str
    metric: str
    arms: Mapping[str, Sequence[Finished]]

    @cached_property
    def _items(self) -> Split:
        return self.data.splits[self.split]

    @cached_property
    def _scale(self) -> Scale:
        return next(iter(self.arms.values()))[0][0].score(self.split, self.metric).scale

    def _valid_targets(self, source: str, references: list[str]) -> int:
        distinct = {self.data.forms.canonical(text): text for text in references}.values()
        return min(sum(self.data.forms.ways(Pair(source, t)).size for t in distinct), MOST_VALID)

    @cached_property
    def about(self) -> pd.DataFrame:
        """What is known of each item before any model sees it."""
        sources, references = self._items.sources, self._items.references
        frame = pd.DataFrame({"source": sources, "target": [own[0] for own in references]})
        frame["length"] = [len(WORD.findall(own[0])) for own in references]
        frame["targets"] = list(map(self._valid_targets, sources, references))
        rows = self.data.frame(self.split).drop(columns="target").drop_duplicates("source")
        return frame.merge(rows, "left", on="source", suffixes=("", "_column"))

    def _outputs(self, run: Run) -> list[str]:
        if not run.training.is_done:
            raise InputError(f"{run.name}: only its record is here, and records hold no text")
        return [tidy(run.scorer.read_back(t)) for t in run.predictions(Hardware())[self.split]]

    def _summands(self, record: Record) -> Floats:
        return record.score(self.split, self.metric).summands()

    def _scores(self, record: Record) -> Floats:
        return np.array([self._scale.total(row, 1) for row in self._summands(record)])

    def _outcomes(self, record: Record, run: Run) -> list[str]:
        items = list(
            zip(self._items.sources, self._outputs(run), self._items.references, strict=True)
        )
        if record.has(self.split, "valid"):  # which knows of the user's own `match`
            rows = record.score(self.split, "valid").rows().tolist()
        else:
            rows = [valid(self.data.forms).row(*item) for item in items]
        recipe = run.training.recipe
        reach = fitted(self.data, recipe).reach

        def outcome(row: list[int], output: str, references: list[str]) -> str:
            if row[0]:
                return RIGHT if row[0] == (row[1:] or [1])[0] else PARTLY
            is_at_limit = bool(reach and len(reach.vocabulary.encode(output)) >= recipe.max_length)
            return fault(self.data.kind, output, references, is_at_limit)

        return [outcome(row, *item[1:]) for row, item in zip(rows, items, strict=True)]

    def frame(self) -> Texts:
        """With the output, the score and the outcome of each arm's first run."""
        frame = self.about.copy()
        for arm, ((record, run), *_) in self.arms.items():
            own: Sequence[Any] = (
                self._outputs(run),
                self._scores(record),
                self._outcomes(record, run),
            )
            for name, column in zip(("output", self.metric, "outcome"), own, strict=True):
                frame.insert(frame.shape[1], f"{arm}_{name}", column, allow_duplicates=True)
        return Texts(frame)

    def differences(self, most: int) -> Texts:
        """Of the two arms' first runs: the items on which each is furthest ahead, in turn."""
        runs = {arm: own[0] for arm, own in self.arms.items()}
        outputs = {arm: self._outputs(run) for arm, (_, run) in runs.items()}
        one, other = (self._scores(record) for record, _ in runs.values())
        leads, kind, rows = (
            (other - one if self._scale.lower_is_better else one - other),
            self.data.kind,
            [],
        )
        for sign, (ahead, behind) in ((1, runs), (-1, reversed(runs))):
            places = [i for i in np.argsort(-sign * leads, kind="stable") if sign * leads[i] > 0]
            heading = f"{ahead} ({len(places):,} of {len(leads):,})"
            for place in places[: most or None]:
                good, bad = outputs[ahead][place], outputs[behind][place]
                source, references = self._items.sources[place], self._items.references[place]
                target = facing(kind, nearest(bad, references), bad)
                if not any(self.data.forms.same(source, good, own) for own in references):
                    good = marked(good, facing(kind, nearest(good, references), good))
                texts = [("source", source), ("target", marked(target, bad))]
                texts += [(ahead, good), (behind, marked(bad, target))]
                rows += [(heading, int(place), *text) for text in texts]
        frame = pd.DataFrame(rows, columns=["ahead", "item", "", "text"])
        return Texts(frame.set_index(["ahead", "item", ""]))

    def breakdown(self, by: str, pair: Sequence[str]) -> pd.DataFrame:
        """Each arm's mean over seeds in each group, and the difference between two of them."""
        known = {str(name).casefold(): name for name in self.about.columns}
        if by.casefold() not in known:
            near, names = hint(by, list(map(str, self.about))), ", ".join(map(str, self.about))
            raise InputError(f"There is no column {by!r} in {self.split}.{near} It has {names}.")
        groups, scale = _groups(self.about[known[by.casefold()]]), self._scale
        summands = {arm: [self._summands(r) for r, _ in own] for arm, own in self.arms.items()}
        rows = {}
        for label, places in groups.groupby(groups, observed=True).groups.items():
            own = {arm: [run[places] for run in runs] for arm, runs in summands.items()}
            means = (np.mean([scale.total(r.sum(0), len(r)) for r in rs]) for rs in own.values())
            rows[label] = [len(places), *means]
            if pair:
                related = np.array(self._items.groups)[places] if self._items.groups else ()
                found = Estimate.between(own[pair[0]], own[pair[1]], scale, [*related]).interval()
                ends = found.within(-scale.most, scale.most)[1:]
                rows[label] += [
                    found.mean,
                    *(ends if len(places) >= FEWEST_ITEMS else [np.nan] * 2),
                ]
        columns = ["items", *self.arms, *["effect", "low", "high"] * bool(pair)]
        return pd.DataFrame.from_dict(rows, "index", columns=columns).rename_axis(by)

    def errors(self) -> pd.DataFrame:
        """The percentage of each arm's outputs, over all its seeds, that has each outcome."""
        shares = {}
        for arm, own in self.arms.items():
            counts = Counter(outcome for one in own for outcome in self._outcomes(*one))
            shares[arm] = {name: 100 * count / counts.total() for name, count in counts.items()}
        frame = pd.DataFrame(shares)
        outcomes = [RIGHT, *[PARTLY] * (PARTLY in frame.index), *FAULTS]
        frame = frame.reindex(outcomes).fillna(0).rename_axis("outcome")
        if self.data.kind.name == "text":
            frame.loc[MALFORMED] = np.nan
        shown = frame.map(lambda share: "Not checked" if np.isnan(share) else f"{share:.1f}")
        return Table("Outcomes", {f"% of the {self.split} outputs": shown.reset_index()}, [], frame)
