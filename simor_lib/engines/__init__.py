"""Engines train models and decode with them, behind one small interface."""

import importlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol, cast

from simor_lib.data.pairs import Pair
from simor_lib.recipe import Hardware, Recipe

EngineName = Literal["torch"]
# Raise an engine's revision whenever the same recipe and seed would give other numbers.
REVISIONS: dict[EngineName, int] = {"torch": 1}


class TrainingPairs(Protocol):
    """Pairs by number: a list, or something that makes each pair on demand."""

    def __len__(self) -> int: ...
    def __getitem__(self, index: int, /) -> Pair: ...


class Translator(Protocol):
    def translate(self, texts: Sequence[str], beam: int, seed: int | None = None) -> list[str]:
        """One output for each text, empty for an empty one. Given a seed, the search samples."""


# Called with the step, the mean loss since the last call, and the model as it stands.
# Returns whether this is the checkpoint to keep so far.
Validate = Callable[[int, float, Translator], bool]


@dataclass(frozen=True)
class TrainingLog:
    device: str
    counts: dict[str, int]  # what reached the model, what did not, and the model's size


class Engine(Protocol):
    def train(
        self,
        pairs: TrainingPairs,
        vocabulary_texts: Iterable[str],
        recipe: Recipe,
        seed: int,
        validate: Validate,
        folder: Path,
        hardware: Hardware,
    ) -> TrainingLog: ...

    def load(self, folder: Path, hardware: Hardware) -> Translator: ...


def get_engine(name: EngineName) -> Engine:
    """Import an engine. Nothing else imports torch, so reading and drawing start quickly."""
    return cast(Engine, importlib.import_module(f"simor_lib.engines.{name}_engine"))
