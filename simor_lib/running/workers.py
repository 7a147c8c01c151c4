"""Independent pieces of work, spread over this machine's cores and GPUs."""

import logging
import multiprocessing
import os
import pickle
import signal
import sys
import tempfile
import threading
import traceback
from collections import deque
from collections.abc import Callable, Generator, Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from functools import lru_cache, partial
from itertools import cycle
from logging.handlers import QueueHandler
from multiprocessing import forkserver, resource_tracker
from multiprocessing.connection import Connection
from multiprocessing.context import BaseContext
from types import ModuleType
from typing import Any, TypeVar

import cloudpickle

from simor_lib.base.errors import InputError, RunError, describe
from simor_lib.base.machine import signal_blocked, visible_gpus
from simor_lib.base.progress import kernel_shell, log, show_progress

Result = TypeVar("Result")

# By default glibc hands each large tensor back to the system, and every step pays to fault it in
# again. Other C libraries ignore these.
ALLOCATOR = {"MALLOC_MMAP_THRESHOLD_": str(2**25), "MALLOC_TRIM_THRESHOLD_": str(2**27)}
# What a training imports takes seconds, so a server imports it once, and workers are its forks.
PRELOADED = ["simor_lib.engines.torch_engine", "simor_lib.study.runs", "torch._dynamo"]
LONGEST_TMPDIR = 70  # bytes; the server's socket is under it, and a socket's path has 108
KILLED = "its process was killed, perhaps for want of memory"
SECONDS_BETWEEN_LOOKS = 0.5
UNSENDABLE = "a function uses something that cannot be copied to a worker"


def _reduce_cached(function: Any) -> str | tuple[Any, ...]:
    """cloudpickle sends a `@cache` function by name, and a worker has no cell to find it in."""
    if function.__module__ == "__main__" or "<locals>" in function.__qualname__:
        return _cached, (function.__wrapped__, function.cache_parameters())
    return function.__qualname__


def _cached(function: Callable[..., Any], parameters: dict[str, Any]) -> Callable[..., Any]:
    return lru_cache(**parameters)(function)


cloudpickle.Pickler.dispatch_table[type(lru_cache(len))] = _reduce_cached


def _perform(task: bytes) -> tuple[bytes, str]:
    """The result, or the error and its traceback. Either may be of a class from a cell."""
    try:
        return cloudpickle.dumps(pickle.loads(task)()), ""
    except Exception as error:
        try:
            pickle.loads(sent := cloudpickle.dumps(error))
        except Exception:
            sent = pickle.dumps(RunError(describe(error)))
        return sent, "".join(traceback.format_exception(error))


class _Relay(QueueHandler):
    """A worker's stderr is red in a notebook's cell, so the kernel says its lines for it."""

    queue: Any

    def enqueue(self, record: logging.LogRecord) -> None:
        self.queue.send(record)


def _start_worker(
    lifeline: Connection, talkative: bool, relay: Connection | None, environment: dict[str, str]
) -> None:
    def leave_with_parent() -> None:
        lifeline.poll(None)  # returns once the parent closes its end, or dies
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=leave_with_parent, daemon=True).start()
    os.environ.clear()  # the server's may be out of date
    os.environ.update(environment, MPLBACKEND="agg")  # a kernel's own backend needs that kernel
    if talkative:
        show_progress()
    if relay:
        log.handlers = [_Relay(relay)]  # type: ignore[arg-type]


def _context(has_gpus: bool) -> BaseContext:
    """A fork cannot use CUDA if its parent has touched it, and only on Linux is it safe at all."""
    if has_gpus or sys.platform != "linux" or len(tempfile.gettempdirb()) > LONGEST_TMPDIR:
        return multiprocessing.get_context("spawn")
    multiprocessing.set_forkserver_preload(PRELOADED)
    return multiprocessing.get_context("forkserver")


