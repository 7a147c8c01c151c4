"""Other right ways to write a query: its clauses in another order, its variables renamed.

A query of 24 clauses has 24! orders, so they are numbered and drawn by number, never listed.
"""

import math
import random
from collections import Counter
from collections.abc import Sequence
from numbers import Integral
from typing import Literal

from simor_lib.data.pairs import Pair, TrainingPairs
from simor_lib.errors import InputError
from simor_lib.sparql import Query, parse_query

Rewriting = Literal["order", "renaming"]
VARIABLE_NAMES = tuple(f"?x{i}" for i in range(6))  # all that CFQ uses
LARGEST_K = 1_000_000


class Orders:
    """The distinct orders of a query's clauses. Order 0 is the query's own."""

    def __init__(self, query: Query) -> None:
        self.query = query
        self.count = math.factorial(len(query.clauses))
        self.has_repeats = len(set(query.clauses)) < len(query.clauses)
        if self.has_repeats:
            self.count //= math.prod(map(math.factorial, Counter(query.clauses).values()))

    def nth(self, rank: int) -> Query:
        left, orders, chosen = list(self.query.clauses), self.count, []
        while left and not self.has_repeats:  # the same orders as below, found sooner
            orders //= len(left)
            choice, rank = divmod(rank, orders)
            chosen.append(left.pop(choice))
        repeats = Counter(left)
        while left:
            for clause in dict.fromkeys(left):
                starting_with_it = orders * repeats[clause] // len(left)
                if rank < starting_with_it:
                    break
                rank -= starting_with_it
            chosen.append(clause)
            left.remove(clause)
            repeats[clause] -= 1
            orders = starting_with_it
        return Query(self.query.head, tuple(chosen))


def nth_naming(variables: Sequence[str], offered: Sequence[str], rank: int) -> dict[str, str]:
    """One of the ways to give the variables distinct names. Way 0 takes the first on offer."""
    left, names = list(offered), {}
    for variable in variables:
        rank, choice = divmod(rank, len(left))
        names[variable] = left.pop(choice)
    return names


class Renamings:
    """The one-to-one namings of a query's variables. Naming 0 is the query's own.

    The names on offer are the query's own, and ?x0, ?x1, … up to six in all.
    """

    def __init__(self, query: Query) -> None:
        self.query, self.variables = query, query.variables()
        spare = (name for name in VARIABLE_NAMES if name not in self.variables)
        self.names = [*self.variables, *spare][: max(len(self.variables), len(VARIABLE_NAMES))]
        self.count = math.perm(len(self.names), len(self.variables))

    def nth(self, rank: int) -> Query:
        return self.query.renamed(nth_naming(self.variables, self.names, rank))


REWRITINGS: dict[Rewriting, type[Orders] | type[Renamings]] = {
    "order": Orders,
    "renaming": Renamings,
}


def _ranks(available: int, k: int, seed: str, wanted: int) -> list[int]:
    """The first `wanted` of k distinct ranks; with too few to draw from, all, then the original."""
    if k == 1 or available <= k:
        return [rank if rank < available else 0 for rank in range(wanted)]
    draw, bits = random.Random(seed).getrandbits, available.bit_length()
    drawn: dict[int, None] = {}
    while len(drawn) < wanted:
        if (rank := draw(bits)) < available:  # as `randrange` does, in a third of its time
            drawn[rank] = None
    return list(drawn)


def _rewrite(rewriting: Rewriting, query: str, k: int, seed: int) -> list[str]:
    if not isinstance(k, Integral) or not 1 <= k <= LARGEST_K:
        raise InputError(f"k must be a whole number, 1 or more, up to {LARGEST_K:,}, not {k!r}")
    ways = REWRITINGS[rewriting](parse_query(query))
    ranks = _ranks(ways.count, k, f"{seed} {ways.query}", k)
    return [str(ways.nth(rank)) if rank else query for rank in ranks]


def permute_clauses(query: str, k: int, seed: int = 0) -> list[str]:
    """Return k distinct orders of the query's clauses, drawn uniformly without replacement.

    k = 1 gives the query itself. A query with fewer than k orders gives all of them, then
    copies of itself.
    """
    return _rewrite("order", query, k, seed)


def rename_variables(query: str, k: int, seed: int = 0) -> list[str]:
    """Return k distinct one-to-one renamings of the query's variables, the head's included.

    Names come from the query's own and ?x0 … ?x5. Entities such as M0 are never renamed.
    k = 1 and queries with too few renamings are treated as in `permute_clauses`.
    """
    return _rewrite("renaming", query, k, seed)


class RewrittenPairs:
    """Each pair `factor` times, with its query rewritten. A pair is made when it is asked for."""

    def __init__(self, pairs: TrainingPairs, rewriting: Rewriting, factor: int, seed: int) -> None:
        self.pairs, self.rewriting, self.factor, self.seed = pairs, rewriting, factor, seed

    def __len__(self) -> int:
        return len(self.pairs) * self.factor

    def __getitem__(self, index: int) -> Pair:
        place, copy = divmod(index, self.factor)
        pair = self.pairs[place]
        if self.factor == 1:
            return pair
        ways = REWRITINGS[self.rewriting](parse_query(pair.target))
        rank = _ranks(ways.count, self.factor, f"{self.seed} {place}", copy + 1)[copy]
        return Pair(pair.source, str(ways.nth(rank))) if rank else pair


def ways_to_write(pairs: Sequence[Pair], rewriting: Rewriting) -> Counter[int]:
    """How many pairs have a query that can be written in 1, 2, 6, … ways."""
    ways: Counter[int] = Counter()
    for target, repeats in Counter(pair.target for pair in pairs).items():
        ways[REWRITINGS[rewriting](parse_query(target)).count] += repeats
    return ways


def original_share(ways: Counter[int], factor: int) -> float:
    """The expected share of a factor's targets that are the original, from `ways_to_write`."""
    if factor == 1:
        return 1.0
    originals = sum(
        pairs * (factor / available if available > factor else factor - available + 1)
        for available, pairs in ways.items()
    )
    return originals / (factor * ways.total())
