"""A pre-norm encoder-decoder Transformer with one embedding table for input and output.

Shapes: B sentences, S source tokens, T target tokens, H heads, W the width, D = W / H.
While searching, the decoder has K rows for each sentence, which share its encoded source.
"""

import math
from dataclasses import dataclass
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from simor_lib.models.dropout import Dropout
from simor_lib.recipe import Recipe
from simor_lib.vocabulary import PAD

KeysValues = Tensor  # [2, rows, H, tokens, D]


@dataclass
class DecoderState:
    """All that the decoder knows: the source, and the target tokens it has been given so far."""

    source: list[KeysValues]  # one for each layer
    source_mask: Tensor  # [B, 1, 1, S], true where there is a token
    past: list[KeysValues | None]
    length: int = 0

    def keep_rows(self, rows: Tensor) -> None:
        self.past = [None if kv is None else kv.index_select(1, rows) for kv in self.past]

    def keep_sentences(self, sentences: Tensor) -> None:
        self.source = [kv.index_select(1, sentences) for kv in self.source]
        self.source_mask = self.source_mask[sentences]


class Attention(nn.Module):
    def __init__(self, recipe: Recipe) -> None:
        super().__init__()
        self.heads, self.dropout = recipe.heads, recipe.attention_dropout
        self.query = nn.Linear(recipe.width, recipe.width)
        self.key_value = nn.Linear(recipe.width, 2 * recipe.width, bias=False)
        self.out = nn.Linear(recipe.width, recipe.width)

    def keys_values(self, x: Tensor) -> KeysValues:
        return self.key_value(x).unflatten(-1, (2, self.heads, -1)).permute(2, 0, 3, 1, 4)

    def forward(
        self, x: Tensor, kv: KeysValues, mask: Tensor | None = None, causal: bool = False
    ) -> Tensor:
        keys, values = kv.unbind()
        # The K rows of a sentence become K queries on its one set of keys: [B, H, K * T, D].
        queries = self.query(x).view(len(keys), -1, self.heads, keys.shape[-1]).transpose(1, 2)
        mixed = functional.scaled_dot_product_attention(
            queries, keys, values, mask, self.dropout if self.training else 0.0, is_causal=causal
        )
        return self.out(mixed.transpose(1, 2).reshape(x.shape))


class FeedForward(nn.Module):
    def __init__(self, recipe: Recipe) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(recipe.width)
        self.widen = nn.Linear(recipe.width, recipe.feed_forward)
        self.narrow = nn.Linear(recipe.feed_forward, recipe.width)

    def forward(self, x: Tensor) -> Tensor:
        hidden = self.widen(self.norm(x).flatten(0, 1)).relu_()
        return self.narrow(hidden).view(x.shape)


class EncoderLayer(nn.Module):
    def __init__(self, recipe: Recipe) -> None:
        super().__init__()
        self.norm, self.attention = nn.LayerNorm(recipe.width), Attention(recipe)
        self.feed_forward, self.dropout = FeedForward(recipe), Dropout(recipe.dropout)

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        normed = self.norm(x)
        x = x + self.dropout(self.attention(normed, self.attention.keys_values(normed), mask))
        return x + self.dropout(self.feed_forward(x))


class DecoderLayer(nn.Module):
    def __init__(self, recipe: Recipe) -> None:
        super().__init__()
        self.own_norm, self.own = nn.LayerNorm(recipe.width), Attention(recipe)
        self.cross_norm, self.cross = nn.LayerNorm(recipe.width), Attention(recipe)
        self.feed_forward, self.dropout = FeedForward(recipe), Dropout(recipe.dropout)

    def forward(
        self, x: Tensor, past: KeysValues | None, source: KeysValues, source_mask: Tensor
    ) -> tuple[Tensor, KeysValues]:
        normed = self.own_norm(x)
        kv = self.own.keys_values(normed)
        if past is not None:
            kv = torch.cat([past, kv], dim=3)
        x = x + self.dropout(self.own(normed, kv, causal=past is None))
        x = x + self.dropout(self.cross(self.cross_norm(x), source, source_mask))
        return x + self.dropout(self.feed_forward(x)), kv


class Transformer(nn.Module):
    def __init__(self, recipe: Recipe, vocabulary_size: int) -> None:
        super().__init__()
        self.width = recipe.width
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

    def embed(self, tokens: Tensor, start: int) -> Tensor:
        places = torch.arange(start, start + tokens.shape[1], device=tokens.device)
        rates = 1e4 ** (-torch.arange(0, self.width, 2, device=tokens.device) / self.width)
        angles = places[:, None] * rates
        positions = torch.cat([angles.sin(), angles.cos()], dim=1)[:, : self.width]
        return self.dropout(self.embedding(tokens) * math.sqrt(self.width) + positions)

    def encode(self, source: Tensor) -> DecoderState:
        """[B, S] tokens -> the decoder's first state."""
        mask = (source != PAD)[:, None, None, :]
        x = self.embed(source, 0)
        for layer in self.encoder:
            x = layer(x, mask)
        x = self.encoder_norm(x)
        keys_values = [cast(DecoderLayer, layer).cross.keys_values(x) for layer in self.decoder]
        return DecoderState(keys_values, mask, past=[None] * len(self.decoder))

    def decode(self, target: Tensor, state: DecoderState) -> Tensor:
        """[B * K, T] tokens -> [B * K, T, W], and the state moves on. Later calls take T = 1."""
        x = self.embed(target, state.length)
        for i, layer in enumerate(self.decoder):
            x, state.past[i] = layer(x, state.past[i], state.source[i], state.source_mask)
        state.length += target.shape[1]
        return self.decoder_norm(x)
