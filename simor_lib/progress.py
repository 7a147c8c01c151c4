"""Progress and time left, as whole lines on the `simor` logger.

Lines, unlike bars, survive worker processes, nested kernels and batch logs.
"""

import logging
import sys
import time

log = logging.getLogger("simor")
SECONDS_BETWEEN_LINES = 20.0


def show_progress() -> None:
    """Send the lines to the process's own stderr.

    A kernel copies that stream both to the cell and to the terminal that started papermill,
    whereas `sys.stderr` reaches the cell alone.
    """
    if not log.handlers:
        log.addHandler(logging.StreamHandler(sys.__stderr__))
        log.setLevel(logging.INFO)
        log.propagate = False


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


class Progress:
    """Counts work done. Work that ends within `every` seconds stays silent."""

    def __init__(
        self, label: str, total: int, unit: str, every: float = SECONDS_BETWEEN_LINES
    ) -> None:
        self.label, self.total, self.unit, self.every = label, total, unit, every
        self.done = 0
        self.started = self.last_line = time.monotonic()

    def advance(self, amount: int = 1) -> None:
        self.done += amount
        now = time.monotonic()
        if self.done and now - self.last_line >= self.every:
            self.last_line = now
            spent = now - self.started
            left = spent * (self.total - self.done) / self.done
            state = f"about {duration(left)} left" if left > 0 else f"done in {duration(spent)}"
            log.info("%s: %s of %s %s, %s", self.label, self.done, self.total, self.unit, state)
