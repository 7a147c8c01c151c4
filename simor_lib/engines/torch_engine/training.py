"""The training loop."""

from collections.abc import Iterable
from itertools import islice
from pathlib import Path

import torch
from torch import Tensor

from simor_lib.base.errors import require_finite
from simor_lib.base.pairs import TrainingPairs
from simor_lib.base.progress import Progress
from simor_lib.engines import Notes, TrainingLog, Validate
from simor_lib.engines.checkpoints import Checkpoints
from simor_lib.engines.devices import describe, training_precision, use_hardware
from simor_lib.engines.examples import Pools, vocabulary_for
from simor_lib.engines.torch_engine.batches import Batches, Place
from simor_lib.engines.torch_engine.learner import Learner, target_tokens
from simor_lib.engines.torch_engine.translator import TorchTranslator
from simor_lib.models.kinds import build_model
from simor_lib.models.recipe import Hardware, Recipe


def train(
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
    device = use_hardware(hardware)
    precision = training_precision(hardware, device)
    vocabulary = vocabulary_for(folder.name, vocabulary_texts, recipe)
    torch.manual_seed(seed)
    model = build_model(recipe, len(vocabulary)).to(device)
    learner = Learner(model, recipe, precision)
    translator = TorchTranslator(model, vocabulary, recipe)
    helpers = hardware.threads if device.type == "cuda" else 0
    batches = Batches(Pools(pairs, vocabulary, recipe, seed), helpers)
    done, seen = 0, {"pairs_seen": 0, "target_tokens_seen": 0}
    losses: list[Tensor] = []  # since the last validation

    checkpoints = Checkpoints(folder, model, learner.optimiser, recipe, notes)
    if state := checkpoints.restore():
        done, seen, batches.place = state["step"], state["seen"], Place(*state["place"])
        losses = list(torch.tensor(state["losses"], device=device))
        if state["scaler"]:
            learner.scaler.load_state_dict(state["scaler"])
        if state["kept"]:
            translator.save(folder)
    stream, progress = iter(batches), Progress(folder.name, recipe.steps, "steps", done=done)

    for step in range(done + 1, recipe.steps + 1):
        group = list(islice(stream, recipe.accumulate))
        losses.append(learner.update(group, step))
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
                | {"losses": [one.item() for one in losses], "scaler": learner.scaler.state_dict()}
            )
            if kept:
                translator.save(folder)
        progress.advance()

    counts = seen | {
        "pairs_too_long": batches.place.too_long,
        "vocabulary_size": len(vocabulary),
        "model_parameters": sum(parameter.numel() for parameter in model.parameters()),
    }
    return TrainingLog(describe(device, precision), counts)
