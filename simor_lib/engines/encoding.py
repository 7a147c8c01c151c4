"""Training pairs as tokens, without cutting the same text into tokens again at each use.

Tokens are held as a string with one character for each. Strings are small, join fast, and give the
garbage collector nothing to scan.
"""

from array import array
from collections.abc import Callable, Sequence
from functools import lru_cache
from math import factorial
from typing import NamedTuple

from simor_lib.base.pairs import TrainingPairs
from simor_lib.models.vocabulary import END, Tokenizer, Words
from simor_lib.targets.draws import LazyPairs, draw_as_paper
from simor_lib.targets.layouts import permutation
from simor_lib.targets.sparql import SPARQL, plain_parts

REMEMBERED = 2**18  # texts of each side
MOST_RANKS = 2**24  # that are kept, in 8 bytes each; so memory is bounded whatever the factor
Example = tuple[str, str]  # a source and a target, which both end with END


def _remembering(encode: Callable[[str], list[int]], end: str = chr(END)) -> Callable[[str], str]:
    return lru_cache(REMEMBERED)(lambda text: "".join(map(chr, encode(text))) + end)


class Encoded:
    def __init__(self, pairs: TrainingPairs, vocabulary: Tokenizer) -> None:
        self.pairs, self.vocabulary = pairs, vocabulary
        self.source, self.target = map(_remembering, (vocabulary.encode_source, vocabulary.encode))

    def __reduce__(self) -> tuple[type, tuple[TrainingPairs, Tokenizer]]:
        """Another process starts with nothing remembered."""
        return type(self), (self.pairs, self.vocabulary)

    def example(self, number: int) -> Example:
        source, target = self.pairs[number]
        return self.source(source), self.target(target)


class _Query(NamedTuple):
    source: str
    opening: str
    clauses: tuple[str, ...]
    ranks: Sequence[int]  # of the order that each copy has


class EncodedOrders(Encoded):
    """With a token for each word, a plain query's clauses can change places as tokens."""

    pairs: LazyPairs

    def __init__(self, pairs: LazyPairs, vocabulary: Words) -> None:
        super().__init__(pairs, vocabulary)
        self.part = _remembering(vocabulary.encode, end="")
        self.joint, self.closing = self.part("."), self.target("}")
        self.queries: dict[int, _Query | None] = {}

    def _query(self, place: int) -> _Query | None:
        source, target = self.pairs.pairs[place]
        head, clauses = plain_parts(target) or ("", [])
        if not 0 < len(clauses) == len(set(clauses)) <= 20:  # 21! needs over 64 bits
            return None
        ranks = array("Q", self.pairs.ranks(place, factorial(len(clauses)), self.pairs.factor))
        parts = tuple(map(self.part, clauses))
        return _Query(self.source(source), self.part(f"{head}{{"), parts, ranks)

    def example(self, number: int) -> Example:
        place, copy = divmod(number, self.pairs.factor)
        if place not in self.queries:
            self.queries[place] = self._query(place)
        if not (query := self.queries[place]):
            return super().example(number)
        source, opening, clauses, ranks = query
        return source, opening + self.joint.join(permutation(clauses, ranks[copy])) + self.closing


def encoded(pairs: TrainingPairs, vocabulary: Tokenizer) -> Encoded:
    if (
        isinstance(pairs, LazyPairs)
        and pairs.draw is draw_as_paper
        and isinstance(vocabulary, Words)
    ):
        are_orders = pairs.forms == SPARQL and pairs.factor > 1
        if are_orders and len(pairs) <= MOST_RANKS:
            return EncodedOrders(pairs, vocabulary)
    return Encoded(pairs, vocabulary)
