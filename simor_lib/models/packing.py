"""Sentences without their padding.

Most of a model works on each token alone, and takes the N real tokens end to end, [N, W]. Attention
needs rectangles: blocks of B sentences of about one length, padded to T cells each.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from simor_lib.models.vocabulary import PAD

Block = NDArray[np.int64]  # [B, T] tokens


def padded(rows: Sequence[list[int]]) -> Block:
    width = max(map(len, rows))
    return np.array([row + [PAD] * (width - len(row)) for row in rows], np.int64)


def send(array: NDArray[Any], device: torch.device) -> Tensor:
    """From pinned memory, a copy to a GPU does not wait for the GPU."""
    tensor, pins = torch.from_numpy(array), device.type == "cuda"
    return (tensor.pin_memory() if pins else tensor).to(device, non_blocking=pins)


class Packed(NamedTuple):
    """Cells are numbered through all the blocks, row by row."""

    shapes: list[tuple[int, int]]  # each block's B and T
    tokens: Tensor  # [N]
    places: Tensor  # [N]: each token's place in its sentence
    cells: Tensor  # [N]: each token's cell
    blanks: Tensor  # the other cells
    owners: Tensor  # for each cell, its token's number; a blank repeats the token before it


def pack(blocks: Sequence[Block], device: torch.device) -> Packed:
    """Done on the host, since a GPU would have to report back how many tokens are real."""
    tokens = np.concatenate([block.ravel() for block in blocks])
    places = np.concatenate([np.tile(np.arange(block.shape[1]), len(block)) for block in blocks])
    real = tokens != PAD
    parts = [tokens[real], places[real], *map(np.flatnonzero, (real, ~real)), real.cumsum() - 1]
    sent = send(np.concatenate(parts), device).split([len(part) for part in parts])
    return Packed([(len(block), block.shape[1]) for block in blocks], *sent)


def with_padding(block: Tensor) -> Packed:
    """[B, T] tokens, of which the padding too counts as tokens. Only the Transformer allows it."""
    rows, length = block.shape
    cells = torch.arange(rows * length, device=block.device)
    return Packed([(rows, length)], block.flatten(), cells % length, cells, cells[:0], cells)


def pack_prefixes(block: Block, owners: Block, device: torch.device) -> Packed:
    """Let a row share the tokens of the row above it, as far as they begin alike with one owner.

    A decoder's states are the same there. Only the Transformer allows it, and with no gradient.
    """
    is_alike = (block[1:] == block[:-1]) & (owners[1:] == owners[:-1])[:, None]
    is_new = block != PAD
    is_new[1:] &= ~np.logical_and.accumulate(is_alike, axis=1)
    numbers = np.maximum.accumulate(np.where(is_new, is_new.cumsum().reshape(block.shape) - 1, 0))
    cells, blanks = np.flatnonzero(is_new), np.flatnonzero(block == PAD)
    parts = block[is_new], cells % block.shape[1], cells, blanks, numbers.ravel()
    return Packed([(len(block), block.shape[1])], *(send(part, device) for part in parts))


def extents(packed: Packed) -> tuple[Tensor, Tensor]:
    """Each sentence's length, and for each token how many follow it in its sentence, [N]."""
    sentences = (packed.places == 0).cumsum(0) - 1
    lengths = sentences.new_zeros(sum(count for count, _ in packed.shapes))
    lengths.index_add_(0, sentences, torch.ones_like(sentences))
    return lengths, lengths.index_select(0, sentences) - 1 - packed.places


class _Move(torch.autograd.Function):
    """Picks rows. Knowing the way back spares the gradient a slow scatter."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, there: Tensor, back: Tensor, unused: Tensor | None) -> Tensor:
        ctx.back, ctx.unused = back, unused
        return x.index_select(0, there)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None, None]:
        grad = grad.index_select(0, ctx.back)
        return grad if ctx.unused is None else grad.index_fill_(0, ctx.unused, 0), None, None, None


class Heads:
    """Moves vectors between [N, H * D] and each block's [B, H, T, D], which is a transposed view.

    Whole tokens are gathered: on a GPU, rows as short as a head are many times slower.
    """

    def __init__(self, packed: Packed, count: int) -> None:
        self.packed, self.count, self.shapes = packed, count, packed.shapes
        self.sizes = [b * t for b, t in packed.shapes]

    def _blocks(self, cells: Tensor, count: int) -> list[Tensor]:
        parts = cells.split(self.sizes) if len(self.sizes) > 1 else [cells]
        both = zip(parts, self.shapes, strict=True)
        return [part.view(*shape, count, -1).transpose(1, 2) for part, shape in both]

    def split(self, x: Tensor) -> list[Tensor]:
        """The blanks hold copies whose gradient is taken to be zero: mask them or drop them."""
        return self._blocks(_Move.apply(x, self.packed.owners, self.packed.cells, None), self.count)

    def join(self, blocks: list[Tensor]) -> Tensor:
        parts = [block.transpose(1, 2).flatten(2).flatten(0, 1) for block in blocks]
        cells = torch.cat(parts) if len(parts) > 1 else parts[0]
        return _Move.apply(cells, self.packed.cells, self.packed.owners, self.packed.blanks)

    def padding_masks(self) -> list[Tensor]:
        """For each block, [B, H, 1, T]: minus infinity at the padding, and zero elsewhere.

        Each head has its own copy, since decoding writes to them.
        """
        tokens = self.packed.tokens[self.packed.owners].index_fill_(0, self.packed.blanks, PAD)
        blocks = self._blocks(torch.where(tokens == PAD, -torch.inf, 0.0), 1)
        return [block.mT.repeat(1, self.count, 1, 1) for block in blocks]
