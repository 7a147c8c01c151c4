"""`Arm`: a name, what it does to the training pairs, and what it changes in the recipe."""

import copy
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from math import prod
from typing import Any, Self

from simor_lib.base.checks import hint
from simor_lib.base.errors import InputError
from simor_lib.base.pairs import Pair, TrainingPairs
from simor_lib.base.storage import digest
from simor_lib.data.dataset import Data
from simor_lib.models.recipe import FIELDS, Recipe

MOST_TRIALS = 100  # of one arm


@dataclass(frozen=True)
class TrainingSet:
    """An arm's training pairs for one seed."""

    pairs: TrainingPairs
    digest: str  # with the seed, it fixes the pairs, which may be too many to read
    method: str = ""  # a digest of how they are made, whatever the seed
    facts: Mapping[str, float] = field(default_factory=dict)
    new_texts: Sequence[str] = ()  # that the data lacks, and the model has to be able to write
    vocabulary: Sequence[Pair] | None = None  # in place of the data's
    read_back: Callable[[str], str] = str  # turns an output into a target as the data writes it

    @classmethod
    def of(cls, pairs: list[Pair], **others: Any) -> "TrainingSet":
        return cls(pairs, digest(pairs), **others)


@dataclass(frozen=True)
class Augmentation:
    """What an arm does to the training pairs. `augment` has the built-in ones."""

    make: Callable[[Data, Recipe, int], TrainingSet]  # the last is the seed
    key: tuple[Any, ...] = ()  # what it was declared as, in plain values
    listed: Callable[[Data], Mapping[Pair, list[str]]] | None = None  # as `many_targets` takes it


class Arm:
    """One way to train. With a name alone, it trains on the pairs as they are.

    - `targets` is a function(source, target) that gives other right targets, or a built-in such as
      `orders(10)`. Only the `Data` says which outputs are right.
    - `pairs` is a function(pairs, seed) that gives the arm's training pairs. `random` and
      `numpy.random` are seeded for it. A pair with a held-out source is dropped.
    - `levels` labels the arm in `Results.overview`.
    - Other keywords change the recipe. A list of values is [tuned](method.md#tuning).
    """

    def __init__(
        self,
        name: str,
        targets: Augmentation | Callable[[str, str], Iterable[str]] | None = None,
        *,
        pairs: Callable[[list[Pair], int], Iterable[Sequence[str]]] | None = None,
        levels: Mapping[str, Any] | None = None,
        **recipe: Any,
    ) -> None:
        if not isinstance(name, str) or not name.strip():
            raise InputError(f"An arm's first argument is its name, not {name!r}")
        if not (isinstance(targets, Augmentation | None) or callable(targets)):
            raise InputError(f"Arm {name}: give a function(source, target), not {targets!r:.80}")
        if pairs is not None and (targets or not callable(pairs)):
            raise InputError(f"Arm {name}: pairs is a function(pairs, seed), in place of targets")
        for unknown in recipe.keys() - FIELDS.keys():
            raise InputError(f"Arm {name}: a recipe has no {unknown!r}.{hint(unknown, FIELDS)}")
        self.name, self.targets, self.pairs = name, targets, pairs
        self.tuned = {
            n: list(values) for n, values in recipe.items() if isinstance(values, list | tuple)
        }
        for field_name, values in self.tuned.items():
            if not values or any(values.count(value) > 1 for value in values):
                raise InputError(f"Arm {name}: give {field_name} one value or more, and none twice")
        if prod(map(len, self.tuned.values())) > MOST_TRIALS:
            raise InputError(f"Arm {name}: its values make more than {MOST_TRIALS} trials")
        self.recipe = recipe | {n: values[0] for n, values in self.tuned.items()}  # until tuned
        self.levels = levels  # what sets it apart in its records; by default its place

    def __repr__(self) -> str:
        fields = (self.recipe | self.tuned).items()
        return f"Arm({self.name!r}{''.join(f', {n}={v!r}' for n, v in fields)})"

    @property
    def settings(self) -> list[dict[str, Any]]:
        """Every combination of the values that it lists; none, if it lists none."""
        every = product(*self.tuned.values()) if self.tuned else ()
        return [dict(zip(self.tuned, values, strict=True)) for values in every]

    def at(self, values: Mapping[str, Any], name: str = "") -> Self:
        """A copy whose recipe has these values."""
        arm = copy.copy(self)
        arm.name, arm.recipe = name or self.name, self.recipe | dict(values)
        return arm

    def renamed(self, name: str, levels: Mapping[str, Any]) -> Self:
        """Give a copy with another name and other levels."""
        arm = self.at({}, name)
        arm.levels = levels
        return arm
