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
        self.columns: list[str] = []  # of a table: the two that were read
        self.unread: list[str] = []  # its other columns
        self.others: dict[str, list[object]] = {}  # their cells, if they were kept
        self.doubt = ""  # why its cells may not mean what they were read as
        for pair in pairs:
            self.add(pair)

    def add(self, pair: Pair) -> bool:
        """Append the pair, or note its gap. Returns whether it was appended."""
        if is_whole := pair.is_whole:
            self.append(pair)
        else:
            self.gaps.append(len(self) + len(self.gaps))
        return is_whole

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

    @classmethod
    def grouped(cls, pairs: Iterable[Pair]) -> "Split":
        """The pairs that share a source become one item, with all their targets as references."""
        references = by_source(pairs)
        return cls(list(references), list(references.values()))

    @property
    def pairs(self) -> list[Pair]:
        both = zip(self.sources, self.references, strict=True)
        return [Pair(source, target) for source, targets in both for target in targets]

    @cached_property
    def digest(self) -> str:
        return digest(zip(self.sources, self.references, strict=True))


def by_source(pairs: Iterable[Pair]) -> dict[str, list[str]]:
    """Each source's distinct targets, in their order."""
    found: dict[str, dict[str, None]] = {}
    for source, target in pairs:
        found.setdefault(source, {})[target] = None
    return {source: list(targets) for source, targets in found.items()}


def shuffled(count: int, *seed: int) -> list[int]:
    """0 … count - 1 in random order, from the one generator whose stream NumPy has frozen."""
    return np.random.RandomState(list(seed)).permutation(count).tolist()


def sample(pairs: Sequence[Pair], size: int, seed: int) -> list[Pair]:
    """`size` of the pairs, in their order; all of them if `size` is 0. Samples of one seed nest."""
    return [pairs[i] for i in sorted(shuffled(len(pairs), seed)[: size or None])]


def spread(pairs: Sequence[Pair], most: int) -> Sequence[Pair]:
    """Up to `most` of the pairs, at even steps through them."""
    return pairs[:: len(pairs) // most + 1]
