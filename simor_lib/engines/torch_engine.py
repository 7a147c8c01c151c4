"""The default engine: our own models, training loop and search, in plain torch."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, cast

import torch
from torch import Tensor

from simor_lib.base.errors import InputError
from simor_lib.engines import checkpoints, ctranslate
from simor_lib.engines.batches import vocabulary_for
from simor_lib.engines.devices import use_hardware
from simor_lib.engines.distribution import Autoregressive, Logits, Tokens
from simor_lib.engines.graphs import trainer_for
from simor_lib.engines.objectives import GroupTrainer
from simor_lib.engines.search import Model, in_batches, logits_of, search
from simor_lib.engines.train import Trainer, run_training
from simor_lib.models.convolutional import Convolutional
from simor_lib.models.packing import Block, Packed, pack, pack_prefixes, padded
from simor_lib.models.recipe import Hardware, Recipe
from simor_lib.models.recurrent import Recurrent
from simor_lib.models.transformer import Transformer
from simor_lib.models.triples import DECODED_TOGETHER, Triples
from simor_lib.models.vocabulary import END, Vocabulary

MODELS = {"rnn": Recurrent, "cnn": Convolutional, "transformer": Transformer, "triples": Triples}


def build_model(recipe: Recipe, vocabulary_size: int) -> Model | Triples:
    return cast(Model | Triples, MODELS[recipe.model](recipe, vocabulary_size))


@dataclass(frozen=True)
class TorchTranslator(Autoregressive):
    model: Model | Triples
    vocabulary: Vocabulary
    recipe: Recipe

    def translate(self, texts: Sequence[str], beam: int, seed: int | None = None) -> list[str]:
        if beam == 1 and seed is None and ctranslate.wins(self.model, len(texts)):
            return ctranslate.translate(self.model, self.vocabulary, texts, self.recipe.max_length)
        return self.by_torch(texts, beam, seed)

    def by_torch(self, texts: Sequence[str], beam: int, seed: int | None = None) -> list[str]:
        model, limit = self.model, self.recipe.max_length
        generator = None if seed is None else torch.Generator(self.device).manual_seed(seed)

        def decode(batch: list[list[int]]) -> Iterable[str]:
            source = padded([[*tokens, END] for tokens in batch])
            if isinstance(model, Triples):
                return map(self.vocabulary.decode, model.likely(source, limit))
            return map(self.vocabulary.decode, search(model, source, beam, limit, generator))

        size = DECODED_TOGETHER if isinstance(model, Triples) else self.batch_size(beam)
        return in_batches(texts, self.vocabulary.encode, decode, size)

    @property
    def _writer(self) -> Model:
        if isinstance(self.model, Triples):
            raise InputError(
                "model 'triples' has no distribution over texts: it gives each triple a chance of "
                "its own, and writes them in a fixed order. Use predict, or another model."
            )
        return self.model

    def _packed(self, sources: Sequence[Tokens]) -> Packed:
        return pack([padded([[*tokens, END] for tokens in sources])], self.device)

    def start(self, sources: Sequence[Tokens], beam: int) -> Any:
        return self._writer.start(self._packed(sources), beam)

    def next_logits(self, state: Any, tokens: Tensor) -> Tensor:
        return logits_of(self._writer, self._writer.step(tokens, state))

    def all_logits(self, sources: Sequence[Tokens], owners: Tensor, given: Block) -> Logits:
        if isinstance(self._writer, Transformer):
            target = pack_prefixes(given, owners.cpu().numpy(), self.device)
        else:
            target = pack([given], self.device)
        hidden = self._writer(self._packed(sources), target, [owners])
        return logits_of(self._writer, hidden), target.owners

    def describe(self, folder: Path) -> None:
        stored = self.vocabulary.stored()
        checkpoints.write_description(folder, "torch", self.recipe, vocabulary=stored)

    def save(self, folder: Path) -> None:
        self.describe(folder)
        checkpoints.write_tensors(folder / checkpoints.WEIGHTS, self.model.state_dict())


def _start(
    texts: Iterable[str],
    recipe: Recipe,
    seed: int,
    folder: Path,
    device: torch.device,
    precision: str,
) -> tuple[TorchTranslator, Trainer]:
    vocabulary = vocabulary_for(folder.name, texts, recipe)
    torch.manual_seed(seed)
    model = build_model(recipe, len(vocabulary)).to(device)
    trainer = trainer_for if recipe.objective == "each" else GroupTrainer
    return TorchTranslator(model, vocabulary, recipe), trainer(model, recipe, precision)


train = partial(run_training, _start)


def load(folder: Path, hardware: Hardware) -> TorchTranslator:
    recipe, vocabulary = checkpoints.read_description(folder, "torch")
    model, path = build_model(recipe, len(vocabulary)), folder / checkpoints.WEIGHTS
    try:
        model.load_state_dict(checkpoints.read_tensors(path)[0])
    except RuntimeError as error:
        raise checkpoints.damaged(path, error) from None
    return TorchTranslator(model.to(use_hardware(hardware)).eval(), vocabulary, recipe)
