"""Judged claims as a table, a forest plot and a short summary."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import nan
from textwrap import fill
from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from simor_lib.base.checks import hint
from simor_lib.base.errors import InputError
from simor_lib.show.formats import Prose, Table, extent, listed, markdown_text, millions
from simor_lib.show.plots import draw_intervals, plain
from simor_lib.show.style import Plot
from simor_lib.study.claims import FEWEST_SEEDS, Family
from simor_lib.study.effects import Effect

NOTES = [
    "Each verdict is of the model, data and steps in its heading. It may not hold with other "
    "sizes, settings or test sets.",
    "A claim fails if its interval lies wholly below the least effect that matters, and "
    "otherwise holds if it lies wholly above no effect, or above the level that it claims. "
    f"There is none with fewer than {FEWEST_SEEDS} seeds, or if no arm has learnt the task.",
    "Each block's intervals of one kind hold together at 95%, by Bonferroni's correction. Effects "
    "are in points, and a gain in TER is a fall.",
]
JOINT = "An interval covers seeds and test items; for a threshold, seeds alone."
APART = (
    "Both intervals must agree. The t interval over seeds holds the test items fixed. The paired "
    "bootstrap over items holds the seeds fixed."
)
SIZE_OPEN = "Where the size is still open, there is an effect, but it may be too small to matter."
COLOURS = {"holds": "#00694d", "fails": "#b83d00", "undecided": "#595959"}
MOST_RATIO = 1000  # that is drawn, as a few seeds can give an interval without bounds
ANSWERS = {  # by the verdicts that a family's claims have
    ("holds",): "Yes",
    ("fails",): "No",
    ("undecided",): "These runs cannot tell",
    ("holds", "undecided"): "In part",
    ("fails", "undecided"): "No, where the runs can tell",
}


def _data_name(effects: Sequence[Effect]) -> str:
    return listed(record.data for effect in effects for record in effect.records)


def _question(family: Family) -> str:
    """A bare title states the family's claims, and would read as a finding."""
    return family.question or f"Under test: {family.title}."


def _setting(effects: Sequence[Effect]) -> str:
    records, data = [r for effect in effects for r in effect.records], _data_name(effects)
    sizes = millions(r.counts["model_parameters"] for r in records)
    steps = extent((r.parameters["steps"] for r in records), ",")
    if any(r.curve and r.curve[-1][0] < r.parameters["steps"] for r in records):
        steps = f"at most {steps}"
    return f"{data[:1].upper()}{data[1:]}; {sizes} parameters, {steps} steps"


def _rows(effect: Effect, apart: bool) -> tuple[dict[str, str], dict[str, Any]]:
    """A claim's row of the table, as text and as numbers."""
    claim = effect.claim
    shown = {
        "Verdict": effect.verdict + ", size open" * effect.is_size_open,
        "Claim": claim.text,
        "Ours": effect.measured,
    }
    data = {"claim": claim.text, "published": claim.published, "ours": effect.value}
    columns = {("Interval", ""): effect.widest}
    if apart:
        columns = {(f"Over {n}", f"{n}_"): effect.intervals.get(n) for n in ("seeds", "items")}
    for (heading, prefix), interval in columns.items():
        shown[heading] = effect.span(interval) if interval else ""
        _, data[f"{prefix}low"], data[f"{prefix}high"] = interval or (nan, nan, nan)
    shown["Matters"] = f"{claim.smallest:g}{'×' * (claim.threshold is not None)}"
    shown |= {"Seeds": str(effect.seeds or ""), "Published": claim.published}
    data |= {"matters": claim.smallest, "seeds": effect.seeds, "verdict": effect.verdict}
    return shown, data


def _unit(effect: Effect) -> str:
    if effect.claim.threshold is not None:
        return "times as soon"
    return "score" if effect.claim.is_level else "points gained"


def _draw(ax: Axes, effects: Sequence[Effect], unit: str) -> None:
    """Draw effects that share a unit, each with its claim, its verdict and what would matter."""
    ends = pd.DataFrame([(e.value, e.low, e.high) for e in effects])
    if unit == "times as soon":
        ax.set_xscale("log", base=2)
        ax.xaxis.set_major_formatter("{x:g}×")
        ends = ends.clip(1 / MOST_RATIO, MOST_RATIO)
    labels = [f"{fill(e.claim.text, 40)}\n{e.verdict}: {e.measured}" for e in effects]
    no_effect = {"times as soon": 1, "points gained": 0}.get(unit)
    draw_intervals(ax, labels, ends.to_numpy(), no_effect, [COLOURS[e.verdict] for e in effects])
    ax.plot([e.claim.smallest for e in effects], range(len(effects)), "|", ms=12, mew=1.5)
    ax.set_xlabel(plain(fill(f"{_data_name(effects)}: {unit}", 32)), size="small")
    ax.tick_params(labelsize="small")


