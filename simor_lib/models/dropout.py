"""Dropout whose masks are cheap on a CPU."""

import torch
from torch import Tensor, nn
from torch.nn import functional


class Dropout(nn.Module):
    """As `nn.Dropout`, with four 16-bit draws cut from each 64-bit random number on a CPU."""

    def __init__(self, rate: float) -> None:
        super().__init__()
        self.rate = rate

    def forward(self, x: Tensor) -> Tensor:
        if not self.training or self.rate == 0:
            return x
        if x.is_cuda:
            return functional.dropout(x, self.rate)
        bits = torch.empty(x.numel() // 4 + 1, dtype=torch.int64).random_(-(2**63), None)
        draws = bits.view(torch.int16)[: x.numel()].view(x.shape)
        keep = draws.to(x.dtype).ge_(round(self.rate * 2**16) - 2**15)
        return x * keep.mul_(1 / (1 - self.rate))
