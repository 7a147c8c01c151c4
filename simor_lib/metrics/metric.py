"""`Metric`: a statistic for each item, and how they add up."""

import copy
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self, SupportsFloat

import numpy as np

from simor_lib.base.errors import InputError
from simor_lib.base.pairs import Pair, Split, spread
from simor_lib.base.storage import digest
from simor_lib.base.text import tidy
from simor_lib.base.user_code import OF_OUTPUT, UserFunction, loaded, name_of
from simor_lib.metrics.totals import LOWER, MEAN, PERCENTAGE, scale_of
from simor_lib.metrics.translations import Row

WHOLE = 10**6  # records hold whole numbers, so a share is stored in millionths
LARGEST = 100_000
TRIED_PAIRS = 20
RUBBISH, FAILED = "???", object()
# Given the name of a `TrainedRun`'s method and its arguments, it gives what that returns.
Ask = Callable[..., list[Any]]


def _number(answer: Any) -> float:
    if not isinstance(answer, SupportsFloat | re.Match) and answer:  # it would pass for "right"
        raise InputError(f"It must give a truth value or a number, not a {type(answer).__name__}")
    value = float(answer if isinstance(answer, SupportsFloat) else bool(answer))
    if not abs(value) <= LARGEST:
        raise InputError(f"It must give a truth value, or a number within ±{LARGEST:,}: {value}")
    return value


def _is_truth(answer: Any) -> bool:
    return isinstance(answer, bool | np.bool_) or not isinstance(answer, SupportsFloat)


def share_row(share: float, whole: bool = False) -> Row:
    return [int(share)] if share in (0, 1) and not whole else [round(share * WHOLE), WHOLE]


def _falls(answers: list[list[Any]]) -> bool:
    """Whether a target is given less than wrong text is, and never more."""
    both = ((row[0], other) for row in answers if row[0] is not FAILED for other in row[1:3])
    gaps = [_number(right) - _number(wrong) for right, wrong in both if wrong is not FAILED]
    return min(gaps, default=0) < 0 >= max(gaps)


