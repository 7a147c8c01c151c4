"""Training pairs become shuffled pools of tokens, and those an endless stream of batches."""

import math
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.utils.data import DataLoader, Dataset

from simor_lib.base.errors import InputError
from simor_lib.base.machine import signal_blocked
from simor_lib.base.pairs import TrainingPairs, shuffled
from simor_lib.base.progress import log
from simor_lib.engines.encoding import Encoded, Example, encoded
from simor_lib.models.packing import Block
from simor_lib.models.recipe import Recipe
from simor_lib.models.vocabulary import PAD, Tokenizer, Vocabulary, learn_vocabulary
from simor_lib.targets.draws import LazyPairs

POOL_BATCHES = 50  # about so many are made at once; `sorted` sorts within them
TYPICAL_TOKENS = 16  # turns a batch size in tokens into a pool size in pairs
MOST_TOGETHER = 10  # of a source's targets, in one use of it by the objectives marginal and best


def vocabulary_for(name: str, texts: Iterable[str], recipe: Recipe) -> Vocabulary:
    asked = recipe.vocabulary_size
    vocabulary = learn_vocabulary(texts, recipe.vocabulary, asked, recipe.lossless)
    if recipe.vocabulary == "sentencepiece" and len(vocabulary) < asked:
        log.info("%s: the text gives %s of the %s pieces asked for", name, len(vocabulary), asked)
    return vocabulary


def shuffled_range(size: int, start: int, stop: int, seed: list[int]) -> list[int]:
    """Make places `start` to `stop` of a random order of 0 … size - 1, without the others.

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
class Pools:
    """Each pass over the pairs is a new shuffle, cut into pools that can be made in any order."""

    pairs: TrainingPairs
    vocabulary: Tokenizer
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
        """Return a pool's examples, and how many more it would hold but for the length filter."""
        numbers = shuffled_range(len(self.pairs), start, start + self.size, [self.seed, epoch])
        if self.recipe.objective == "each":
            every, limit = map(self._encoded.example, numbers), self.recipe.max_length + 1
            pool = [one for one in every if len(one[0]) <= limit and len(one[1]) <= limit]
        else:
            pool = [group for group in map(self._grouped, numbers) if group]
        return pool, len(numbers) - len(pool)

    def _grouped(self, number: int) -> Example | None:
        """Follow a pair's target with its source's next ones, unless the pair is too long."""
        pairs, limit = self.pairs, self.recipe.max_length + 1
        if isinstance(pairs, LazyPairs):
            first = number - number % pairs.factor
            group: Sequence[int] = range(first, first + pairs.factor)
        else:
            group = self._numbers[pairs[number].source]
        place = bisect_left(group, number)
        chosen = (group[(place + i) % len(group)] for i in range(min(len(group), MOST_TOGETHER)))
        examples = list(dict.fromkeys(map(self._encoded.example, chosen)))
        source, target = examples[0]
        targets = (text for other, text in examples if other == source and len(text) <= limit)
        return (source, "".join(targets)) if max(len(source), len(target)) <= limit else None

    @cached_property
    def _numbers(self) -> dict[str, list[int]]:
        """The numbers of each source's pairs."""
        found: dict[str, list[int]] = {}
        for number in range(len(self.pairs)):
            found.setdefault(self.pairs[number].source, []).append(number)
        return found

    @cached_property
    def _encoded(self) -> Encoded:
        return encoded(self.pairs, self.vocabulary)

    def cost(self, example: Example) -> int:
        """Return the room that an example takes in a batch, in the recipe's unit."""
        return max(map(len, example)) if self.recipe.batch_unit == "tokens" else 1

    def require_some(self, too_long: int) -> None:
        if too_long == len(self.pairs):
            raise InputError(
                f"none of the {too_long} training pairs is within max_length, "
                f"{self.recipe.max_length} tokens"
            )


class Batch(NamedTuple):
    source: Block  # each sentence of both ends with END
    target: Block


def _block(rows: Sequence[str]) -> Block:
    """NumPy pads strings with character 0, which is PAD."""
    return np.array(rows).view(np.uint32).reshape(len(rows), -1).astype(np.int64)


def joined(batches: Sequence[Batch]) -> Batch:
    def stacked(blocks: Sequence[Block]) -> Block:
        width = max(block.shape[1] for block in blocks)
        blanks = (np.full((len(block), width - block.shape[1]), PAD) for block in blocks)
        return np.block([[*row] for row in zip(blocks, blanks, strict=True)])

    return Batch(*map(stacked, zip(*batches, strict=True)))


