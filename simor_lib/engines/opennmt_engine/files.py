"""The files that OpenNMT-py is handed: its two configs, the tokenised pairs and the vocabulary."""

import re
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, cast

import yaml

from simor_lib.base.errors import InputError, RunError
from simor_lib.base.storage import replacing
from simor_lib.engines import require_supported
from simor_lib.engines.batches import Pools
from simor_lib.engines.checkpoints import write_description
from simor_lib.engines.devices import training_precision, use_hardware
from simor_lib.models.recipe import ADAM_BETAS, Hardware, Recipe
from simor_lib.models.vocabulary import SPECIALS, Pieces, Vocabulary

SOURCES, TARGETS, TOKENS, PIECES = "train.src", "train.tgt", "vocab.txt", "sentencepiece.model"
SPECIAL_SPELLINGS = ("<blank>", "<unk>", "<s>", "</s>")  # in the order of our numbers
# OpenNMT-py strips white space, splits features off at U+FFE8, and has marks in U+FF5F brackets.
_RESERVED = re.compile("[\\s\uffe8\uff5f]|^<(?=(?:blank|unk|/?s)>$)")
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
        rate, never = recipe.learning_rate, recipe.steps + 1
        return {"decay_method": "none", "learning_rate": rate, "start_decay_steps": never}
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
    models = {"src_subword_model": PIECES, "tgt_subword_model": PIECES}
    pieces = {"transforms": ["sentencepiece"], **models}
    return {
        "model": [CHECKPOINT],
        **(pieces if recipe.vocabulary != "word" else {}),
        "self_attn_type": ATTENTION,
        "max_length": recipe.max_length,
        "max_length_ratio": 0,  # else output is cut at 1.25 times the source's length, plus 5
        "length_penalty": "avg",
        "ban_unk_token": True,
    }


def spellings(vocabulary: Vocabulary) -> list[str]:
    """Spell each of our tokens as a word that OpenNMT-py takes as it is."""
    escape = partial(_RESERVED.sub, lambda found: f"\uff5f{ord(found[0]):04X}\uff60")
    return [*SPECIAL_SPELLINGS, *map(escape, vocabulary.ordinary_tokens())]


class Written(NamedTuple):
    pairs: int
    too_long: int


def _write_pairs(pools: Pools, words: list[str], folder: Path) -> Written:
    """Write one shuffled pass, or as much of it as the recipe's steps can reach.

    OpenNMT-py reads a file in order, and shuffles only within a bucket.
    """
    room = pools.recipe.steps * pools.recipe.accumulate * pools.recipe.batch_size
    pairs = too_long = 0
    with (
        replacing(folder / SOURCES) as source_path,
        replacing(folder / TARGETS) as target_path,
        source_path.open("w", encoding="utf-8", newline="\n") as sources,
        target_path.open("w", encoding="utf-8", newline="\n") as targets,
    ):
        for start in pools.starts:
            # Its buckets need not end where our pools do, so there is one pool to spare.
            is_last = room <= 0
            pool, left_out = pools.make(0, start)
            for side, file in enumerate((sources, targets)):
                spelt = (map(words.__getitem__, map(ord, pair[side][:-1])) for pair in pool)
                file.writelines(" ".join(line) + "\n" for line in spelt)
            pairs, too_long = pairs + len(pool), too_long + left_out
            room -= sum(map(pools.cost, pool))
            if is_last:
                break
        pools.require_some(too_long)
    check_pairs(folder, pairs)
    return Written(pairs, too_long)


def check_pairs(folder: Path, pairs: int) -> None:
    """OpenNMT-py would cut the longer file, and drop a pair without a source, in silence."""
    for path in (folder / SOURCES, folder / TARGETS):
        lines = 0
        with path.open("rb") as file:
            for lines, line in enumerate(file, start=1):
                if line.isspace():
                    raise InputError(f"{path}, line {lines}: a training pair has an empty side")
        if lines != pairs:
            raise RunError(f"{path} has {lines} lines for {pairs} pairs")


def prepare(pools: Pools, folder: Path, hardware: Hardware) -> tuple[Config, Written]:
    """Fill the folder with all that OpenNMT-py's own commands need."""
    recipe, vocabulary = pools.recipe, cast(Vocabulary, pools.vocabulary)
    device, words = use_hardware(hardware, knows_mps=False), spellings(vocabulary)
    precision = training_precision(hardware, device, knows_bf16=False)
    written = _write_pairs(pools, words, folder)
    # A bucket that went round the file would sort a pair's copies into one batch.
    bucket_size, on_gpu = min(pools.size, written.pairs), device.type == "cuda"
    config = training_config(recipe, pools.seed, len(words), bucket_size, on_gpu, precision)
    translation = translation_config(recipe)
    contents = {
        TOKENS: "".join(f"{word}\n" for word in words[len(SPECIALS) :]).encode(),
        **({PIECES: vocabulary.model} if isinstance(vocabulary, Pieces) else {}),
        "train.yaml": (TRAIN_NOTE + yaml.safe_dump(config, sort_keys=False)).encode(),
        "translate.yaml": (TRANSLATE_NOTE + yaml.safe_dump(translation, sort_keys=False)).encode(),
    }
    for name, content in contents.items():
        with replacing(folder / name) as scratch:
            scratch.write_bytes(content)
    write_description(folder, "opennmt", recipe, vocabulary=vocabulary.stored())
    return config, written
