"""Whether `precision: auto` is bf16 on a CPU. A study settles that once, before its first step."""

from collections.abc import Sequence

from simor_lib.base.machine import computes_bf16
from simor_lib.base.progress import log
from simor_lib.base.storage import write_stored
from simor_lib.running.setup import Setup
from simor_lib.study.runs import Run

NARROWEST = 128  # of the models on which bf16 has been measured to be faster


def _gains(run: Run) -> bool:
    recipe = run.training.recipe
    is_ours = run.training.engine == "torch" and recipe.model == "transformer"
    return is_ours and recipe.width >= NARROWEST


def _suits(runs: Sequence[Run], setup: Setup) -> bool:
    """A study that has begun goes on as it began. A cluster's nodes may lack what this one has."""
    if setup.cluster != "local" or not computes_bf16() or not all(map(_gains, runs)):
        return False
    has_records = any(setup.figures_dir.glob("records/*.json"))
    return not has_records and not any(run.training.so_far()[0] for run in runs)


def settle_precision(runs: Sequence[Run], setup: Setup) -> None:
    """Before these runs are done. The choice is stored beside the study's records."""
    if not runs:
        return
    if setup.precision_path.exists():
        if setup.precision == "auto" and setup.cluster == "local" and not computes_bf16():
            log.warning(
                "This study began in bf16, and keeps it. This processor has no instructions for "
                "it, so without a GPU it is about ten times slower. To change that, set precision "
                "to 'fp32'."
            )
    elif setup.precision == "bf16" or (setup.precision == "auto" and _suits(runs, setup)):
        write_stored(setup.precision_path, "precision", {"cpu": "bf16"})
