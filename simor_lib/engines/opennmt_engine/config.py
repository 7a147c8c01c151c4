"""A recipe as OpenNMT-py's two config files. What we run is what we parse from them."""

from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any

import yaml
from onmt.opts import train_opts, translate_opts
from onmt.utils.parse import ArgumentParser

from simor_lib.base.errors import RunError
from simor_lib.base.storage import replacing
from simor_lib.engines.opennmt_engine.files import PIECES, SOURCES, TARGETS, TOKENS
from simor_lib.engines.support import require_supported
from simor_lib.models.recipe import ADAM_BETAS, Recipe

Config = dict[str, Any]
CHECKPOINT = "model.pt"
# Its fused kind applies attention dropout even while validating.
ATTENTION = "scaled-dot"

TRAIN_NOTE = """\
# In this folder: onmt_train -config train.yaml
# That command differs from SIMOR's run of this file in four ways:
# - it always gives a batch pairs of one length;
# - it drops a pair whose source is already in the batch, so some extra targets are lost;
# - it follows the schedule below, the nearest that OpenNMT-py has to the one in opennmt-model.json;
# - it does not validate, and keeps every checkpoint.
"""
TRANSLATE_NOTE = """\
# In this folder: onmt_translate -config translate.yaml -src INPUT -output OUTPUT
# On torch 2.6 or later, first set TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD=1, if you trust model.pt.
# That command skips empty lines.
"""


def _nearest_schedule(recipe: Recipe) -> Config:
    if recipe.schedule == "constant":
        rate = recipe.learning_rate
        return {
            "decay_method": "none",
            "learning_rate": rate,
            "start_decay_steps": recipe.steps + 1,
        }
    warmup = max(recipe.warmup_steps, 1)
    rate = recipe.learning_rate * (recipe.width * warmup) ** 0.5  # noam then peaks at our rate
    return {"decay_method": "noam", "learning_rate": rate, "warmup_steps": warmup}


def _architecture(recipe: Recipe) -> Config:
    require_supported(recipe, "opennmt", "auto")
    if recipe.model == "rnn":
        return {
            "encoder_type": "brnn",
            "decoder_type": "rnn",
            "rnn_type": "LSTM",
            "global_attention": "general",
            "input_feed": 0,  # as in the torch engine
        }
    return {
        "encoder_type": "transformer",
        "decoder_type": "transformer",
        "heads": recipe.heads,
        "transformer_ff": recipe.feed_forward,
        "position_encoding": True,
        "self_attn_type": ATTENTION,
        "add_qkvbias": True,
        "add_ffnbias": True,
        "share_decoder_embeddings": True,
        "param_init": 0.0,
        "param_init_glorot": True,
    }


def training_config(
    recipe: Recipe, seed: int, tokens: int, bucket_size: int, on_gpu: bool, precision: str
) -> Config:
    """Paths are relative to the run's folder, so that it can be moved."""
    return {
        "data": {"train": {"path_src": SOURCES, "path_tgt": TARGETS, "weight": 1}},
        "src_vocab": TOKENS,
        "src_vocab_size": tokens,
        "vocab_size_multiple": 1,
        "share_vocab": True,
        "save_model": "model",
        "seed": seed + 1,  # it takes 0 to mean no seed
        **_architecture(recipe),
        "layers": recipe.layers,
        "hidden_size": recipe.width,
        "word_vec_size": recipe.width,
        "share_embeddings": True,
        "dropout": [recipe.dropout],
        "attention_dropout": [recipe.attention_dropout],
        "label_smoothing": recipe.label_smoothing,
        "batch_type": "tokens" if recipe.batch_unit == "tokens" else "sents",
        "batch_size": recipe.batch_size,
        "batch_size_multiple": 1,
        "bucket_size": bucket_size,
        "num_workers": int(on_gpu),
        "accum_count": [recipe.accumulate],
        "normalization": "tokens",
        "train_steps": recipe.steps,
        "save_checkpoint_steps": recipe.validate_every,
        "optim": "adam",
        "adam_beta1": ADAM_BETAS[0],
        "adam_beta2": ADAM_BETAS[1],
        "max_grad_norm": recipe.max_gradient_norm,
        **_nearest_schedule(recipe),
        "model_dtype": precision,
        **({"gpu_ranks": [0]} if on_gpu else {}),
    }


def translation_config(recipe: Recipe) -> Config:
    pieces = {
        "transforms": ["sentencepiece"],
        "src_subword_model": PIECES,
        "tgt_subword_model": PIECES,
    }
    return {
        "model": [CHECKPOINT],
        **(pieces if recipe.vocabulary == "sentencepiece" else {}),
        "self_attn_type": ATTENTION,
        "max_length": recipe.max_length,
        "max_length_ratio": 0,  # else output is cut at 1.25 times the source's length, plus 5
        "length_penalty": "avg",
        "ban_unk_token": True,
    }


def write_configs(training: Config, translation: Config, folder: Path) -> None:
    for name, note, config in (
        ("train.yaml", TRAIN_NOTE, training),
        ("translate.yaml", TRANSLATE_NOTE, translation),
    ):
        with replacing(folder / name) as scratch:
            scratch.write_text(note + yaml.safe_dump(config, sort_keys=False), encoding="utf-8")


def _parsed(config: Config, add_options: Callable[[ArgumentParser], None]) -> Namespace:
    parser = ArgumentParser(allow_abbrev=False)
    add_options(parser)
    options, unknown = parser.parse_known_args([], config_file_contents=yaml.safe_dump(config))
    if unknown:  # its own command would go on without them
        raise RunError(f"OpenNMT-py has no such option: {' '.join(unknown)}")
    return options


def training_options(config: Config) -> Namespace:
    options = _parsed(config, train_opts)
    ArgumentParser.update_model_opts(options)
    ArgumentParser.validate_model_opts(options)
    return options


def translation_options(config: Config) -> Namespace:
    return _parsed(config | {"src": "-"}, translate_opts)
