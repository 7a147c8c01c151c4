"""All that an unfinished training needs to go on: one file, replaced whole."""

import time
from pathlib import Path
from typing import Any

import torch

from simor_lib.base.errors import InputError
from simor_lib.base.progress import log
from simor_lib.base.storage import parse_stored, stored_text
from simor_lib.engines import CHECKPOINT, STABLE, Notes, copy_training
from simor_lib.engines.tensors import read_tensors, write_tensors
from simor_lib.models.recipe import Recipe

SECONDS_BETWEEN = 120.0  # there is also one at each validation
ADVICE = "Delete it to train this run from its first step."


class Checkpoints:
    """Weights, Adam's moments, the random state, the caller's notes, and the engine's own `state`.

    An engine saves here before it writes a kept model, and writes that model again on resuming.
    So the model on disk is the one that the notes describe, wherever the process was killed.
    """

    def __init__(
        self,
        folder: Path,
        model: torch.nn.Module,
        optimiser: torch.optim.Optimizer,
        recipe: Recipe,
        notes: Notes | None,
    ) -> None:
        self.path, self.model, self.optimiser = folder / CHECKPOINT, model, optimiser
        self.notes, self.on_card = notes, next(model.parameters()).is_cuda
        self.branch_step, self.last = recipe.branch_step, time.monotonic()

    @property
    def due(self) -> bool:
        return self.notes is not None and time.monotonic() - self.last >= SECONDS_BETWEEN

    def save(self, state: dict[str, Any]) -> None:
        if self.notes is None:
            return
        tensors = {"random": torch.get_rng_state()}
        if self.on_card:
            tensors["random_on_card"] = torch.cuda.get_rng_state()
        tensors |= {f"weight/{name}": one for name, one in self.model.named_parameters()}
        for number, moments in self.optimiser.state_dict()["state"].items():
            tensors |= {f"adam/{number}/{name}": one for name, one in moments.items()}
        fields = {"state": state, "notes": self.notes}
        write_tensors(self.path, tensors, stored_text("checkpoint", fields))
        self._branch(state)
        self.last = time.monotonic()

    def _branch(self, state: dict[str, Any]) -> None:
        """A model that was kept at this very step is in the checkpoint already."""
        folder = self.path.parent
        if state["step"] == self.branch_step and not (folder / STABLE / CHECKPOINT).exists():
            copy_training(folder, folder / STABLE, with_model=not state["kept"])

    def restore(self) -> dict[str, Any] | None:
        """Put everything back as it was, and return the engine's state; None if there is none."""
        if self.notes is None or not self.path.exists():
            return None
        tensors, text = read_tensors(self.path, ADVICE)
        fields = parse_stored(text, "checkpoint", self.path)
        moments: dict[int, dict[str, torch.Tensor]] = {}
        try:
            for name, weight in self.model.named_parameters():
                weight.data.copy_(tensors[f"weight/{name}"])
            for key in (key for key in tensors if key.startswith("adam/")):
                _, number, name = key.split("/")
                moments.setdefault(int(number), {})[name] = tensors[key]
            self.optimiser.load_state_dict(self.optimiser.state_dict() | {"state": moments})
            torch.set_rng_state(tensors["random"])
        except (KeyError, ValueError, RuntimeError) as error:
            raise InputError(f"{self.path}: damaged ({error!r}). {ADVICE}") from None
        if self.on_card and "random_on_card" in tensors:
            torch.cuda.set_rng_state(tensors["random_on_card"])
        self.notes.update(fields["notes"])
        self._branch(fields["state"])
        log.info("%s: resuming from step %s", self.path.parent.name, fields["state"]["step"])
        return fields["state"]
