"""A pre-norm encoder-decoder Transformer with one embedding table for input and output.

Shapes: N tokens without padding, W the width, H heads of width D. While searching, B sentences have
K rows each.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import cast

import torch
from torch import Tensor, nn

from simor_lib.models.layers import (
    DecoderState,
    Dropout,
    Linear,
    Memory,
    Owners,
    attend,
    for_rows,
    linear,
    rounded_up,
)
from simor_lib.models.packing import Heads, Packed
from simor_lib.models.recipe import Recipe

FIRST_STEPS = 32  # a cache has room for this many, and it doubles when they are used
Rope = Tensor | None  # rotary positions as complex numbers, [N or 1, 1, D / 2]; or absolute ones


def rope_at(places: Tensor, depth: int) -> Tensor:
    rates = torch.pow(1e4, -torch.arange(0, depth, 2, device=places.device) / depth)
    angles = places[:, None, None] * rates
    return torch.complex(angles.cos(), angles.sin())


def apply_rope(x: Tensor, rope: Rope) -> Tensor:
    """Turn each pair of numbers in [N, W] queries or keys, so that a score depends on distance."""
    if rope is None:
        return x
    pairs = torch.view_as_complex(x.float().view(len(x), -1, rope.shape[2], 2))
    return torch.view_as_real(pairs * rope).view(x.shape).to(x.dtype)


class Attention(nn.Module):
    def __init__(self, recipe: Recipe) -> None:
        super().__init__()
        self.query = Linear(recipe.width, recipe.width)
        self.key_value = Linear(recipe.width, 2 * recipe.width, bias=False)
        self.out = Linear(recipe.width, recipe.width)
        self.dropout = Dropout(recipe.attention_dropout)

    def memories(
        self, x: Tensor, heads: Heads, masks: Sequence[Tensor | None] = (), rope: Rope = None
    ) -> list[Memory]:
        """Make the keys and values of [N, W] tokens, for each block."""
        flat_keys, flat_values = (linear(x, w) for w in self.key_value.weight.chunk(2))
        keys, values = heads.split(apply_rope(flat_keys, rope)), heads.split(flat_values)
        return list(zip(keys, values, masks or [None] * len(keys), strict=True))

    def forward(self, x: Tensor, heads: Heads, memories: list[Memory], rope: Rope = None) -> Tensor:
        blocks = zip(heads.split(apply_rope(self.query(x), rope)), memories, strict=True)
        return self.out(heads.join([attend(q, memory, self.dropout) for q, memory in blocks]))


class Cache(DecoderState):
    """The state also holds the keys and values of every token that any row has been given.

    A sentence's rows are K queries on one set of keys. A mask, [B, K, tokens], shows each row its
    own ancestors. Only that mask is copied when beams change places.
    """

    def __init__(self, source: list[Memory], beam: int) -> None:
        keys = source[0][0]
        sentences, self.heads, _, depth = keys.shape
        super().__init__(source, [keys.new_zeros(sentences, 1, 0)])
        room = (sentences, self.heads, FIRST_STEPS * beam, depth)
        self.past = [keys.new_empty(room) for _ in range(2 * len(source))]

    def advance(self, rows: int) -> None:
        """Open a step in which each sentence has this many rows."""
        (ancestry,) = self.rows
        itself = torch.eye(rows, device=ancestry.device).log_().expand(len(ancestry), -1, -1)
        self.rows = [torch.cat([ancestry, itself], dim=2)]
        self.mask = self.rows[0][:, None].expand(-1, self.heads, -1, -1).contiguous()
        self.length += 1
        if self.mask.shape[3] > self.past[0].shape[2]:
            self.past = [torch.cat([x, x], dim=2) for x in self.past]

    def with_past(self, layer: int, step: list[Memory]) -> list[Memory]:
        """Store a layer's new keys and values, and return them after all the earlier ones."""
        rows, used = self.mask.shape[2:]
        keys, values = (x[:, :, :used] for x in self.past[2 * layer : 2 * layer + 2])
        keys[:, :, -rows:], values[:, :, -rows:], _ = step[0]
        return [(keys, values, self.mask)]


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

    def forward(self, x: Tensor, heads: Heads, masks: list[Tensor], rope: Rope) -> Tensor:
        normed = self.norm(x)
        memories = self.attention.memories(normed, heads, masks, rope)
        x = x + self.dropout(self.attention(normed, heads, memories, rope))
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
        rope: Rope,
        with_past: Callable[[list[Memory]], list[Memory]] = list,
    ) -> Tensor:
        normed = self.own_norm(x)
        memories = with_past(self.own.memories(normed, heads, rope=rope))
        x = x + self.dropout(self.own(normed, heads, memories, rope))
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

    def embed(self, tokens: Tensor, places: Tensor, longest: int) -> tuple[Tensor, Rope]:
        """[N] tokens and their places, [N] or [1] -> their vectors, and rotary positions."""
        x, scale = self.embedding(tokens), math.sqrt(self.width)
        if self.relative:
            return self.dropout(x * scale), rope_at(places, self.width // self.heads)
        x = self.positions(longest).index_select(0, places).add(x, alpha=scale)
        return self.dropout(x), None

    def embed_packed(self, packed: Packed) -> tuple[Tensor, Rope]:
        return self.embed(packed.tokens, packed.places, max(length for _, length in packed.shapes))

    def encode(self, source: Packed) -> list[list[Memory]]:
        """Make the keys and values that each layer of the decoder sees of the source."""
        heads = Heads(source, self.heads)
        (x, rope), masks = self.embed_packed(source), heads.padding_masks()
        for layer in self.encoder:
            x = layer(x, heads, masks, rope)
        x = self.encoder_norm(x)
        return [cast(DecoderLayer, layer).cross.memories(x, heads, masks) for layer in self.decoder]

    def forward(self, source: Packed, target: Packed, owners: Owners = None) -> Tensor:
        """The decoder's output at each token of whole targets, [N, W]."""
        (x, rope), heads = self.embed_packed(target), Heads(target, self.heads)
        for layer, memories in zip(self.decoder, self.encode(source), strict=True):
            x = layer(x, heads, for_rows(memories, owners), rope)
        return self.decoder_norm(x)

    def start(self, source: Packed, beam: int) -> Cache:
        """Begin to decode a source of one block, step by step."""
        return Cache([block for (block,) in self.encode(source)], beam)

    def step(self, tokens: Tensor, cache: Cache) -> Tensor:
        """Each row's next token, [B, K] -> the decoder's output there, [B * K, W]."""
        place = tokens.new_full((1,), cache.length)
        x, rope = self.embed(tokens.flatten(), place, cache.length + 1)
        cache.advance(tokens.shape[1])
        for i, layer in enumerate(self.decoder):
            x = layer(x, cache, [cache.source[i]], rope, partial(cache.with_past, i))
        return self.decoder_norm(x)
