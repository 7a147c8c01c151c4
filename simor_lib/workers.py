"""Independent pieces of work, spread over worker processes."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ProcessPoolExecutor, as_completed
from contextlib import contextmanager
from multiprocessing.connection import Connection
from typing import TypeVar

from simor_lib.errors import InputError, RunError
from simor_lib.progress import Progress, log, show_progress

Result = TypeVar("Result")

# By default glibc hands each large tensor back to the system, and every step pays to fault it in
# again. Other C libraries ignore these.
ALLOCATOR = {"MALLOC_MMAP_THRESHOLD_": str(2**25), "MALLOC_TRIM_THRESHOLD_": str(2**27)}


def _start_worker(lifeline: Connection, talkative: bool) -> None:
    def leave_with_parent() -> None:
        lifeline.poll(None)  # returns once the parent closes its end, or dies
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=leave_with_parent, daemon=True).start()
    if talkative:
        show_progress()


@contextmanager
def _pool(workers: int) -> Iterator[ProcessPoolExecutor]:
    context = multiprocessing.get_context("spawn")
    their_end, our_end = context.Pipe(duplex=False)
    added = ALLOCATOR.keys() - os.environ.keys()
    os.environ.update({name: ALLOCATOR[name] for name in added})
    pool = ProcessPoolExecutor(workers, context, _start_worker, (their_end, bool(log.handlers)))
    try:
        yield pool
        pool.shutdown()
    finally:
        our_end.close()
        pool.shutdown(cancel_futures=True)
        for name in added:
            del os.environ[name]


def in_worker(task: Callable[[], Result]) -> Result:
    """Do one task in a process like those of the runs."""
    with _pool(1) as pool:
        return pool.submit(task).result()


def each_finished(
    label: str, tasks: Mapping[str, Callable[[], Result]], workers: int
) -> Iterator[Result]:
    """Yield results as they come. A task that fails stops no other, and is named at the end."""
    if not tasks:
        return
    progress = Progress(label, len(tasks), "finished", every=0, at_once=workers)
    failures: dict[str, Exception] = {}
    with _pool(min(workers, len(tasks))) as pool:
        names = {pool.submit(task): name for name, task in tasks.items()}
        for future in as_completed(names):
            try:
                result = future.result()
            except Exception as error:
                failures[names[future]] = error
                log.error("%s failed: %s", names[future], error)
            else:
                yield result
            progress.advance()
    if failures:
        causes: dict[str, list[str]] = {}
        for name, failure in failures.items():
            causes.setdefault(str(failure) or repr(failure), []).append(name)
        lines = [f"{', '.join(sorted(failed))}: {cause}" for cause, failed in causes.items()]
        first = next(iter(failures.values()))
        kind = InputError if isinstance(first, InputError) else RunError
        raise kind(
            "\n".join([f"{label}: {len(failures)} of {len(tasks)} failed", *lines])
        ) from first


def run_all(label: str, tasks: Mapping[str, Callable[[], object]], workers: int) -> None:
    for _ in each_finished(label, tasks, workers):
        pass
