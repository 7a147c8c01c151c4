"""The output layer and label-smoothed cross-entropy, as one operation."""

from typing import Any

import torch
from torch import Tensor


class _OutputLoss(torch.autograd.Function):
    """Autograd would keep several [tokens, vocabulary] tensors; the gradient needs just one."""

    @staticmethod
    def forward(ctx: Any, hidden: Tensor, weight: Tensor, gold: Tensor, smoothing: float) -> Tensor:
        rows = torch.arange(len(gold), device=gold.device)
        log_p = (hidden @ weight.T).log_softmax(dim=1)
        loss = -(1 - smoothing) * log_p[rows, gold].sum() - smoothing * log_p.sum() / len(weight)
        # The gradient at the logits is the model's distribution less the smoothed target's.
        slope = log_p.exp_().sub_(smoothing / len(weight))
        slope[rows, gold] -= 1 - smoothing
        ctx.save_for_backward(slope @ weight, slope.T @ hidden)
        return loss

    @staticmethod
    def backward(ctx: Any, scale: Tensor) -> tuple[Tensor, Tensor, None, None]:
        at_hidden, at_weight = ctx.saved_tensors
        return at_hidden * scale, at_weight * scale, None, None


def output_loss(hidden: Tensor, weight: Tensor, gold: Tensor, smoothing: float) -> Tensor:
    """The summed loss of [N, W] decoder outputs, a [vocabulary, W] table and N gold tokens."""
    return _OutputLoss.apply(hidden, weight, gold, smoothing)
