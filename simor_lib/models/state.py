"""What a decoder without self-attention keeps between steps. Shapes: B sentences of K rows."""

from typing import cast

import torch
from torch import Tensor

from simor_lib.models.attention import Memory


class State:
    """Each sentence's source, and a few vectors for each row, [B, K, any]."""

    def __init__(self, source: Memory, rows: list[Tensor]) -> None:
        self.source, self.rows, self.length = source, rows, 0

    def split(self, x: Tensor) -> list[Tensor]:
        """[B * K, W] -> one block of one head, [B, 1, K, W]."""
        return [x.view(len(self.source[0]), 1, -1, x.shape[1])]

    def join(self, blocks: list[Tensor]) -> Tensor:
        return blocks[0].flatten(0, 2)

    def follow(self, parents: Tensor) -> None:
        """Each row goes on from this row of its sentence: [B, K]."""
        sentences = torch.arange(len(parents), device=parents.device)[:, None]
        self.rows = [kept[sentences, parents] for kept in self.rows]

    def keep(self, going: Tensor) -> Tensor:
        """Keep the sentences that are true, and return their old places."""
        order = going.nonzero()[:, 0]
        keys, values, mask = self.source
        self.source = keys[order], values[order], cast(Tensor, mask)[order]
        self.rows = [kept[order] for kept in self.rows]
        return order
