"""The order of a target's parts that follows its source, learnt from training pairs alone."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from simor_lib.base.pairs import Pair, spread
from simor_lib.base.text import UNSPACED
from simor_lib.targets.dictionary import occurrences
from simor_lib.targets.forms import Text

LEAST_PHI = 0.3  # the correlation, over pairs, of having the target word and the source word
COPIED = 0.9  # a word is a copy if the source has it in this share of the pairs whose target does
MOST_PAIRS = 100_000
_WORD = re.compile(rf"{UNSPACED}|(?:(?!{UNSPACED})\w)+(?:[.:]\w+)*")


def _words(text: str) -> list[str]:
    return _WORD.findall(text.casefold())


@dataclass(frozen=True)
class Alignment:
    kind: Text
    # The source words that each target word goes with, best first. Others stand for themselves.
    partners: Mapping[str, Sequence[str]]

    @classmethod
    def learn(cls, kind: Text, pairs: Sequence[Pair]) -> Self:
        some = spread(pairs, MOST_PAIRS)
        sources, in_source = occurrences((pair.source for pair in some), _words)
        targets, in_target = occurrences((pair.target for pair in some), _words)
        both = (in_source.T @ in_target).tocoo()
        joint = both.data.astype(float) / len(some)
        of_source = in_source.sum(0).astype(float)[both.row] / len(some)
        of_target = in_target.sum(0).astype(float)[both.col] / len(some)
        spreads = np.sqrt(of_source * (1 - of_source) * of_target * (1 - of_target))
        phi = (joint - of_source * of_target) / np.where(spreads, spreads, np.inf)
        is_same = np.array(sources, object)[both.row] == np.array(targets, object)[both.col]
        strength = np.where(is_same & (joint >= COPIED * of_target), np.inf, phi).round(9)
        close = strength >= LEAST_PHI
        partners: dict[str, list[str]] = {word: [] for word in targets}
        ranked = sorted(zip(-strength[close], both.row[close], both.col[close], strict=True))
        for _, source, target in ranked:
            partners[targets[target]].append(sources[source])
        return cls(kind, partners)

    def __call__(self, pair: Pair) -> str:
        """Parts are sorted by where their words' partners stand. Those with none come last."""
        places = {word: place for place, word in reversed(list(enumerate(_words(pair.source))))}

        def key(part: str) -> tuple[Sequence[float], str]:
            offered = (self.partners.get(word, [word]) for word in _words(part))
            found = {next((places[one] for one in own if one in places), None) for own in offered}
            return sorted(place for place in found if place is not None) or [math.inf], part

        def arrange(parts: list[str]) -> list[int]:
            return sorted(range(len(parts)), key=lambda place: key(parts[place]))

        return self.kind.arranged(pair.target, arrange)
