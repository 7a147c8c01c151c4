"""Training pairs to an endless stream of batches. Each pass gives every pair exactly once."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any, NamedTuple

import numpy as np
from torch.utils.data import Dataset

from simor_lib.base.pairs import shuffled
from simor_lib.engines.ahead import made_ahead
from simor_lib.engines.encoding import Example
from simor_lib.engines.examples import Pools, filled
from simor_lib.models.packing import Block
from simor_lib.models.recipe import Recipe
from simor_lib.models.vocabulary import PAD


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


def by_length(batches: Sequence[Batch], recipe: Recipe, most_padding: int) -> list[Batch]:
    """The same pairs in blocks of like length, none of which is larger than a batch may be."""
    whole = joined(batches)
    lengths = np.array([(side != PAD).sum(1) for side in whole])
    longer = lengths.max(0)
    order = longer.argsort(kind="stable")
    starts, rows, tokens = [], 0, 0
    for place, length in enumerate(longer[order].tolist()):
        size = (rows + 1) * (length if recipe.batch_unit == "tokens" else 1)
        if rows and (size > recipe.batch_size or rows * length - tokens > most_padding):
            starts.append(place)
            rows = tokens = 0
        rows, tokens = rows + 1, tokens + length
    return [
        Batch(
            *(side[own, :width] for side, width in zip(whole, lengths[:, own].max(1), strict=True))
        )
        for own in np.split(order, starts)
    ]


class Cut(NamedTuple):
    epoch: int
    batches: list[Batch]
    too_long: int


@dataclass(frozen=True)
class Cutter(Dataset[Cut]):
    """Cuts a pool, given by its epoch and start, into batches."""

    pools: Pools

    def __getitem__(self, index: tuple[int, int]) -> Cut:
        (pool, too_long), recipe = self.pools.make(*index), self.pools.recipe
        if recipe.batching == "sorted":
            groups = self._of_one_length(pool, index)
        else:
            costs = list(map(self.pools.cost, pool))
            groups = [pool[own] for own in filled(costs, recipe.batch_size)]
        batches = [Batch(*map(_block, zip(*group, strict=True))) for group in groups]
        return Cut(index[0], batches, too_long)

    def _of_one_length(self, pool: list[Example], index: tuple[int, int]) -> list[list[Example]]:
        pool.sort(key=lambda e: (max(map(len, e)), len(e[1]), len(e[0])))
        groups: list[list[Example]] = []
        limit = self.pools.recipe.batch_size  # by tokens, it holds on each side, padding included
        for example in pool:
            if not groups or (len(groups[-1]) + 1) * self.pools.cost(example) > limit:
                groups.append([])
            groups[-1].append(example)
        return [groups[i] for i in shuffled(len(groups), self.pools.seed, *index)]


def _as_it_is(cut: Any) -> Any:
    return cut


class Place(NamedTuple):
    """How far a stream has come."""

    pool: int = 0  # counted over all passes
    taken: int = 0  # of that pool's batches
    too_long: int = 0  # pairs that the length filter took out of the first pass


class Batches:
    """`helpers` processes make pools ahead of time. The batches are the same without them.

    The stream goes on from `place`, and keeps it up to date.
    """

    def __init__(self, pools: Pools, helpers: int = 0) -> None:
        self.pools, self.helpers, self.place = pools, helpers, Place()

    def __iter__(self) -> Iterator[Batch]:
        (first, taken, too_long), starts = self.place, self.pools.starts
        places = ((pool // len(starts), starts[pool % len(starts)]) for pool in count(first))
        cuts = made_ahead(Cutter(self.pools), self.helpers, sampler=places, collate_fn=_as_it_is)
        for pool, cut in enumerate(cuts, start=first):
            if cut.epoch == 0 and not taken:
                too_long += cut.too_long
                self.pools.require_some(too_long)
            for number, batch in enumerate(cut.batches[taken:], start=taken + 1):
                self.place = Place(pool, number, too_long)
                yield batch
            taken = 0
