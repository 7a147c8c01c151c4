"""A bidirectional LSTM encoder, and an LSTM decoder with global attention (Luong et al. 2015).

The attention's result is not fed back into the decoder, so a whole target takes one call.
Shapes: N tokens without padding, W the width, B sentences of T cells or, while searching, K rows.
"""

from operator import getitem
from typing import cast

import torch
from torch import Tensor, nn

from simor_lib.models.layers import DecoderState, Dropout, Memory, Owners, attend, for_rows
from simor_lib.models.packing import Heads, Packed, extents
from simor_lib.models.recipe import Recipe


class LSTM(nn.Module):
    """One layer, in one direction. It stays in fp32: in 16 bits, errors add up along a sentence."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.width, self.cells = width, nn.LSTM(inputs, width, batch_first=True)

    def advance(self, x: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """[B, T, any] and the hidden and cell vectors, [B, 2W] -> [B, T, W] and the next ones."""
        before = tuple(half.contiguous() for half in state.float()[None].chunk(2, dim=2))
        with torch.autocast("cuda" if x.is_cuda else "cpu", enabled=False):
            y, after = self.cells(x.float(), before)
        return y, torch.cat(after, dim=2)[0]

    def forward(self, x: Tensor, blocks: Heads, states: Tensor | None = None) -> Tensor:
        """[N, any] -> [N, W]. Padding follows a sentence's tokens, and so never reaches them."""
        counts = [count for count, _ in blocks.shapes]
        states = x.new_zeros(sum(counts), 2 * self.width) if states is None else states
        parts = zip(blocks.split(x), states.split(counts), strict=True)
        return blocks.join([self.advance(part.squeeze(1), h)[0][:, None] for part, h in parts])


def both_ways(
    x: Tensor, source: Packed, rightward: nn.ModuleList, leftward: nn.ModuleList, dropout: Dropout
) -> tuple[Tensor, Tensor]:
    """[N, W] -> the last layer at each token, [N, W], and at each sentence's far ends, [B, W]."""
    blocks, (lengths, following) = Heads(source, 1), extents(source)
    mirror = torch.arange(len(following), device=following.device) + following - source.places
    for to_right, to_left in zip(rightward, leftward, strict=True):
        x = dropout(x)
        right = to_right(x, blocks)
        left = to_left(x.index_select(0, mirror), blocks)
        x = torch.cat([right, left.index_select(0, mirror)], dim=1)
    return x, torch.cat([right, left], dim=1).index_select(0, lengths.cumsum(0) - 1)


class Recurrent(nn.Module):
    def __init__(self, recipe: Recipe, vocabulary_size: int) -> None:
        super().__init__()
        width, layers = recipe.width, range(recipe.layers)
        self.embedding = nn.Embedding(vocabulary_size, width)
        nn.init.normal_(self.embedding.weight, std=0.1)
        self.rightward = nn.ModuleList(LSTM(width, width // 2) for _ in layers)
        self.leftward = nn.ModuleList(LSTM(width, width // 2) for _ in layers)
        self.bridge = nn.Linear(width, 2 * width * recipe.layers)
        self.decoder = nn.ModuleList(LSTM(width, width) for _ in layers)
        self.key = nn.Linear(width, width, bias=False)
        self.combine = nn.Linear(2 * width, width)
        self.output = nn.Linear(width, vocabulary_size, bias=False)
        self.dropout = Dropout(recipe.dropout)
        self.attention_dropout = Dropout(recipe.attention_dropout)

    @property
    def output_weight(self) -> Tensor:
        return self.output.weight

    def encode(self, source: Packed) -> tuple[list[Memory], list[Tensor]]:
        """What attention sees of each block, and each decoder layer's first state."""
        blocks, words = Heads(source, 1), self.embedding(source.tokens)
        x, whole = both_ways(words, source, self.rightward, self.leftward, self.dropout)
        keys = self.key(x) * x.shape[1] ** 0.5  # `attend` divides by this, and Luong does not
        sides = blocks.split(keys), blocks.split(x), blocks.padding_masks()
        firsts = self.bridge(whole).tanh().chunk(len(self.decoder), dim=1)
        return list(zip(*sides, strict=True)), list(firsts)

    def with_context(self, x: Tensor, heads: Heads | DecoderState, source: list[Memory]) -> Tensor:
        parts = zip(heads.split(x), source, strict=True)
        context = heads.join([attend(q, memory, self.attention_dropout) for q, memory in parts])
        return self.dropout(self.combine(torch.cat([x, context], dim=1)).tanh())

    def forward(self, source: Packed, target: Packed, owners: Owners = None) -> Tensor:
        memories, firsts = self.encode(source)
        x, blocks = self.embedding(target.tokens), Heads(target, 1)
        for layer, first in zip(self.decoder, firsts, strict=True):
            parts = first.split([count for count, _ in source.shapes])
            states = torch.cat([*map(getitem, parts, owners)]) if owners else first
            x = layer(self.dropout(x), blocks, states)
        return self.with_context(x, blocks, for_rows(memories, owners))

    def start(self, source: Packed, beam: int) -> DecoderState:
        memories, firsts = self.encode(source)
        return DecoderState(memories, [first[:, None] for first in firsts])

    def step(self, tokens: Tensor, state: DecoderState) -> Tensor:
        x = self.embedding(tokens.reshape(-1, 1))
        for i, layer in enumerate(self.decoder):
            x, after = cast(LSTM, layer).advance(x, state.rows[i].flatten(0, 1))
            state.rows[i] = after.view(*tokens.shape, -1)
        return self.with_context(x.squeeze(1), state, state.source)
