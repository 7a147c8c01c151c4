"""The paper's extra targets: k clause orders or renamings of a query, filled with the original."""

import random
from collections import Counter
from collections.abc import Sequence
from numbers import Integral
from typing import Literal

from simor_lib.base.errors import InputError
from simor_lib.base.pairs import Pair, TrainingPairs
from simor_lib.base.text import single_spaced
from simor_lib.targets.forms import Forms
from simor_lib.targets.renaming import Renamed
from simor_lib.targets.sparql import SPARQL

Rewriting = Literal["order", "renaming"]

VARIABLE_NAMES = tuple(f"?x{i}" for i in range(6))  # all that CFQ uses
LARGEST_K = 1_000_000
REWRITINGS: dict[Rewriting, Forms] = {
    "order": SPARQL,
    "renaming": Renamed(SPARQL, names=VARIABLE_NAMES, most=len(VARIABLE_NAMES)),
}


def require_query(text: str) -> None:
    if not isinstance(text, str):
        raise InputError(f"not a query: {text!r}")
    if not SPARQL.reads(text):
        SPARQL.layout(text)  # which says why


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
    require_query(query)
    ways = REWRITINGS[rewriting].ways(Pair("", query))
    return list(map(ways.nth, _ranks(ways.size, k, f"{seed} {single_spaced(query)}", k)))


def permute_clauses(query: str, k: int, seed: int = 0) -> list[str]:
    """Return k distinct orders of the query's clauses, drawn uniformly without replacement.

    k = 1 gives the query itself. A query with fewer than k orders gives all of them, then
    copies of itself. What cannot safely move, such as an OPTIONAL or a BIND, stays where it is.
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

    def __init__(self, pairs: TrainingPairs, forms: Forms, factor: int, seed: int) -> None:
        self.pairs, self.forms, self.factor, self.seed = pairs, forms, factor, seed

    def __len__(self) -> int:
        return len(self.pairs) * self.factor

    def ranks(self, place: int, available: int, copies: int) -> list[int]:
        """Of the forms that a pair's first copies have."""
        return _ranks(available, self.factor, f"{self.seed} {place}", copies)

    def __getitem__(self, index: int) -> Pair:
        place, copy = divmod(index, self.factor)
        pair = self.pairs[place]
        if self.factor == 1:
            return pair
        ways = self.forms.ways(pair)
        rank = self.ranks(place, ways.size, copy + 1)[copy]
        return Pair(pair.source, ways.nth(rank)) if rank else pair


def ways_to_write(pairs: Sequence[Pair], forms: Forms) -> Counter[int]:
    """How many pairs have a query that can be written in 1, 2, 6, … ways."""
    ways: Counter[int] = Counter()
    for target, repeats in Counter(pair.target for pair in pairs).items():
        ways[forms.ways(Pair("", target)).size] += repeats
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
