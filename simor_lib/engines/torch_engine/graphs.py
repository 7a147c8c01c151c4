"""A Transformer's loss and gradients as CUDA graphs.

A small model's step is some 500 kernels, and a card runs each sooner than Python can launch it. A
graph launches them all at once, but only on tensors of one size. So batches are padded to one of a
few sizes, and each size is captured when it first comes.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from simor_lib.engines.torch_engine.batches import Batch
from simor_lib.models.packing import Block
from simor_lib.models.transformer import Transformer
from simor_lib.vocabulary import END, PAD, START


def rounded_up(size: int) -> int:
    """To a multiple of 8, and to one of four sizes between two powers of two."""
    unit = 2 ** max(size.bit_length() - 3, 3)
    return -(-size // unit) * unit


def rectangle(batches: Sequence[Batch]) -> tuple[Block, int]:
    """A row for each pair, with its source and then its target; and where the targets begin."""
    rows = sum(len(batch.source) for batch in batches)
    middle, rest = (rounded_up(max(batch[side].shape[1] for batch in batches)) for side in (0, 1))
    cells = np.full((rounded_up(rows), middle + rest), PAD, np.int64)
    cells[rows:, 0] = END  # a spare row has no target, but attention needs something to look at
    top = 0
    for source, target in batches:
        own = cells[top : top + len(source)]
        own[:, : source.shape[1]], own[:, middle : middle + target.shape[1]] = source, target
        top += len(source)
    return cells, middle


def padded_loss(model: Transformer, cells: Tensor, middle: int, smoothing: float) -> Tensor:
    """The summed loss of a `rectangle`."""
    source, gold = cells[:, :middle], cells[:, middle:]
    given = functional.pad(gold[:, :-1], (1, 0), value=START)
    logits = model.forward_padded(source, given) @ model.output_weight.T
    return functional.cross_entropy(
        logits, gold.flatten(), ignore_index=PAD, reduction="none", label_smoothing=smoothing
    ).sum()


class Graphs:
    """Adds to the model's gradients in place, so those must be zeroed and never replaced."""

    def __init__(self, model: Transformer, smoothing: float, precision: torch.dtype) -> None:
        self.model, self.smoothing, self.precision = model, smoothing, precision
        self.parameters, device = list(model.parameters()), model.output_weight.device
        self.slopes = [torch.zeros_like(weight) for weight in self.parameters]
        for weight, slope in zip(self.parameters, self.slopes, strict=True):
            weight.grad = slope
        self.factor, self.loss = (torch.ones((), device=device) for _ in range(2))
        self.captured: dict[tuple[int, ...], tuple[torch.cuda.CUDAGraph, Tensor]] = {}
        # Nothing in the pool outlives a replay, so graphs can share it and run in any order.
        self.pool = torch.cuda.graph_pool_handle()
        self.stream = torch.cuda.current_stream()
        if self.stream == torch.cuda.default_stream():  # which cannot be captured
            self.stream = torch.cuda.Stream()

    def _slopes(self, cells: Tensor, middle: int) -> tuple[Tensor, ...]:
        mixed = self.precision != torch.float32
        with torch.autocast("cuda", self.precision if mixed else None, mixed):
            loss = padded_loss(self.model, cells, middle, self.smoothing)
        self.loss.copy_(loss.detach())
        return torch.autograd.grad(loss * self.factor, self.parameters)

    def _capture(self, host: Tensor, middle: int) -> tuple[torch.cuda.CUDAGraph, Tensor]:
        graph, cells = torch.cuda.CUDAGraph(), host.to(self.loss.device, non_blocking=True)
        self.stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self.stream):
            self._slopes(cells, middle)  # libraries set themselves up at their first call
            graph.capture_begin(self.pool, capture_error_mode="thread_local")
            try:
                torch._foreach_add_(self.slopes, self._slopes(cells, middle))
            finally:
                graph.capture_end()
        torch.cuda.current_stream().wait_stream(self.stream)
        return graph, cells

    def backward(self, batches: Sequence[Batch], factor: Tensor) -> Tensor:
        """Return the summed loss, and add `factor` times its gradient to the model's."""
        cells, middle = rectangle(batches)
        host, key = torch.from_numpy(cells).pin_memory(), (*cells.shape, middle)
        if key not in self.captured:
            self.captured[key] = self._capture(host, middle)
        graph, place = self.captured[key]
        place.copy_(host, non_blocking=True)
        self.factor.copy_(factor)
        graph.replay()
        return self.loss.clone()
