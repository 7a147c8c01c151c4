"""Our Transformer's weights in CTranslate2, whose greedy decoding on a CPU is the faster."""

import platform
import tempfile
from collections.abc import Iterator, Sequence
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np
import torch
from torch import Tensor

from simor_lib.engines.search import in_batches
from simor_lib.models.transformer import Transformer
from simor_lib.models.vocabulary import END, START, UNKNOWN, Vocabulary

ROWS = 128  # in a batch
FEWEST_TEXTS = 100  # that make up for the copying of the weights


@cache
def _is_usable() -> bool:
    """Elsewhere it is not measured, and on a Mac its OpenMP library clashes with torch's."""
    is_measured = (platform.system(), platform.machine()) == ("Linux", "x86_64")
    return is_measured and find_spec("ctranslate2") is not None


def wins(model: Any, texts: int) -> bool:
    fits = isinstance(model, Transformer) and not model.relative and model.output_weight.is_cpu
    return fits and texts >= FEWEST_TEXTS and _is_usable()


def _array(*tensors: Tensor) -> Any:
    return torch.cat(tensors).detach().cpu().numpy()


def _norm(spec: Any, norm: Any) -> None:
    spec.gamma, spec.beta = _array(norm.weight), _array(norm.bias)


def _linear(spec: Any, *layers: Any) -> None:
    """It takes the layers that share an input as one."""
    biases = [one.weight[:, 0] * 0 if one.bias is None else one.bias for one in layers]
    spec.weight, spec.bias = _array(*(one.weight for one in layers)), _array(*biases)


def _attention(spec: Any, norm: Any, attention: Any) -> None:
    _norm(spec.layer_norm, norm)
    inputs = [attention.query, attention.key_value]
    groups = [inputs] if len(spec.linear) == 2 else [[one] for one in inputs]
    for linear, layers in zip(spec.linear, [*groups, [attention.out]], strict=True):
        _linear(linear, *layers)


def _spec(model: Transformer, longest: int) -> Any:
    specs = import_module("ctranslate2.specs")
    spec = specs.TransformerSpec.from_config(len(model.encoder), model.heads)
    encoder, decoder, table = spec.encoder, spec.decoder, _array(model.output_weight)
    encoder.embeddings[0].weight = decoder.embeddings.weight = decoder.projection.weight = table
    is_written = np.arange(len(table)) >= END  # the other special tokens never are
    decoder.projection.bias = np.where(is_written, 0, -1e9).astype(np.float32)
    for side, name in ((encoder, "encoder"), (decoder, "decoder")):
        side.position_encodings.encodings = _array(model.positions(longest + 1))
        _norm(side.layer_norm, getattr(model, f"{name}_norm"))
        for layer, ours in zip(side.layer, getattr(model, name), strict=True):
            if side is encoder:
                _attention(layer.self_attention, ours.norm, ours.attention)
            else:
                _attention(layer.self_attention, ours.own_norm, ours.own)
                _attention(layer.attention, ours.cross_norm, ours.cross)
            _norm(layer.ffn.layer_norm, ours.feed_forward.norm)
            _linear(layer.ffn.linear_0, ours.feed_forward.widen)
            _linear(layer.ffn.linear_1, ours.feed_forward.narrow)
    names = list(map(str, range(len(table))))  # a token is named by its number
    spec.register_source_vocabulary(names)
    spec.register_target_vocabulary(names)
    config = spec.config
    config.unk_token, config.eos_token = str(UNKNOWN), str(END)
    config.bos_token = config.decoder_start_token = str(START)
    spec.validate()
    spec.optimize()
    return spec


def copy_of(model: Transformer, longest: int) -> Any:
    device, threads = model.output_weight.device.type, torch.get_num_threads()
    with tempfile.TemporaryDirectory() as folder:
        _spec(model, longest).save(folder)
        load = import_module("ctranslate2").Translator
        return load(folder, device, compute_type="float32", intra_threads=threads)


def translate(
    model: Any, words: Vocabulary, texts: Sequence[str], limit: int, beam: int = 1, rows: int = ROWS
) -> list[str]:
    """Decode with an fp32 copy of the model. A beam over 1 stops by another rule than ours."""
    encode = cache(words.encode)
    copy = copy_of(model, max([limit, *(len(encode(text)) for text in texts)]))
    lengths = {"max_input_length": 0, "min_decoding_length": 0, "max_decoding_length": limit}

    def decode(batch: list[list[int]]) -> Iterator[str]:
        sources = [list(map(str, [*tokens, END])) for tokens in batch]
        for found in copy.translate_batch(sources, beam_size=beam, **lengths):
            yield words.decode(list(map(int, found.hypotheses[0])))

    return in_batches(texts, encode, decode, rows // beam)
