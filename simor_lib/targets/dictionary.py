"""A word dictionary, derived from sentence pairs alone."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence

import numpy as np
from scipy import sparse

from simor_lib.base.pairs import Pair

WORD = re.compile(r"[^\W\d_]+(?:['-][^\W\d_]+)*")
FEWEST_SENTENCES = 3  # a rarer word meets too many others just as often as its translation
LEAST_DICE = 0.3


def occurrences(
    texts: Iterable[str], words_of: Callable[[str], Iterable[str]] = WORD.findall
) -> tuple[list[str], sparse.csr_array]:
    """The words that are frequent enough, and a matrix of the texts that have each."""
    sets = [set(words_of(text)) for text in texts]
    counts = Counter(word for own in sets for word in own)
    words = sorted(word for word, count in counts.items() if count >= FEWEST_SENTENCES)
    numbers = {word: number for number, word in enumerate(words)}
    rows = [[numbers[word] for word in own if word in numbers] for own in sets]
    columns = np.array([number for row in rows for number in row], np.int64)
    parts = np.ones(len(columns), np.float32), columns, np.cumsum([0, *map(len, rows)])
    return words, sparse.csr_array(parts, shape=(len(rows), len(words)))


def derive_dictionary(pairs: Sequence[Pair]) -> list[Pair]:
    """Words of the two sides that are each other's best match, by the Dice coefficient."""
    sources, in_source = occurrences(pair.source for pair in pairs)
    targets, in_target = occurrences(pair.target for pair in pairs)
    both = (in_source.T @ in_target).tocoo()
    dice = 2 * both.data / (in_source.sum(0)[both.row] + in_target.sum(0)[both.col])
    close = dice >= LEAST_DICE
    matches = sorted(zip(-dice[close], both.row[close], both.col[close], strict=True))
    best_target: dict[int, int] = {}
    best_source: dict[int, int] = {}
    for _, source, target in matches:
        best_target.setdefault(source, target)
        best_source.setdefault(target, source)
    mutual = sorted((s, t) for s, t in best_target.items() if best_source[t] == s)
    return [Pair(sources[source], targets[target]) for source, target in mutual]
