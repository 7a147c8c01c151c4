"""What a decoder keeps between steps. Shapes: B sentences of K rows, H heads, D their width."""

from typing import cast

import torch
from torch import Tensor

from simor_lib.models.attention import Memory

FIRST_STEPS = 32  # there is room for this many, and it doubles when they are used


class Cache:
    """The keys and values of the source, and of every token that any row has been given.

    A sentence's rows are K queries on one set of keys. A mask shows each row its own ancestors, so
    nothing is copied when beams change places.
    """

    def __init__(self, source: list[Memory], beam: int) -> None:
        self.source = [(k.contiguous(), v.contiguous(), mask) for k, v, mask in source]
        self.length = 0
        keys = source[0][0]
        sentences, self.heads, _, depth = keys.shape
        room = (sentences, self.heads, FIRST_STEPS * beam, depth)
        self.past = [[keys.new_empty(room), keys.new_empty(room)] for _ in source]
        self.ancestry = keys.new_zeros(sentences, 1, 0)  # [B, K, tokens]: 0 or minus infinity

    def advance(self, rows: int) -> None:
        """Open a step in which each sentence has this many rows."""
        own = torch.eye(rows, device=self.ancestry.device).log_().expand(len(self.ancestry), -1, -1)
        self.ancestry = torch.cat([self.ancestry, own], dim=2)
        self.mask = self.ancestry[:, None].expand(-1, self.heads, -1, -1).contiguous()
        self.length += 1
        if self.ancestry.shape[2] > self.past[0][0].shape[2]:
            self.past = [[torch.cat([kept, kept], dim=2) for kept in pair] for pair in self.past]

    def with_past(self, layer: int, step: list[Memory]) -> list[Memory]:
        """Store a layer's new keys and values, and return them after all the earlier ones."""
        rows, used = self.ancestry.shape[1:]
        keys, values = (kept[:, :, :used] for kept in self.past[layer])
        keys[:, :, -rows:], values[:, :, -rows:], _ = step[0]
        return [(keys, values, self.mask)]

    def split(self, x: Tensor) -> list[Tensor]:
        """[B * K, H * D] -> one block, [B, H, K, D]."""
        return [x.view(*self.ancestry.shape[:2], self.heads, -1).transpose(1, 2)]

    def join(self, blocks: list[Tensor]) -> Tensor:
        return blocks[0].transpose(1, 2).flatten(2).flatten(0, 1)

    def follow(self, parents: Tensor) -> None:
        """Each row goes on from this row of its sentence: [B, K]."""
        self.ancestry = self.ancestry.gather(
            1, parents[..., None].expand(-1, -1, self.mask.shape[3])
        )

    def keep(self, going: Tensor) -> Tensor:
        """Keep the sentences that are true, and return their old places in their new order.

        The last ones fill the gaps, so that the rest stay where they are.
        """
        count = int(going.sum())
        gaps, last = (~going[:count]).nonzero()[:, 0], going[count:].nonzero()[:, 0] + count
        order = torch.arange(count, device=going.device).index_copy_(0, gaps, last)

        def closed_up(x: Tensor) -> Tensor:
            return x.index_copy_(0, gaps, x.index_select(0, last))[:count]

        mask = closed_up(cast(Tensor, self.source[0][2]))  # the layers share it
        self.source = [
            (closed_up(keys), closed_up(values), mask) for keys, values, _ in self.source
        ]
        self.past = [[closed_up(kept) for kept in pair] for pair in self.past]
        self.ancestry = closed_up(self.ancestry)
        return order
