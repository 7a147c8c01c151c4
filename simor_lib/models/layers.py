"""The parts that the models share: linear layers, dropout, attention and a decoder's state.

Shapes: N tokens without padding, W the width, B sentences, H heads, D the width of a head,
T queries and S keys. While searching, each sentence has K rows.
"""

from typing import cast

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

# In bf16 on a CPU, torch compiles a kernel for each new shape, and nearly every batch has a new
# number of tokens. So that number is rounded up to a multiple of this.
ROWS = 64
_CAN_ASK = torch.__version__ >= "2.4"
# Keys and values, [B, H, S, D], and a mask to add to the scores, [B, H, 1 or T, S].
# Without a mask, each query sees the keys up to its own place.
Memory = tuple[Tensor, Tensor, Tensor | None]
Owners = list[Tensor] | None  # for each block of targets, each row's source in the same block


def in_bf16_on_cpu(x: Tensor) -> bool:
    return x.is_cpu and _CAN_ASK and torch.is_autocast_enabled("cpu")


def rounded_up(x: Tensor) -> Tensor:
    """Add rows of zeros to [N, any], where that lets a compiled kernel be used again."""
    return functional.pad(x, (0, 0, 0, -len(x) % ROWS)) if in_bf16_on_cpu(x) else x


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    if not in_bf16_on_cpu(x):
        return functional.linear(x, weight, bias)
    return functional.linear(rounded_up(x.bfloat16()), weight, bias)[: len(x)]


class Linear(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        return linear(input, self.weight, self.bias)


class Dropout(nn.Module):
    """Dropout is cheap on a CPU if four 16-bit draws are cut from each number of a fast generator.

    Its seed comes from torch's generator, so `torch.manual_seed` decides every mask.
    """

    def __init__(self, rate: float) -> None:
        super().__init__()
        self.rate = rate

    @property
    def rate_now(self) -> float:
        return self.rate if self.training else 0.0

    def forward(self, x: Tensor) -> Tensor:
        if self.rate_now == 0:
            return x
        if not x.is_cpu:
            return functional.dropout(x, self.rate)
        bits = np.random.SFC64(int(torch.randint(2**62, ()))).random_raw(x.numel() // 4 + 1)
        keep = bits.view(np.uint16)[: x.numel()] >= min(round(self.rate * 2**16), 2**16 - 1)
        factors = torch.from_numpy(keep.view(np.uint8)).to(x.dtype).mul_(1 / (1 - self.rate))
        return x * factors.view(x.shape)


def attend(queries: Tensor, memory: Memory, dropout: Dropout) -> Tensor:
    """Compute scaled dot-product attention for [B, H, T, D] queries."""
    keys, values, mask = memory
    if not queries.is_cpu:
        return functional.scaled_dot_product_attention(
            queries, keys, values, mask, dropout.rate_now, is_causal=mask is None
        )
    if in_bf16_on_cpu(queries):  # these products are too small to pay for compiling a kernel
        given = queries, keys, values
        q, k, v = (x.to(torch.float32, memory_format=torch.contiguous_format) for x in given)
        with torch.autocast("cpu", enabled=False):
            return attend(q, (k, v, mask), dropout).to(queries.dtype)
    # On a CPU, the fused kernel is the slower one for short sentences and narrow heads.
    length, depth = queries.shape[2:]
    if length == 1 and mask is not None and torch.is_inference_mode_enabled():
        # In greedy decoding the products are tiny, and torch leaves those to a scalar loop.
        scores = torch.from_numpy(queries.numpy() @ keys.mT.numpy())
        weights = torch.add(mask, scores, alpha=depth**-0.5).softmax(3)
        return torch.from_numpy(weights.numpy() @ values.numpy())
    bias = torch.full((length, length), -torch.inf).triu_(1) if mask is None else mask.flatten(0, 1)
    scores = torch.baddbmm(bias, queries.flatten(0, 1), keys.flatten(0, 1).mT, alpha=depth**-0.5)
    return torch.bmm(dropout(scores.softmax(2)), values.flatten(0, 1)).view(queries.shape)


def for_rows(memories: list[Memory], owners: Owners) -> list[Memory]:
    """Repeat encoded sources, so that each row has that of its owner. None leaves one row each."""
    if owners is None:
        return memories
    blocks = zip(memories, owners, strict=True)
    return [(k[rows], v[rows], cast(Tensor, mask)[rows]) for (k, v, mask), rows in blocks]


class DecoderState:
    """A decoder keeps this between steps: the encoded sources, and [B, K, any] for the rows."""

    def __init__(self, source: list[Memory], rows: list[Tensor]) -> None:
        self.source = [(k.contiguous(), v.contiguous(), mask) for k, v, mask in source]
        self.rows, self.length = rows, 0
        self.past: list[Tensor] = []  # [B, any]: what a sentence's rows share

    def split(self, x: Tensor) -> list[Tensor]:
        """[B * K, H * D] -> one block, [B, H, K, D]."""
        sentences, heads, _, depth = self.source[0][0].shape
        return [x.view(sentences, -1, heads, depth).transpose(1, 2)]

    def join(self, blocks: list[Tensor]) -> Tensor:
        return blocks[0].transpose(1, 2).flatten(2).flatten(0, 1)

    def select(self, owners: Tensor) -> None:
        """Go on with these sentences, which may repeat."""
        self.source = for_rows(self.source, [owners] * len(self.source))  # one for each layer
        self.past, self.rows = [x[owners] for x in self.past], [x[owners] for x in self.rows]

    def follow(self, parents: Tensor) -> None:
        """Each row goes on from this row of its sentence: [B, K]."""
        self.rows = [x.gather(1, parents[..., None].expand(-1, -1, x.shape[2])) for x in self.rows]

    def keep(self, going: Tensor) -> Tensor:
        """Keep the sentences that are true, and return their old places in their new order.

        The last ones fill the gaps, so that the rest stay where they are.
        """
        count = int(going.sum())
        gaps, last = (~going[:count]).nonzero()[:, 0], going[count:].nonzero()[:, 0] + count

        def closed_up(x: Tensor) -> Tensor:
            return x.index_copy_(0, gaps, x.index_select(0, last))[:count]

        mask = closed_up(cast(Tensor, self.source[0][2]))  # the layers share it
        self.source = [(closed_up(k), closed_up(v), mask) for k, v, _ in self.source]
        self.past, self.rows = list(map(closed_up, self.past)), list(map(closed_up, self.rows))
        return closed_up(torch.arange(len(going), device=going.device))
