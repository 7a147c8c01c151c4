"""Tasks go to this machine's workers or to Slurm. One that fails stops no other."""

from collections.abc import Generator, Sequence
from contextlib import closing, suppress
from dataclasses import replace

from simor_lib.base.errors import InputError, RunError, describe, interruptible
from simor_lib.base.progress import Progress, log
from simor_lib.running import slurm, workers
from simor_lib.running.setup import Setup
from simor_lib.running.tasks import Task
from simor_lib.show.live import Watch


def _summary(label: str, failures: dict[str, Exception], total: int) -> Exception:
    causes: dict[str, list[str]] = {}
    for name, failure in failures.items():
        causes.setdefault(describe(failure), []).append(name)
    lines = [f"{', '.join(sorted(names))}: {cause}" for cause, names in causes.items()]
    kind = InputError if isinstance(next(iter(failures.values())), InputError) else RunError
    return kind("\n".join([f"{label}: {len(failures)} of {total} failed", *lines]))


def each_done(label: str, tasks: Sequence[Task], setup: Setup) -> Generator[Task, None, None]:
    """Yield the tasks that succeed, as they end. Those that failed are named in an error after."""
    if not tasks:
        return
    by_name = {task.name: task for task in tasks}
    sent = {task.name: replace(task, progress=None) for task in tasks}
    watch = Watch(label, {task.name: task.progress for task in tasks})
    if setup.cluster == "slurm":
        at_once, outcomes = len(tasks), slurm.outcomes(list(sent.values()), setup, watch.look)
    else:
        for task in tasks:
            task.note(error="")
        at_once, outcomes = setup.slots, workers.outcomes(sent, setup.slots, watch.look)
    progress = Progress(label, len(tasks), "finished", every=0, at_once=at_once)
    failures: dict[str, Exception] = {}
    with interruptible(), watch.shown(), closing(outcomes):
        for name, error in outcomes:
            watch.end(name, failed=error is not None)
            if error is None:
                yield by_name[name]
            else:
                failures[name] = error
                progress.unit = f"ended, {len(failures)} failed"
                log.error("%s failed: %s", name, describe(error))
                with suppress(RunError, OSError):  # a full disk must not hide the other failures
                    by_name[name].note(error=describe(error))
            progress.advance()
    if failures:
        raise _summary(label, failures, len(tasks)) from next(iter(failures.values()))


def do_all(label: str, tasks: Sequence[Task], setup: Setup) -> None:
    for _ in each_done(label, tasks, setup):
        pass
