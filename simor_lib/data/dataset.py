"""`Data`: sources with their references, in named splits, and what counts as a right answer."""

import copy
import os
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from itertools import chain
from pathlib import Path
from typing import Annotated, Any, Self

import pandas as pd
from pydantic import Field, InstanceOf

from simor_lib.base.checks import Count, Positive, Seed, checked
from simor_lib.base.errors import InputError
from simor_lib.base.pairs import Pair, Pairs, Split, sample, shuffled
from simor_lib.base.progress import log
from simor_lib.base.storage import digest
from simor_lib.base.user_code import OF_PAIR, UserFunction
from simor_lib.data.caveats import caveats
from simor_lib.data.cells import text_of
from simor_lib.data.columns import ColumnSpec, Lists, key
from simor_lib.data.frames import read_part, read_parts
from simor_lib.data.splitting import HELD_OUT, Groups, SplitBy, Splitter, joined, split_pairs
from simor_lib.metrics.built_in import DECIDING, matched, named, valid
from simor_lib.metrics.metric import Metric
from simor_lib.metrics.translations import Tokenizer, choose_tokenizer
from simor_lib.targets.custom import Forms
from simor_lib.targets.detection import FormsName, find_forms, is_free_text
from simor_lib.targets.draws import VARIABLE_NAMES, LazyPairs, Listed, draw_extra, listed_by
from simor_lib.targets.forms import Text
from simor_lib.targets.lists import Brackets, Items, Separator, bracket_pair
from simor_lib.targets.renaming import Pattern, Renamed
from simor_lib.targets.sparql import MOST_VARIABLES, VARIABLE

VOCABULARY_PAIRS = 100_000  # more change little, and take SentencePiece gigabytes
AnyMetric = str | Callable[..., Any] | Metric


def _renamed(kind: Text, pattern: str, pairs: Sequence[Pair]) -> Renamed:
    """With the names that the targets use most."""
    finder = Renamed(kind, pattern)
    names = (dict.fromkeys(use.name for use in finder.uses("", target)) for _, target in pairs)
    uses = Counter(chain.from_iterable(names))
    if len(uses) == 1 and pattern == VARIABLE:  # there would be no other name to take
        uses.update(VARIABLE_NAMES)
    return replace(finder, names=tuple(name for name, _ in uses.most_common(MOST_VARIABLES)))


