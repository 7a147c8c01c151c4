"""A study's missing runs, trained with the compiled step."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import count
from unittest.mock import patch

from torch import Tensor

from benchmarks.fused.step import COMPILED_FOR, disagreement, fused_loss
from benchmarks.studies import add_runs, missing
from simor_lib.engines.torch_engine import learner
from simor_lib.engines.torch_engine.batches import Batch
from simor_lib.errors import InputError, RunError
from simor_lib.grid import plan
from simor_lib.models.transformer import Transformer
from simor_lib.params import Params
from simor_lib.progress import log
from simor_lib.recipe import Hardware
from simor_lib.records import Record
from simor_lib.runs import Run

CHECK_EVERY = 200  # steps
TOLERANCE = 0.01  # an input within rounding of a ReLU's corner may fall on either side of it
MOST_PAIRS_KEPT = 100_000  # more are used too seldom to be worth making once


def finish(run: Run, hardware: Hardware) -> Record:
    steps = count(run.training.steps_done)

    def checked_loss(model: Transformer, batches: Sequence[Batch], _: float) -> Tensor:
        if (step := next(steps)) % CHECK_EVERY == 0:
            gap = disagreement(model, batches)
            log.info("%s: after %s steps, the gradients differ by %.1e", run.name, step, gap)
            if not gap < TOLERANCE:
                raise RunError(f"{run.name}: the compiled gradient is off by {gap:.1e}")
        return fused_loss(model, batches)

    if len(pairs := run.training.pairs) <= MOST_PAIRS_KEPT:
        made = [pairs[i] for i in range(len(pairs))]
        run = replace(run, training=replace(run.training, pairs=made))
    with patch.multiple(learner, summed_loss=checked_loss, TOGETHER=2**30):
        return run.finish(hardware)


def run_missing(params: Params) -> None:
    runs = missing(plan(params), params)
    for run in runs:
        for name, value in COMPILED_FOR.items():
            if getattr(run.training.recipe, name) != value:
                raise InputError(f"{run.name}: the compiled step needs {name} to be {value}")
    add_runs("runs", runs, finish, params)
