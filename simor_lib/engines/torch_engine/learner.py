"""One update of a model's weights. Nothing here reads a value back from the device."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from simor_lib.engines.devices import TYPES
from simor_lib.engines.torch_engine.batches import Batch, by_length, joined
from simor_lib.engines.torch_engine.loss import output_loss
from simor_lib.models.kinds import Model
from simor_lib.models.packing import Block, pack, send
from simor_lib.models.recipe import ADAM_BETAS, Recipe
from simor_lib.models.triples import Triples
from simor_lib.models.vocabulary import PAD, START

# A step's batches go through the model together while their tokens times its width stay below this.
# That saves calls on a small model, and costs a large one no memory.
TOGETHER, TOGETHER_ON_A_CARD = 2**19, 2**22
# So many cells of padding cost about as much as the calls for one more block.
PADDING, PADDING_ON_A_GPU = 64, 2**17


def before(target: Block) -> Block:
    """The token before each one of the target: what the decoder is given."""
    shifted = np.roll(target, 1, axis=1)
    shifted[:, 0] = START
    return np.where(target == PAD, PAD, shifted)


def target_tokens(batches: Sequence[Batch]) -> int:
    return sum(int((batch.target != PAD).sum()) for batch in batches)


def summed_loss(model: Model | Triples, batches: Sequence[Batch], smoothing: float) -> Tensor:
    if isinstance(model, Triples):
        return torch.stack([model.summed_loss(*batch) for batch in batches]).sum()
    device = model.output_weight.device
    source = pack([batch.source for batch in batches], device)
    given = pack([before(batch.target) for batch in batches], device)
    gold = send(np.concatenate([target[target != PAD] for _, target in batches]), device)
    return output_loss(model(source, given), model.output_weight, gold, smoothing)


class Learner:
    keeps_gradients = False  # between steps, as zeros

    def __init__(self, model: Any, recipe: Recipe, precision: str) -> None:
        self.model, self.recipe, self.type = model, recipe, TYPES[precision]
        self.parameters = list(model.parameters())
        self.on_card = self.parameters[0].is_cuda
        fused = self.on_card or (self.parameters[0].is_cpu and torch.__version__ >= "2.4")
        self.optimiser = torch.optim.AdamW(
            self.parameters, betas=ADAM_BETAS, weight_decay=recipe.weight_decay, fused=fused
        )
        scaler = getattr(torch.amp, "GradScaler", torch.cuda.amp.GradScaler)  # moved in torch 2.3
        self.scaler = scaler(enabled=precision == "fp16")

    def update(self, batches: Sequence[Batch], step: int) -> Tensor:
        """Learn from a step's batches, and return their loss for each target token."""
        tokens = target_tokens(batches)
        if self.recipe.batching == "mixed":
            most = PADDING if self.parameters[0].is_cpu else PADDING_ON_A_GPU
            batches = by_length(batches, self.recipe, most)
        losses = [self._add_gradient(group, tokens) for group in self._groups(batches)]
        self.scaler.unscale_(self.optimiser)
        torch.nn.utils.clip_grad_norm_(self.parameters, self.recipe.max_gradient_norm)
        self.optimiser.param_groups[0]["lr"] = self.recipe.learning_rate_at(step)
        self.scaler.step(self.optimiser)
        self.scaler.update()
        self.optimiser.zero_grad(set_to_none=not self.keeps_gradients)
        return torch.stack(losses).sum()

    def _add_gradient(self, group: Sequence[Batch], tokens: int) -> Tensor:
        # On a card, a call for each block costs more than the padding of one.
        blocks = [joined(group)] if self.on_card else group
        with self._autocast():
            loss = self._summed_loss(blocks) / tokens
        self.scaler.scale(loss).backward()
        return loss.detach()

    def _autocast(self) -> torch.autocast:
        mixed = self.type != torch.float32
        return torch.autocast(
            "cuda" if self.on_card else "cpu", self.type if mixed else None, mixed
        )

    def _summed_loss(self, batches: Sequence[Batch]) -> Tensor:
        return summed_loss(self.model, batches, self.recipe.label_smoothing)

    def _groups(self, batches: Sequence[Batch]) -> Iterator[list[Batch]]:
        group: list[Batch] = []
        limit = TOGETHER_ON_A_CARD if self.on_card else TOGETHER
        for batch in batches:
            cells = sum(side.size for one in [*group, batch] for side in one)
            if group and cells * self.recipe.width > limit:
                yield group
                group = []
            group.append(batch)
        yield group
