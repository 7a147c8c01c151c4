"""The errors that a user is meant to read."""

import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

# How torch says it, on a GPU, on Linux and macOS, and on Windows.
_NO_MEMORY = re.compile("out of memory|can't allocate memory|not enough memory")
STOPPED = "Stopped. Run the cell again to go on from the last checkpoints."


class _Readable(Exception):
    def _render_traceback_(self) -> list[str]:
        """What IPython shows in place of the traceback."""
        return [f"{type(self).__name__}: {self}"]


class InputError(_Readable, ValueError):
    """A file, a parameter or an argument is wrong. The message says which, where and why."""


class RunError(_Readable, RuntimeError):
    """Work that was asked for correctly did not finish."""


@contextmanager
def interruptible() -> Iterator[None]:
    """In a notebook, an interrupt of this block, or of the function that it decorates, is one line.

    The error keeps its class: notebooks' runners go by its name, and Python exits with 130 for
    no subclass.
    """
    try:
        yield
    except KeyboardInterrupt as interrupt:
        vars(interrupt)["_render_traceback_"] = lambda: [STOPPED]
        raise


def describe(error: BaseException) -> str:
    """Our own errors say all in their message. Others need their kind too."""
    ours = isinstance(error, InputError | RunError)
    return str(error) if ours else f"{type(error).__name__}: {error}"


def file_problem(error: Exception) -> str:
    """Why a file could not be read. For a missing one, this names the folder that was searched."""
    if isinstance(error, FileNotFoundError) and error.filename:
        return f"{error.strerror}. Looked in {Path(error.filename).absolute().parent}"
    return getattr(error, "strerror", None) or describe(error)


def require_finite(loss: float, step: int) -> None:
    if not math.isfinite(loss):
        raise RunError(f"the loss is {loss} by step {step}: lower the learning rate")


def batch_advice(prefix: str) -> str:
    return f"lower {prefix}batch_size, and raise {prefix}accumulate to match"


@contextmanager
def if_memory_runs_out(advice: str) -> Iterator[None]:
    """Turn running out of memory into an error that names the parameter to lower."""
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        if isinstance(error, MemoryError) or _NO_MEMORY.search(str(error)):
            raise RunError(f"Memory ran out: {advice}. Fewer workers also need less.") from error
        raise
