"""Our model and OpenNMT-py's, made to compute the same function on the same batches."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from simor_lib.base.pairs import Pair
from simor_lib.engines.batches import Batch, Pools
from simor_lib.engines.devices import use_hardware
from simor_lib.engines.opennmt_engine.engine import Batch as TheirBatch
from simor_lib.engines.opennmt_engine.engine import OpenNMTSetup, OpenNMTTranslator
from simor_lib.engines.opennmt_engine.files import prepare
from simor_lib.engines.torch_engine import TorchTranslator
from simor_lib.models.recipe import Hardware, Recipe
from simor_lib.models.transformer import Transformer
from simor_lib.models.vocabulary import END, PAD, START, UNKNOWN, Vocabulary


def renumbering(tokens: int) -> Tensor:
    """Between our token numbers and its own, either way: only these two change places."""
    numbers = torch.arange(tokens)
    numbers[PAD], numbers[UNKNOWN] = UNKNOWN, PAD
    return numbers


def matching_weights(ours: Transformer, theirs: Any) -> list[tuple[Tensor, Tensor]]:
    """Each tensor of our layers with its counterpart. The embeddings' rows differ in order."""
    found: list[tuple[Tensor, Tensor]] = []

    def alike(*pairs: tuple[nn.Module, nn.Module]) -> None:
        for own, other in pairs:
            found.extend(zip(own.parameters(), other.parameters(), strict=True))

    def attention(own: Any, other: Any) -> None:
        alike((own.query, other.linear_query), (own.out, other.final_linear))
        keys, values = own.key_value.weight.chunk(2)
        found.extend([(keys, other.linear_keys.weight), (values, other.linear_values.weight)])

    def feed_forward(own: Any, other: Any) -> None:
        alike((own.norm, other.layer_norm), (own.widen, other.w_1), (own.narrow, other.w_2))

    for own, other in zip(ours.encoder, theirs.encoder.transformer, strict=True):
        alike((own.norm, other.layer_norm))
        attention(own.attention, other.self_attn)
        feed_forward(own.feed_forward, other.feed_forward)
    for own, other in zip(ours.decoder, theirs.decoder.transformer_layers, strict=True):
        alike((own.own_norm, other.layer_norm_1), (own.cross_norm, other.layer_norm_2))
        attention(own.own, other.self_attn)
        attention(own.cross, other.context_attn)
        feed_forward(own.feed_forward, other.feed_forward)
    alike((ours.encoder_norm, theirs.encoder.layer_norm))
    alike((ours.decoder_norm, theirs.decoder.layer_norm))
    return found


def remove_inner_dropout(theirs: Any) -> None:
    """OpenNMT-py has a dropout inside each feed-forward block, and our model has none there."""
    for module in list(theirs.modules()):
        if hasattr(module, "dropout_1"):
            module.dropout_1 = nn.Identity()


@torch.no_grad()
def make_twin(ours: Transformer, theirs: Any) -> None:
    """Give OpenNMT-py's model our weights and positions. The biases that only it has stay zero."""
    for own, other in matching_weights(ours, theirs):
        other.copy_(own)
    theirs.generator.weight.copy_(ours.output_weight[renumbering(len(ours.output_weight))])
    for side in (theirs.encoder, theirs.decoder):
        table = side.embeddings.make_embedding.pe.pe
        table.copy_(ours.positions(len(table))[:, None])
    for module in theirs.modules():
        if isinstance(module, nn.LayerNorm):
            module.eps = ours.decoder_norm.eps
    remove_inner_dropout(theirs)


def their_setup(
    vocabulary: Vocabulary, recipe: Recipe, folder: Path, hardware: Hardware
) -> OpenNMTSetup:
    """OpenNMT-py's model and trainer, for batches that the caller brings."""
    placeholder = [Pair("a", "a")]
    settings, _ = prepare(Pools(placeholder, vocabulary, recipe, 1), folder, hardware)
    return OpenNMTSetup(settings, recipe, folder)


def their_batch(batch: Batch, tokens: int, device: torch.device) -> TheirBatch:
    source, target, numbers = *map(torch.from_numpy, batch), renumbering(tokens)
    target = nn.functional.pad(target, (1, 0), value=START)
    tensors = {
        "src": numbers[source][..., None],
        "srclen": (source != PAD).sum(1),
        "tgt": numbers[target][..., None],
    }
    return {name: tensor.to(device) for name, tensor in tensors.items()}, 0


@dataclass(frozen=True)
class _WithEnd:
    """Our model learnt from sources that end with END, and OpenNMT-py does not add it."""

    inner: Vocabulary

    def encode(self, text: str) -> list[int]:
        return [*self.inner.encode(text), END]

    def __getattr__(self, name: str) -> Any:
        return getattr(self.inner, name)


def twin_translator(ours: TorchTranslator, folder: Path, hardware: Hardware) -> OpenNMTTranslator:
    setup = their_setup(ours.vocabulary, ours.recipe, folder, hardware)
    make_twin(ours.model.to(use_hardware(hardware)), setup.model)
    vocabulary: Any = _WithEnd(ours.vocabulary)
    return OpenNMTTranslator(
        setup.model.eval(), setup.vocabs, setup.options, vocabulary, ours.recipe
    )
