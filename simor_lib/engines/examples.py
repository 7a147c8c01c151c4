"""Training pairs as token numbers, in shuffled pools. All engines start from these."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Generic, TypeVar

import numpy as np

from simor_lib.base.errors import InputError
from simor_lib.base.pairs import TrainingPairs
from simor_lib.base.progress import log
from simor_lib.engines.encoding import Encoded, Example, encoded
from simor_lib.models.recipe import Recipe
from simor_lib.models.vocabulary import Coder, Vocabulary, learn_vocabulary

POOL_BATCHES = 50  # about so many are made at once; `sorted` sorts within them
TYPICAL_TOKENS = 16  # turns a batch size in tokens into a pool size in pairs
OwnCoder = TypeVar("OwnCoder", bound=Coder)


def filled(costs: Sequence[int], limit: int) -> Iterator[slice]:
    """Consecutive stretches that each cost up to `limit`, or hold one item."""
    start = total = 0
    for place, cost in enumerate(costs):
        if total and total + cost > limit:
            yield slice(start, place)
            start, total = place, 0
        total += cost
    if total:
        yield slice(start, len(costs))


def vocabulary_for(name: str, texts: Iterable[str], recipe: Recipe) -> Vocabulary:
    asked = recipe.vocabulary_size
    vocabulary = learn_vocabulary(texts, recipe.vocabulary, asked, recipe.lossless)
    if recipe.vocabulary == "sentencepiece" and len(vocabulary) < asked:
        log.info("%s: the text gives %s of the %s pieces asked for", name, len(vocabulary), asked)
    return vocabulary


def shuffled_range(size: int, start: int, stop: int, seed: list[int]) -> list[int]:
    """Places `start` to `stop` of a random order of 0 … size - 1, without making the others.

    A Feistel network shuffles the next power of four; numbers that land beyond `size` go through
    it again. So memory does not grow with the augmentation factor.
    """
    half = np.uint64((max(size - 1, 1).bit_length() + 1) // 2)
    low_bits = (np.uint64(1) << half) - np.uint64(1)
    keys = np.random.RandomState(seed).randint(2**63, size=8, dtype=np.uint64)
    numbers = np.arange(start, min(stop, size), dtype=np.uint64)
    pending = np.ones(len(numbers), dtype=bool)
    while pending.any():
        left, right = numbers[pending] >> half, numbers[pending] & low_bits
        for key in keys:
            mixed = (right ^ key) * np.uint64(0x9E3779B97F4A7C15)
            mixed = (mixed ^ (mixed >> np.uint64(29))) * np.uint64(0xBF58476D1CE4E5B9)
            left, right = right, left ^ ((mixed >> np.uint64(32)) & low_bits)
        numbers[pending] = (left << half) | right
        pending = numbers >= size
    return numbers.tolist()


@dataclass(frozen=True)
class Pools(Generic[OwnCoder]):
    """Each pass over the pairs is a new shuffle, cut into pools that can be made in any order."""

    pairs: TrainingPairs
    vocabulary: OwnCoder
    recipe: Recipe
    seed: int

    @property
    def size(self) -> int:
        size = POOL_BATCHES * self.recipe.batch_size
        return max(size // TYPICAL_TOKENS, 1) if self.recipe.batch_unit == "tokens" else size

    @property
    def starts(self) -> range:
        return range(0, len(self.pairs), self.size)

    def make(self, epoch: int, start: int) -> tuple[list[Example], int]:
        """A pool's examples, and how many more it would hold but for the length filter."""
        numbers = shuffled_range(len(self.pairs), start, start + self.size, [self.seed, epoch])
        every, limit = map(self._encoded.example, numbers), self.recipe.max_length + 1
        pool = [one for one in every if len(one[0]) <= limit and len(one[1]) <= limit]
        return pool, len(numbers) - len(pool)

    @cached_property
    def _encoded(self) -> Encoded:
        return encoded(self.pairs, self.vocabulary)

    def cost(self, example: Example) -> int:
        """The room that an example takes in a batch, in the recipe's unit."""
        return max(map(len, example)) if self.recipe.batch_unit == "tokens" else 1

    def require_some(self, too_long: int) -> None:
        if too_long == len(self.pairs):
            raise InputError(
                f"none of the {too_long} training pairs is within max_length, "
                f"{self.recipe.max_length} tokens"
            )
