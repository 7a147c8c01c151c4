"""`Metric`: a statistic for each item, and how they add up."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from simor_lib.base.errors import InputError
from simor_lib.base.pairs import Pair, Split
from simor_lib.base.storage import digest
from simor_lib.base.text import tidy
from simor_lib.base.user_code import OF_OUTPUT, UserFunction, name_of
from simor_lib.metrics.judges import Judge, share_row
from simor_lib.metrics.totals import LOWER, MEAN, PERCENTAGE, scale_of
from simor_lib.metrics.translations import Row


class Metric:
    """A `function(source, output, target)` that gives a truth value or a number.

    Truth values are reported as a percentage, and numbers as their mean. Where a source has several
    references, the best answer counts. `name` is the function's, unless it is given. Unless
    `lower_is_better` says so, lower is better if right outputs get less than wrong ones.
    """

    id = ""  # changes with the way of scoring; empty where the name says it all
    calls_users_code = True
    judge: Judge

    def __init__(
        self, function: Callable[..., Any], name: str = "", *, lower_is_better: bool | None = None
    ) -> None:
        if not callable(function):
            raise InputError(f"A metric is a function(source, output, target), not {function!r}")
        self.function, self.name = function, name or name_of(function)
        self.lower_is_better = lower_is_better
        if not isinstance(self.name, str) or self.name == "<lambda>":
            raise InputError('A metric needs a name: Metric(function, "its name")')

    @classmethod
    def named(cls, function: UserFunction) -> "Metric":
        """From a parameter's `module:name`, which may be that of a function or of a `Metric`."""
        own = function.loaded
        if isinstance(own, Metric):
            return cls(function, own.name, lower_is_better=own.lower_is_better)
        return cls(function, function.name.rpartition(":")[2])

    def __call__(self, source: str, output: str, target: str) -> Any:
        return self.function(source, output, target)

    def __repr__(self) -> str:
        return f"<Metric {self.name}>"

    def tried_on(self, pairs: Sequence[Pair]) -> Self:
        """With the function as it stands now, which shows on these pairs what it gives."""
        ready, function = (
            copy.copy(self),
            UserFunction.of(f"Metric {self.name}", self.function, OF_OUTPUT),
        )
        ready.judge = Judge.tried_on(function, pairs, lower_is_better=self.lower_is_better)
        ready.function, ready.lower_is_better = function, ready.judge.lower_is_better
        ready.id = digest([function.id, ready.lower_is_better])
        return ready

    def row(self, source: str, output: str, references: list[str]) -> Row:
        value = self.judge(source, tidy(output), references)
        return share_row(value if self.judge.gives_shares else value / 100)

    def signature(self, split: Split) -> str:
        return (
            PERCENTAGE if self.judge.gives_shares else MEAN
        ) + LOWER * self.judge.lower_is_better


class BuiltIn(Metric):
    """Its function takes all of a source's references at once, and gives the item's statistics."""

    def __init__(
        self,
        name: str,
        row: Callable[[str, str, list[str]], Row],
        signature: Callable[[Split], str] | None = None,
        id: str = "",
        calls_users_code: bool = False,
    ) -> None:
        super().__init__(row, name, lower_is_better=scale_of(name, "").lower_is_better)
        self.id, self._signature, self.calls_users_code = id, signature, calls_users_code

    def tried_on(self, pairs: Sequence[Pair]) -> Self:
        return self

    def row(self, source: str, output: str, references: list[str]) -> Row:
        return self.function(source, output, references)

    def signature(self, split: Split) -> str:
        return self._signature(split) if self._signature else ""


class Scores(NamedTuple):
    """By metric: its value, the whole numbers for each item that add up to it, its signature."""

    values: dict[str, float]
    items: dict[str, list[Row]]
    signatures: dict[str, str]


def _even(rows: list[Row]) -> list[Row]:
    """Truth values take one number each, unless some item is only partly right."""
    if len(set(map(len, rows))) == 1:
        return rows
    return [row if len(row) > 1 else share_row(row[0], whole=True) for row in rows]


@dataclass(frozen=True)
class Scorer:
    metrics: Sequence[Metric]
    read_back: Callable[[str], str] = str  # where a model writes its targets in another way

    def __call__(self, outputs: Sequence[str], split: Split) -> Scores:
        items = list(
            zip(split.sources, map(self.read_back, outputs), split.references, strict=True)
        )
        scores = Scores({}, {}, {})
        for metric in self.metrics:
            rows = scores.items[metric.name] = _even([metric.row(*item) for item in items])
            signature = scores.signatures[metric.name] = metric.signature(split)
            scores.values[metric.name] = scale_of(metric.name, signature).value(np.array(rows))
        return scores
