"""A training's files: its checkpoint, its model's weights, and the description of that model."""

import time
import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor

from simor_lib.base.errors import InputError
from simor_lib.base.progress import log
from simor_lib.base.storage import parse_stored, read_stored, replacing, stored_text, write_stored
from simor_lib.engines import CHECKPOINT, FORMATS, STABLE, AnyEngine, Notes, copy_training
from simor_lib.models.recipe import OMITTED_DEFAULTS, Recipe
from simor_lib.models.vocabulary import Vocabulary, restore_vocabulary

SECONDS_BETWEEN = 120.0  # checkpoints; there is also one at each validation
WEIGHTS = "model.safetensors"
RETRAIN = "Delete its folder to retrain."
RESTART = "Delete it to train this run from its first step."


def damaged(path: Path, cause: object, advice: str = RETRAIN) -> InputError:
    return InputError(f"{path}: damaged ({cause}). {advice}")


def write_description(folder: Path, engine: AnyEngine, recipe: Recipe, **fields: Any) -> None:
    path = folder / f"{FORMATS[engine]}.json"
    write_stored(path, FORMATS[engine], {"recipe": recipe.identity(), **fields})


def read_description(folder: Path, engine: AnyEngine) -> tuple[Recipe, Vocabulary]:
    path = folder / f"{FORMATS[engine]}.json"
    stored = read_stored(path, FORMATS[engine])
    try:
        recipe = Recipe(**OMITTED_DEFAULTS | stored["recipe"])
        return recipe, restore_vocabulary(stored["vocabulary"])
    except (KeyError, TypeError, ValueError, RuntimeError) as error:
        raise damaged(path, error) from None


def _checksum(tensors: Mapping[str, Tensor], text: str) -> str:
    total = zlib.crc32(text.encode())
    for name in sorted(tensors):
        total = zlib.crc32(name.encode(), total)
        total = zlib.crc32(tensors[name].flatten().view(torch.uint8).numpy().data, total)
    return f"{total:08x}"


def write_tensors(path: Path, tensors: Mapping[str, Tensor], text: str = "") -> None:
    """Write a safetensors file, with a checksum. That format refuses tied weights, so they part."""
    copies = {name: x.detach().to("cpu", copy=True).contiguous() for name, x in tensors.items()}
    with replacing(path) as scratch:
        header = {"text": text, "crc32": _checksum(copies, text)}
        scratch.write_bytes(safetensors.torch.save(copies, header))


def read_tensors(path: Path, advice: str = RETRAIN) -> tuple[dict[str, Tensor], str]:
    """Read what `write_tensors` was given. A file that has no checksum is taken as it is."""
    try:
        with safetensors.safe_open(path, "pt") as file:
            header = file.metadata() or {}
            tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
    except (OSError, RuntimeError, safetensors.SafetensorError) as error:
        raise damaged(path, error, advice) from None
    text = header.get("text", "")
    if "crc32" in header and header["crc32"] != _checksum(tensors, text):
        raise damaged(path, "its checksum is wrong", advice)
    return tensors, text


def trainable(model: torch.nn.Module) -> dict[str, Tensor]:
    return {name: weight for name, weight in model.named_parameters() if weight.requires_grad}


@dataclass
class Checkpoints:
    """One file holds the weights, Adam's moments, the random state, the notes and a loop's `state`.

    If `state["kept"]`, the model is saved after its checkpoint, and saved again on resuming. So the
    model on disk is the one that the notes describe, wherever the process was killed.
    """

    folder: Path
    model: torch.nn.Module
    optimiser: torch.optim.Optimizer
    recipe: Recipe
    notes: Notes | None
    save_model: Callable[[Path], None]
    saved_at: float = field(default_factory=time.monotonic)

    @property
    def due(self) -> bool:
        return self.notes is not None and time.monotonic() - self.saved_at >= SECONDS_BETWEEN

    def save(self, state: dict[str, Any]) -> None:
        if self.notes is not None:
            tensors = {"random": torch.get_rng_state()}
            if next(self.model.parameters()).is_cuda:
                tensors["random_on_card"] = torch.cuda.get_rng_state()
            tensors |= {f"weight/{name}": x for name, x in trainable(self.model).items()}
            for number, moments in self.optimiser.state_dict()["state"].items():
                tensors |= {f"adam/{number}/{name}": x for name, x in moments.items()}
            text = stored_text("checkpoint", {"state": state, "notes": self.notes})
            write_tensors(self.folder / CHECKPOINT, tensors, text)
        self._follow_up(state)

    def _follow_up(self, state: dict[str, Any]) -> None:
        """Leave a copy for a longer training if it could branch off here, and save a kept model."""
        stable, branches = self.folder / STABLE, state["step"] == self.recipe.branch_step
        if branches and self.notes is not None and not (stable / CHECKPOINT).exists():
            copy_training(self.folder, stable, with_model=not state["kept"])  # else it is in there
        if state["kept"]:
            self.save_model(self.folder)
        self.saved_at = time.monotonic()

    def restore(self) -> dict[str, Any] | None:
        """Put everything back as it was, and return the loop's state; None if there is none."""
        path = self.folder / CHECKPOINT
        if self.notes is None or not path.exists():
            return None
        tensors, text = read_tensors(path, RESTART)
        fields = parse_stored(text, "checkpoint", path)
        moments: dict[int, dict[str, Tensor]] = {}
        try:
            for name, weight in trainable(self.model).items():
                weight.data.copy_(tensors[f"weight/{name}"])
            for key in (key for key in tensors if key.startswith("adam/")):
                _, number, name = key.split("/")
                moments.setdefault(int(number), {})[name] = tensors[key]
            self.optimiser.load_state_dict(self.optimiser.state_dict() | {"state": moments})
            torch.set_rng_state(tensors["random"])
        except (KeyError, ValueError, RuntimeError) as error:
            raise damaged(path, repr(error), RESTART) from None
        if next(self.model.parameters()).is_cuda and "random_on_card" in tensors:
            torch.cuda.set_rng_state(tensors["random_on_card"])
        self.notes.update(fields["notes"])
        self._follow_up(fields["state"])
        log.info("%s: resuming from step %s", self.folder.name, fields["state"]["step"])
        return fields["state"]