class Metric:
    """A function(source, output, target) that gives a truth value, or a number within ±100,000.

    Truth values are reported as a percentage, and numbers as their mean. The best of a source's
    references counts. With `all_targets`, the function gets them as one list, as SARI needs. By
    default, lower is better if right outputs get less than wrong ones.

    A bare function will do in its place, and so will [a built-in's name](method.md#metrics).
    """

    name: str
    id = ""  # changes with the way of scoring; empty where the name says it all
    calls_users_code = True
    gives_truths = gives_shares = False  # as `tried_on` finds them; a share is from 0 to 1

    def __init__(
        self,
        function: Callable[..., Any],
        name: str = "",
        *,
        lower_is_better: bool | None = None,
        all_targets: bool = False,
    ) -> None:
        if not callable(function):
            raise InputError(f"A metric is a function(source, output, target), not {function!r}")
        if isinstance(function, UserFunction) and isinstance(declared := loaded(function), Metric):
            name, all_targets = declared.name, declared.all_targets  # a parameter named a Metric
            lower_is_better = declared.lower_is_better
        self.function, self.name = function, name or name_of(function)
        self.lower_is_better: bool | None = lower_is_better
        self.all_targets: bool = all_targets
        if not isinstance(self.name, str) or self.name == "<lambda>":
            raise InputError('A metric needs a name: Metric(function, "its name")')

    def __call__(self, source: str, output: str, target: str | list[str]) -> Any:
        return self.function(source, output, target)

    def __repr__(self) -> str:
        return f"<Metric {self.name}>"

    def tried_on(self, pairs: Sequence[Pair], is_match: bool = False) -> Self:
        """A copy that can score. Its scale and its direction show on right outputs and wrong ones.

        It has the function as it stands now. A match must rise with what is right.
        """
        function = UserFunction.of(f"Metric {self.name}", self.function, OF_OUTPUT)
        ready = copy.copy(self)
        ready.function = function
        answers = ready._probe(pairs)
        every = [one for row in answers for one in row if one is not FAILED]
        try:
            if not is_match and all(one is None for one in every):
                raise InputError("It gave None: return a truth value or a number")
            ready.gives_truths = all(map(_is_truth, every))
            are_shares = all(0 <= _number(one) <= 1 for one in every)
            ready.gives_shares = are_shares if is_match else ready.gives_truths
            if self.lower_is_better is None:
                ready.lower_is_better = _falls(answers)
            if ready.lower_is_better and is_match:
                raise InputError(
                    "It gives a target less against itself than against other text. A match must "
                    "rise with what is right; give an error rate as a metric"
                )
            for one in every:
                ready._read(one)
        except InputError as error:
            raise InputError(f"{function.role}: {function.name} is refused. {error}") from None
        ready.id = digest([function.id, ready.lower_is_better, *["all targets"] * self.all_targets])
        return ready

    def _probe(self, pairs: Sequence[Pair]) -> list[list[Any]]:
        """For a few targets: what it gives the target itself, another as output, it for another.

        Last comes what it gives rubbish. An error is passed over; scoring reports one that matters.
        """
        some = spread(list({pair.target: pair for pair in pairs}.values()), TRIED_PAIRS)
        found, failures = [], []
        for (source, gold), (_, other) in zip(some, reversed(some), strict=True):
            row, wrong = [], other if other != gold else f"{gold} {RUBBISH}"
            for output, target in ((gold, gold), (other, gold), (gold, wrong), (RUBBISH, gold)):
                given = [target] if self.all_targets else target
                try:
                    row.append(self.function(source, output, given, read=lambda answer: answer))
                except InputError as error:
                    row.append(FAILED)
                    failures.append(error)
            found.append(row)
        if all(row[0] is row[1] is FAILED for row in found):
            raise failures[0]
        return found

    def _read(self, answer: Any) -> float:
        value = _number(answer)
        # As from a regular expression, None may stand for false. As a number it could win.
        means_wrong = self.gives_truths and not self.lower_is_better
        if not isinstance(answer, SupportsFloat | re.Match) and not means_wrong:
            raise InputError(
                f"It gave {answer!r}: give a number for every output, even for rubbish"
            )
        if self.gives_shares and not 0 <= value <= 1:
            raise InputError(f"It gave {value:g}, after only 0 to 1 on the training targets")
        return value

    def row(self, source: str, output: str, references: list[str]) -> Row:
        """The whole numbers that stand for one output's score."""
        values, output = [], tidy(output)
        for target in [list(references)] if self.all_targets else references:
            values.append(self.function(source, output, target, read=self._read))
            if self.gives_shares and values[-1] == (not self.lower_is_better):
                break
        best = min(values) if self.lower_is_better else max(values)
        return share_row(best if self.gives_shares else best / 100)

    def rows(
        self, outputs: list[str], split: Split, read_back: Callable[[str], str], ask: Ask | None
    ) -> list[Row]:
        """Score each item. The last two arguments are for a metric that needs further outputs."""
        items = zip(split.sources, outputs, split.references, strict=True)
        return _even([self.row(*item) for item in items])

    def signature(self, split: Split) -> str:
        return (PERCENTAGE if self.gives_shares else MEAN) + LOWER * bool(self.lower_is_better)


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

    def tried_on(self, pairs: Sequence[Pair], is_match: bool = False) -> Self:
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

    def __call__(self, outputs: Sequence[str], split: Split, ask: Ask | None = None) -> Scores:
        texts, scores = list(map(self.read_back, outputs)), Scores({}, {}, {})
        for metric in self.metrics:
            rows = scores.items[metric.name] = metric.rows(texts, split, self.read_back, ask)
            signature = scores.signatures[metric.name] = metric.signature(split)
            scores.values[metric.name] = scale_of(metric.name, signature).value(np.array(rows))
        return scores
