"""The runs that the parameters ask for: how long they will take, and doing them."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, cast

from simor_lib.app.folders import records_folders
from simor_lib.app.kept import keep_parameters
from simor_lib.app.looking import looks
from simor_lib.app.outputs import Outputs, draw
from simor_lib.app.selection import EXPERIMENTS, plan, select
from simor_lib.app.yours.study import load_study
from simor_lib.base.errors import InputError, RunError, interruptible
from simor_lib.base.progress import duration, kernel_shell, log
from simor_lib.engines import check_engine
from simor_lib.models.recipe import Hardware
from simor_lib.papers.mt import study as mt
from simor_lib.parameters.params import Experiment, Params
from simor_lib.running.dispatch import do_all
from simor_lib.running.estimate import Job, seconds_for
from simor_lib.running.workers import in_worker, warm_up
from simor_lib.study.finishing import by_id, finish, gather
from simor_lib.study.folder import study_lock
from simor_lib.study.records import Record
from simor_lib.study.results import Results
from simor_lib.study.runs import Run
from simor_lib.study.study import Study
from simor_lib.study.timing import jobs_for, kind_of


def _finished(run: Run, params: Params) -> Record | None:
    return run.record() or by_id(records_folders(params)).get(run.id)


def _train_in_view(run: Run, params: Params) -> None:
    """In a notebook a worker trains, so that the cell can show the curve."""
    if kernel_shell() and not (run.training.is_done or _finished(run, params)):
        here = params.model_copy(update={"cluster": "local"})
        do_all("training", [run.training.task(here)], here)


@interruptible()
def train(run: Run, params: Params) -> dict[str, Any]:
    """Train a run's model, unless that was done here or elsewhere. Returns what was measured."""
    _train_in_view(run, params)
    record = _finished(run, params)
    measured = vars(record) if record else run.training.train(params.hardware)
    if run.training.is_done:
        keep_parameters(run, params)
    return measured


@interruptible()
def evaluate(run: Run, params: Params) -> Record:
    """Do whatever is left of a run, and return its record."""
    _train_in_view(run, params)
    return _finished(run, params) or run.finish(params.hardware)


def _jobs(runs: Sequence[Run], params: Params) -> list[Job]:
    """One for each unfinished run."""
    finished = by_id(records_folders(params))
    left = [run for run in runs if run.id not in finished]
    cells = (run for run in left if run.experiment == "mt")
    # They have one trial, before and after the paraphrases are made.
    return jobs_for(left, {kind_of(run): mt.load_material(params).trial for run in cells})


def _say(params: Params, total: int, jobs: list[Job], before: Sequence[list[Job]] = ()) -> None:
    log.info("%s runs, %s of them finished", total, total - len(jobs))
    if jobs and params.cluster == "local":
        seconds = seconds_for([*before, jobs], params.engine, params)
        if isinstance(seconds, str):
            log.warning("How long the rest will take is unknown, as a trial failed: %s", seconds)
        else:
            rest = "The rest, with their paraphrases," if before else "The rest"
            log.info("%s will take about %s on this machine", rest, duration(seconds))


def _require_ready(params: Params, checks: list[Callable[[], None]]) -> None:
    """What a later stage would stop at stops the study now. Its data has been read already."""
    if params.cluster == "slurm":  # no trial imports it here
        checks = [partial(check_engine, params.engine, Hardware()), *checks]
    for check in checks:
        in_worker(check)


@interruptible()
def announce(params: Params, experiment: Experiment | None = None) -> None:
    """Say how many runs there are, how many are finished, and about how long the rest will take."""
    if looks(params):
        return
    counts = {
        name: len(own) * len(params.seeds)
        for name, own in select(params).items()
        if experiment in (None, name)
    }
    if len(list(params.figures_dir.glob("records/*.json"))) < sum(counts.values()):
        warm_up()
    before, jobs = mt.load_material(params).preparation() if "mt" in counts else [], []
    for name, count in counts.items():
        if name == "mt" and before:  # until the paraphrases are made, no cell has an id
            jobs += [mt.load_material(params).cell_job()] * count
        else:
            jobs += _jobs(plan(params, cast(Experiment, name)), params)
    if jobs:
        _require_ready(params, mt.load_material(params).checks() if before else [])
    _say(params, sum(counts.values()), jobs, before)


def conclude(params: Params, results: Results | None = None) -> Outputs:
    """Draw these runs, even if others have taken their place in the folder since they ended."""
    runs = results.runs if results else plan(params)
    with study_lock(params.runs_dir):
        gather(runs, params, records_folders(params))
        return draw(params)


def _finish(runs: Sequence[Run], params: Params) -> list[Record]:
    try:
        return finish(runs, params, records_folders(params))
    except (InputError, RunError):
        with suppress(InputError, RunError):
            draw(params)  # so that the tables show what is missing, and none is out of date
        raise


@interruptible()
def run_grid(params: Params, experiment: Experiment | None = None) -> None:
    """Finish the selected runs, and add each record to the study as it comes."""
    if params.your_pairs:
        run_study(load_study(params), params)
    elif not looks(params):
        announce(params, experiment)
        # With the long ones first, no worker waits long for the last.
        runs = sorted(plan(params, experiment), key=lambda run: -run.training.recipe.steps)
        _finish(runs, params)


@interruptible()
def run_study(study: Study, params: Params) -> Results:
    """As `study.run()`, with the estimate first, and without the arms that `only` leaves out."""
    if params.cluster == "local" and not study.is_settled:
        log.info("With its pilot runs, the time for this study is %s", study.time_left())
    choices = study.choose()
    known = EXPERIMENTS[study.name].conditions(params) if study.name in EXPERIMENTS else {}
    left_out = known.keys() - select(params).get(study.name, ())
    runs = [run for run in study.runs() if run.condition not in left_out]
    _say(params, len(runs), _jobs(runs, params))
    records = _finish(runs, params)
    study.retire_other_arms()
    return Results(records, params.runs_dir, runs, study.data, {study.name: choices})
