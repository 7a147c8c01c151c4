"""Fine-tuning: the torch engine's steps, with a pretrained model's tokens and loss."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor

from simor_lib.base.pairs import TrainingPairs
from simor_lib.engines import Notes, TrainingLog, Validate
from simor_lib.engines.devices import describe, training_precision, use_hardware
from simor_lib.engines.examples import Pools
from simor_lib.engines.pretrained_engine.loading import grow, original
from simor_lib.engines.pretrained_engine.translator import FineTuned, opening_of
from simor_lib.engines.torch_engine.batches import Batch
from simor_lib.engines.torch_engine.learner import Learner
from simor_lib.engines.torch_engine.loop import take_steps
from simor_lib.models.packing import Block
from simor_lib.models.recipe import Hardware, Recipe
from simor_lib.models.vocabulary import END

UNSCORED = -100  # the gold token that cross_entropy passes over


def _rows(block: Block) -> list[list[int]]:
    return [row[: row.index(END)] for row in block.tolist()]


class FineTuner(Learner):
    def __init__(self, translator: FineTuned, precision: str) -> None:
        super().__init__(translator.model, translator.recipe, precision)
        self.translator = translator

    def _groups(self, batches: Sequence[Batch]) -> Iterator[list[Batch]]:
        """One at a time, so that `accumulate` always saves memory."""
        return ([batch] for batch in batches)

    def _summed_loss(self, batches: Sequence[Batch]) -> Tensor:
        (batch,), own = batches, self.translator
        targets = list(map(own.vocabulary.for_model, _rows(batch.target)))
        given = own.padded([[*own.opening, *target] for target in targets])
        gold = own.padded([[*target, own.end] for target in targets], UNSCORED)
        inputs = own.inputs(_rows(batch.source))
        logits = self.model(**inputs, decoder_input_ids=given, use_cache=False).logits
        return torch.nn.functional.cross_entropy(
            logits[:, len(own.opening) - 1 :].flatten(0, 1).float(),
            gold.flatten(),
            ignore_index=UNSCORED,
            reduction="sum",
            label_smoothing=self.recipe.label_smoothing,
        )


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
    """As the torch engine's. The tokens can write any text, so none is needed to make them."""
    device = use_hardware(hardware)
    precision = training_precision(hardware, device)
    if (hardware.precision, precision) == ("auto", "fp16"):  # T5 is known to overflow in it
        precision = "fp32"
    model, tokens = original(recipe.model, recipe)
    torch.manual_seed(seed)
    grow(model, len(tokens))
    translator = FineTuned(model.to(device).train(), tokens, recipe, opening_of(model, tokens))
    learner = FineTuner(translator, precision)
    within = replace(recipe, max_length=min(recipe.max_length, tokens.room))
    pools = Pools(pairs, tokens, within, seed)
    counts = take_steps(learner, translator, pools, validate, folder, hardware.threads, notes)
    return TrainingLog(describe(device, precision), counts)
