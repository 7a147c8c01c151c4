"""Our Transformer's weights in CTranslate2, whose greedy decoding on a CPU is the faster."""

import platform
import tempfile
from collections.abc import Iterator
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np
import torch
from torch import Tensor

from simor_lib.models.transformer import Transformer
from simor_lib.models.vocabulary import END, START, UNKNOWN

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


def _attention(spec: Any, norm: Any, own: Any) -> None:
    _norm(spec.layer_norm, norm)
    inputs = [own.query, own.key_value]
    groups = [inputs] if len(spec.linear) == 2 else [[one] for one in inputs]
    for linear, layers in zip(spec.linear, [*groups, [own.out]], strict=True):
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
        for layer, own in zip(side.layer, getattr(model, name), strict=True):
            if side is encoder:
                _attention(layer.self_attention, own.norm, own.attention)
            else:
                _attention(layer.self_attention, own.own_norm, own.own)
                _attention(layer.attention, own.cross_norm, own.cross)
            _norm(layer.ffn.layer_norm, own.feed_forward.norm)
            _linear(layer.ffn.linear_0, own.feed_forward.widen)
            _linear(layer.ffn.linear_1, own.feed_forward.narrow)
    names = list(map(str, range(len(table))))  # a token is named by its number
    spec.register_source_vocabulary(names)
    spec.register_target_vocabulary(names)
    config = spec.config
    config.unk_token, config.eos_token = str(UNKNOWN), str(END)
    config.bos_token = config.decoder_start_token = str(START)
    spec.validate()
    spec.optimize()
    return spec


class Copy:
    """In fp32, of the model as it now stands, for sources and outputs of up to `longest` tokens."""

    def __init__(self, model: Transformer, longest: int) -> None:
        device, threads = model.output_weight.device.type, torch.get_num_threads()
        with tempfile.TemporaryDirectory() as folder:
            _spec(model, longest).save(folder)
            self.inner = import_module("ctranslate2").Translator(
                folder, device, compute_type="float32", intra_threads=threads
            )

    def search(self, sources: list[list[int]], beam: int, max_length: int) -> Iterator[list[int]]:
        """With a beam over 1, it stops by another rule than our search does."""
        found = self.inner.translate_batch(
            [list(map(str, tokens)) for tokens in sources],
            beam_size=beam,
            max_input_length=0,
            min_decoding_length=0,
            max_decoding_length=max_length,
        )
        return (list(map(int, one.hypotheses[0])) for one in found)
