"""What one linking condition is trained and scored on, whichever the model."""

import random
from collections.abc import Sequence
from typing import NamedTuple

from simor_lib.base.pairs import Pair
from simor_lib.data.dataset import Data
from simor_lib.models.recipe import Recipe
from simor_lib.study.arms import Augmentation, TrainingSet
from simor_lib.targets.sql import Sql

SQL = Sql()


def with_orders(pairs: Sequence[Pair], factor: int, seed: int) -> list[Pair]:
    """Each pair `factor` times, each time with its conditions in an order drawn at random."""
    rng = random.Random(seed)
    return [
        Pair(source, SQL.arranged(target, lambda own: rng.sample(range(len(own)), len(own))))
        for source, target in pairs
        for _ in range(factor)
    ]


class Task(NamedTuple):
    data: Data  # its vocabulary is the same with and without links, and so is the model's size
    links: list[Pair]
    repeats: int = 1  # of each link, in a pass over the pairs
    own_tests: str = ""  # an ablation's name, if its tests are not those of the other conditions

    @property
    def pairs(self) -> list[Pair]:
        return self.data.train + self.links * self.repeats

    def linked(self, orders: int = 1) -> Augmentation:
        """For an arm: add the links, and write each target in so many orders."""

        def make(data: Data, _: Recipe, seed: int) -> TrainingSet:
            pairs = self._replace(data=data).pairs
            counts = len(data.train), len(self.links), self.repeats
            facts = dict(zip(("base_pairs", "links", "link_repeats"), counts, strict=True))
            return TrainingSet.of(
                with_orders(pairs, orders, seed) if orders > 1 else pairs, facts=facts
            )

        return Augmentation(make)
