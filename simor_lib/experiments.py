"""Running the studies that notebooks declare, as far as the parameters ask for them."""

from collections.abc import Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import partial

from simor_lib.base.errors import InputError, RunError, interruptible
from simor_lib.base.progress import log
from simor_lib.batch import declared, redraw
from simor_lib.engines import check_engine
from simor_lib.models.recipe import Hardware
from simor_lib.parameters.folders import finished_in
from simor_lib.parameters.kept import keep_parameters
from simor_lib.parameters.params import Params, RunParams
from simor_lib.running.dispatch import do_all
from simor_lib.running.workers import in_worker, warm_up
from simor_lib.show.formats import listed
from simor_lib.study.choices import read_choices
from simor_lib.study.design import require_few
from simor_lib.study.folder import NoRuns, read_records
from simor_lib.study.records import Record, read_record, run_name
from simor_lib.study.results import Results
from simor_lib.study.runner import by_id
from simor_lib.study.runs import Run
from simor_lib.study.study import Study, run_studies

Planned = tuple[Study, str, int]  # with an arm's name and a seed


def _fits(pattern: str, study: Study, arm: str) -> bool:
    return pattern == study.name or fnmatchcase(f"{study.name}/{arm}", pattern)


def _seeds(params: Params, study: Study, arm: str) -> Sequence[int]:
    """Give an arm's seeds: none, if `only` or `target_data` leaves it out."""
    is_asked = study.name in params.target_data or not params.target_data
    if not (is_asked and any(_fits(pattern, study, arm) for pattern in params.only)):
        return ()
    fitting = (seeds for pattern, seeds in params.arm_seeds if _fits(pattern, study, arm))
    return next(fitting, study.seeds)


def _planned(studies: Sequence[Study], params: Params) -> list[Planned]:
    arms = ((study, arm) for study in studies for arm in study.arm_names)
    return [(study, arm, seed) for study, arm in arms for seed in _seeds(params, study, arm)]


def plan(params: Params) -> list[Planned]:
    """List the runs that the parameters ask for, in all their notebooks. This reads no data."""
    return _checked(declared(params), params)


def _checked(studies: Sequence[Study], params: Params) -> list[Planned]:
    """Plan all the notebooks' studies. Refuse too many runs, or a pattern that fits no arm."""
    arms = [(study, arm) for study in studies for arm in study.arm_names]
    for pattern in params.only:
        if not any(_fits(pattern, *arm) for arm in arms):
            known = ", ".join(f"{study.name}/{arm}" for study, arm in arms)
            raise InputError(f"Parameter only: {pattern!r} matches none of {known}")
    require_few(len(planned := _planned(studies, params)))
    return planned


def _as_declared(records: Sequence[Record], studies: Sequence[Study]) -> list[Record]:
    """Leave out the records of arms that the cells no longer have, or now state differently."""
    arms = {(s.name, arm): "" for s in studies for arm in s.arm_names}  # a rival declares nothing
    arms |= {(s.name, arm): digest for s in studies for arm, digest in s.declared.items()}
    known = (r for r in records if (r.experiment, r.condition) in arms)
    return [r for r in known if r.declared in ("", arms[r.experiment, r.condition])]


def _missing(studies: Sequence[Study], params: Params, records: Sequence[Record]) -> list[Planned]:
    names = {record.name for record in records}
    return [p for p in _planned(studies, params) if run_name(p[0].name, *p[1:]) not in names]


def _train(studies: Sequence[Study], params: Params) -> Results:
    if params.engine != "torch" or params.cluster == "slurm":  # before hours of paraphrasing
        in_worker(partial(check_engine, params.engine, Hardware()))
    elif _missing(studies, params, read_records(params.figures_dir)):
        warm_up()
    for name in {study.name for study in studies}:  # choices say themselves what they hold for
        stored = (
            read_choices(folder, name) for folder in (params.figures_dir, *finished_in(params))
        )
        if choices := next(filter(None, stored), None):
            choices.write(params.figures_dir, name)
    wanted = {study: partial(_seeds, params, study) for study in studies}
    try:
        return run_studies(wanted, params, finished_in(params), estimate=True)
    except (InputError, RunError):
        with suppress(InputError, RunError):
            redraw(params)  # so that the tables show what is missing, and none is out of date
        raise


@interruptible()
def run_all(studies: Sequence[Study], params: Params) -> Results:
    """Finish the runs that the parameters ask for, and give the results of these studies' arms.

    Where the project's own records are in view, a study whose runs are all there is not run.
    """
    names = {study.name for study in studies}
    stored = [r for r in read_records(params.records_dir) if r.experiment in names]
    records = stored if params.draw_only else _as_declared(stored, studies)
    missing, trained = _missing(studies, params, records), None
    if params.records_from:
        names &= {study.name for study, *_ in missing}
    if missing and (params.draw_only or params.records_from):
        arms = listed(f"{study.name}/{arm}" for study, arm, _ in missing)
        advice = ' They are trained now, on the real data. For minutes, set profile = "demo".'
        log.warning("Runs are missing of %s.%s", arms, advice * (not params.draw_only))
    asked = dict.fromkeys(s for s, *_ in _planned(studies, params) if s.name in names)
    if asked and not params.draw_only:
        trained = _train(list(asked), params)
        found = [r for r in read_records(params.figures_dir) if r.experiment in names]
        records = [r for r in records if r.experiment not in names] + _as_declared(found, studies)
    if not records:
        raise NoRuns(f"No run of {listed(s.name for s in studies)} is asked for, or stored")
    folder = params.figures_dir if trained else params.records_dir
    chosen = {study.name: read_choices(folder, study.name) for study in studies}
    data = next(iter(asked)).data if trained and len(asked) == 1 else None
    runs, seeds = trained.runs if trained else (), studies[0].seeds if len(studies) == 1 else ()
    return Results(records, params.runs_dir, runs, data, chosen, seeds)


def _one(params: RunParams) -> Planned:
    """Pick the run that notebooks 04 and 05 are about: by default, the study's first."""
    studies = declared(params)
    planned = [one for one in _checked(studies, params) if params.experiment in (None, one[0].name)]
    name = params.experiment or planned[0][0].name
    arms = {arm: s for s in studies if s.name == name for arm in s.arm_names}
    arm = params.condition or (planned[0][1] if planned else next(iter(arms), ""))
    if arm not in arms:
        raise InputError(f"Parameter condition cannot be {arm!r}: {name} has {', '.join(arms)}")
    return arms[arm], arm, params.seeds[0] if params.seed is None else params.seed


def one_run(params: RunParams) -> Run:
    """Plan the run that notebooks 04 and 05 are about."""
    study, arm, seed = _one(params)
    return next(study.runs([(arm, seed)]))


@interruptible()
def run_one(params: RunParams, keep: bool = False) -> Results:
    """Finish `one_run` here, outside the study. `keep` stores its parameters, for `trained`."""
    study, arm, seed = _one(params)
    (run,) = study.runs([(arm, seed)])
    record = run.record() or by_id([params.figures_dir, *finished_in(params)]).get(run.id)
    if not record:
        here = params.model_copy(update={"cluster": "local"})
        do_all("run", [run.task(here)], here)
    if keep and run.training.is_done:
        keep_parameters(run, params)
    return Results([record or read_record(run.record_path)], params.runs_dir, [run], study.data)
