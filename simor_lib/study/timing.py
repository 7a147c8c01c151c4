"""The work that is left of some runs, for the estimate of their time."""

from collections.abc import Iterable
from dataclasses import replace

from simor_lib.running.estimate import Job, Trial, with_decoding
from simor_lib.study.runs import Run


def kind_of(run: Run) -> object:
    return run.data, replace(run.training.recipe, steps=1, dropout=0)


def jobs_for(runs: Iterable[Run], trials: dict[object, Trial]) -> list[Job]:
    """One for each run that has no record.

    One trial speaks for runs whose steps cost alike. Those that `trials` lacks are added to it.
    """
    alike: dict[object, list[Run]] = {}
    for run in (run for run in runs if not run.record_path.exists()):
        alike.setdefault(kind_of(run), []).append(run)
    found = []
    for kind, own in alike.items():
        if kind not in trials:
            trials[kind] = own[len(own) // 2].training.trial()
        for run in own:
            tested = sum(len(split.sources) for split in run.tests.values())
            found.append(with_decoding(run.training.job_left(trials[kind]), tested, run.beam))
    return found
