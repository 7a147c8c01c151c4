"""A model with its vocabulary: text in, text out, and the checkpoint that holds both."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import safetensors.torch
import torch

from simor_lib.engines.devices import use_hardware
from simor_lib.engines.torch_engine.search import search
from simor_lib.errors import InputError
from simor_lib.models.kinds import Model, build_model
from simor_lib.models.packing import padded
from simor_lib.progress import Progress
from simor_lib.recipe import Hardware, Recipe
from simor_lib.storage import read_stored, replacing, write_stored
from simor_lib.vocabulary import END, Vocabulary, restore_vocabulary


@dataclass(frozen=True)
class TorchTranslator:
    model: Model
    vocabulary: Vocabulary
    recipe: Recipe

    def translate(self, texts: Sequence[str], beam: int, seed: int | None = None) -> list[str]:
        device = self.model.output_weight.device
        generator = None if seed is None else torch.Generator(device).manual_seed(seed)
        encoded = [self.vocabulary.encode(text) for text in texts]
        places = sorted(
            (i for i, text in enumerate(texts) if text.strip()), key=lambda i: len(encoded[i])
        )
        outputs = [""] * len(texts)
        size = self.recipe.decoding_batch(beam, device.type == "cuda")
        progress = Progress("decoding", len(places), "sentences")
        for start in range(0, len(places), size):
            batch = places[start : start + size]
            source = padded([[*encoded[i], END] for i in batch])
            found = search(self.model, source, beam, self.recipe.max_length, generator)
            for place, tokens in zip(batch, found, strict=True):
                outputs[place] = self.vocabulary.decode(tokens)
            progress.advance(len(batch))
        return outputs

    def save(self, folder: Path) -> None:
        fields = {"recipe": self.recipe.stated(), "vocabulary": self.vocabulary.stored()}
        write_stored(folder / "model.json", "model", fields)
        with replacing(folder / "model.safetensors") as scratch:
            scratch.write_bytes(safetensors.torch.save(self.model.state_dict()))


def load(folder: Path, hardware: Hardware) -> TorchTranslator:
    stored = read_stored(folder / "model.json", "model")
    recipe, vocabulary = Recipe(**stored["recipe"]), restore_vocabulary(stored["vocabulary"])
    model = build_model(recipe, len(vocabulary))
    weights = folder / "model.safetensors"
    try:
        model.load_state_dict(safetensors.torch.load_file(weights))
    except (OSError, RuntimeError, safetensors.SafetensorError) as error:
        raise InputError(f"{weights}: damaged ({error}). Delete its folder to retrain.") from None
    return TorchTranslator(model.to(use_hardware(hardware)).eval(), vocabulary, recipe)