def filled(costs: Sequence[int], limit: int) -> Iterator[slice]:
    """Cut items into stretches that each cost up to `limit`, or hold one item."""
    start = total = 0
    for place, cost in enumerate(costs):
        if total and total + cost > limit:
            yield slice(start, place)
            start, total = place, 0
        total += cost
    if total:
        yield slice(start, len(costs))


def _of_like_length(lengths: list[int], recipe: Recipe, most_padding: float) -> Iterator[slice]:
    """Cut rising lengths into stretches that, with their padding, are no larger than a batch."""
    start = tokens = 0
    for place, length in enumerate(lengths):
        rows = place - start
        size = (rows + 1) * (length if recipe.batch_unit == "tokens" else 1)
        if rows and (size > recipe.batch_size or rows * length - tokens > most_padding):
            yield slice(start, place)
            start, tokens = place, 0
        tokens += length
    if lengths:
        yield slice(start, len(lengths))


def by_length(batches: Sequence[Batch], recipe: Recipe, most_padding: int) -> list[Batch]:
    """Regroup the same pairs into blocks of like length."""
    source, target = whole = joined(batches)
    lengths = np.array([(side != PAD).sum(1) for side in whole])
    order = lengths.max(0).argsort(kind="stable")
    blocks = []
    for stretch in _of_like_length(lengths.max(0)[order].tolist(), recipe, most_padding):
        rows = order[stretch]
        source_width, target_width = lengths[:, rows].max(1)
        blocks.append(Batch(source[rows, :source_width], target[rows, :target_width]))
    return blocks


def made_ahead(batches: Dataset[Any], helpers: int, **options: Any) -> Iterator[Any]:
    """Have other processes make batches ahead. Without helpers, each is made when it is needed."""
    loader = DataLoader(
        batches,
        batch_size=None,
        num_workers=helpers,
        multiprocessing_context="spawn" if helpers else None,
        generator=torch.Generator(),  # else it would draw from the one that dropout uses
        **options,
    )
    # Slurm's warning of the time limit may reach a job's children. It would end them, and the
    # job would fail before it could requeue itself.
    with signal_blocked("SIGUSR2"):
        return iter(loader)


class Place(NamedTuple):
    """This says how far a stream has come."""

    pool: int = 0  # counted over all passes
    taken: int = 0  # of that pool's batches
    too_long: int = 0  # pairs that the length filter took out of the first pass


class Batches(Dataset[tuple[list[Batch], int]]):
    """Each pass of this stream gives every pair once. It goes on from `place`, and updates it.

    `helpers` processes make pools ahead of time. The batches are the same without them.
    """

    def __init__(self, pools: Pools, helpers: int = 0) -> None:
        self.pools, self.helpers, self.place = pools, helpers, Place()

    def __getitem__(self, number: int) -> tuple[list[Batch], int]:
        """Cut a pool into batches. In the first pass, also count its pairs that are too long."""
        pools, recipe = self.pools, self.pools.recipe
        epoch, start = number // len(pools.starts), pools.starts[number % len(pools.starts)]
        pool, too_long = pools.make(epoch, start)
        if recipe.batching == "sorted":
            pool.sort(key=lambda pair: (max(map(len, pair)), len(pair[1]), len(pair[0])))
            cuts = list(_of_like_length([max(map(len, pair)) for pair in pool], recipe, math.inf))
            cuts = [cuts[i] for i in shuffled(len(cuts), pools.seed, epoch, start)]
        else:
            cuts = list(filled(list(map(pools.cost, pool)), recipe.batch_size))
        batches = [Batch(*map(_block, zip(*pool[cut], strict=True))) for cut in cuts]
        return batches, too_long if epoch == 0 else 0

    def __iter__(self) -> Iterator[Batch]:
        first, taken, too_long = self.place
        made = made_ahead(self, self.helpers, sampler=count(first), collate_fn=tuple)
        for pool, (batches, left_out) in enumerate(made, start=first):
            too_long += 0 if taken else left_out
            self.pools.require_some(too_long)
            for number, batch in enumerate(batches[taken:], start=taken + 1):
                self.place = Place(pool, number, too_long)
                yield batch
            taken = 0