class Data:
    """Pairs to train on, and sources with their references to validate and test on.

    Each part is a path, a DataFrame, a Hugging Face Dataset or a list of pairs. Rows that share a
    source are all its references. A part that is not given is split off `train`. Afterwards
    `data.train` lists the pairs, and each of `data.splits` has `sources` and `references`.

    - `more_tests` is a dictionary of further test sets, by name.
    - `name` stands for the data in figures, and `seed` draws the split.
    - `any_order` lets a target's parts stand in any order. `variables` lets its matches be renamed.
    - `others` is a function(source, target) that gives more right targets.
    - `metric` picks each run's checkpoint, and can be any metric.
    - The other options are the [parameters](parameters.md#your-data) that begin with `your_`.
    """

    name: str  # in figures and tables
    train: list[Pair]
    splits: dict[str, Split]  # scored at the end
    curves: dict[str, Split]  # scored at each validation
    metrics: list[Metric]
    curve_metrics: list[Metric]
    keep_best: tuple[str, str] | None  # the curve that picks the checkpoint; else the last is kept
    digest: str
    settings: dict[str, Any]  # these two go into each record, so they hold none of the text
    facts: dict[str, float]
    stop_at: tuple[str, str, float] | None = None  # a curve, and the score that ends a training
    kind: Text = Text()
    forms: Text = Text()  # of that kind, or also up to renaming
    by_rule: bool = False  # whether extra targets come from `forms`, and not from lists
    others: Mapping[Pair, list[str]] | None = None  # a function's, for each training pair
    tokenizer: str = "13a"
    prefix: str = ""  # of the parameters that messages name
    fits: Callable[[str], bool] = bool  # whether a text is within the model's length
    parts: Mapping[str, Pairs] = {}  # as they were read

    @checked
    def __init__(
        self,
        train: Any,
        validation: Any = None,
        test: Any = None,
        *,
        more_tests: Mapping[str, Any] = {},
        source: str = "source",
        target: str = "target",
        lists: Lists = "auto",
        group: str = "",
        name: str = "",
        split_by: SplitBy = "hash",
        held_out_percent: Annotated[float, Field(gt=0, lt=50)] = 10,
        held_out_size: Count = 2000,
        curve_size: Positive = 200,
        seed: Seed = 0,
        forms: FormsName | InstanceOf[Forms] = "auto",
        any_order: bool | None = None,
        separator: Separator = ".",
        brackets: Brackets = "{}",
        variables: Pattern = "",
        others: Callable[..., Any] | None = None,
        match: Callable[..., Any] | None = None,
        metric: Any = "auto",
        tokenizer: Tokenizer = "auto",
    ) -> None:
        for taken in sorted(more_tests.keys() & {"train", *HELD_OUT}):
            raise InputError(f"more_tests needs names of its own, and {taken!r} is taken")
        given = {"test": test, **more_tests, "validation": validation}
        given = {split: part for split, part in given.items() if part is not None}
        spec = ColumnSpec(source, target, lists, bool(any_order) or forms in ("list", "text"))
        self.parts = read_parts(given | {"train": train}, spec)
        groups = _groups(self.parts, group) if group else {}
        self.name = name or (Path(train).name if isinstance(train, str | os.PathLike) else "")
        held_out = {split: self.parts[split] for split in given}
        splitter = Splitter(held_out_percent, held_out_size, seed, split_by)
        self.train, splits, facts = split_pairs(self.parts["train"], held_out, splitter, groups)
        self.digest = self.train_digest

        if any_order is None:
            is_asked = forms == "arithmetic" or isinstance(forms, Forms)
            any_order = is_asked and not (variables or others)
        syntax = Items(separator, bracket_pair(brackets))
        self.kind = find_forms(forms, self.train, syntax, any_order)
        self.forms = _renamed(self.kind, variables, self.train) if variables else self.kind
        self.by_rule = any_order or bool(variables)
        function = UserFunction.of("Argument others", others, OF_PAIR) if others else None
        self.others = listed_by(function, self.train) if function else None
        self.splits = {n: self._completed(split, function, groups) for n, split in splits.items()}
        self.curves = {"validation": _some(self.splits["validation"], curve_size, seed)}
        drawn_from = self.forms if self.by_rule else Listed(self.others or {})
        some = sample(self.train, VOCABULARY_PAIRS, 0)
        self._in_two_forms = LazyPairs(draw_extra, some, drawn_from, 2, seed)

        self.tokenizer = choose_tokenizer(tokenizer, (pair.target for pair in self.train))
        chosen = self._choose_metrics(metric, match)
        self.settings = {"forms": self.kind.name, "metric": chosen, "tokenizer": self.tokenizer}
        self.settings |= {"data_seed": seed, "curve_size": curve_size}
        if groups:
            self.settings["groups"] = digest(split.groups for split in self.splits.values())
        unread = sum(not self.forms.reads(pair.target) for pair in self.train)
        self.facts = {"unread_targets": unread} | facts
        for sentence in caveats(self.facts, but=("seen_targets",)):  # which is no fault in labels
            log.warning("%s%s", f"{self.name}: " * bool(self.name), sentence)
        self._is_made = True

    @classmethod
    @checked
    def from_splits(
        cls,
        name: str,
        train: Any,
        splits: dict[str, Any],
        metrics: list[Any] | tuple[Any, ...],
        *,
        curve_metrics: list[Any] | None = None,
        **attributes: Any,
    ) -> Self:
        """Take fixed splits by name, and move no row. Each run keeps its last checkpoint.

        `attributes` are those that `replacing` takes.
        """
        data = cls.__new__(cls)
        is_read = isinstance(train, list) and train and all(isinstance(p, Pair) for p in train)
        data.name, data.keep_best, data.facts = name, None, {}
        data.train = data.vocabulary = train if is_read else read_part("train", train)
        data.splits = data.curves = {
            split: part if isinstance(part, Split) else Split.grouped(read_part(split, part))
            for split, part in splits.items()
        }
        data = data.replacing(**attributes)
        data.digest = attributes.get("digest") or data.train_digest
        data.metrics = list(map(data.metric, metrics))
        data.curve_metrics = list(map(data.metric, curve_metrics or data.metrics))
        data.settings = attributes.get("settings", {"scores": [m.name for m in data.metrics]})
        data._is_made = True
        return data

    def __setattr__(self, name: str, value: object) -> None:
        if "_is_made" in vars(self):  # its digests and its splits would no longer be true
            raise InputError(f"A Data cannot be changed: make a new one, with the {name} you want")
        vars(self)[name] = value

    def replacing(self, **attributes: Any) -> Self:
        """Give a copy with other attributes, as a `Data` cannot be changed.

        `curves` are the splits that each validation scores. `keep_best` is the split and metric
        that pick the checkpoint. `stop_at` adds a score, and three validations in a row at it end a
        run. `vocabulary` has the pairs that tokens are learnt from.
        """
        if unknown := attributes.keys() - {*Data.__annotations__, "vocabulary"}:
            raise InputError(f"Unknown parameter {min(unknown)!r}. Data(...) has more options.")
        data = copy.copy(self)
        if attributes.get("train", self.train) is not self.train:
            vars(data).pop("train_digest", None)
        if "vocabulary" in attributes:
            vars(data).pop("vocabulary_digest", None)
        vars(data).update(attributes)
        return data

    @cached_property
    def train_digest(self) -> str:
        return digest(self.train)

    @cached_property
    def vocabulary(self) -> Sequence[Pair]:
        """Every arm's vocabulary is learnt from some pairs, each with one of its other forms."""
        both = self._in_two_forms
        return [*both.pairs, *(Pair("", both[copy].target) for copy in range(1, len(both), 2))]

    @cached_property
    def vocabulary_digest(self) -> str:
        return digest(self.vocabulary)

    def metric(self, asked: AnyMetric) -> Metric:
        """From a name or a function, ready to score outputs on this data."""
        if isinstance(asked, str):
            return valid(self.forms) if asked == "valid" else named([asked], self.tokenizer)[0]
        return (asked if isinstance(asked, Metric) else Metric(asked)).tried_on(self.train)

    def added_metrics(self, asked: Any) -> list[Metric]:
        """From one metric or several, those that it lacks."""
        is_one = isinstance(asked, str) or not isinstance(asked, Iterable)
        names = [metric.name for metric in self.metrics]
        added = [self.metric(one) for one in ([asked] if is_one else asked) if one not in names]
        for name, count in Counter([*names, *(metric.name for metric in added)]).items():
            if count > 1:
                advice = "Give Metric(function, 'another name')."
                raise InputError(f"The metric {name!r} is there twice. {advice}")
        return added

    def _choose_metrics(self, asked: AnyMetric, match: Callable[..., Any] | None) -> str:
        """Set the metrics, and the one that picks checkpoints. Returns the name of the choice."""
        first, *score = matched(self.forms, match, self.train) if match else [valid(self.forms)]
        self.metrics = [first, *named(["exact"]), *score]
        if asked == "auto":
            is_text = not (match or self.by_rule) and self.kind.name == "text"
            asked = "bleu" if is_text and is_free_text(self.train) else "match"
        if asked == "bleu":
            self.metrics[:0] = named(["bleu_pooled", "bleu_best", "bleu_single"], self.tokenizer)
        elif asked == "match":
            asked = "score" if score else "match"
        else:
            self.metrics += self.added_metrics([asked])
        chosen = asked if isinstance(asked, str) else self.metrics[-1].name
        is_listed = chosen in [metric.name for metric in self.metrics]
        self.keep_best = ("validation", chosen if is_listed else DECIDING[chosen][0])
        self.curve_metrics = list(self.metrics)
        self.metrics += named(["chrf"] * (chosen == "bleu"))  # too slow for every validation
        return chosen

    def _completed(self, split: Split, function: UserFunction | None, groups: Groups) -> Split:
        """The split with the function's targets as further references, and with its groups."""
        for pair in split.pairs if self.by_rule else ():
            self.forms.ways(pair)  # refuses a target past the limits, early
        if function:
            listed = listed_by(function, split.pairs).items()
            others = [Pair(pair.source, text) for pair, texts in listed for text in texts]
            split = Split.grouped(split.pairs + others)
        names = joined(split.sources, [groups[s] for s in split.sources]) if groups else []
        return replace(split, groups=pd.factorize(pd.Series(names))[0].tolist())

    def frame(self, split: str = "train") -> pd.DataFrame:
        """Give a split's rows: `source`, `target`, and the other columns that they came with."""
        if split != "train" and split not in self.splits:
            raise InputError(f"There is no split {split!r}, only train, {', '.join(self.splits)}")
        if not self.parts:
            pairs = self.train if split == "train" else self.splits[split].pairs
            return pd.DataFrame(pairs, columns=Pair._fields)
        rows = self.parts.get(split, self.parts["train"])
        whole = pd.DataFrame(rows, columns=Pair._fields)
        for column, cells in rows.others.items():
            whole[f"{column}_column" if column in Pair._fields else column] = pd.Series(cells)
        kept = (p.source for p in self.train) if split == "train" else self.splits[split].sources
        places = whole["source"].map({source: place for place, source in enumerate(kept)}).dropna()
        if split not in self.parts:  # it was split off, and has an order of its own
            places = places.sort_values(kind="stable")
        return whole.loc[places.index].reset_index(drop=True)

    def __repr__(self) -> str:
        sizes = [f"{len(self.train):,} training pairs"]
        sizes += [f"{len(split.sources):,} {name} sources" for name, split in self.splits.items()]
        kept = f"best checkpoint by {self.keep_best[1]}" if self.keep_best else "last checkpoint"
        return (
            f"Data{f' of {self.name}' * bool(self.name)}: {', '.join(sizes)}.\n"
            f"The targets are read as {self.kind.name}. Each run keeps its {kept}."
        )


