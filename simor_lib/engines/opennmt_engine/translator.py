"""An OpenNMT-py model with our vocabulary: text in, text out, and its checkpoint."""

from argparse import Namespace
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import torch
from onmt.constants import ModelTask
from onmt.inputters.inputter import dict_to_vocabs
from onmt.model_builder import build_base_model
from onmt.translate import GNMTGlobalScorer, Translator

from simor_lib.base.errors import InputError
from simor_lib.base.progress import Progress
from simor_lib.engines.described import read_description
from simor_lib.engines.devices import use_hardware
from simor_lib.engines.opennmt_engine.batches import decoding_batches
from simor_lib.engines.opennmt_engine.config import (
    CHECKPOINT,
    training_config,
    training_options,
    translation_config,
    translation_options,
)
from simor_lib.engines.opennmt_engine.files import Spelling
from simor_lib.engines.opennmt_engine.weights import read_checkpoint
from simor_lib.models.recipe import Hardware, Recipe
from simor_lib.models.vocabulary import SPECIALS, UNKNOWN, Vocabulary


@cache
def _options(recipe: Recipe) -> Namespace:
    return translation_options(translation_config(recipe))


@dataclass(frozen=True)
class OpenNMTTranslator:
    model: Any
    vocabs: dict[str, Any]
    model_options: Namespace
    vocabulary: Vocabulary
    recipe: Recipe

    def translate(self, texts: Sequence[str], beam: int) -> list[str]:
        # OpenNMT-py drops empty lines, so it gets only the others.
        places = [place for place, text in enumerate(texts) if text.strip()]
        spelling, device = Spelling(self.vocabulary), self.model.generator.weight.device
        lines = [spelling.line(self.vocabulary.encode(texts[i]) or [UNKNOWN]) for i in places]
        numbers = [spelling.numbers[word] for word in self.vocabs["tgt"].ids_to_tokens]
        search, outputs = self._search(beam, device), [""] * len(texts)
        progress = Progress("decoding", len(places), "sentences")
        size = self.recipe.decoding_batch(beam, device.type == "cuda")
        for batch, _ in decoding_batches(lines, self.vocabs, size, device):
            found = search.translate_batch(batch, attn_debug=False)["predictions"]
            for line, (best,) in zip(batch["cid_line_number"], found, strict=True):
                tokens = [numbers[theirs] for theirs in best.tolist()]
                ordinary = [token for token in tokens if token not in SPECIALS]
                outputs[places[line]] = self.vocabulary.decode(ordinary)
            progress.advance(len(found))
        return outputs

    def _search(self, beam: int, device: torch.device) -> Translator:
        options = copy(_options(self.recipe))
        options.beam_size, options.gpu = beam, 0 if device.type == "cuda" else -1
        options.random_sampling_topk = int(beam == 1)  # this selects its greedy search
        scorer = GNMTGlobalScorer.from_opt(options)
        return Translator.from_opt(self.model, self.vocabs, options, self.model_options, scorer)


def load(folder: Path, hardware: Hardware) -> OpenNMTTranslator:
    """The model is built from our own description, so the checkpoint gives only data."""
    recipe, vocabulary = read_description(folder, "opennmt")
    device, path = use_hardware(hardware, knows_mps=False), folder / CHECKPOINT
    options = training_options(training_config(recipe, 0, len(vocabulary), 1, False, "fp32"))
    options.data_task = ModelTask.SEQ2SEQ
    try:
        checkpoint = read_checkpoint(path)
        vocabs = dict_to_vocabs(checkpoint["vocab"])
        model = build_base_model(options, vocabs)
        model.load_state_dict(checkpoint, device=torch.device("cpu"))
    except Exception as error:  # a damaged pickle can raise any kind
        raise InputError(f"{path}: damaged ({error}). Delete its folder to retrain.") from None
    return OpenNMTTranslator(model.to(device).eval(), vocabs, options, vocabulary, recipe)
