"""The compiled step, as a loss that autograd can use, and its check against the library's."""

import ctypes
import subprocess
from collections.abc import Sequence
from functools import cache
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.utils import parameters_to_vector

from simor_lib.engines.torch_engine.batches import Batch
from simor_lib.engines.torch_engine.learner import summed_loss
from simor_lib.models.packing import Block
from simor_lib.models.transformer import Transformer
from simor_lib.vocabulary import PAD, START

FLAGS = ["-O3", "-march=native", "-fno-strict-aliasing", "-fno-math-errno", "-shared", "-fPIC"]
COMPILED_FOR = {"layers": 2, "width": 128, "heads": 8, "feed_forward": 256, "positions": "absolute"}
COMPILED_FOR |= {"dropout": 0, "attention_dropout": 0, "label_smoothing": 0}
TOKENS_AT_ONCE = 300
FLOATS_A_TOKEN = 6000  # bounds the room that step.c takes, beside the logits


@cache
def _compiled() -> Any:
    with TemporaryDirectory() as folder:
        library = f"{folder}/step.so"
        source = Path(__file__).with_suffix(".c")
        subprocess.run(["gcc", *FLAGS, source, "-o", library, "-lm"], check=True)
        learn = ctypes.CDLL(library).learn
    address, number = ctypes.c_void_p, ctypes.c_int
    learn.argtypes = [address, number, address, address, number, *[address] * 5]
    learn.restype = ctypes.c_double
    return learn


def _end_to_end(blocks: Sequence[Block]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The tokens, and where each sentence starts and the last one ends."""
    lengths = np.concatenate([[0], *((block != PAD).sum(1) for block in blocks)])
    return np.concatenate([block[block != PAD] for block in blocks]), lengths.cumsum()


def _learn(model: Transformer, batches: Sequence[Batch], weights: Sequence[Tensor]) -> float:
    """`weights` has the parts of step.c's `Model`."""
    (source, ins), (gold, outs) = map(_end_to_end, zip(*batches, strict=True))
    given = np.roll(gold, 1)
    given[outs[:-1]] = START
    marks = np.linspace(0, len(gold), -(-len(gold) // TOKENS_AT_ONCE) + 1)
    cuts = np.unique(np.searchsorted(outs, marks))
    most = int(np.diff(ins[cuts] + outs[cuts]).max())
    room = torch.empty((most + 16) * (FLOATS_A_TOKEN + len(weights[0])))
    positions, table = model.positions(most).contiguous(), np.array([w.data_ptr() for w in weights])
    shared = table.ctypes.data, len(model.output_weight), positions.data_ptr(), room.data_ptr()
    loss = 0.0
    for a, b in pairwise(cuts.tolist()):
        sides = [ins[a : b + 1] - ins[a], source[ins[a] :]]
        sides += [outs[a : b + 1] - outs[a], given[outs[a] :], gold[outs[a] :]]
        loss += _compiled()(*shared, b - a, *(array.ctypes.data for array in sides))
    return loss


class _Loss(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, model: Transformer, batches: Sequence[Batch], *own: Tensor) -> Tensor:
        words = len(own[0])
        values = [torch.nn.functional.pad(own[0], (0, 0, 0, -words % 64)), *own[1:]]
        slopes, weights = [torch.zeros_like(value) for value in values], []
        for (name, _), value, slope in zip(model.named_parameters(), values, slopes, strict=True):
            parts = 2 if "key_value" in name else 1
            for part, at_part in zip(value.chunk(parts), slope.chunk(parts), strict=True):
                weights += [part, at_part, part.t().contiguous()]
        ctx.slopes = [slopes[0][:words], *slopes[1:]]
        return torch.tensor(_learn(model, batches, weights))

    @staticmethod
    def backward(ctx: Any, scale: Tensor) -> tuple[Tensor | None, ...]:
        return None, None, *(slope * scale for slope in ctx.slopes)


def fused_loss(model: Transformer, batches: Sequence[Batch]) -> Tensor:
    """The library's `summed_loss`, for a recipe with the values in `COMPILED_FOR`."""
    return _Loss.apply(model, batches, *model.parameters())


def disagreement(model: Transformer, batches: Sequence[Batch]) -> float:
    """The length of the difference between the two gradients, over that of the library's.

    A length under 1 counts as 1: once the pairs are learnt by heart, both are mostly rounding.
    """
    fused, usual = (
        parameters_to_vector(torch.autograd.grad(loss, list(model.parameters())))
        for loss in (fused_loss(model, batches), summed_loss(model, batches, 0.0))
    )
    return ((fused - usual).norm() / usual.norm().clamp(min=1)).item()
