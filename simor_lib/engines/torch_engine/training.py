"""Training one of our own models from its first weights."""

from collections.abc import Iterable
from pathlib import Path

import torch

from simor_lib.base.pairs import TrainingPairs
from simor_lib.engines import Notes, TrainingLog, Validate
from simor_lib.engines.devices import describe, training_precision, use_hardware
from simor_lib.engines.examples import Pools, vocabulary_for
from simor_lib.engines.torch_engine.graphs import learner_for
from simor_lib.engines.torch_engine.loop import take_steps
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
    learner = learner_for(model, recipe, precision)
    translator = TorchTranslator(model, vocabulary, recipe)
    pools = Pools(pairs, vocabulary, recipe, seed)
    counts = take_steps(learner, translator, pools, validate, folder, hardware.threads, notes)
    return TrainingLog(describe(device, precision), counts)
