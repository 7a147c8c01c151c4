"""A study's missing runs, trained with the compiled step."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import count
from unittest.mock import patch

from torch import Tensor

from benchmarks.fused.step import COMPILED_FOR, disagreement, fused_loss
from simor_lib.dispatch import each_done
from simor_lib.engines.torch_engine import learner
from simor_lib.engines.torch_engine.batches import Batch
from simor_lib.errors import InputError, RunError
from simor_lib.grid import plan
from simor_lib.models.transformer import Transformer
from simor_lib.params import Params
from simor_lib.progress import log
from simor_lib.recipe import Hardware
from simor_lib.records import Record, read_record
from simor_lib.runs import Run
from simor_lib.study import add_record, read_records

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
    done, tasks = {record.run_id for record in read_records(params.figures_dir)}, []
    for run in (run for run in plan(params) if run.id not in done):
        for name, value in COMPILED_FOR.items():
            if getattr(run.training.recipe, name) != value:
                raise InputError(f"{run.name}: the compiled step needs {name} to be {value}")
        tasks.append(params.task(run.name, partial(finish, run, params.hardware), run.record_path))
    for task in each_done("runs", tasks, params):
        add_record(read_record(task.output), params.figures_dir, params.runs_dir)
