"""Training pairs to an endless stream of batches. Each pass gives every pair exactly once."""

from collections.abc import Iterator, Sequence
from itertools import count
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from simor_lib.data.pairs import shuffled
from simor_lib.engines import TrainingPairs
from simor_lib.errors import InputError
from simor_lib.recipe import Recipe
from simor_lib.vocabulary import END, PAD, Vocabulary

# Pairs are sorted by length within pools of about this many batches, to keep padding low.
POOL_BATCHES = 50
TYPICAL_TOKENS = 16  # turns a batch size in tokens into a pool size in pairs


class Example(NamedTuple):
    source: list[int]  # both end with END
    target: list[int]


def padded(rows: Sequence[list[int]]) -> Tensor:
    width = max(map(len, rows))
    return torch.from_numpy(np.array([row + [PAD] * (width - len(row)) for row in rows], np.int64))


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


class Batches:
    def __init__(
        self, pairs: TrainingPairs, vocabulary: Vocabulary, recipe: Recipe, seed: int
    ) -> None:
        self.pairs, self.vocabulary, self.recipe, self.seed = pairs, vocabulary, recipe, seed
        self.too_long = 0  # pairs that the length filter took out of the first pass

    def __iter__(self) -> Iterator[list[Example]]:
        size = len(self.pairs)
        pool_size = POOL_BATCHES * self.recipe.batch_size
        if self.recipe.batch_unit == "tokens":
            pool_size = max(pool_size // TYPICAL_TOKENS, 1)
        for epoch in count():
            for start in range(0, size, pool_size):
                numbers = shuffled_range(size, start, start + pool_size, [self.seed, epoch])
                pool = [e for e in map(self.example, numbers) if self.fits(e)]
                if epoch == 0:
                    self.too_long += len(numbers) - len(pool)
                batches = self.cut(pool)
                yield from (batches[i] for i in shuffled(len(batches), self.seed, epoch, start))
            if self.too_long == size:
                raise InputError(
                    f"none of the {size} training pairs is within max_length, "
                    f"{self.recipe.max_length} tokens"
                )

    def example(self, number: int) -> Example:
        source, target = self.pairs[number]
        encode = self.vocabulary.encode
        return Example([*encode(source), END], [*encode(target), END])

    def fits(self, example: Example) -> bool:
        return max(map(len, example)) - 1 <= self.recipe.max_length

    def cut(self, pool: list[Example]) -> list[list[Example]]:
        """A batch by tokens holds at most that many on each side, padding included."""
        pool.sort(key=lambda e: (max(map(len, e)), len(e.target), len(e.source)))
        batches: list[list[Example]] = []
        for example in pool:
            cost = max(map(len, example)) if self.recipe.batch_unit == "tokens" else 1
            if not batches or (len(batches[-1]) + 1) * cost > self.recipe.batch_size:
                batches.append([])
            batches[-1].append(example)
        return batches
