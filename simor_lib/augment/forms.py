"""The right ways to write a user's target. They are numbered, and made when they are asked for."""

import math
import random
import re
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from simor_lib.augment.queries import Orders, nth_naming
from simor_lib.clauses import Syntax
from simor_lib.data.pairs import Pair
from simor_lib.sparql import MOST_VARIABLES, Query, require_within


class Forms(NamedTuple):
    size: int
    nth: Callable[[int], str]  # form 0 is the target itself


class Equivalence(Protocol):
    def forms(self, pair: Pair) -> Forms: ...
    def key(self, pair: Pair) -> Hashable:
        """Equal for two targets of one source if, and only if, each is a form of the other."""


@dataclass(frozen=True)
class Reordered:
    syntax: Syntax

    def forms(self, pair: Pair) -> Forms:
        parsed = self.syntax.parse(pair.target)
        orders = Orders(Query("", parsed.clauses))

        def nth(rank: int) -> str:
            return str(parsed._replace(clauses=orders.nth(rank).clauses)) if rank else pair.target

        return Forms(orders.count, nth)

    def key(self, pair: Pair) -> Hashable:
        parsed = self.syntax.parse(pair.target)
        return parsed.head.strip(), tuple(sorted(parsed.clauses)), parsed.tail.strip()


@dataclass(frozen=True)
class Renamed:
    """A variable that the source names too keeps its name."""

    pattern: str
    names: tuple[str, ...] = ()  # on offer, beside the target's own

    def in_text(self, text: str) -> list[str]:
        return list(dict.fromkeys(filter(None, (m[0] for m in re.finditer(self.pattern, text)))))

    def _free(self, pair: Pair) -> list[str]:
        fixed = set(self.in_text(pair.source))
        free = [name for name in self.in_text(pair.target) if name not in fixed]
        require_within(MOST_VARIABLES, len(free), "variables", pair.target)
        return free

    def _with(self, text: str, names: Mapping[str, str]) -> str:
        return re.sub(self.pattern, lambda found: names.get(found[0], found[0]), text)

    def forms(self, pair: Pair) -> Forms:
        free = self._free(pair)
        taken = {*free, *self.in_text(pair.source)}
        offered = [*free, *(name for name in self.names if name not in taken)]

        def nth(rank: int) -> str:
            return self._with(pair.target, nth_naming(free, offered, rank))

        return Forms(math.perm(len(offered), len(free)), nth)

    def key(self, pair: Pair) -> Hashable:
        numbers = {name: f"\n{place}\n" for place, name in enumerate(self._free(pair))}
        return self._with(pair.target, numbers)


@dataclass(frozen=True)
class Listed:
    others: Mapping[Pair, Sequence[str]]  # distinct, and none is the pair's own target

    def forms(self, pair: Pair) -> Forms:
        targets = [pair.target, *self.others.get(pair, ())]
        return Forms(len(targets), targets.__getitem__)

    def key(self, pair: Pair) -> Hashable:
        return pair.target


@dataclass(frozen=True)
class ExtraPairs:
    """Each pair `factor` times, so that every input weighs what it does without extra targets.

    The first has the pair's own target, and the others distinct forms, drawn at random. A target
    with too few forms goes round them.
    """

    pairs: Sequence[Pair]
    equivalence: Equivalence
    factor: int
    seed: int

    def __len__(self) -> int:
        return len(self.pairs) * self.factor

    def __getitem__(self, index: int) -> Pair:
        place, copy = divmod(index, self.factor)
        pair = self.pairs[place]
        if not copy:
            return pair
        size, nth = self.equivalence.forms(pair)
        if size <= self.factor:
            return Pair(pair.source, nth(copy % size))
        rng, drawn, rank = random.Random(f"{self.seed} {place}"), set[int](), 0
        while len(drawn) < copy:
            drawn.add(rank := rng.randrange(1, size))
        return Pair(pair.source, nth(rank))
