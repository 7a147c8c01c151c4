"""Training pairs with extra targets, each made when it is asked for."""

import random
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from simor_lib.base.checks import MOST_TARGETS
from simor_lib.base.errors import InputError
from simor_lib.base.pairs import Pair
from simor_lib.base.text import tidy
from simor_lib.base.user_code import UserFunction
from simor_lib.targets.forms import Forms, Ways, Widened


def _texts(answer: Any) -> list[str]:
    """Sorted, as a function may give a set, whose order differs between processes."""
    texts = [answer] if isinstance(answer, str) else list(islice(answer or (), MOST_TARGETS + 1))
    if len(texts) > MOST_TARGETS:
        raise InputError(f"It gave over {MOST_TARGETS:,} targets: give only some")
    if not all(isinstance(text, str) for text in texts):
        raise InputError("It must give strings")
    return sorted({tidy(text) for text in texts if text.strip()})


def listed_by(function: UserFunction, pairs: Iterable[Pair]) -> dict[Pair, list[str]]:
    """Each pair's other targets, by a user's function."""
    with function.repeatable(0):
        return {
            pair: [text for text in function(*pair, read=_texts) if text != pair.target]
            for pair in dict.fromkeys(pairs)
        }


@dataclass(frozen=True)
class Listed(Widened):
    """Targets of some kind, whose other forms come from rows, a paraphraser or a function."""

    others: Mapping[Pair, Sequence[str]]  # distinct, and none is the pair's own target

    def ways(self, pair: Pair) -> Ways:
        targets = [pair.target, *self.others.get(pair, ())]
        return Ways(len(targets), targets.__getitem__)

    def same(self, source: str, output: str, target: str) -> bool:
        listed = self.others.get(Pair(source, target), ())
        return any(self.kind.same(source, output, one) for one in (target, *listed))


@dataclass(frozen=True)
class ExtraPairs:
    """Each pair `factor` times, so that every input weighs what it does without extra targets.

    The first has the pair's own target, and the others distinct forms, drawn at random. A target
    with too few forms goes round them.
    """

    pairs: Sequence[Pair]
    forms: Forms
    factor: int
    seed: int

    def __len__(self) -> int:
        return len(self.pairs) * self.factor

    def __getitem__(self, index: int) -> Pair:
        place, copy = divmod(index, self.factor)
        pair = self.pairs[place]
        if not copy:
            return pair
        size, nth = self.forms.ways(pair)
        if size <= self.factor:
            return Pair(pair.source, nth(copy % size))
        rng, drawn, rank = random.Random(f"{self.seed} {place}"), set[int](), 0
        while len(drawn) < copy:
            drawn.add(rank := rng.randrange(1, size))
        return Pair(pair.source, nth(rank))


@dataclass(frozen=True)
class DrawnPairs:
    """Each pair so many times that a training sees a new draw from all its forms at every use."""

    pairs: Sequence[Pair]
    forms: Forms
    seed: int

    def __len__(self) -> int:
        return len(self.pairs) * MOST_TARGETS

    def __getitem__(self, index: int) -> Pair:
        pair = self.pairs[index // MOST_TARGETS]
        size, nth = self.forms.ways(pair)
        return Pair(pair.source, nth(random.Random(f"{self.seed} {index}").randrange(size)))
