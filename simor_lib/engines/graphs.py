"""A small Transformer's gradient as one CUDA graph.

Launching its hundreds of kernels one by one takes far longer than running them. A graph needs fixed
shapes, so a batch is padded to one of a few sizes, and each size is recorded when it is first met.
"""

import gc
from collections.abc import Sequence
from math import log
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from simor_lib.engines.batches import Batch, joined
from simor_lib.engines.train import Trainer, output_loss, shift_right
from simor_lib.models.packing import Block, send, with_padding
from simor_lib.models.recipe import Recipe
from simor_lib.models.transformer import Transformer
from simor_lib.models.vocabulary import END, PAD

LARGEST = 2**23  # a batch's cells times the model's width; a larger one keeps the GPU busy anyway
Sizes = tuple[int, int, int]  # the rows, and the columns of the source and of the target


def _rounded(size: int) -> int:
    """Round up to one of 8, 16, 24, 32, 48, 64, 96, …"""
    unit = max(2 ** (size.bit_length() - 2), 8)
    return -(-size // unit) * unit


def sizes_for(batch: Batch) -> Sizes:
    (rows, sources), targets = batch.source.shape, batch.target.shape[1]
    return _rounded(rows), _rounded(sources), _rounded(targets)


def side_by_side(batch: Batch, sizes: Sizes) -> Block:
    """Join the source, the decoder's input and the target, each padded to its size."""
    rows, sources, targets = sizes
    cells = np.full((rows, sources + 2 * targets), PAD)
    cells[:, 0] = END  # so that attention has something to look at in a spare row
    parts = batch.source, shift_right(batch.target), batch.target
    for start, part in zip((0, sources, sources + targets), parts, strict=True):
        cells[: len(part), start : start + part.shape[1]] = part
    return cells


def padded_loss(model: Transformer, cells: Tensor, sizes: Sizes, smoothing: float) -> Tensor:
    """Compute `summed_loss` with no shape that depends on the tokens."""
    source, given, target = cells.split([sizes[1], sizes[2], sizes[2]], dim=1)
    gold, weight = target.flatten(), model.output_weight
    hidden = model(with_padding(source), with_padding(given)) * (gold != PAD)[:, None]
    # A row of zeros finds all tokens equally likely, and passes no gradient on.
    return output_loss(hidden, weight, gold, smoothing) - (gold == PAD).sum() * log(len(weight))


class _Graph(NamedTuple):
    kernels: torch.cuda.CUDAGraph
    cells: Tensor  # read by each replay
    loss: Tensor  # written by it, and perhaps by another graph's


class CudaGraphTrainer(Trainer):
    keeps_gradients = True  # the graphs add to them where they lie

    def __init__(self, model: Transformer, recipe: Recipe, precision: str) -> None:
        super().__init__(model, recipe, precision)
        gc.collect()  # an earlier training's graphs must not be freed during a recording
        self.graphs: dict[Sizes, _Graph] = {}
        self.memory, self.stream = torch.cuda.graph_pool_handle(), torch.cuda.Stream()
        self.tokens = self.parameters[0].new_ones(())
        self.gradients = [torch.zeros_like(parameter) for parameter in self.parameters]
        for parameter, gradient in zip(self.parameters, self.gradients, strict=True):
            parameter.grad = gradient

    def _add_gradient(self, group: Sequence[Batch], tokens: int) -> Tensor:
        sizes = sizes_for(batch := joined(group))
        if sizes[0] * sum(sizes[1:]) * self.recipe.width > LARGEST:
            return super()._add_gradient(group, tokens)
        cells = send(side_by_side(batch, sizes), self.tokens.device)
        if sizes not in self.graphs:
            self.graphs[sizes] = self._recorded(cells.clone(), sizes)
        graph = self.graphs[sizes]
        graph.cells.copy_(cells)
        self.tokens.fill_(tokens)
        graph.kernels.replay()
        return graph.loss.clone()

    def _recorded(self, cells: Tensor, sizes: Sizes) -> _Graph:
        def work() -> tuple[Tensor, Sequence[Tensor]]:
            with self._autocast():
                loss = padded_loss(self.model, cells, sizes, self.recipe.label_smoothing)
                loss = loss / self.tokens
            return loss.detach(), torch.autograd.grad(self.scaler.scale(loss), self.parameters)

        # Kernels must have run before they are recorded. That must use up no random numbers, or a
        # resumed training, which records at other steps, would draw other dropout masks.
        self.stream.wait_stream(torch.cuda.current_stream())
        with torch.random.fork_rng([cells.device]), torch.cuda.stream(self.stream):
            work()
        kernels = torch.cuda.CUDAGraph()
        with torch.cuda.graph(kernels, self.memory, self.stream):
            loss, grads = work()
            torch._foreach_add_(self.gradients, list(grads))
        return _Graph(kernels, cells, loss)


def trainer_for(model: torch.nn.Module, recipe: Recipe, precision: str) -> Trainer:
    # Built with CUDA 11, the embeddings' gradient waits for the host, which no graph can record.
    can_record = not (torch.version.cuda or "").startswith("11.")
    if isinstance(model, Transformer) and model.output_weight.is_cuda and can_record:
        return CudaGraphTrainer(model, recipe, precision)
    return Trainer(model, recipe, precision)
