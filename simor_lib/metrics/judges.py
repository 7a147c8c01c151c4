"""A user's function that scores an output, and how its answers are stored."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self, SupportsFloat

import numpy as np

from simor_lib.base.errors import InputError
from simor_lib.base.pairs import Pair, spread
from simor_lib.base.user_code import UserFunction
from simor_lib.metrics.translations import Row

WHOLE = 10**6  # records hold whole numbers, so a share is stored in millionths
LARGEST = 100_000
TRIED_PAIRS = 20
RUBBISH, FAILED = "???", object()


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


def _answers(function: UserFunction, pairs: Sequence[Pair]) -> list[list[Any]]:
    """For a few targets: what it gives the target itself, another as output, and it for another.

    Last comes what it gives rubbish. An error is passed over; if it matters, scoring reports it.
    """
    some = spread(list({pair.target: pair for pair in pairs}.values()), TRIED_PAIRS)
    found, failures = [], []
    for (source, target), (_, other) in zip(some, reversed(some), strict=True):
        row, wrong = [], other if other != target else f"{target} {RUBBISH}"
        for texts in ((target, target), (other, target), (target, wrong), (RUBBISH, target)):
            try:
                row.append(function(source, *texts, read=lambda answer: answer))
            except InputError as error:
                row.append(FAILED)
                failures.append(error)
        found.append(row)
    if all(row[0] is row[1] is FAILED for row in found):
        raise failures[0]
    return found


def _falls(answers: list[list[Any]]) -> bool:
    """Whether a target is given less than wrong text is, and never more."""
    own = ((row[0], other) for row in answers if row[0] is not FAILED for other in row[1:3])
    gaps = [_number(right) - _number(wrong) for right, wrong in own if wrong is not FAILED]
    return min(gaps, default=0) < 0 >= max(gaps)


@dataclass(frozen=True)
class Judge:
    """It gives the share of an output that is right, or a score on a scale of its own."""

    function: UserFunction
    gives_truths: bool
    gives_shares: bool
    lower_is_better: bool

    @classmethod
    def tried_on(
        cls,
        function: UserFunction,
        pairs: Sequence[Pair],
        is_match: bool = False,
        lower_is_better: bool | None = None,
    ) -> Self:
        """Its scale and its direction show on some right outputs and some wrong ones."""
        answers = _answers(function, pairs)
        every = [one for row in answers for one in row if one is not FAILED]
        try:
            if not is_match and all(one is None for one in every):
                raise InputError("It gave None: return a truth value or a number")
            truths, numbers = all(map(_is_truth, every)), list(map(_number, every))
            shares = all(0 <= one <= 1 for one in numbers) if is_match else truths
            falls = _falls(answers) if lower_is_better is None else lower_is_better
            if falls and is_match:
                raise InputError(
                    "It gives a target less against itself than against other text. A match must "
                    "rise with what is right; give an error rate as a metric"
                )
            judge = cls(function, truths, shares, falls)
            for one in every:
                judge._read(one)
        except InputError as error:
            raise InputError(f"{function.role}: {function.name} is refused. {error}") from None
        return judge

    def __call__(self, source: str, output: str, targets: list[str]) -> float:
        values = []
        for target in targets:
            values.append(self.function(source, output, target, read=self._read))
            if self.gives_shares and values[-1] == (not self.lower_is_better):
                break
        return min(values) if self.lower_is_better else max(values)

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
