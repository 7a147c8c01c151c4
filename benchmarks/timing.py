"""Two ways to do the same work, measured in turn."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import median

MATRIX_PRODUCTS = {"aten::mm", "aten::addmm", "aten::bmm", "aten::baddbmm"}
Work = Callable[[], float]  # returns how much it did


@dataclass(frozen=True)
class Row:
    """A measurement of each side for each repeat. The ratio is the first's to the second's."""

    work: str
    unit: str
    first: Sequence[float]
    second: Sequence[float]
    note: str = ""

    def __str__(self) -> str:
        ratios = [a / b for a, b in zip(self.first, self.second, strict=True)]
        sides = (median(side) for side in (self.first, self.second))
        cells = [self.work, f"{median(ratios):.2f}", f"{min(ratios):.2f}–{max(ratios):.2f}"]
        cells += [f"{value:,.{0 if value >= 100 else 1}f}" for value in sides]
        return f"| {' | '.join([*cells, self.unit, self.note])} |"


def heading(first: str, second: str) -> str:
    names = ["Work", "Ratio", "Range", first, second, "Unit", "Note"]
    return f"| {' | '.join(names)} |\n|---|--:|--:|--:|--:|---|---|"


def rate(work: Work) -> float:
    started = time.perf_counter()
    return work() / (time.perf_counter() - started)


def in_turn(
    ours: Callable[[], float], theirs: Callable[[], float], repeats: int
) -> tuple[list[float], list[float]]:
    """Each side's values. They take turns to go first, so that a drift favours neither."""
    values: tuple[list[float], list[float]] = [], []
    for repeat in range(repeats):
        for side in (0, 1) if repeat % 2 == 0 else (1, 0):
            values[side].append((ours, theirs)[side]())
    return values


def rates(ours: Work, theirs: Work, repeats: int) -> tuple[list[float], list[float]]:
    return in_turn(lambda: rate(ours), lambda: rate(theirs), repeats)


def arithmetic_share(work: Work) -> str:
    """The part of the work's time on a CPU that torch spends in matrix products."""
    import torch  # noqa: PLC0415

    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        started = time.perf_counter()
        work()
        seconds = time.perf_counter() - started
    events = (event for event in profile.key_averages() if event.key in MATRIX_PRODUCTS)
    return f"{sum(event.self_cpu_time_total for event in events) / 1e6 / seconds:.0%} arithmetic"
