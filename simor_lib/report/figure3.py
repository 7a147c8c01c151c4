"""Figure 3: score against steps for each factor, and the tables that go with it."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import mean
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from simor_lib.records import Record
from simor_lib.report.formats import Table
from simor_lib.report.results import seeds_in_words
from simor_lib.report.style import COLOURS, panels
from simor_lib.scoring.queries import MatchLevel

SPLITS = {"held_out": "Held out of train", "dev": "Dev", "test": "Test"}
MATCHES: dict[MatchLevel, str] = {
    "text": "exact text",
    "order": "up to clause order",
    "renaming": "up to order and renaming",
}
AUGMENTATIONS = {"order": "clause orders", "renaming": "variable renamings"}


@dataclass(frozen=True)
class Reading:
    """How curves are read: the score, the moving average's window, and the levels to reach."""

    match: MatchLevel
    smoothing: int
    thresholds: Sequence[float]


@dataclass(frozen=True)
class Arm:
    """One factor's runs: one for each seed."""

    factor: int
    records: list[Record]

    @property
    def original_share(self) -> float:
        return self.records[0].facts["original_share"]

    @property
    def passes(self) -> float:
        return mean(r.counts["pairs_seen"] / r.facts["pairs"] for r in self.records)

    def final(self, split: str, match: str) -> float:
        return mean(r.score(split, f"match_{match}").value for r in self.records)

    def curve(self, split: str, match: str) -> "pd.Series[float]":
        """The seeds' mean score, by step."""
        wanted = (split, f"match_{match}")
        own = [{row[0]: row[3] for row in r.curve if row[1:3] == wanted} for r in self.records]
        return pd.DataFrame(own).mean()

    def smoothed(self, split: str, reading: Reading) -> "pd.Series[float]":
        """The window ends at its step, so a threshold is never reached on later scores."""
        return self.curve(split, reading.match).rolling(reading.smoothing, min_periods=1).mean()

    def steps_to(self, threshold: float, split: str, reading: Reading) -> int | None:
        curve = self.smoothed(split, reading).round(6)
        reached = curve.index[curve >= threshold]
        return int(reached[0]) if len(reached) else None


def comparisons(records: Sequence[Record]) -> dict[str, list[Arm]]:
    """The arms of each data split and augmentation, under a heading that names both."""
    found: dict[str, dict[int, list[Record]]] = {}
    for record in records:
        data = record.data[:1].upper() + record.data[1:]
        heading = f"{data}, {AUGMENTATIONS[record.levels['augmentation']]}"
        found.setdefault(heading, {}).setdefault(record.levels["factor"], []).append(record)
    return {name: [Arm(*arm) for arm in sorted(arms.items())] for name, arms in found.items()}


def _method(groups: dict[str, list[Arm]], reading: Reading) -> str:
    seeds = seeds_in_words([len(arm.records) for arms in groups.values() for arm in arms], "factor")
    return f"Match {MATCHES[reading.match]}, moving average of {reading.smoothing}. {seeds}."


def _draw(ax: Axes, arms: list[Arm], split: str, reading: Reading) -> None:
    for number, arm in enumerate(arms):
        colour, smooth = COLOURS[number % len(COLOURS)], arm.smoothed(split, reading)
        label = f"×{arm.factor}: {arm.original_share:.0%} original order, {arm.passes:.2g} passes"
        if arm.records[0].levels["augmentation"] != "order":
            label = label.replace("original order", "original names")
        ax.plot(arm.curve(split, reading.match), color=colour, alpha=0.25, linewidth=0.8)
        ax.plot(smooth, color=colour, label=label)
        crossings = {arm.steps_to(level, split, reading) for level in reading.thresholds}
        ax.plot(smooth[smooth.index.isin(crossings)], "o", color=colour, markersize=4)
    top = min(max(ax.get_ylim()[1], 1.1 * min(reading.thresholds)), 102)
    for level in reading.thresholds:
        ax.axhline(level, color="0.6", linestyle=":", linewidth=0.8, zorder=0)
    first = arms[0].records[0]
    items = min(first.parameters["curve_size"], first.score(split, "match_order").items)
    ax.set(xlabel="Training steps", xlim=(0, None), ylim=(0, top))
    ax.set_title(f"{SPLITS[split]}, {items:,} questions", fontsize="medium")


