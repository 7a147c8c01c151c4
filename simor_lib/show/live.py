"""Runs under way, in a notebook's cell: a bar, and small plots of their loss and score.

A plot is SVG written here. matplotlib would take a core from training at every redraw.
"""

import math
import time
from base64 import b64encode
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from html import escape

from simor_lib.base.progress import CellHandler, Display, duration, kernel_shell

Point = tuple[int, str, str, float]  # step, split, metric, value
Poll = Callable[[], tuple[int, int, list[Point]]]  # steps done, steps in all, the curve so far
Line = list[tuple[int, float]]  # its latest point first

SECONDS_BETWEEN_POLLS = 2.0
SHARE_OF_A_CORE = 0.02  # the most that polling may take, however many tasks there are
COLOURS = ("#0173b2", "#de8f05", "#029e73", "#d55e00", "#cc78bc", "#ca9161", "#fbafe4", "#949494")
MOST_RUNS, MOST_POINTS = 24, 100
LEFT, RIGHT, TOP, BOTTOM = 50, 410, 10, 150  # the axes, in pixels


def _text(text: str) -> str:
    """The classes keep MathJax, new and old, from what stands between two dollar signs."""
    return f'<span class="mathjax_ignore tex2jax_ignore">{escape(text)}</span>'


def _latest(
    curves: Mapping[str, Sequence[Point]], plotted: tuple[str, str]
) -> dict[str, list[Line]]:
    """Collect by arm the lines of as many of the latest runs as there is room for."""
    arms: dict[str, list[Line]] = {}
    for name in reversed(list(curves)[-MOST_RUNS:]):
        arm = name.rpartition(" seed")[0] or name
        line = [(p[0], p[3]) for p in curves[name] if p[1:3] == plotted and math.isfinite(p[3])]
        if line and (arm in arms or len(arms) < len(COLOURS)):
            arms.setdefault(arm, []).append(line[:: -math.ceil(len(line) / MOST_POINTS)])
    in_order = dict.fromkeys(name.rpartition(" seed")[0] or name for name in curves)
    return {arm: arms[arm] for arm in in_order if arm in arms}


def _svg(arms: Mapping[str, list[Line]], steps: int) -> str:
    points = [point for lines in arms.values() for line in lines for point in line]
    steps = max(steps, 1, *(step for step, _ in points))
    low, high = min(0, *(value for _, value in points)), max(value for _, value in points)
    high = high if high > low else low + 1

    def place(step: int, value: float) -> str:
        x, y = step / steps, (value - low) / (high - low)
        return f"{LEFT + x * (RIGHT - LEFT):.0f},{BOTTOM - y * (BOTTOM - TOP):.0f}"

    labels = [
        (LEFT - 6, TOP + 4, "end", f"{high:.3g}"),
        (LEFT - 6, BOTTOM + 4, "end", f"{low:.3g}"),
        (LEFT, BOTTOM + 18, "start", "0"),
        ((LEFT + RIGHT) // 2, BOTTOM + 18, "middle", "step"),
        (RIGHT, BOTTOM + 18, "end", f"{steps:,}"),
    ]
    parts = [f'<path d="M{LEFT},{TOP}V{BOTTOM}H{RIGHT}" fill="none" stroke="gray"/>']
    parts += [f'<text x="{x}" y="{y}" text-anchor="{at}">{s}</text>' for x, y, at, s in labels]
    for colour, lines in zip(COLOURS, arms.values(), strict=False):
        pen = f'fill="none" stroke="{colour}" stroke-linecap="round"'
        for line in lines:
            path = " ".join(place(*point) for point in line)
            parts.append(f'<polyline points="{path}" stroke-width="1.5" {pen}/>')
            parts.append(f'<path d="M{place(*line[0])}h0" stroke-width="6" {pen}/>')
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{RIGHT + 10}" height="{BOTTOM + 24}" '
        f'font-family="sans-serif" font-size="12" fill="gray">{"".join(parts)}</svg>'
    )