@contextmanager
def _spawning() -> Iterator[None]:
    """A new worker must not run the user's script again, nor hear Ctrl-C before it ignores it.

    The server must import from where this process does, and not from the working directory.
    """
    main, before = sys.modules["__main__"], dict(os.environ)
    paths = {"PYTHONPATH": os.pathsep.join(map(str, sys.path)), "PYTHONSAFEPATH": "1"}
    try:
        sys.modules["__main__"] = ModuleType("__main__")
        os.environ.update(ALLOCATOR | before | paths)
        with signal_blocked("SIGINT"):
            yield
    finally:
        sys.modules["__main__"] = main
        for name in os.environ.keys() - before.keys():
            del os.environ[name]
        os.environ.update(before)


def warm_up() -> None:
    """Start the workers' server, if they have one, so that it imports while this process plans."""
    if _context(bool(visible_gpus())).get_start_method() == "forkserver":
        resource_tracker.ensure_running()  # first, as its start lets Ctrl-C through again
        with _spawning():
            forkserver.ensure_running()


class Slot:
    """A process that does one task at a time. If it dies, the next task gets a new one."""

    def __init__(self, lifeline: Connection, context: BaseContext, gpu: str | None) -> None:
        self.heard, self.said = multiprocessing.Pipe(duplex=False)
        relay = self.said if kernel_shell() else None
        environment = ALLOCATOR | os.environ | ({"CUDA_VISIBLE_DEVICES": gpu} if gpu else {})
        arguments = (lifeline, bool(log.handlers), relay, environment)
        self._pool = partial(ProcessPoolExecutor, 1, context, _start_worker, arguments)
        self.pool = self._pool()

    def pass_lines_on(self) -> None:
        while self.heard.poll():
            if log.isEnabledFor((record := self.heard.recv()).levelno):
                log.handle(record)

    def submit(self, task: Callable[[], object]) -> Future[tuple[bytes, str]]:
        try:
            sent = cloudpickle.dumps(task)
        except Exception as error:
            refused: Future[tuple[bytes, str]] = Future()
            refused.set_exception(InputError(f"{UNSENDABLE} ({describe(error)})"))
            return refused
        with _spawning():
            try:
                return self.pool.submit(_perform, sent)
            except BrokenProcessPool:
                self.pool = self._pool()
                return self.pool.submit(_perform, sent)


@contextmanager
def _slots(count: int) -> Iterator[list[Slot]]:
    """Slots take the GPUs in turn."""
    their_end, our_end = multiprocessing.Pipe(duplex=False)
    gpus = visible_gpus()
    turns = cycle(gpus if len(gpus) > 1 else [None])
    slots = [Slot(their_end, _context(bool(gpus)), next(turns)) for _ in range(count)]
    try:
        yield slots
        for slot in slots:
            slot.pool.shutdown()
    finally:
        our_end.close()
        for slot in slots:
            slot.pool.shutdown(cancel_futures=True)


def _outcome(future: Future[tuple[bytes, str]]) -> Any:
    try:
        sent, trace = future.result()
        outcome = pickle.loads(sent)
    except BrokenProcessPool:
        return RunError(KILLED)
    except Exception as error:
        return error
    if trace:
        outcome.__cause__ = RunError(f"in the worker:\n{trace}")
    return outcome


def outcomes(
    tasks: Mapping[str, Callable[[], Result]],
    workers: int,
    meanwhile: Callable[[], None] = lambda: None,
) -> Generator[tuple[str, Result | Exception], None, None]:
    """Each task's name, with its result or its error, as it ends."""
    waiting = deque(tasks)
    running: dict[Future[tuple[bytes, str]], tuple[str, Slot]] = {}

    def fill(slot: Slot) -> None:
        if waiting:
            name = waiting.popleft()
            running[slot.submit(tasks[name])] = (name, slot)

    with _slots(min(workers, len(tasks))) as slots:
        for slot in slots:
            fill(slot)
        while running:
            done, _ = wait(running, SECONDS_BETWEEN_LOOKS, FIRST_COMPLETED)
            for slot in slots:
                slot.pass_lines_on()
            meanwhile()
            for future in done:
                name, slot = running.pop(future)
                fill(slot)
                yield name, _outcome(future)


def in_worker(task: Callable[[], Result]) -> Result:
    """Do one task in a process like those of the runs."""
    ((_, outcome),) = outcomes({"": task}, 1)
    if isinstance(outcome, Exception):
        raise outcome
    return outcome
