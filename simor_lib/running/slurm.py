"""Tasks as Slurm job arrays, through submitit.

A job is judged by what it leaves in runs/. The queue only says whether it may still leave more, so
the cluster needs no accounting.
"""

import getpass
import math
import os
import shutil
import signal
import subprocess
import time
from collections.abc import Callable, Generator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

from filelock import FileLock

from simor_lib.base.errors import InputError, RunError, describe
from simor_lib.base.machine import JOB_GPUS
from simor_lib.base.progress import log, show_progress
from simor_lib.running.setup import Setup
from simor_lib.running.tasks import Task
from simor_lib.running.workers import ALLOCATOR

LARGEST_ARRAY = 1000  # Slurm's default MaxArraySize
MOST_REQUEUES = 100  # for running out of time
SECONDS_BETWEEN_LOOKS = (1.0, 30.0)  # at first, and at most


@dataclass(frozen=True)
class SlurmJob:
    task: Task

    def __call__(self) -> None:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)  # submitit ignores it, which delays scancel
        show_progress()
        try:
            self.task()
        except Exception as error:
            self.task.note(error=describe(error))
            raise

    def checkpoint(self) -> Any:
        """submitit calls this shortly before the time limit, and then requeues the job."""
        from submitit.helpers import DelayedSubmission  # noqa: PLC0415

        return DelayedSubmission(self)


def queue() -> set[str] | None:
    """The ids of this user's jobs that wait or run; None if Slurm does not answer."""
    if not shutil.which("squeue"):
        return None
    command = ["squeue", "--all", "--array", "--noheader", "--format=%i"]
    command.append(f"--user={getpass.getuser()}")
    answer = subprocess.run(command, capture_output=True, text=True, check=False)
    return None if answer.returncode else set(answer.stdout.split())


def _submit(tasks: Sequence[Task], setup: Setup) -> list[str]:
    import submitit  # noqa: PLC0415

    executor = submitit.SlurmExecutor(
        setup.runs_dir / "slurm", MOST_REQUEUES, max_pickle_size_gb=math.inf
    )
    optional = {
        "partition": setup.slurm_partition,
        "account": setup.slurm_account,
        "gres": setup.slurm_gpus and f"gpu:{setup.slurm_gpus}",
        "mem": setup.slurm_memory and f"{setup.slurm_memory}G",
    }
    exported = [f"{name}={ALLOCATOR[name]}" for name in ALLOCATOR.keys() - os.environ.keys()]
    # From Slurm 22.05 to 23.11, srun does not take the job's --cpus-per-task by itself.
    exported += ["MPLBACKEND=agg", f"SRUN_CPUS_PER_TASK={setup.threads}"]
    if setup.slurm_gpus:  # not every cluster says so
        exported.append(f"{JOB_GPUS[0]}={setup.slurm_gpus}")
    executor.update_parameters(
        job_name="simor",
        time=setup.slurm_minutes,
        cpus_per_task=setup.threads,
        signal_delay_s=min(90, 15 * setup.slurm_minutes),
        stderr_to_stdout=True,
        setup=[f"export {variable}" for variable in exported],
        additional_parameters={"requeue": True},
        **{name: value for name, value in optional.items() if value},
    )
    try:
        # Sent from within a job, they would inherit its binding and its memory.
        with submitit.helpers.clean_env() if "SLURM_JOB_ID" in os.environ else nullcontext():
            jobs = executor.submit_array([SlurmJob(task) for task in tasks])
    except submitit.core.utils.FailedJobError as error:
        raise InputError(f"Slurm refused the jobs: {str(error).strip()}") from None
    return [job.job_id for job in jobs]


def _enqueue(tasks: Sequence[Task], setup: Setup, ours: list[str]) -> dict[str, Task]:
    """Each task's job. One that is in the queue already is followed, not sent again."""
    setup.runs_dir.mkdir(parents=True, exist_ok=True)
    with FileLock(setup.runs_dir / "slurm.lock"):
        queued = queue()
        if queued is None:
            raise InputError("cluster is 'slurm', but squeue is missing or gets no answer")
        jobs = {job: task for task in tasks if (job := task.status.job) in queued}
        followed = {task.name for task in jobs.values()}
        new = [task for task in tasks if task.name not in followed]
        for start in range(0, len(new), LARGEST_ARRAY):
            array = new[start : start + LARGEST_ARRAY]
            for task in array:
                task.note(job="", error="")
            sent = _submit(array, setup)
            ours += sent
            for job, task in zip(sent, array, strict=True):
                task.note(job=job)
                jobs[job] = task
    log.info("Slurm: %s jobs sent, %s in the queue already", len(new), len(followed))
    log.info("Their logs are in %s", setup.runs_dir / "slurm")
    return jobs


def outcomes(
    tasks: Sequence[Task], setup: Setup, meanwhile: Callable[[], None]
) -> Generator[tuple[str, Exception | None], None, None]:
    """Each task's name, with its error or None, as it ends. An interrupt cancels what was sent."""
    ours: list[str] = []
    pause, longest = SECONDS_BETWEEN_LOOKS
    try:
        jobs = _enqueue(tasks, setup, ours)
        while jobs:
            for _ in range(round(pause)):
                time.sleep(1)
                meanwhile()
            pause, queued = min(1.05 * pause, longest), queue()
            if queued is None:
                log.warning("Slurm does not answer; waiting")
                continue
            for job in [job for job in jobs if job not in queued]:
                task = jobs.pop(job)
                logs = setup.runs_dir / "slurm" / f"{job}_0_log.out"
                cause = task.status.error or f"job {job} was cancelled or killed: see {logs}"
                yield task.name, None if task.output.exists() else RunError(cause)
    except BaseException:
        if ours:
            subprocess.run(["scancel", "--quiet", *ours], check=False)
        raise