def _picture(curves: Mapping[str, Sequence[Point]], steps: int, plotted: tuple[str, str]) -> str:
    if not (arms := _latest(curves, plotted)):
        return ""
    title = "{1} on {0}".format(*plotted)
    latest = ((arm, *lines[0][0]) for arm, lines in arms.items())
    now = "; ".join(f"{arm}: {value:.3g} at step {step}" for arm, step, value in latest)
    image = b64encode(_svg(arms, steps).encode()).decode()
    legend = "".join(
        f'<div><span style="color:{colour}">●</span> {_text(arm)}</div>'
        for colour, arm in zip(COLOURS, arms, strict=False)
    )
    return (
        f'<div style="margin-top:8px">{_text(title)}</div>'
        '<div style="display:flex;flex-wrap:wrap;gap:12px;align-items:flex-start">'
        f'<img alt="{escape(f"Curves of {title}. {now}")}" src="data:image/svg+xml;base64,{image}">'
        f"<div>{legend}</div></div>"
    )


def plot(curves: Mapping[str, Sequence[Point]], steps: int) -> str:
    """Plot the last run's score and then its loss, beside the earlier runs', as HTML."""
    plotted = {point[1:3] for point in next(reversed([*curves.values()]), ())}
    in_order = sorted(plotted, key=lambda one: (one[1] == "loss", one))
    return "".join(_picture(curves, steps, one) for one in in_order)


def panel(share: float, state: str, picture: str, line: str) -> str:
    return (
        f'<div><div><progress value="{share:.3f}" max="1"></progress> {_text(state)}</div>'
        f'{picture}<div style="color:gray">{_text(line)}</div></div>'
    )


class Watch:
    """Shows how the tasks stand, in one display of a notebook's cell. Elsewhere it does nothing."""

    def __init__(self, label: str, tasks: Mapping[str, Poll | None]) -> None:
        self.label, self.display = label, Display() if kernel_shell() else None
        self.polled = {name: poll for name, poll in tasks.items() if poll}
        self.shares = dict.fromkeys(tasks, 0.0)
        self.curves: dict[str, list[Point]] = {}
        self.total, self.finished, self.steps = len(tasks), 0, 0
        self.line, self.cost = "", 0.0
        self.drawn: object = None
        self.started = self.next_poll = time.monotonic()
        self.at_first: dict[str, float] = {}  # a task may go on from a checkpoint

    @property
    def counts(self) -> str:
        failed = self.total - len(self.shares)
        counts = f"{self.label}: {self.finished} of {self.total} finished"
        return f"{counts}, {failed} failed" if failed else counts

    @contextmanager
    def shown(self) -> Iterator[None]:
        """Afterwards only the counts are left, so that a saved notebook does not vary."""
        before, CellHandler.live = CellHandler.live, self._hear
        try:
            self.look()
            yield
        finally:
            CellHandler.live = before
            if self.display:
                self.display.show(self.counts)

    def _hear(self, line: str) -> None:
        if not line.startswith(f"{self.label}: "):  # the bar says that
            self.line = line

    def _poll(self, name: str) -> None:
        with suppress(Exception):  # no run is lost for the sake of a picture
            done, steps, points = self.polled[name]()
            self.shares[name] = max(self.shares[name], min(done / steps, 1))
            if points:
                self.curves[name], self.steps = list(points), max(self.steps, steps)

    def end(self, name: str, failed: bool) -> None:
        if self.display and name in self.polled:
            self._poll(name)
            del self.polled[name]
        if failed:
            del self.shares[name]
        else:
            self.shares[name], self.finished = 1, self.finished + 1

    def look(self) -> None:
        if not self.display or (now := time.monotonic()) < self.next_poll:
            return
        for name in self.polled:
            self._poll(name)
        self.at_first = self.at_first or dict(self.shares)
        done = sum(self.shares.values())
        left = len(self.shares) - done
        gained = sum(share - self.at_first[name] for name, share in self.shares.items())
        picture = plot(self.curves, self.steps)
        if (state := (done, self.counts, picture, self.line)) != self.drawn:
            self.drawn, said = state, self.counts
            if gained > 0 and left > 0:
                said += f", about {duration((now - self.started) * left / gained)} left"
            share = 1 - left / self.total
            self.display.show(said, panel(share, said, picture, self.line))
        before, self.cost = self.cost, time.monotonic() - now
        usual = min(before, self.cost)  # one slow poll, as for an import, is no reason to wait
        self.next_poll = now + max(SECONDS_BETWEEN_POLLS, usual / SHARE_OF_A_CORE)