@lru_cache(8)
def subset(data: Data, size: int, seed: int) -> Data:
    """With the training rows of `size` sources, or of all if it is 0. One seed's subsets nest."""
    sources = list(dict.fromkeys(pair.source for pair in data.train)) if size else []
    if not 0 < size < len(sources):
        return data
    kept = {sources[place] for place in shuffled(len(sources), seed)[:size]}
    return data.replacing(train=[pair for pair in data.train if pair.source in kept])


def _groups(parts: Mapping[str, Pairs], column: str) -> Groups:
    """A row with an empty cell is in no group."""
    groups: dict[str, set[str]] = {}
    for part, rows in parts.items():
        cells = {key(name): values for name, values in rows.others.items()}
        for side, name in enumerate(rows.columns):
            cells[name.strip("'")] = [pair[side] for pair in rows]
        if key(column) not in cells:
            raise InputError(f"group: {part} has no column {column!r}, only {', '.join(cells)}")
        for pair, cell in zip(rows, cells[key(column)], strict=True):
            groups.setdefault(pair.source, set()).update(filter(None, [text_of(cell, column)]))
    return groups


def _some(split: Split, size: int, seed: int) -> Split:
    places = sorted(shuffled(len(split.sources), seed)[:size])
    return Split([split.sources[i] for i in places], [split.references[i] for i in places])
