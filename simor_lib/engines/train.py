"""The loss, one update of the weights, and the training loop, for any model but OpenNMT-py's."""

from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from simor_lib.base.errors import require_finite
from simor_lib.base.pairs import TrainingPairs
from simor_lib.base.progress import Progress
from simor_lib.engines import ENDED, Notes, TrainingLog, Validate
from simor_lib.engines.batches import Batch, Batches, Place, Pools, by_length, joined
from simor_lib.engines.checkpoints import Checkpoints
from simor_lib.engines.devices import TYPES, device_name, training_precision, use_hardware
from simor_lib.engines.search import Model
from simor_lib.models.layers import rounded_up
from simor_lib.models.packing import Block, pack, send
from simor_lib.models.recipe import ADAM_BETAS, Hardware, Recipe
from simor_lib.models.triples import Triples
from simor_lib.models.vocabulary import PAD, START

LOGITS_AT_ONCE = 2**23  # on a CPU, where larger tensors are mapped anew each time
TOKENS_AT_ONCE = 2**13  # a sum over many more could overflow fp16
# A step's batches go through the model together while their tokens times its width stay below this.
# That saves calls on a small model, and costs a large one no memory.
TOGETHER, TOGETHER_ON_A_GPU = 2**19, 2**22
# So many cells of padding cost about as much as the calls for one more block.
PADDING, PADDING_ON_A_GPU = 64, 2**17


