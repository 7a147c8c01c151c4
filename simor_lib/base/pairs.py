"""The two shapes that data has: pairs to train on, and splits to be scored on."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from simor_lib.base.storage import digest


class Pair(NamedTuple):
    source: str
    target: str

    @property
    def is_whole(self) -> bool:
        return bool(self.source.strip() and self.target.strip())


class TrainingPairs(Protocol):
    """Pairs by number: a list, or something that makes each pair on demand."""

    def __len__(self) -> int: ...
    def __getitem__(self, index: int, /) -> Pair: ...


class Pairs(list[Pair]):
    """A list of pairs, without those that have an empty side."""

    def __init__(self, pairs: Iterable[Pair] = ()) -> None:
        super().__init__()
        self.gaps: list[int] = []  # the places of those that were left out
        self.columns: list[str] = []  # of a table: the two that were read, and the others
        self.unread: list[str] = []
        self.doubt = ""  # why its cells may not mean what they were read as
        self.others: dict[str, list[object]] = {}  # their cells, if they were kept
        for place, pair in enumerate(pairs):
            if pair.is_whole:
                self.append(pair)
            else:
                self.gaps.append(place)

    @property
    def dropped(self) -> int:
        return len(self.gaps)


@dataclass(frozen=True)
class Split:
    """Inputs, each with its right answers. The first answer is the data set's own."""

    sources: list[str]
    references: list[list[str]]
    groups: Sequence[int] = ()  # a number for each source, where some are not independent

    @classmethod
    def of(cls, pairs: Sequence[Pair]) -> "Split":
        return cls([pair.source for pair in pairs], [[pair.target] for pair in pairs])

    @property
    def pairs(self) -> list[Pair]:
        both = zip(self.sources, self.references, strict=True)
        return [Pair(source, target) for source, own in both for target in own]

    @cached_property
    def digest(self) -> str:
        return digest(zip(self.sources, self.references, strict=True))


def shuffled(count: int, *seed: int) -> list[int]:
    """0 … count - 1 in random order, from the one generator whose stream NumPy has frozen."""
    return np.random.RandomState(list(seed)).permutation(count).tolist()


def sample(pairs: Sequence[Pair], size: int, seed: int) -> list[Pair]:
    """`size` of the pairs, in their order; all of them if `size` is 0. Samples of one seed nest."""
    return [pairs[i] for i in sorted(shuffled(len(pairs), seed)[: size or None])]


def spread(pairs: Sequence[Pair], most: int) -> Sequence[Pair]:
    """Up to `most` of the pairs, at even steps through them."""
    return pairs[:: len(pairs) // most + 1]
