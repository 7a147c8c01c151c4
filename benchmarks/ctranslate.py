"""Our Transformer's weights in CTranslate2, which OpenNMT-py's users decode with."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import ctranslate2
import numpy as np
import torch
from torch import Tensor

from simor_lib.engines.decoding import in_batches
from simor_lib.engines.torch_engine.translator import TorchTranslator
from simor_lib.models.recipe import Hardware
from simor_lib.models.vocabulary import END, START, UNKNOWN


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


def _spec(ours: TorchTranslator) -> Any:
    model: Any = ours.model
    spec = ctranslate2.specs.TransformerSpec.from_config(ours.recipe.layers, ours.recipe.heads)
    encoder, decoder, table = spec.encoder, spec.decoder, _array(model.output_weight)
    encoder.embeddings[0].weight = decoder.embeddings.weight = decoder.projection.weight = table
    decoder.projection.bias = np.where(np.arange(len(table)) < END, -1e9, 0).astype(np.float32)
    for side, name in ((encoder, "encoder"), (decoder, "decoder")):
        side.position_encodings.encodings = _array(model.positions(1024))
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
    config.layer_norm_epsilon = model.decoder_norm.eps
    return spec


class CTranslator:
    """In fp32, with batches of `rows` sentences times the beam."""

    def __init__(self, ours: TorchTranslator, folder: Path, hardware: Hardware) -> None:
        spec = _spec(ours)
        spec.validate()
        spec.optimize()
        spec.save(str(folder))
        self.vocabulary, self.recipe, self.rows = ours.vocabulary, ours.recipe, 256
        self.inner = ctranslate2.Translator(
            str(folder), hardware.device, compute_type="float32", intra_threads=hardware.threads
        )

    def translate(self, texts: Sequence[str], beam: int) -> list[str]:
        def decode(batch: list[list[int]]) -> Iterable[str]:
            found = self.inner.translate_batch(
                [list(map(str, [*tokens, END])) for tokens in batch],
                beam_size=beam,
                min_decoding_length=0,
                max_decoding_length=self.recipe.max_length,
            )
            return (self.vocabulary.decode(list(map(int, one.hypotheses[0]))) for one in found)

        return in_batches(texts, self.vocabulary.encode, decode, max(self.rows // beam, 1))