def figure3(records: Sequence[Record], reading: Reading) -> Figure:
    groups = comparisons(records)
    title = f"Figure 3. {'; '.join(groups)}\n{_method(groups, reading)}"
    title += " Dots: the first step past each dotted threshold."
    figure, rows = panels(title, len(groups), len(SPLITS), (4.2, 4.4))
    for axes, (heading, arms) in zip(rows, groups.items(), strict=True):
        for ax, split in zip(axes, SPLITS, strict=True):
            _draw(ax, arms, split, reading)
        top = max(ax.get_ylim()[1] for ax in axes[1:])
        for ax in axes[1:]:  # dev and test are alike, so they get one scale
            ax.set_ylim(0, top)
        axes[0].set_ylabel(f"{heading}\n" * (len(groups) > 1) + "Queries right (%)")
        axes[1].legend(loc="upper center", bbox_to_anchor=(0.5, -0.17), frameon=False)
    return figure


def thresholds_table(records: Sequence[Record], reading: Reading) -> Table:
    groups, blocks = comparisons(records), {}
    data: list[dict[str, Any]] = []
    for heading, arms in groups.items():
        rows = []
        for split, name in SPLITS.items():
            for level in sorted(reading.thresholds):
                steps = [arm.steps_to(level, split, reading) for arm in arms]
                rows.append(
                    [name, f"{level:g}%", *(f"{s:,}" if s else "not reached" for s in steps)]
                )
                data += [
                    {"data": heading, "split": split, "threshold": level, "factor": arm.factor}
                    | {"reached": bool(step), "step": step}
                    for arm, step in zip(arms, steps, strict=True)
                ]
        columns = ["Scored on", "Threshold", *(f"×{arm.factor}" for arm in arms)]
        blocks[heading] = pd.DataFrame(rows, columns=columns)
    notes = [
        _method(groups, reading),
        "Published, for a larger model on the paper's own split of CFQ: "
        "×100 reaches 42% on test about 10 times sooner than ×1, and ends higher.",
    ]
    frame = pd.DataFrame(data).astype({"step": "Int64"})
    return Table("Figure 3: training steps to reach each threshold", blocks, notes, frame)


def scores_table(records: Sequence[Record]) -> Table:
    groups, blocks, notes = comparisons(records), {}, []
    data: list[dict[str, Any]] = []
    for heading, arms in groups.items():
        first = arms[0].records[0]
        rows = [
            ["Targets as originally written", *(f"{arm.original_share:.1%}" for arm in arms)],
            ["Passes over the augmented pairs", *(f"{arm.passes:.3g}" for arm in arms)],
            ["Seeds", *(str(len(arm.records)) for arm in arms)],
        ]
        for split, name in SPLITS.items():
            items = first.score(split, "match_order").items
            for match, words in MATCHES.items():
                scores = (f"{arm.final(split, match):.1f}" for arm in arms)
                rows.append([f"{name} ({items:,}), {words}", *scores])
        blocks[heading] = pd.DataFrame(rows, columns=["Factor", *(f"×{a.factor}" for a in arms)])
        notes.append(
            f"{heading}: the model after {first.kept_step:,} steps on "
            f"{first.facts['questions']:,.0f} pairs. Of the test pairs, "
            f"{first.facts['test_questions_in_train']:.1f}% have their question in train, and "
            f"{first.facts['test_queries_in_train']:.1f}% their query."
        )
        data += [
            {"data": heading, "factor": arm.factor, "seeds": len(arm.records)}
            | {"original_share": arm.original_share, "passes": arm.passes}
            | {f"{split}_{match}": arm.final(split, match) for split in SPLITS for match in MATCHES}
            for arm in arms
        ]
    title = "Figure 3: percentage of queries right at the end of training"
    return Table(title, blocks, notes, pd.DataFrame(data).round(4))
