"""The data that OpenNMT-py is handed: tokenised pairs, in random order, and their vocabulary."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from simor_lib.base.errors import InputError, RunError
from simor_lib.base.storage import replacing
from simor_lib.engines.examples import Pools
from simor_lib.models.vocabulary import SPECIALS, Pieces, Vocabulary

SOURCES, TARGETS, TOKENS, PIECES = "train.src", "train.tgt", "vocab.txt", "sentencepiece.model"
SPECIAL_SPELLINGS = ("<blank>", "<unk>", "<s>", "</s>")  # in the order of our numbers
# OpenNMT-py strips white space, splits features off at U+FFE8, and has marks in U+FF5F brackets.
_RESERVED = re.compile("[\\s\uffe8\uff5f]|^<(?=(?:blank|unk|/?s)>$)")


class Spelling:
    """Token numbers to words that OpenNMT-py takes as they are, and back."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self.words = [*SPECIAL_SPELLINGS, *map(self._escaped, vocabulary.ordinary_tokens())]
        self.numbers = {word: number for number, word in enumerate(self.words)}

    @staticmethod
    def _escaped(token: str) -> str:
        return _RESERVED.sub(lambda found: f"\uff5f{ord(found[0]):04X}\uff60", token)

    def line(self, tokens: Iterable[int]) -> str:
        return " ".join(map(self.words.__getitem__, tokens))


@dataclass(frozen=True)
class Written:
    pairs: int
    too_long: int


def write_vocabulary(vocabulary: Vocabulary, folder: Path) -> None:
    words = Spelling(vocabulary).words[len(SPECIALS) :]
    with replacing(folder / TOKENS) as scratch:
        scratch.write_bytes("".join(f"{word}\n" for word in words).encode())
    if isinstance(vocabulary, Pieces):
        with replacing(folder / PIECES) as scratch:
            scratch.write_bytes(vocabulary.model)


def write_pairs(pools: Pools, folder: Path) -> Written:
    """Write one shuffled pass, or as much of it as the recipe's steps can reach.

    OpenNMT-py reads a file in order, and shuffles only within a bucket.
    """
    recipe, spelling = pools.recipe, Spelling(pools.vocabulary)
    room = recipe.steps * recipe.accumulate * recipe.batch_size
    pairs = too_long = 0
    with (
        replacing(folder / SOURCES) as source_path,
        replacing(folder / TARGETS) as target_path,
        source_path.open("w", encoding="utf-8", newline="\n") as sources,
        target_path.open("w", encoding="utf-8", newline="\n") as targets,
    ):
        for start in pools.starts:
            # Its buckets need not end where our pools do, so there is one pool to spare.
            is_last = room <= 0
            pool, left_out = pools.make(0, start)
            sources.writelines(spelling.line(map(ord, one[:-1])) + "\n" for one, _ in pool)
            targets.writelines(spelling.line(map(ord, one[:-1])) + "\n" for _, one in pool)
            pairs, too_long = pairs + len(pool), too_long + left_out
            room -= sum(map(pools.cost, pool))
            if is_last:
                break
        pools.require_some(too_long)
    check_pairs(folder, pairs)
    return Written(pairs, too_long)


def check_pairs(folder: Path, pairs: int) -> None:
    """OpenNMT-py would cut the longer file, and drop a pair without a source, in silence."""
    for path in (folder / SOURCES, folder / TARGETS):
        lines = 0
        with path.open("rb") as file:
            for lines, line in enumerate(file, start=1):
                if line.isspace():
                    raise InputError(f"{path}, line {lines}: a training pair has an empty side")
        if lines != pairs:
            raise RunError(f"{path} has {lines} lines for {pairs} pairs")
