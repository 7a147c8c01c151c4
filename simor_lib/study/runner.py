"""Finishing runs: those that are done are found, the others are done, and all join their study."""

from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from simor_lib.base.machine import computes_bf16
from simor_lib.base.progress import duration, log
from simor_lib.base.storage import write_stored
from simor_lib.metrics.distribution import outputs_asked
from simor_lib.running.dispatch import each_done
from simor_lib.running.estimate import Job, Trial, seconds_for, with_decoding
from simor_lib.running.setup import Setup
from simor_lib.running.tasks import forget
from simor_lib.study.folder import add_record, has_records, read_records
from simor_lib.study.records import Record, read_record
from simor_lib.study.runs import Run

NARROWEST = 128  # of the models on which bf16 has been measured to be faster


def _gains_from_bf16(run: Run) -> bool:
    recipe = run.training.recipe
    is_ours = run.training.engine == "torch" and recipe.model == "transformer"
    return is_ours and recipe.width >= NARROWEST


def _suits_bf16(runs: Sequence[Run], setup: Setup) -> bool:
    """A study that has begun goes on as it began. A cluster's nodes may lack what this one has."""
    if setup.cluster != "local" or not computes_bf16() or not all(map(_gains_from_bf16, runs)):
        return False
    return not has_records(setup.figures_dir) and not any(run.training.so_far()[0] for run in runs)


def settle_precision(runs: Sequence[Run], setup: Setup) -> None:
    """Decide once for a study whether `precision: auto` is bf16 on a CPU, and store that."""
    if not runs:
        return
    if setup.precision_path.exists():
        if setup.precision == "auto" and setup.cluster == "local" and not computes_bf16():
            log.warning(
                "This study began in bf16, and keeps it. This processor has no instructions for "
                "it, so without a GPU it is about ten times slower. To change that, set precision "
                "to 'fp32'."
            )
    elif setup.precision == "bf16" or (setup.precision == "auto" and _suits_bf16(runs, setup)):
        write_stored(setup.precision_path, "precision", {"cpu": "bf16"})


def jobs_for(runs: Iterable[Run], trials: dict[object, Trial]) -> list[Job]:
    """Give the work that is left of each run that has no record, for an estimate of its time.

    One trial speaks for runs whose steps cost alike. Those that `trials` lacks are added to it.
    """
    alike: dict[object, list[Run]] = {}
    for run in (run for run in runs if not run.record_path.exists()):
        kind = run.data, replace(run.training.recipe, steps=1, dropout=0)
        alike.setdefault(kind, []).append(run)
    found = []
    for key, group in alike.items():
        if key not in trials:
            trials[key] = group[len(group) // 2].training.trial()
        for run in group:
            tested = sum(len(split.sources) for split in run.tests.values())
            job = with_decoding(run.training.job_left(trials[key]), tested, run.beam)
            found.append(with_decoding(job, tested * outputs_asked(run.scorer.metrics), 1))
    return found


def _say_time_left(runs: Sequence[Run], setup: Setup) -> None:
    seconds = seconds_for([jobs_for(runs, {})], runs[0].training.engine, setup)
    if isinstance(seconds, str):
        log.warning("How long the rest will take is unknown, as a trial failed: %s", seconds)
    else:
        log.info("The rest will take about %s on this machine", duration(seconds))


def by_id(folders: Iterable[Path]) -> dict[str, Record]:
    """The records of runs that may have been made elsewhere."""
    return {record.run_id: record for folder in folders for record in read_records(folder)}


def gather(runs: Sequence[Run], setup: Setup, also_in: Iterable[Path] = ()) -> dict[str, Record]:
    """Put the finished runs in the study, under today's labels. Returns their records, by id."""
    in_study, found = by_id([setup.figures_dir]), {}
    finished = by_id(folder for folder in also_in if folder != setup.figures_dir) | in_study
    for run in runs:
        if record := finished.get(run.id) or run.record():
            labels = {
                name: getattr(run, name) for name in ("data", "levels", "changed", "declared")
            }
            record = replace(record, **labels)
            found[run.id] = record
            if in_study.get(run.id) != record:
                add_record(record, setup.figures_dir, setup.runs_dir)
    return found


def finish(
    runs: Sequence[Run], setup: Setup, also_in: Iterable[Path] = (), estimate: bool = False
) -> list[Record]:
    """Give each run's record. They are added to the study as they come."""
    records = gather(runs, setup, also_in)
    # With the long ones first, no worker waits long for the last.
    left = [run for run in runs if run.id not in records]
    left.sort(key=lambda run: (-run.training.recipe.steps, run.training.seed))
    trained = sum(run.training.is_done for run in left)
    scored = f", and {trained} only to be scored" * bool(trained)
    log.info("%s runs, %s of them finished%s", len(runs), len(records), scored)
    if estimate and left and setup.cluster == "local":
        _say_time_left(left, setup)
    settle_precision(left, setup)
    for record in records.values():
        forget(setup.runs_dir, setup.figures_dir.name, record.name)
    with closing(each_done("runs", [run.task(setup) for run in left], setup)) as done:
        for task in done:
            record = read_record(task.output)
            add_record(record, setup.figures_dir, setup.runs_dir)
            records[record.run_id] = record
    for run in runs:
        if (record := run.rescored(records[run.id])) is not records[run.id]:
            add_record(record, setup.figures_dir, setup.runs_dir)
            records[run.id] = record
    return [records[run.id] for run in runs]
