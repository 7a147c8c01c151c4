"""Training pairs whose targets are drawn on demand, and the ways to draw them.

Each draw has a random stream of its own. Committed runs rest on those, so they must not change.
"""

import random
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from numbers import Integral
from typing import Any, Literal

from simor_lib.base.checks import MOST_TARGETS
from simor_lib.base.errors import InputError
from simor_lib.base.pairs import Pair
from simor_lib.base.text import single_spaced, tidy
from simor_lib.base.user_code import UserFunction
from simor_lib.targets.forms import Text, Ways
from simor_lib.targets.renaming import Renamed
from simor_lib.targets.sparql import SPARQL

Draw = Callable[["LazyPairs", Pair, int], Pair]  # makes the copy of a pair that has this index
Rewriting = Literal["order", "renaming"]

VARIABLE_NAMES = tuple(f"?x{i}" for i in range(6))  # all that CFQ uses
LARGEST_K = 1_000_000
REWRITINGS: dict[Rewriting, Text] = {
    "order": SPARQL,
    "renaming": Renamed(SPARQL, names=VARIABLE_NAMES, most=len(VARIABLE_NAMES)),
}


@dataclass(frozen=True)
class LazyPairs:
    """Each pair comes `factor` times, so that every source keeps its weight. No copy is stored."""

    draw: Draw
    pairs: Sequence[Pair]
    forms: Text
    factor: int
    seed: int

    def __len__(self) -> int:
        return len(self.pairs) * self.factor

    def __getitem__(self, index: int) -> Pair:
        return self.draw(self, self.pairs[index // self.factor], index)

    def ranks(self, place: int, available: int, copies: int) -> list[int]:
        """Number the forms that `draw_as_paper` gives to a pair's first copies."""
        return _ranks(available, self.factor, f"{self.seed} {place}", copies)


def _ranks(available: int, k: int, seed: str, wanted: int) -> list[int]:
    """Draw the first `wanted` of k distinct ranks. With too few, give all and then the original."""
    if k == 1 or available <= k:
        return [rank if rank < available else 0 for rank in range(wanted)]
    draw, bits = random.Random(seed).getrandbits, available.bit_length()
    drawn: dict[int, None] = {}
    while len(drawn) < wanted:
        if (rank := draw(bits)) < available:  # as `randrange` does, in a third of its time
            drawn[rank] = None
    return list(drawn)


def draw_as_paper(lazy: LazyPairs, pair: Pair, index: int) -> Pair:
    """The copies have distinct forms. A target with too few is filled up with itself."""
    if lazy.factor == 1:
        return pair
    place, copy = divmod(index, lazy.factor)
    size, nth = lazy.forms.ways(pair)
    rank = lazy.ranks(place, size, copy + 1)[copy]
    return Pair(pair.source, nth(rank)) if rank else pair


def draw_extra(lazy: LazyPairs, pair: Pair, index: int) -> Pair:
    """The first copy is the pair itself, and the others have distinct forms, or go round them."""
    place, copy = divmod(index, lazy.factor)
    if not copy:
        return pair
    size, nth = lazy.forms.ways(pair)
    if size <= lazy.factor:
        return Pair(pair.source, nth(copy % size))
    rng, drawn, rank = random.Random(f"{lazy.seed} {place}"), set[int](), 0
    while len(drawn) < copy:
        drawn.add(rank := rng.randrange(1, size))
    return Pair(pair.source, nth(rank))


def draw_fresh(lazy: LazyPairs, pair: Pair, index: int) -> Pair:
    """Each copy is a draw from all the forms, with replacement."""
    return Pair(pair.source, lazy.forms.ways(pair).choice(f"{lazy.seed} {index}"))


def draw_once(lazy: LazyPairs, pair: Pair, _: int) -> Pair:
    """A pair has the same random form wherever it stands."""
    seed = f"{lazy.seed} {pair.source}\n{pair.target}"
    return Pair(pair.source, lazy.forms.ways(pair).choice(seed))


def draw_canonical(lazy: LazyPairs, pair: Pair, _: int) -> Pair:
    """Variables are named in turn, listed targets give their first in a sort, and parts sort."""
    if isinstance(lazy.forms, Renamed):
        return Pair(pair.source, lazy.forms.in_turn(pair))
    if isinstance(lazy.forms, Listed):
        return Pair(pair.source, min([pair.target, *lazy.forms.others.get(pair, ())]))
    return Pair(pair.source, lazy.forms.canonical(pair.target))


@dataclass(frozen=True)
class Listed(Text):
    """A target's other forms come from rows, a paraphraser or a function."""

    others: Mapping[Pair, Sequence[str]]  # distinct, and none is the pair's own target

    def ways(self, pair: Pair) -> Ways:
        targets = [pair.target, *self.others.get(pair, ())]
        return Ways(len(targets), targets.__getitem__)


def _texts(answer: Any) -> list[str]:
    """Check a function's targets, and sort them, as a set's order differs between processes."""
    texts = [answer] if isinstance(answer, str) else list(islice(answer or (), MOST_TARGETS + 1))
    if len(texts) > MOST_TARGETS:
        raise InputError(f"It gave over {MOST_TARGETS:,} targets: give only some")
    if not all(isinstance(text, str) for text in texts):
        raise InputError("It must give strings")
    return sorted({tidy(text) for text in texts if text.strip()})


def listed_by(function: UserFunction, pairs: Iterable[Pair]) -> dict[Pair, list[str]]:
    """Ask a user's function for each pair's other targets."""
    with function.repeatable(0):
        return {
            pair: [text for text in function(*pair, read=_texts) if text != pair.target]
            for pair in dict.fromkeys(pairs)
        }


def require_query(text: str) -> None:
    if not isinstance(text, str):
        raise InputError(f"not a query: {text!r}")
    if not SPARQL.reads(text):
        SPARQL.layout(text)  # which says why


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
