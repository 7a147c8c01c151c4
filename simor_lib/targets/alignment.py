"""Which source words go with which target words, learnt from training pairs alone."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import chain, count
from typing import Any

import numpy as np
from scipy import sparse

from simor_lib.base.pairs import Pair, spread
from simor_lib.base.text import UNSPACED
from simor_lib.targets.draws import LazyPairs
from simor_lib.targets.forms import Text
from simor_lib.targets.layouts import sorted_by

FEWEST_SENTENCES = 3  # a rarer word meets too many others just as often as its translation
LEAST_DICE = 0.3
LEAST_PHI = 0.3  # the correlation, over pairs, of having the target word and the source word
COPIED = 0.9  # a word is a copy if the source has it in this share of the pairs whose target does
MOST_PAIRS = 100_000
_WORD = re.compile(rf"{UNSPACED}|(?:(?!{UNSPACED})\w)+(?:[.:]\w+)*")
_DICTIONARY_WORD = re.compile(r"[^\W\d_]+(?:['-][^\W\d_]+)*")

Partners = Mapping[str, Sequence[str]]  # each target word's source words, best first


def _matrix(rows: Iterable[list[str]]) -> tuple[list[str], sparse.csr_array]:
    """Give the rows' distinct items, and a matrix with a one for each item of each row."""
    numbers: dict[str, int] = defaultdict(count().__next__)
    found = [list(map(numbers.__getitem__, row)) for row in rows]
    columns = np.fromiter(chain.from_iterable(found), np.int64)
    parts = np.ones(len(columns), np.float32), columns, np.cumsum([0, *map(len, found)])
    return list(numbers), sparse.csr_array(parts, shape=(len(found), len(numbers)))


def _occurrences(texts: Iterable[str], word: re.Pattern[str]) -> tuple[Any, sparse.csr_array]:
    """Give the words that are frequent enough, and a matrix of the texts that have each."""
    tokens, in_texts = _matrix(map(str.split, texts))
    words, in_tokens = _matrix(map(word.findall, tokens))  # no word spans a space
    found = (in_texts @ in_tokens).sign()
    frequent = np.flatnonzero(found.sum(0) >= FEWEST_SENTENCES)
    return np.array(words, object)[frequent], found[:, frequent]


def _meetings(pairs: Sequence[Pair], word: re.Pattern[str]) -> tuple[Any, ...]:
    """Give the target words, and for each two words that meet, them and their counts of pairs."""
    sources, in_source = _occurrences((pair.source for pair in pairs), word)
    targets, in_target = _occurrences((pair.target for pair in pairs), word)
    both = (in_source.T @ in_target).tocoo()
    counts = both.data, in_source.sum(0)[both.row], in_target.sum(0)[both.col]
    return targets, sources[both.row], targets[both.col], np.array(counts)


def derive_dictionary(pairs: Sequence[Pair]) -> list[Pair]:
    """Pair the words of the two sides that are each other's best match, by Dice's coefficient."""
    _, sources, targets, (joint, of_source, of_target) = _meetings(pairs, _DICTIONARY_WORD)
    dice = 2 * joint / (of_source + of_target)
    close = dice >= LEAST_DICE
    best_target: dict[str, str] = {}
    best_source: dict[str, str] = {}
    for _, source, target in sorted(zip(-dice[close], sources[close], targets[close], strict=True)):
        best_target.setdefault(source, target)
        best_source.setdefault(target, source)
    return sorted(Pair(s, t) for s, t in best_target.items() if best_source[t] == s)


def learn_partners(pairs: Sequence[Pair]) -> Partners:
    """A target word that is too rare to be listed stands for itself."""
    some = [Pair(*map(str.casefold, pair)) for pair in spread(pairs, MOST_PAIRS)]
    frequent, sources, targets, counts = _meetings(some, _WORD)
    joint, of_source, of_target = counts.astype(float) / len(some)
    spreads = np.sqrt(of_source * (1 - of_source) * of_target * (1 - of_target))
    phi = (joint - of_source * of_target) / np.where(spreads, spreads, np.inf)
    strength = np.where((sources == targets) & (joint >= COPIED * of_target), np.inf, phi).round(9)
    close = strength >= LEAST_PHI
    partners: dict[str, list[str]] = {word: [] for word in frequent}
    ranked = sorted(zip(-strength[close], sources[close], targets[close], strict=True))
    for _, source, target in ranked:
        partners[target].append(source)
    return partners


@lru_cache(2**14)  # targets share their parts
def _words(part: str) -> list[str]:
    return _WORD.findall(part.casefold())


def draw_aligned(kind: Text, partners: Partners, _: LazyPairs, pair: Pair, index: int) -> Pair:
    """A target's parts are sorted by where their words' partners stand. Others come last."""
    words = _WORD.findall(pair.source.casefold())
    places = {word: place for place, word in reversed(list(enumerate(words)))}

    def key(part: str) -> tuple[Sequence[float], str]:
        offered = (partners.get(word, [word]) for word in _words(part))
        found = {next((places[one] for one in ranked if one in places), None) for ranked in offered}
        return sorted(place for place in found if place is not None) or [math.inf], part

    return Pair(pair.source, kind.arranged(pair.target, sorted_by(key)))
