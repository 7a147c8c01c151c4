"""The table of verdicts: each claim, the published figure, and ours with its intervals."""

from collections.abc import Callable, Sequence
from math import inf, isnan, nan
from typing import Any

import pandas as pd

from simor_lib.metrics.intervals import Difference
from simor_lib.show.formats import Table, extent, listed
from simor_lib.study.claims import FEWEST_SEEDS, Family
from simor_lib.study.effects import BOTH, Effect

Judged = Sequence[tuple[Family, Sequence[Effect]]]

# By whether the two kinds of interval stand apart: each interval's heading, and the start of the
# names of its columns.
COVERED = {
    True: {"seeds": ("Over seeds", "seeds_"), "items": ("Over items", "items_")},
    False: {BOTH: ("Interval", "")},
}
SCOPE = (
    "Each verdict is of the model, data and steps in its heading. It may not hold with other "
    "sizes, settings or test sets."
)
SIZE_OPEN = "Where the size is still open, there is an effect, but it may be too small to matter."
NOTES = {
    True: [
        "A claim fails if its intervals lie wholly below the least effect that matters, and "
        "otherwise holds if they lie wholly above no effect, or above the level that it claims. "
        f"Both intervals must agree, and there are none with fewer than {FEWEST_SEEDS} seeds.",
        "The t interval over seeds holds the test items fixed. The paired bootstrap over items "
        "holds the seeds fixed. Each block's intervals of one kind hold together at 95%, by "
        "Bonferroni's correction. Effects are in points, and a gain in TER is a fall.",
    ],
    False: [
        "A claim fails if its interval lies wholly below the least effect that matters, and "
        "otherwise holds if it lies wholly above no effect, or above the level that it claims. "
        f"There is none with fewer than {FEWEST_SEEDS} seeds, or if no arm has learnt the task.",
        "An interval covers seeds and test items; for a threshold, seeds alone. The intervals hold "
        "together at 95%, by Bonferroni's correction. A gain in TER is a fall.",
    ],
}


def number(effect: Effect, value: float) -> str:
    claim = effect.claim
    if claim.threshold is not None:
        return f"{value:.2f}×"
    digits = effect.records[0].score(*claim.ahead[0][1:3]).scale.digits(value)
    return f"{round(value, digits) + 0.0:{'+' * (not claim.is_level)}.{digits}f}"


def span(effect: Effect, interval: Difference) -> str:
    if interval.high == inf:
        return f"{number(effect, interval.low)} or more"
    return f"{number(effect, interval.low)} to {number(effect, interval.high)}"


def measured(effect: Effect) -> str:
    if isnan(effect.value):
        return "not reached" if effect.records else "not run"
    return f"{effect.bound} {number(effect, effect.value)}".lstrip()


def widest(effect: Effect) -> Difference | None:
    return max(effect.intervals.values(), key=lambda one: one.high - one.low, default=None)


def data_of(effects: Sequence[Effect]) -> str:
    return listed(record.data for effect in effects for record in effect.records)


def _row(effect: Effect, apart: bool) -> list[str]:
    claim, found = effect.claim, effect.intervals
    ends = (span(effect, found[name]) if name in found else "" for name in COVERED[apart])
    matters = f"{claim.smallest:g}{'×' * (claim.threshold is not None)}"
    seeds = str(effect.seeds or "")
    verdict = effect.verdict + ", size open" * effect.is_size_open
    return [verdict, claim.text, measured(effect), *ends, matters, seeds, claim.published]


def _data(effect: Effect, apart: bool) -> dict[str, Any]:
    row = {"claim": effect.claim.text, "published": effect.claim.published, "ours": effect.value}
    for name, (_, start) in COVERED[apart].items():
        _, row[f"{start}low"], row[f"{start}high"] = effect.intervals.get(name, (nan, nan, nan))
    return row | {
        "matters": effect.claim.smallest,
        "seeds": effect.seeds,
        "verdict": effect.verdict,
    }


def _setting(effects: Sequence[Effect]) -> str:
    records, data = [record for effect in effects for record in effect.records], data_of(effects)
    sizes = extent((r.counts["model_parameters"] / 1e6 for r in records), ".2g")
    steps = extent((r.parameters["steps"] for r in records), ",")
    if any(r.curve and r.curve[-1][0] < r.parameters["steps"] for r in records):
        steps = f"at most {steps}"
    return f"{data[:1].upper()}{data[1:]}; {sizes} million parameters, {steps} steps"


def table(judged: Judged, asked: Callable[[str], str] = "Under test: {}.".format) -> Table:
    """`asked` words a family's title for people, who would take a bare claim for a finding."""
    rows: dict[str, list[list[str]]] = {}
    data, apart = [], all(family.apart for family, _ in judged)
    for family, effects in judged:
        setting = _setting(effects)
        lead = "" if family.title == data_of(effects) else f"{asked(family.title)} "
        rows.setdefault(lead + setting, []).extend(_row(e, apart) for e in effects)
        data += [
            {"block": f"{family.title}. {setting}"} | _data(effect, apart) for effect in effects
        ]
    headings = (heading for heading, _ in COVERED[apart].values())
    columns = ["Verdict", "Claim", "Ours", *headings, "Matters", "Seeds", "Published"]
    cited = any(effect.claim.published for _, effects in judged for effect in effects)
    shown = columns if cited else columns[:-1]
    blocks = {caption: pd.DataFrame(own, columns=columns)[shown] for caption, own in rows.items()}
    is_open = any(effect.is_size_open for _, effects in judged for effect in effects)
    return Table(
        "Verdicts",
        blocks,
        [SCOPE, *NOTES[apart], *[SIZE_OPEN] * is_open],
        pd.DataFrame(data).round(3),
    )