class _OutputLoss(torch.autograd.Function):
    """The output layer and cross-entropy are fused, so that no [tokens, vocabulary] tensor is kept.

    The gradient at the logits is the model's distribution less the smoothed target's. The target's
    uniform part is the same for every token, and takes no pass over the logits.
    """

    @staticmethod
    def forward(ctx: Any, hidden: Tensor, weight: Tensor, gold: Tensor, smoothing: float) -> Tensor:
        size = max(LOGITS_AT_ONCE // len(weight), 1) if hidden.is_cpu else TOKENS_AT_ONCE
        size = min(size, TOKENS_AT_ONCE)
        hidden = hidden.float()
        uniform = smoothing * weight.mean(0)
        at_hidden, at_weight = [], (-smoothing / len(weight) * hidden.sum(0)).repeat(len(weight), 1)
        loss = -(hidden.sum(0) * uniform).sum()
        for part, wanted in zip(hidden.split(size), gold[:, None].split(size), strict=True):
            rows, count = rounded_up(part), len(part)
            products = rows @ weight.T
            grads = products.softmax(1, torch.float32)
            logits, grad = products[:count], grads[:count]
            log_sums = logits.amax(1) - grad.amax(1).log()
            loss += (log_sums - (1 - smoothing) * logits.gather(1, wanted)[:, 0].float()).sum()
            grad.scatter_(1, wanted, grad.gather(1, wanted) - (1 - smoothing))
            grads = grads.to(products.dtype)
            at_hidden.append((grads @ weight)[:count] - uniform)
            at_weight += grads.T @ rows
        ctx.save_for_backward(torch.cat(at_hidden), at_weight)
        return loss

    @staticmethod
    def backward(ctx: Any, scale: Tensor) -> tuple[Tensor, Tensor, None, None]:
        at_hidden, at_weight = ctx.saved_tensors
        return at_hidden * scale, at_weight * scale, None, None


def output_loss(hidden: Tensor, weight: Tensor, gold: Tensor, smoothing: float) -> Tensor:
    """Sum the loss of [N, W] decoder outputs, given a [vocabulary, W] table and N gold tokens."""
    return _OutputLoss.apply(hidden, weight, gold, smoothing)


def shift_right(target: Block) -> Block:
    """Make the decoder's input: the token before each one of the target."""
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
    given = pack([shift_right(batch.target) for batch in batches], device)
    gold = send(np.concatenate([target[target != PAD] for _, target in batches]), device)
    return output_loss(model(source, given), model.output_weight, gold, smoothing)


class Trainer:
    """A trainer updates a model's weights. It reads no value back from the device."""

    keeps_gradients = False  # between steps, as zeros

    def __init__(self, model: Any, recipe: Recipe, precision: str) -> None:
        self.model, self.recipe, self.precision = model, recipe, precision
        self.parameters = list(model.parameters())
        self.on_gpu = self.parameters[0].is_cuda
        fused = self.on_gpu or (self.parameters[0].is_cpu and torch.__version__ >= "2.4")
        self.optimiser = torch.optim.AdamW(
            self.parameters, betas=ADAM_BETAS, weight_decay=recipe.weight_decay, fused=fused
        )
        scaler = getattr(torch.amp, "GradScaler", torch.cuda.amp.GradScaler)  # moved in torch 2.3
        self.scaler = scaler(enabled=precision == "fp16")

    def update(self, batches: Sequence[Batch], step: int) -> Tensor:
        """Learn from a step's batches, and return their loss for each target token."""
        tokens = self._tokens(batches)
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

    def _tokens(self, batches: Sequence[Batch]) -> int:
        return target_tokens(batches)

    def _add_gradient(self, group: Sequence[Batch], tokens: int) -> Tensor:
        # On a GPU, a call for each block costs more than the padding of one.
        blocks = [joined(group)] if self.on_gpu else group
        with self._autocast():
            loss = self._summed_loss(blocks) / tokens
        self.scaler.scale(loss).backward()
        return loss.detach()

    def _autocast(self) -> torch.autocast:
        kind, mixed = "cuda" if self.on_gpu else "cpu", self.precision != "fp32"
        return torch.autocast(kind, TYPES[self.precision] if mixed else None, mixed)

    def _summed_loss(self, batches: Sequence[Batch]) -> Tensor:
        return summed_loss(self.model, batches, self.recipe.label_smoothing)

    def _groups(self, batches: Sequence[Batch]) -> Iterator[list[Batch]]:
        group: list[Batch] = []
        limit = TOGETHER_ON_A_GPU if self.on_gpu else TOGETHER
        for batch in batches:
            cells = sum(side.size for one in [*group, batch] for side in one)
            if group and cells * self.recipe.width > limit:
                yield group
                group = []
            group.append(batch)
        yield group


def run_training(
    start: Callable[[Iterable[str], Recipe, int, Path, torch.device, str], tuple[Any, Trainer]],
    pairs: TrainingPairs,
    vocabulary_texts: Iterable[str],
    recipe: Recipe,
    seed: int,
    validate: Validate,
    folder: Path,
    hardware: Hardware,
    notes: Notes | None = None,
) -> TrainingLog:
    """This is `Engine.train`, given a function that makes the first translator and its trainer."""
    device = use_hardware(hardware)
    precision = training_precision(hardware, device)
    if recipe.is_pretrained and (hardware.precision, precision) == ("auto", "fp16"):
        precision = "fp32"  # T5 is known to overflow in fp16
    translator, trainer = start(vocabulary_texts, recipe, seed, folder, device, precision)
    model, vocabulary = trainer.model, translator.vocabulary
    within = replace(recipe, max_length=min(recipe.max_length, vocabulary.room))
    batches = Batches(Pools(pairs, vocabulary, within, seed), hardware.threads * trainer.on_gpu)
    done, seen = 0, {"pairs_seen": 0, "target_tokens_seen": 0}
    losses: list[Tensor] = []  # since the last validation

    checkpoints = Checkpoints(folder, model, trainer.optimiser, recipe, notes, translator.save)
    if state := checkpoints.restore():
        done, seen, batches.place = state["step"], state["seen"], Place(*state["place"])
        losses = list(torch.tensor(state["losses"], device=device))
        if state["scaler"]:
            trainer.scaler.load_state_dict(state["scaler"])
        translator.describe(folder)  # the kept model may come from a training with other steps
    stream, progress = iter(batches), Progress(folder.name, recipe.steps, "steps", done=done)

    for step in range(done + 1, recipe.steps + 1):
        if notes and notes.get(ENDED):
            break
        group = list(islice(stream, recipe.accumulate))
        losses.append(trainer.update(group, step))
        seen["pairs_seen"] += sum(len(batch.target) for batch in group)
        seen["target_tokens_seen"] += target_tokens(group)

        if recipe.validates_at(step) or checkpoints.due:
            mean_loss, kept = torch.stack(losses).mean().item(), False
            require_finite(mean_loss, step)
            if recipe.validates_at(step):
                losses.clear()
                model.eval()
                kept = validate(step, mean_loss, translator)
                model.train()
            checkpoints.save(
                {"step": step, "seen": seen, "place": batches.place, "kept": kept}
                | {"losses": [x.item() for x in losses], "scaler": trainer.scaler.state_dict()}
            )
        progress.advance()

    counts = seen | {"pairs_too_long": batches.place.too_long} | sizes(model, vocabulary)
    return TrainingLog(device_name(device, precision), counts)


def sizes(model: torch.nn.Module, vocabulary: Sized) -> dict[str, int]:
    parameters = sum(parameter.numel() for parameter in model.parameters())
    return {"vocabulary_size": len(vocabulary), "model_parameters": parameters}