def _answer(effects: Sequence[Effect]) -> str:
    """The example is the first claim that is decided, so its size plays no part in the choice."""
    ran = [effect for effect in effects if effect.records]
    answer = ANSWERS.get(tuple(sorted({e.verdict for e in effects})), "Mixed")
    example = min(ran, key=lambda effect: effect.verdict == "undecided")
    verb = "is undecided" if example.verdict == "undecided" else example.verdict
    return (
        f"{answer}, on {_data_name(ran)}. {'For example, the' if len(ran) > 1 else 'The'} claim "
        f"“{example.claim.text}” {verb}: {example}."
        + " Some of the comparisons have not run."
        * (len(ran) < len(effects))
    )


@dataclass(frozen=True, repr=False)
class Verdicts:
    """Families of claims, each with its claims' effects. `Results.verdicts` makes it."""

    families: Sequence[tuple[Family, Sequence[Effect]]] = ()

    def __add__(self, other: "Verdicts") -> "Verdicts":
        return Verdicts([*self.families, *other.families])

    def __iter__(self) -> Iterator[Effect]:
        return (effect for _, effects in self.families for effect in effects)

    def __bool__(self) -> bool:
        return bool(self.families)

    def __getitem__(self, key: str | tuple[str, str]) -> Effect:
        """The effect of the claim with this text, or with this family's title and this text."""
        found = [
            (family.title, effect)
            for family, effects in self.families
            for effect in effects
            if key in (effect.claim.text, (family.title, effect.claim.text))
        ]
        if not found:
            near = hint(str(key), [effect.claim.text for effect in self])
            raise InputError(f"No family that has run has the claim {key!r}.{near}")
        if len(found) > 1:
            raise InputError(
                f"Several families have that claim. Ask for [{found[0][0]!r}, {key!r}]."
            )
        return found[0][1]

    def __repr__(self) -> str:
        return repr(self.table)

    def _repr_markdown_(self) -> str:
        return self.table.markdown()

    @property
    def table(self) -> Table:
        """A row for each claim: its verdict, its effect and intervals, and the published figure."""
        texts: dict[str, list[dict[str, str]]] = {}
        data, apart = [], all(family.apart for family, _ in self.families)
        for family, effects in self.families:
            setting = _setting(effects)
            is_bare = {family.title, family.question.rstrip(".")} <= {_data_name(effects), ""}
            caption = setting if is_bare else f"{_question(family)} {setting}"
            for shown, numbers in (_rows(effect, apart) for effect in effects):
                texts.setdefault(caption, []).append(shown)
                data.append({"block": f"{family.title}. {setting}"} | numbers)
        unused = [] if any(effect.claim.published for effect in self) else ["Published"]
        blocks = {name: pd.DataFrame(rows).drop(columns=unused) for name, rows in texts.items()}
        notes = [
            *NOTES,
            APART if apart else JOINT,
            *[SIZE_OPEN] * any(e.is_size_open for e in self),
        ]
        return Table("Verdicts", blocks, notes if self else [], pd.DataFrame(data).round(3))

    def summary(self) -> Prose:
        """Each family's question, with a plain answer and one example."""
        lines = [
            f"- **{markdown_text(_question(family))}** {markdown_text(_answer(effects))}"
            for family, effects in self.families
        ]
        ran, notes = [effect for effect in self if effect.records], []
        if any(effect.intervals for effect in ran):
            notes.append("Brackets give the range that the true value is likely to lie in.")
        if few := [effect.seeds for effect in ran if effect.seeds < FEWEST_SEEDS]:
            whose = "these runs have" if len(few) == len(ran) else "some of these runs have"
            notes.append(f"A verdict needs {FEWEST_SEEDS} seeds, and {whose} {extent(few, 'd')}.")
        return Prose("\n".join([*lines, "", " ".join(notes)]).strip() or "Nothing has run yet.")

    def plot(self) -> Plot:
        """A forest plot of every claim that has run."""
        panels: dict[tuple[int, str, str], list[Effect]] = {}
        for place, (family, effects) in enumerate(self.families):
            for effect in (effect for effect in effects if effect.records):
                panels.setdefault((place, _question(family), _unit(effect)), []).append(effect)
        heights = [0.45 * len(effects) for effects in panels.values()] or [1]
        figure = Plot(figsize=(5.2, sum(heights) + 0.8 * len(heights) + 0.5), layout="constrained")
        title = "Each claim's effect.\nA blue bar is the least that matters, or the level claimed."
        figure.suptitle(title, x=0.01, ha="left", size="medium")
        axes = figure.subplots(len(heights), squeeze=False, height_ratios=heights).flat
        for ax, ((_, question, unit), effects) in zip(axes, panels.items(), strict=False):
            ax.set_title(plain(fill(question, 60)), loc="right", size="small", weight="bold")
            _draw(ax, effects, unit)
        answers = (f"{_question(family)} {_answer(effects)}" for family, effects in self.families)
        figure.alt = " ".join([title, *answers])
        return figure
