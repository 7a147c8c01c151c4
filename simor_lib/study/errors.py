"""Where the arms differ: item by item, by groups of items, and by the kind of error."""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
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
from simor_lib.metrics.estimates import Estimate, resampled
from simor_lib.metrics.intervals import Floats
from simor_lib.metrics.totals import Scale
from simor_lib.models.recipe import Hardware
from simor_lib.show.formats import Table
from simor_lib.show.texts import MARKED, Texts
from simor_lib.study.fitting import fitted
from simor_lib.study.records import Record
from simor_lib.study.runs import Run
from simor_lib.targets.forms import Text, known_meaning
from simor_lib.targets.layouts import sorted_by

RIGHT, PARTLY = "valid", "partly valid"  # the second, by a share from the user's `match`
RIGHT_BY = "valid", "match_order", "sequence_accuracy"  # so that outcomes agree with the score
CUT_OFF, MALFORMED, OTHER = "cut off", "malformed", "another difference"
MISSING, TOO_MANY = "a part missing", "a part too many"
FAULTS = CUT_OFF, MALFORMED, MISSING, TOO_MANY, OTHER
LAST_WORDS = 20  # of a target, which an output that is cut off may lack
MOST_VALID = 10**9  # targets that are counted for a source
BINS, MOST_NUMBERS, MOST_GROUPS = 4, 8, 30  # a column with more numbers is cut into quartiles
FEWEST_ITEMS = 10  # for a group's interval

Finished = tuple[Record, Run]


def _words(text: str) -> Counter[str]:
    return Counter(WORD.findall(text))


def nearest(output: str, references: Sequence[str]) -> str:
    """Give the reference that shares the largest part of their words with the output."""
    given = _words(output)

    def shared(text: str) -> float:
        words = _words(text)
        return (words & given).total() / (words | given).total()

    return max(references, key=shared)


def facing(kind: Text, target: str, output: str) -> str:
    """Give the form of the target whose parts stand where the output has their like."""

    def place(part: str) -> int:
        matcher = SequenceMatcher(None, output, part, autojunk=False)
        return output.index(part) if part in output else matcher.find_longest_match().a

    with suppress(InputError):
        return kind.arranged(target, sorted_by(place))
    return target


def _lacks_an_end(kind: Text, output: str, target: str) -> bool:
    """Tell whether an output is short, and the target's last words would make it well-formed."""
    ends = [target[word.start() :] for word in WORD.finditer(target)][1:][-LAST_WORDS:]
    return len(output) < len(target) and any(known_meaning(kind, f"{output} {end}") for end in ends)


def _is_within(small: Any, large: Any) -> bool:
    """Tell whether one meaning is the other, but for members of its sets at any depth."""
    if isinstance(small, frozenset) and isinstance(large, frozenset):
        return all(any(_is_within(one, other) for other in large) for one in small - large)
    if isinstance(small, tuple) and isinstance(large, tuple) and len(small) == len(large):
        return all(map(_is_within, small, large))
    return bool(small == large)


def _lacks_parts(kind: Text, short: str, long: str, is_read: bool) -> bool:
    if not _words(short) < _words(long):
        return False
    few, many = (Counter(kind.parts(text) if is_read else ()) for text in (short, long))
    return few <= many or _is_within(known_meaning(kind, short), known_meaning(kind, long))


def fault(kind: Text, output: str, references: Sequence[str], is_at_limit: bool = False) -> str:
    """Say how an output differs from its nearest reference. Plain text has words for parts."""
    target = nearest(output, references)
    is_read = known_meaning(kind, target) is not None
    is_malformed = is_read and known_meaning(kind, output) is None
    is_start = kind.name == "text" and target.startswith(output)
    if is_at_limit or (_lacks_an_end(kind, output, target) if is_malformed else is_start):
        return CUT_OFF
    if is_malformed:
        return MALFORMED
    if _lacks_parts(kind, output, target, is_read):
        return MISSING
    return TOO_MANY if _lacks_parts(kind, target, output, is_read) else OTHER


def marked(text: str, other: str) -> str:
    """Put each stretch of words that the other text lacks in that place between ⟦ and ⟧."""
    words = list(WORD.finditer(text))
    matcher = SequenceMatcher(None, [one[0] for one in words], WORD.findall(other), autojunk=False)
    for kind, first, last, *_ in reversed(matcher.get_opcodes()):
        if kind != "equal" and last > first:
            start, end = words[first].start(), words[last - 1].end()
            text = text[:start] + MARKED.format(text[start:end]) + text[end:]
    return text


