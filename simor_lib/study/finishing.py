"""Finishing runs: those that are done are found, the others are done, and all join their study."""

from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from simor_lib.base.errors import InputError
from simor_lib.running.dispatch import each_done
from simor_lib.running.setup import Setup
from simor_lib.running.tasks import forget
from simor_lib.study.folder import add_record, read_records
from simor_lib.study.precision import settle_precision
from simor_lib.study.records import Record, read_record
from simor_lib.study.runs import Run

MOST_RUNS = 10_000


def require_few(arms: int, seeds: int) -> None:
    if arms * seeds > MOST_RUNS:
        raise InputError(
            f"{arms:,} conditions with {seeds:,} seeds are more than the {MOST_RUNS:,} runs that a "
            "study may have"
        )


def by_id(folders: Iterable[Path]) -> dict[str, Record]:
    """The records of runs that may have been made elsewhere."""
    return {record.run_id: record for folder in folders for record in read_records(folder)}


def gather(runs: Sequence[Run], setup: Setup, also_in: Iterable[Path] = ()) -> dict[str, Record]:
    """Put the finished runs in the study, under today's labels. Returns their records, by id."""
    in_study, found = by_id([setup.figures_dir]), {}
    finished = by_id(folder for folder in also_in if folder != setup.figures_dir) | in_study
    for run in runs:
        if record := finished.get(run.id) or run.record():
            record = replace(record, data=run.data, levels=run.levels, changed=run.changed)
            found[run.id] = record
            if in_study.get(run.id) != record:
                add_record(record, setup.figures_dir, setup.runs_dir)
    return found


def finish(runs: Sequence[Run], setup: Setup, also_in: Iterable[Path] = ()) -> list[Record]:
    """Each run's record. They are added to the study as they come."""
    records, tasks = gather(runs, setup, also_in), []
    settle_precision([run for run in runs if run.id not in records], setup)
    for run in runs:
        if run.id in records:
            forget(setup.runs_dir, setup.figures_dir.name, run.name)
        else:
            tasks.append(run.task(setup))
    with closing(each_done("runs", tasks, setup)) as done:
        for task in done:
            record = read_record(task.output)
            add_record(record, setup.figures_dir, setup.runs_dir)
            records[record.run_id] = record
    for run in runs:
        if (record := run.rescored(records[run.id])) is not records[run.id]:
            add_record(record, setup.figures_dir, setup.runs_dir)
            records[run.id] = record
    return [records[run.id] for run in runs]
