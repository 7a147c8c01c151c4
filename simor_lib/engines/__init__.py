"""Engines train models and decode with them, behind one small interface."""

import importlib
import shutil
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple, Protocol, cast

from simor_lib.base.errors import InputError
from simor_lib.base.pairs import TrainingPairs
from simor_lib.base.storage import replacing
from simor_lib.engines.installed import require_opennmt, require_transformers
from simor_lib.models.recipe import Hardware, Precision, Recipe
from simor_lib.models.vocabulary import Tokenizer

EngineName = Literal["torch", "opennmt"]
AnyEngine = Literal[EngineName, "pretrained"]  # the last is never asked for: see `engine_for`
# Raise an engine's revision when a recipe and seed would give other first weights, batches, updates
# or search. Rounding and the draw of dropout masks do not count: they differ between devices too.
REVISIONS: dict[AnyEngine, int] = {"torch": 1, "opennmt": 1, "pretrained": 1}
CHECKPOINT = "checkpoint.safetensors"  # in the folder of a training, until it is done
STABLE = "stable"  # a copy of that folder from before the final decay, for a longer training
# The format of the file that holds a model's recipe and vocabulary. With ".json" it is its name.
FORMATS: dict[AnyEngine, str] = {
    "torch": "model",
    "opennmt": "opennmt-model",
    "pretrained": "pretrained-model",
}


class Translator(Protocol):
    @property
    def recipe(self) -> Recipe: ...

    def translate(self, texts: Sequence[str], beam: int) -> list[str]:
        """Return one output for each text, empty for an empty one."""


class Sampler(Protocol):
    def translate(self, texts: Sequence[str], beam: int, seed: int | None = None) -> list[str]:
        """Translate as a `Translator` does. Given a seed, the search samples."""


# Called with the step, the mean loss since the last call, and the model as it stands.
# Returns whether this is the model to keep so far.
Validate = Callable[[int, float, Translator], bool]
# What the caller has gathered, as JSON's types. Each checkpoint holds it, and on resuming it is
# refilled in place. A training that is given none writes no checkpoints.
Notes = dict[str, Any]
ENDED = "ended"  # the note with which the caller ends a training early


class TrainingLog(NamedTuple):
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
        notes: Notes | None = None,
    ) -> TrainingLog:
        """Train for `recipe.steps`, and leave in `folder` the model that `validate` kept last."""

    def load(self, folder: Path, hardware: Hardware) -> Translator: ...


def copy_training(folder: Path, copy: Path, with_model: bool = True) -> None:
    """Copy an unfinished training's files. The copy counts once it has the checkpoint.

    Files are only ever replaced whole, so the two folders share them where the disk allows it.
    """
    left_out = (".", "lock") if with_model else (".", "lock", "model.")
    files = (p for p in folder.iterdir() if p.is_file() and not p.name.startswith(left_out))
    for path in sorted(files, key=lambda path: path.name == CHECKPOINT):
        with replacing(copy / path.name) as scratch:
            try:
                scratch.hardlink_to(path)
            except OSError:
                shutil.copyfile(path, scratch)


def engine_for(recipe: Recipe, asked: EngineName) -> AnyEngine:
    return "pretrained" if recipe.is_pretrained else asked


def get_engine(name: AnyEngine) -> Engine:
    """Import an engine. Nothing else imports torch, so reading and drawing start quickly."""
    if name == "opennmt":
        require_opennmt()
    if name == "pretrained":
        require_transformers()
    return cast(Engine, importlib.import_module(f"simor_lib.engines.{name}_engine"))


def pretrained_vocabulary(model: str) -> Tokenizer:
    """Return a model's tokenizer. All of it is loaded, so that its faults show before training."""
    return cast(Any, get_engine("pretrained")).original(model)[1]


def check_engine(name: EngineName, hardware: Hardware) -> None:
    """Raise now what any training with this engine and hardware would raise later."""
    get_engine(name)
    devices = importlib.import_module("simor_lib.engines.devices")
    devices.training_precision(hardware, devices.use_hardware(hardware, name == "torch"))


def require_supported(
    recipe: Recipe,
    engine: EngineName,
    precision: Precision,
    *,
    prefix: str = "",
    chosen_by: str = "model",
) -> None:
    """Refuse what the engine cannot do. `prefix` and `chosen_by` name the settings in messages."""
    if engine != "opennmt":
        return
    if recipe.is_pretrained:
        raise InputError(f"{chosen_by}: a pretrained model needs engine 'torch', not 'opennmt'")
    if recipe.model == "cnn":
        reason = "OpenNMT-py's ConvS2S has no padding mask, and its checkpoints do not load"
        raise InputError(f"{chosen_by}: 'cnn' needs the torch engine. {reason}.")
    if recipe.model == "triples":
        raise InputError(f"{chosen_by}: 'triples' needs the torch engine")
    if recipe.width % 2:
        raise InputError(f"{prefix}width ({recipe.width}) must be even for OpenNMT-py")
    if recipe.positions == "relative":
        raise InputError(f"{prefix}positions 'relative' needs the torch engine")
    if recipe.weight_decay:
        raise InputError(f"{prefix}weight_decay needs the torch engine")
    if recipe.objective != "each":
        raise InputError(f"objective {recipe.objective!r} needs the torch engine")
    if precision == "bf16":
        raise InputError("precision cannot be 'bf16': OpenNMT-py has fp32 and, on CUDA, fp16")
