"""ConvS2S (Gehring et al. 2017): gated convolutions, and attention in every layer of the decoder.

A convolution is a linear map of a token beside its neighbours, so it needs no padded rectangle.
Shapes: N tokens without padding, W the width. While searching, B sentences have K rows each.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.parametrizations import weight_norm

from simor_lib.models.layers import DecoderState, Dropout, Memory, Owners, attend, for_rows
from simor_lib.models.packing import Heads, Packed, extents
from simor_lib.models.recipe import Recipe

KERNEL = 3
HALF = 0.5**0.5  # a sum of two vectors, times this, has the variance of one
Blocks = Heads | DecoderState  # of whole targets, or of one step


def linear(inputs: int, outputs: int, gain: float = 1.0) -> nn.Module:
    """Weight-normalised, and drawn so that it multiplies the variance by `gain`."""
    layer = nn.Linear(inputs, outputs)
    nn.init.normal_(layer.weight, std=(gain / inputs) ** 0.5)
    nn.init.zeros_(layer.bias)
    return weight_norm(layer)


def neighbours(x: Tensor, offset: int, room: Tensor) -> Tensor:
    """The token `offset` places on from each, or zeros if its sentence has no `room` that way."""
    return x.roll(-offset, 0) * (room >= abs(offset))[:, None].to(x.dtype)


class Embedding(nn.Module):
    """Tokens plus learnt positions. Places past `max_length` share the last position."""

    def __init__(self, recipe: Recipe, vocabulary_size: int) -> None:
        super().__init__()
        self.tokens = nn.Embedding(vocabulary_size, recipe.width)
        self.positions = nn.Embedding(recipe.max_length + 1, recipe.width)
        for table in (self.tokens, self.positions):
            nn.init.normal_(table.weight, std=0.1)

    def forward(self, tokens: Tensor, places: Tensor) -> Tensor:
        last = self.positions.num_embeddings - 1
        return self.tokens(tokens) + self.positions(places.clamp(max=last))


class Gate(nn.Module):
    """A window of tokens, [N, KERNEL * W] -> [N, W], through a gated linear unit."""

    def __init__(self, recipe: Recipe) -> None:
        super().__init__()
        self.both = linear(KERNEL * recipe.width, 2 * recipe.width, 4 * (1 - recipe.dropout))

    def forward(self, *window: Tensor) -> Tensor:
        return functional.glu(self.both(torch.cat(window, dim=1)))


class DecoderLayer(nn.Module):
    def __init__(self, recipe: Recipe) -> None:
        super().__init__()
        self.gate, self.dropout = Gate(recipe), Dropout(recipe.attention_dropout)
        self.query, self.out = (linear(recipe.width, recipe.width) for _ in range(2))

    def forward(
        self, window: list[Tensor], embedded: Tensor, blocks: Blocks, source: list[Memory]
    ) -> Tensor:
        x = self.gate(*window)
        parts = zip(blocks.split((self.query(x) + embedded) * HALF), source, strict=True)
        context = blocks.join([attend(q, memory, self.dropout) for q, memory in parts])
        return (x + self.out(context)) * HALF


class Convolutional(nn.Module):
    def __init__(self, recipe: Recipe, vocabulary_size: int) -> None:
        super().__init__()
        width, kept = recipe.width, 1 - recipe.dropout
        self.source_embedding = Embedding(recipe, vocabulary_size)
        self.target_embedding = Embedding(recipe, vocabulary_size)
        self.encoder_in, self.decoder_in = (linear(width, width, kept) for _ in range(2))
        self.encoder = nn.ModuleList(Gate(recipe) for _ in range(recipe.layers))
        self.decoder = nn.ModuleList(DecoderLayer(recipe) for _ in range(recipe.layers))
        self.encoder_out, self.decoder_out = (linear(width, width) for _ in range(2))
        self.output = nn.Linear(width, vocabulary_size, bias=False)
        self.dropout = Dropout(recipe.dropout)

    @property
    def output_weight(self) -> Tensor:
        return self.output.weight

    def encode(self, source: Packed) -> list[Memory]:
        """What every layer of the decoder sees of each block."""
        blocks, (_, following) = Heads(source, 1), extents(source)
        embedded = self.dropout(self.source_embedding(source.tokens, source.places))
        x = self.encoder_in(embedded)
        for gate in self.encoder:
            y = self.dropout(x)
            window = neighbours(y, -1, source.places), y, neighbours(y, 1, following)
            x = (x + gate(*window)) * HALF
        x = self.encoder_out(x)
        keys = x * x.shape[1] ** 0.5  # `attend` divides by this, and ConvS2S does not
        # A mean of n values has 1 / n of their variance.
        values = (x + embedded) * (HALF * (source.places + following + 1).sqrt())[:, None]
        sides = blocks.split(keys), blocks.split(values), blocks.padding_masks()
        return list(zip(*sides, strict=True))

    def forward(self, source: Packed, target: Packed, owners: Owners = None) -> Tensor:
        memories, blocks = for_rows(self.encode(source), owners), Heads(target, 1)
        embedded = self.dropout(self.target_embedding(target.tokens, target.places))
        x = self.decoder_in(embedded)
        for layer in self.decoder:
            y = self.dropout(x)
            before = [neighbours(y, offset, target.places) for offset in range(1 - KERNEL, 0)]
            x = (x + layer([*before, y], embedded, blocks, memories)) * HALF
        return self.dropout(self.decoder_out(x))

    def start(self, source: Packed, beam: int) -> DecoderState:
        """A row keeps each layer's last KERNEL - 1 inputs."""
        (memory,) = self.encode(source)
        sentences, _, _, width = memory[0].shape
        nothing = memory[0].new_zeros(sentences, 1, (KERNEL - 1) * width)
        return DecoderState([memory], [nothing] * len(self.decoder))

    def step(self, tokens: Tensor, state: DecoderState) -> Tensor:
        flat = tokens.flatten()
        embedded = self.target_embedding(flat, torch.full_like(flat, state.length))
        x = self.decoder_in(embedded)
        for i, layer in enumerate(self.decoder):
            window = [*state.rows[i].flatten(0, 1).chunk(KERNEL - 1, dim=1), x]
            state.rows[i] = torch.cat(window[1:], dim=1).view(*tokens.shape, -1)
            x = (x + layer(window, embedded, state, state.source)) * HALF
        state.length += 1
        return self.decoder_out(x)
