"""Dropout whose masks are cheap on a CPU."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional


class Dropout(nn.Module):
    """As `nn.Dropout`. On a CPU, four 16-bit draws are cut from each number of a fast generator.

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
