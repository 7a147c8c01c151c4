"""The training loop."""

from collections.abc import Iterable
from itertools import islice
from pathlib import Path

import torch
from torch import Tensor

from simor_lib.engines import TrainingLog, TrainingPairs, Validate
from simor_lib.engines.devices import describe, training_precision, use_hardware
from simor_lib.engines.examples import Pools, vocabulary_for
from simor_lib.engines.torch_engine.batches import Batches
from simor_lib.engines.torch_engine.learner import Learner, target_tokens
from simor_lib.engines.torch_engine.translator import TorchTranslator
from simor_lib.errors import require_finite
from simor_lib.models.kinds import build_model
from simor_lib.progress import Progress
from simor_lib.recipe import Hardware, Recipe


def train(
    pairs: TrainingPairs,
    vocabulary_texts: Iterable[str],
    recipe: Recipe,
    seed: int,
    validate: Validate,
    folder: Path,
    hardware: Hardware,
) -> TrainingLog:
    """Train for `recipe.steps`, and leave in `folder` the checkpoint that `validate` kept last."""
    device = use_hardware(hardware)
    precision = training_precision(hardware, device)
    vocabulary = vocabulary_for(folder.name, vocabulary_texts, recipe)
    torch.manual_seed(seed)
    model = build_model(recipe, len(vocabulary)).to(device)
    learner, translator = (
        Learner(model, recipe, precision),
        TorchTranslator(model, vocabulary, recipe),
    )
    helpers = hardware.threads if device.type == "cuda" else 0
    batches = Batches(Pools(pairs, vocabulary, recipe, seed), helpers)
    stream = iter(batches)
    pairs_seen = tokens_seen = 0
    losses: list[Tensor] = []
    progress = Progress(folder.name, recipe.steps, "steps")

    for step in range(1, recipe.steps + 1):
        group = list(islice(stream, recipe.accumulate))
        losses.append(learner.update(group, step))
        pairs_seen += sum(len(batch.target) for batch in group)
        tokens_seen += target_tokens(group)

        if recipe.validates_at(step):
            mean_loss = torch.stack(losses).mean().item()
            losses.clear()
            require_finite(mean_loss, step)
            model.eval()
            if validate(step, mean_loss, translator):
                translator.save(folder)
            model.train()
        progress.advance()

    counts = {
        "pairs_seen": pairs_seen,
        "target_tokens_seen": tokens_seen,
        "pairs_too_long": batches.too_long,
        "vocabulary_size": len(vocabulary),
        "model_parameters": sum(parameter.numel() for parameter in model.parameters()),
    }
    return TrainingLog(describe(device, precision), counts)
