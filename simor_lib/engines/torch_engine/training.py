"""The training loop."""

import math
from collections.abc import Iterable
from itertools import islice
from pathlib import Path

import torch
from torch import Tensor

from simor_lib.engines import TrainingLog, TrainingPairs, Validate
from simor_lib.engines.devices import describe, use_hardware
from simor_lib.engines.torch_engine.batches import Batches, Example, padded
from simor_lib.engines.torch_engine.loss import output_loss
from simor_lib.engines.torch_engine.translator import TorchTranslator
from simor_lib.errors import RunError
from simor_lib.models.transformer import Transformer
from simor_lib.progress import Progress, log
from simor_lib.recipe import Hardware, Recipe
from simor_lib.vocabulary import PAD, START, learn_vocabulary

ADAM_BETAS = (0.9, 0.98)
MAX_GRADIENT_NORM = 1.0


def batch_loss(model: Transformer, batch: list[Example], smoothing: float) -> Tensor:
    """The loss summed over the batch's target tokens."""
    device = model.output_weight.device
    source = padded([example.source for example in batch]).to(device)
    target = padded([[START, *example.target] for example in batch]).to(device)
    hidden = model.decode(target[:, :-1], model.encode(source)).flatten(0, 1)
    gold = target[:, 1:].flatten()
    real = (gold != PAD).nonzero().squeeze(1)
    return output_loss(hidden.index_select(0, real), model.output_weight, gold[real], smoothing)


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
    vocabulary = learn_vocabulary(vocabulary_texts, recipe.vocabulary, recipe.vocabulary_size)
    if recipe.vocabulary == "sentencepiece" and len(vocabulary) < recipe.vocabulary_size:
        log.info(
            "%s: the text gives %s of the %s pieces asked for",
            folder.name,
            len(vocabulary),
            recipe.vocabulary_size,
        )
    torch.manual_seed(seed)
    model = Transformer(recipe, len(vocabulary)).to(device)
    translator = TorchTranslator(model, vocabulary, recipe)
    parameters = list(model.parameters())
    optimiser = torch.optim.Adam(parameters, betas=ADAM_BETAS, fused=True)
    batches = Batches(pairs, vocabulary, recipe, seed)
    stream = iter(batches)
    pairs_seen = tokens_seen = 0
    losses: list[Tensor] = []
    progress = Progress(folder.name, recipe.steps, "steps")

    for step in range(1, recipe.steps + 1):
        group = list(islice(stream, recipe.accumulate))
        tokens = sum(len(example.target) for batch in group for example in batch)
        for batch in group:
            loss = batch_loss(model, batch, recipe.label_smoothing) / tokens
            loss.backward()
            losses.append(loss.detach() * recipe.accumulate)
        torch.nn.utils.clip_grad_norm_(parameters, MAX_GRADIENT_NORM, foreach=True)
        optimiser.param_groups[0]["lr"] = recipe.learning_rate_at(step)
        optimiser.step()
        optimiser.zero_grad()
        pairs_seen += sum(map(len, group))
        tokens_seen += tokens

        if step % recipe.validate_every == 0 or step == recipe.steps:
            mean_loss = torch.stack(losses).mean().item()
            losses.clear()
            if not math.isfinite(mean_loss):
                raise RunError(f"the loss is {mean_loss} by step {step}: lower the learning rate")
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
        "model_parameters": sum(parameter.numel() for parameter in parameters),
    }
    return TrainingLog(describe(device), counts)