def _groups(column: "pd.Series[Any]") -> "pd.Series[Any]":
    """Give a column ordered labels: ranges for numbers, and the commonest few of texts."""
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
class ErrorAnalysis:
    """It sets each arm's finished runs beside the items of one split."""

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
        """Tabulate what is known of each item before any model sees it."""
        sources, references = self._items.sources, self._items.references
        frame = pd.DataFrame({"source": sources, "target": [first for first, *_ in references]})
        frame["length"] = [len(WORD.findall(target)) for target in frame["target"]]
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
        outputs, references = self._outputs(run), self._items.references
        if held := [name for name in RIGHT_BY if record.has(self.split, name)]:
            rows = record.score(self.split, held[0]).rows().tolist()
        else:
            rows = list(map(valid(self.data.forms).row, self._items.sources, outputs, references))
        recipe = run.training.recipe
        reach = fitted(self.data, recipe).reach

        def outcome(row: list[int], output: str, references: list[str]) -> str:
            if row[0]:
                return RIGHT if row[0] == (row[1:] or [1])[0] else PARTLY
            is_at_limit = bool(reach and len(reach.vocabulary.encode(output)) >= recipe.max_length)
            return fault(self.data.kind, output, references, is_at_limit)

        return list(map(outcome, rows, outputs, references))

    def frame(self) -> Texts:
        """Tabulate the items with the output, the score and the outcome of each arm's first run."""
        frame = self.about.copy()
        for arm, ((record, run), *_) in self.arms.items():
            columns: list[Any] = [self._outputs(run), self._scores(record)]
            columns.append(self._outcomes(record, run))
            for name, column in zip(("output", self.metric, "outcome"), columns, strict=True):
                frame.insert(frame.shape[1], f"{arm}_{name}", column, allow_duplicates=True)
        return Texts(frame)

    def differences(self, most: int) -> Texts:
        """Show the items on which each of the two arms' first runs is furthest ahead, in turn."""
        runs = {arm: first for arm, (first, *_) in self.arms.items()}
        outputs = {arm: self._outputs(run) for arm, (_, run) in runs.items()}
        one, other = (self._scores(record) for record, _ in runs.values())
        leads = other - one if self._scale.lower_is_better else one - other
        kind, rows = self.data.kind, []
        for sign, (ahead, behind) in ((1, runs), (-1, reversed(runs))):
            places = [i for i in np.argsort(-sign * leads, kind="stable") if sign * leads[i] > 0]
            heading = f"{ahead} ({len(places):,} of {len(leads):,})"
            for place in places[: most or None]:
                good, bad = outputs[ahead][place], outputs[behind][place]
                source, references = self._items.sources[place], self._items.references[place]
                target = facing(kind, nearest(bad, references), bad)
                if not any(self.data.forms.same(source, good, text) for text in references):
                    good = marked(good, facing(kind, nearest(good, references), good))
                texts = [("source", source), ("target", marked(target, bad))]
                texts += [(ahead, good), (behind, marked(bad, target))]
                rows += [(heading, int(place), *text) for text in texts]
        frame = pd.DataFrame(rows, columns=["ahead", "item", "", "text"])
        return Texts(frame.set_index(["ahead", "item", ""]))

    def breakdown(self, by: str, pair: Sequence[str]) -> pd.DataFrame:
        """Give each arm's mean over seeds in each group, and the difference between two of them."""
        known = {str(name).casefold(): name for name in self.about.columns}
        if by.casefold() not in known:
            near, names = hint(by, list(map(str, self.about))), ", ".join(map(str, self.about))
            raise InputError(f"There is no column {by!r} in {self.split}.{near} It has {names}.")
        groups, scale = _groups(self.about[known[by.casefold()]]), self._scale
        summands = {arm: [self._summands(r) for r, _ in runs] for arm, runs in self.arms.items()}
        rows = {}
        for label, places in groups.groupby(groups, observed=True).groups.items():
            group = {arm: [run[places] for run in runs] for arm, runs in summands.items()}
            means = (np.mean([scale.total(r.sum(0), len(r)) for r in rs]) for rs in group.values())
            rows[label] = [len(places), *means]
            if pair:
                related = [self._items.groups[i] for i in places] if self._items.groups else []
                new, old = ([resampled(run, scale, related) for run in group[arm]] for arm in pair)
                effect, *ends = Estimate.between(new, old, len(places), scale, related).interval()
                rows[label] += [effect, *([np.nan] * 2 if len(places) < FEWEST_ITEMS else ends)]
        columns = ["items", *self.arms, *["effect", "low", "high"] * bool(pair)]
        return pd.DataFrame.from_dict(rows, "index", columns=columns).rename_axis(by)

    def errors(self) -> pd.DataFrame:
        """Give the percentage of each arm's outputs, over all its seeds, that has each outcome."""
        shares = {}
        for arm, runs in self.arms.items():
            counts = Counter(outcome for one in runs for outcome in self._outcomes(*one))
            shares[arm] = {name: 100 * count / counts.total() for name, count in counts.items()}
        frame = pd.DataFrame(shares)
        outcomes = [RIGHT, *[PARTLY] * (PARTLY in frame.index), *FAULTS]
        frame = frame.reindex(outcomes).fillna(0).rename_axis("outcome")
        if self.data.kind.name == "text":
            frame.loc[MALFORMED] = np.nan
        shown = frame.map(lambda share: "Not checked" if np.isnan(share) else f"{share:.1f}")
        return Table("Outcomes", {f"% of the {self.split} outputs": shown.reset_index()}, [], frame)
