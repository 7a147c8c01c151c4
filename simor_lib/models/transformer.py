"""A pre-norm encoder-decoder Transformer with one embedding table for input and output.

Shapes: N tokens without padding, W the width. While searching, B sentences have K rows each.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import cast

import torch
from torch import Tensor, nn

from simor_lib.models.attention import Attention, Memory, Turn, turned, unturned
from simor_lib.models.cache import Cache
from simor_lib.models.dropout import Dropout
from simor_lib.models.packing import Heads, Packed
from simor_lib.models.products import rounded_up
from simor_lib.models.recipe import Recipe


class FeedForward(nn.Module):
    def __init__(self, recipe: Recipe) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(recipe.width)
        self.widen = nn.Linear(recipe.width, recipe.feed_forward)
        self.narrow = nn.Linear(recipe.feed_forward, recipe.width)

    def forward(self, x: Tensor) -> Tensor:
        return self.narrow(self.widen(rounded_up(self.norm(x))).relu_())[: len(x)]


class EncoderLayer(nn.Module):
    def __init__(self, recipe: Recipe) -> None:
        super().__init__()
        self.norm, self.attention = nn.LayerNorm(recipe.width), Attention(recipe)
        self.feed_forward, self.dropout = FeedForward(recipe), Dropout(recipe.dropout)

    def forward(self, x: Tensor, heads: Heads, masks: list[Tensor], turn: Turn) -> Tensor:
        normed = self.norm(x)
        own = self.attention.memories(normed, heads, masks, turn)
        x = x + self.dropout(self.attention(normed, heads, own, turn))
        return x + self.dropout(self.feed_forward(x))


class DecoderLayer(nn.Module):
    def __init__(self, recipe: Recipe) -> None:
        super().__init__()
        self.own_norm, self.own = nn.LayerNorm(recipe.width), Attention(recipe)
        self.cross_norm, self.cross = nn.LayerNorm(recipe.width), Attention(recipe)
        self.feed_forward, self.dropout = FeedForward(recipe), Dropout(recipe.dropout)

    def forward(
        self,
        x: Tensor,
        heads: Heads,
        source: list[Memory],
        turn: Turn,
        with_past: Callable[[list[Memory]], list[Memory]] = list,
    ) -> Tensor:
        normed = self.own_norm(x)
        own = with_past(self.own.memories(normed, heads, turn=turn))
        x = x + self.dropout(self.own(normed, heads, own, turn))
        x = x + self.dropout(self.cross(self.cross_norm(x), heads, source))
        return x + self.dropout(self.feed_forward(x))


class Transformer(nn.Module):
    def __init__(self, recipe: Recipe, vocabulary_size: int) -> None:
        super().__init__()
        self.width, self.heads = recipe.width, recipe.heads
        self.relative = recipe.positions == "relative"
        self.embedding = nn.Embedding(vocabulary_size, recipe.width)
        nn.init.normal_(self.embedding.weight, std=recipe.width**-0.5)
        self.dropout = Dropout(recipe.dropout)
        self.encoder = nn.ModuleList(EncoderLayer(recipe) for _ in range(recipe.layers))
        self.decoder = nn.ModuleList(DecoderLayer(recipe) for _ in range(recipe.layers))
        self.encoder_norm = nn.LayerNorm(recipe.width)
        self.decoder_norm = nn.LayerNorm(recipe.width)

    @property
    def output_weight(self) -> Tensor:
        """[vocabulary, W]: the decoder's output times its transpose gives the logits."""
        return self.embedding.weight

    def positions(self, count: int) -> Tensor:
        device = self.output_weight.device
        rates = torch.pow(1e4, -torch.arange(0, self.width, 2, device=device) / self.width)
        angles = torch.arange(count, device=device)[:, None] * rates
        return torch.cat([angles.sin(), angles.cos()], dim=1)[:, : self.width]

    def embed(self, tokens: Tensor, places: Tensor, longest: int) -> tuple[Tensor, Turn]:
        """[N] tokens and their places, [N] or [1] -> their vectors, and self-attention's turn."""
        x, scale = self.embedding(tokens), math.sqrt(self.width)
        if self.relative:
            return self.dropout(x * scale), turned(places, self.width // self.heads)
        x = self.positions(longest).index_select(0, places).add(x, alpha=scale)
        return self.dropout(x), unturned

    def embed_packed(self, packed: Packed) -> tuple[Tensor, Turn]:
        return self.embed(packed.tokens, packed.places, max(length for _, length in packed.shapes))

    def encode(self, source: Packed) -> list[list[Memory]]:
        """What each layer of the decoder sees of the source."""
        heads = Heads(source, self.heads)
        (x, turn), masks = self.embed_packed(source), heads.padding_masks()
        for layer in self.encoder:
            x = layer(x, heads, masks, turn)
        x = self.encoder_norm(x)
        return [cast(DecoderLayer, layer).cross.memories(x, heads, masks) for layer in self.decoder]

    def forward(self, source: Packed, target: Packed) -> Tensor:
        """The decoder's output at each token of whole targets, [N, W]."""
        (x, turn), heads = self.embed_packed(target), Heads(target, self.heads)
        for layer, seen in zip(self.decoder, self.encode(source), strict=True):
            x = layer(x, heads, seen, turn)
        return self.decoder_norm(x)

    def start(self, source: Packed, beam: int) -> Cache:
        """Begin to decode a source of one block, step by step."""
        return Cache([block for (block,) in self.encode(source)], beam)

    def step(self, tokens: Tensor, cache: Cache) -> Tensor:
        """Each row's next token, [B, K] -> the decoder's output there, [B * K, W]."""
        x, turn = self.embed(
            tokens.flatten(), tokens.new_full((1,), cache.length), cache.length + 1
        )
        cache.advance(tokens.shape[1])
        for i, layer in enumerate(self.decoder):
            x = layer(x, cache, [cache.source[i]], turn, partial(cache.with_past, i))
        return self.decoder_norm(x)
