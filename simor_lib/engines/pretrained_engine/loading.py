"""A pretrained model from the hub or a folder: checked, and given rows for the bytes."""

import sys
from contextlib import suppress
from itertools import product
from pathlib import Path
from typing import Any

import torch
import transformers

from simor_lib.base.errors import InputError
from simor_lib.engines.pretrained import ANYWHERE, explaining, load_whole
from simor_lib.engines.pretrained_engine.tokens import Tokens
from simor_lib.models.recipe import Recipe

# What the families of models call each field of a recipe.
DROPOUTS = dict.fromkeys(["dropout", "dropout_rate", "hidden_dropout_prob"], "dropout")
DROPOUTS |= dict.fromkeys(
    ["attention_dropout", "attention_probs_dropout_prob"], "attention_dropout"
)
POSITIONS = [f"max_{side}position_embeddings" for side in ("", "encoder_", "decoder_")]
ON_DISK = ANYWHERE | {"local_files_only": True}


def _parts(config: Any) -> list[Any]:
    """Some models keep a config for each side."""
    sides = (getattr(config, side, None) for side in ("encoder", "decoder"))
    return [config, *(side for side in sides if hasattr(side, "to_dict"))]


def read_tokens(name: str, config: Any, rows: int, options: dict[str, bool] = ON_DISK) -> Tokens:
    tokenizer = transformers.AutoTokenizer.from_pretrained(name, config=config, **options)
    if getattr(tokenizer, "tgt_lang", "") is None:  # a multilingual one must have a language
        tokenizer.tgt_lang = tokenizer.src_lang
    if len(tokenizer) - len(tokenizer.all_special_ids) < rows / 2:  # made up, for want of files
        raise InputError(f"The model {name!r} lacks its tokenizer's files")
    limits = (getattr(part, one, None) for part in _parts(config) for one in POSITIONS)
    positions = min(filter(None, limits), default=sys.maxsize)
    return Tokens(tokenizer, rows, positions)


def _has_one_table(model: Any) -> bool:
    sides = model.get_encoder(), model.get_decoder()
    if not all(hasattr(side, "get_input_embeddings") for side in sides):
        return False
    # Before transformers 4.54, some encoders have that method but raise NotImplementedError.
    tables = (getattr(side, "embed_tokens", None) or side.get_input_embeddings() for side in sides)
    return torch.equal(*(table.weight for table in tables))


def _read(name: str, recipe: Recipe | None, options: dict[str, Any]) -> tuple[Any, Tokens]:
    config = transformers.AutoConfig.from_pretrained(name, **options)
    if not config.is_encoder_decoder:
        raise InputError(
            f"The model {name!r} is a {config.model_type}, not an encoder-decoder such as T5"
        )
    for part, (setting, field) in product(_parts(config), DROPOUTS.items()):
        if recipe and hasattr(part, setting):
            setattr(part, setting, getattr(recipe, field))
    model = load_whole(name, config=config, **options)
    if not _has_one_table(model):
        raise InputError(
            f"The model {name!r} cannot be fine-tuned: its encoder and decoder have separate "
            "embeddings"
        )
    rows = len(model.get_input_embeddings().weight)
    return model.float(), read_tokens(name, config, rows, options)


def original(name: str, recipe: Recipe | None = None) -> tuple[Any, Tokens]:
    """With the recipe's dropout. What was downloaded once is used again, without the network."""
    advice = "Give an encoder-decoder's name on huggingface.co, or a folder with its files."
    with explaining(f"Could not load the model {name!r}", advice):
        if (folder := Path(name).expanduser()).is_dir():
            return _read(str(folder), recipe, ON_DISK)
        with suppress(Exception):
            return _read(name, recipe, ON_DISK)
        return _read(name, recipe, ANYWHERE)


def vocabulary_of(name: str) -> Tokens:
    """The whole model is loaded, so that its faults show before any training starts."""
    return original(name)[1]


@torch.no_grad()
def grow(model: Any, size: int) -> None:
    """New rows are drawn like the old ones. Rows near their mean would be slow to tell apart."""

    def grown(table: torch.Tensor) -> torch.Tensor:
        noise = torch.randn(size - len(table), table.shape[1])
        return torch.cat([table, table.mean(0) + table.std(0) * noise])

    inputs, outputs = model.get_input_embeddings().weight, model.get_output_embeddings().weight
    new_inputs, new_outputs = grown(inputs), None if outputs is inputs else grown(outputs)
    model.resize_token_embeddings(size, mean_resizing=False)
    model.get_input_embeddings().weight.copy_(new_inputs)
    if new_outputs is not None:  # resizing ties the two, even in Flan-T5, where they differ
        model.get_output_embeddings().weight = torch.nn.Parameter(new_outputs)
