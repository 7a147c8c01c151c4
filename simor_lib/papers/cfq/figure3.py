"""Figure 3: score against steps for each factor, and the tables that go with it."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import mean, stdev
from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from simor_lib.metrics.intervals import over_seeds
from simor_lib.metrics.queries import MatchLevel
from simor_lib.show.colours import COLOURS
from simor_lib.show.formats import Table
from simor_lib.show.style import Plot, panels
from simor_lib.study.curves import first_past, seed_curves
from simor_lib.study.frames import mean_and_spread, seeds_in_words
from simor_lib.study.records import Record

SPLITS = {"seen": "Seen in training", "held_out": "Held out of train", "dev": "Dev", "test": "Test"}
MATCHES: dict[MatchLevel, str] = {
    "text": "exact text",
    "order": "up to clause order",
    "renaming": "up to order and renaming",
}
SPREAD = "A ± is the seeds' standard deviation."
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

    @property
    def splits(self) -> dict[str, str]:
        return {s: name for s, name in SPLITS.items() if self.records[0].has(s, "match_order")}

    def finals(self, split: str, match: str) -> list[float]:
        return [record.score(split, f"match_{match}").value for record in self.records]

    def smoothed(self, split: str, reading: Reading) -> pd.DataFrame:
        return seed_curves(self.records, split, f"match_{reading.match}", reading.smoothing)

    def steps_to(self, threshold: float, split: str, reading: Reading) -> list[int]:
        """For each seed that reaches it."""
        curves = self.smoothed(split, reading)
        return list(filter(None, (first_past(curves[seed], threshold) for seed in curves)))


def is_shown(record: Record) -> bool:
    """Controls, and stored runs on a cut `size` of training set, have a table of their own."""
    return record.levels["augmentation"] in AUGMENTATIONS and "size" not in record.levels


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
        colour, curves = COLOURS[number % len(COLOURS)], arm.smoothed(split, reading)
        label = f"×{arm.factor}: {arm.original_share:.0%} original order, {arm.passes:.2g} passes"
        if arm.records[0].levels["augmentation"] != "order":
            label = label.replace("original order", "original names")
        bands = [over_seeds([seeds], 0.95).within(0, 100) for seeds in curves.to_numpy()]
        smooth, low, high = (pd.Series(line, curves.index) for line in zip(*bands, strict=True))
        ax.fill_between(curves.index, low, high, color=colour, alpha=0.2, lw=0)
        ax.plot(smooth, color=colour, label=label)
        crossings = {first_past(smooth, level) for level in reading.thresholds}
        ax.plot(smooth[smooth.index.isin(crossings)], "o", color=colour, markersize=4)
    top = min(max(ax.get_ylim()[1], 1.1 * min(reading.thresholds)), 102)
    for level in reading.thresholds:
        ax.axhline(level, color="0.6", linestyle=":", linewidth=0.8, zorder=0)
    first = arms[0].records[0]
    items = min(first.parameters["curve_size"], first.score(split, "match_order").items)
    ax.set(xlabel="Training steps", xlim=(0, None), ylim=(0, top))
    ax.set_title(f"{SPLITS[split]}, {items:,} questions", fontsize="medium")


def _ends(heading: str, arms: list[Arm], reading: Reading) -> str:
    ends = []
    for split, name in arms[0].splits.items():
        lasts = (f"×{a.factor} {a.smoothed(split, reading).iloc[-1].mean():.0f}%" for a in arms)
        ends.append(f"{name.lower()}, {', '.join(lasts)}")
    return f"{heading}: queries right against training steps. The curves end at: {'; '.join(ends)}."


def figure3(records: Sequence[Record], reading: Reading) -> Plot:
    groups = comparisons(records)
    title = f"Figure 3. {'; '.join(groups)}\n{_method(groups, reading)}"
    title += " Dots: the first step past each dotted threshold."
    if len(records) > sum(map(len, groups.values())):
        title += "\nBands: the 95% t interval over seeds, at each step."
    splits = next(iter(groups.values()))[0].splits
    figure, rows = panels(title, len(groups), len(splits), (12.6 / len(splits), 4.4))
    figure.alt = " ".join(_ends(*group, reading) for group in groups.items())
    for axes, (heading, arms) in zip(rows, groups.items(), strict=True):
        for ax, split in zip(axes, splits, strict=True):
            _draw(ax, arms, split, reading)
        top = max(ax.get_ylim()[1] for ax in axes[-2:])
        for ax in axes[-2:]:  # dev and test are alike, so they get one scale
            ax.set_ylim(0, top)
        axes[0].set_ylabel(f"{heading}\n" * (len(groups) > 1) + "Queries right (%)")
        axes[1].legend(loc="upper center", bbox_to_anchor=(0.5, -0.17), frameon=False)
    return figure


def _steps_data(arm: Arm, steps: list[int]) -> dict[str, Any]:
    reached = len(steps) == len(arm.records)
    return {
        "factor": arm.factor,
        "reached": reached,
        "step": round(mean(steps)) if reached else None,
        "step_sd": round(stdev(steps)) if reached and len(steps) > 1 else None,
        "seeds_reached": len(steps),
    }


def _steps_text(arm: Arm, steps: list[int]) -> str:
    own, seeds = _steps_data(arm, steps), len(arm.records)
    if not own["reached"]:
        return f"not reached by {seeds - len(steps)} of {seeds}" if steps else "not reached"
    return f"{own['step']:,}" + (f" ± {own['step_sd']:,}" if seeds > 1 else "")


def thresholds_table(records: Sequence[Record], reading: Reading) -> Table:
    groups, blocks = comparisons(records), {}
    data: list[dict[str, Any]] = []
    for heading, arms in groups.items():
        rows = []
        for split, name in arms[0].splits.items():
            for level in sorted(reading.thresholds):
                found = [(arm, arm.steps_to(level, split, reading)) for arm in arms]
                rows.append([name, f"{level:g}%", *(_steps_text(*both) for both in found)])
                where = {"data": heading, "split": split, "threshold": level}
                data += [where | _steps_data(*both) for both in found]
        columns = ["Scored on", "Threshold", *(f"×{arm.factor}" for arm in arms)]
        blocks[heading] = pd.DataFrame(rows, columns=columns)
    notes = [
        f"{_method(groups, reading)} {SPREAD}",
        "Published, for the paper's own model and split of CFQ: "
        "×100 reaches 42% on test about 10 times sooner than ×1, and ends higher.",
    ]
    frame = pd.DataFrame(data).astype({"step": "Int64", "step_sd": "Int64"})
    return Table("Figure 3: training steps to reach each threshold", blocks, notes, frame)


def scores_table(records: Sequence[Record]) -> Table:
    groups, blocks, notes = comparisons(records), {}, [SPREAD]
    data: list[dict[str, Any]] = []
    for heading, arms in groups.items():
        first = arms[0].records[0]
        rows = [
            ["Targets as originally written", *(f"{arm.original_share:.1%}" for arm in arms)],
            ["Passes over the augmented pairs", *(f"{arm.passes:.3g}" for arm in arms)],
            ["Seeds", *(str(len(arm.records)) for arm in arms)],
        ]
        for split, name in arms[0].splits.items():
            items = first.score(split, "match_order").items
            for match, words in MATCHES.items():
                scores = (mean_and_spread(arm.finals(split, match)) for arm in arms)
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
            | {
                f"{split}_{match}{suffix}": pd.Series(arm.finals(split, match)).agg(statistic)
                for split in arm.splits
                for match in MATCHES
                for suffix, statistic in (("", "mean"), ("_sd", "std"))
            }
            for arm in arms
        ]
    title = "Figure 3: percentage of queries right at the end of training"
    return Table(title, blocks, notes, pd.DataFrame(data).round(4))
