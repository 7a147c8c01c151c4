"""Progress and time left, as whole lines on the `simor` logger.

Lines, unlike bars, survive worker processes, nested kernels and batch logs. In a notebook they also
go to the cell, as plain text or in a display that is updated in place.
"""

import logging
import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from math import ceil
from typing import Any

log = logging.getLogger("simor")
SECONDS_BETWEEN_LINES = 20.0
LONGEST_SILENCE = 300.0
TICK = {"tick": True}  # marks a line that the next one makes out of date


def kernel_shell() -> Any:
    """IPython's shell, if this process is a notebook's kernel."""
    shell = "IPython" in sys.modules and sys.modules["IPython"].get_ipython()
    return shell if hasattr(shell, "kernel") else None


def terminal() -> int:
    """The stderr that a kernel was started with. What goes to descriptor 2 is red in the cell."""
    try:
        return sys.stderr.fileno()
    except OSError:  # this kernel leaves descriptor 2 alone
        return 2


@contextmanager
def stderr_to_terminal() -> Iterator[None]:
    """Around a notebook that runs another: the inner one's lines would be red in the outer cell."""
    before = os.dup(2)
    try:
        os.dup2(terminal() if kernel_shell() else before, 2)
        yield
    finally:
        os.dup2(before, 2)
        os.close(before)


class Display:
    """One output of the cell, which appears when it is first given something to show."""

    def __init__(self) -> None:
        self.handle: Any = None

    def show(self, text: str, html: str = "") -> None:
        from IPython.display import display  # noqa: PLC0415

        data = {"text/plain": text} | ({"text/html": html} if html else {})
        if self.handle:
            self.handle.update(data, raw=True)
        else:
            self.handle = display(data, raw=True, display_id=True)

    def erase(self, *_: object) -> None:
        if self.handle:
            self.show("")
            self.handle = None


class CellHandler(logging.Handler):
    """Every line goes to the terminal. The cell keeps those that are worth reading afterwards."""

    live: Callable[[str], None] | None = None  # while it is set, it takes all but warnings

    def __init__(self) -> None:
        super().__init__()
        self.ticks = Display()
        kernel_shell().events.register("post_run_cell", self.ticks.erase)

    def emit(self, record: logging.LogRecord) -> None:
        try:
            line = self.format(record)
            self._show(line, record)
            with open(terminal(), "wb", closefd=False) as stream:
                stream.write(f"{line}\n".encode(errors="backslashreplace"))
        except Exception:
            self.handleError(record)

    def _show(self, line: str, record: logging.LogRecord) -> None:
        if CellHandler.live and record.levelno < logging.WARNING:
            self.ticks.erase()
            CellHandler.live(line)
        elif getattr(record, "tick", False):
            self.ticks.show(line)
        else:
            self.ticks.erase()
            print(line, flush=True)


def show_progress() -> None:
    """Send the lines to stderr, and in a notebook to the cell too."""
    if not log.handlers:
        log.addHandler(CellHandler() if kernel_shell() else logging.StreamHandler(sys.__stderr__))
        log.setLevel(logging.INFO)
        log.propagate = False


@contextmanager
def quietly() -> Iterator[None]:
    before, log.disabled = log.disabled, True
    try:
        yield
    finally:
        log.disabled = before


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


class Progress:
    """Counts work done, `at_once` pieces side by side.

    Work that ends within `every` seconds stays silent. Lines grow rarer as it goes on, so that an
    hour of them does not bury a notebook. With `every=0`, each advance has its line.
    """

    def __init__(
        self,
        label: str,
        total: int,
        unit: str,
        every: float = SECONDS_BETWEEN_LINES,
        at_once: int = 1,
        done: int = 0,
    ) -> None:
        self.label, self.total, self.unit = label, total, unit
        self.every, self.at_once = every, at_once
        self.done = self.done_before = done
        self.started = self.last_line = time.monotonic()

    def advance(self, amount: int = 1) -> None:
        self.done += amount
        now = time.monotonic()
        if self.done > self.done_before and now - self.last_line >= self.every:
            self.last_line = now
            self.every = min(1.5 * self.every, LONGEST_SILENCE)
            state = self._state(now - self.started)
            counts = f"{self.done} of {self.total} {self.unit}"
            log.info("%s: %s, %s", self.label, counts, state, extra=TICK)

    def _state(self, spent: float) -> str:
        if self.done >= self.total:
            return f"done in {duration(spent)}"
        counts = (self.done - self.done_before, self.total - self.done_before)
        rounds_done, rounds = (ceil(count / self.at_once) for count in counts)
        if rounds_done == rounds:
            return "the rest under way"
        return f"about {duration(spent * (rounds - rounds_done) / rounds_done)} left"
