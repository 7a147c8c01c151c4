"""Which target to train on: one picture across the data sets, and the tables behind it."""

from collections.abc import Mapping, Sequence
from math import isnan, nan
from statistics import mean

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from simor_lib.papers.which.cases import Case
from simor_lib.papers.which.claims import ROLES, by_case
from simor_lib.papers.which.data import COGS_KINDS, OF_EACH_KIND
from simor_lib.show.colours import COLOURS
from simor_lib.show.formats import Table
from simor_lib.show.style import Plot, panels
from simor_lib.study.choices import Choices
from simor_lib.study.curves import is_rising
from simor_lib.study.effects import estimate
from simor_lib.study.frames import by_condition, mean_and_spread, scores_of
from simor_lib.study.records import Record
from simor_lib.study.tuning import in_words

Arms = dict[str, list[Record]]
_COLOURS = {"fresh": COLOURS[0], "many": COLOURS[0], "aligned": COLOURS[2], "dropout": COLOURS[1]}


def _arms(case: Case, records: Sequence[Record]) -> Arms:
    """The plan's in its order, and then any that the user added."""
    found = by_condition(records)
    return {name: found[name] for name in [*ROLES[case.kind].arms, *found] if name in found}


def _unit(case: Case) -> str:
    return "% right" if case.metric == "valid" else "BLEU"


def _panel(ax: Axes, case: Case, split: str, arms: Arms) -> str:
    """Returns what it shows, in words."""
    name, *others = arms
    level = mean(record.score(split, case.metric).value for record in arms[name])
    words, unit = [], _unit(case).replace("BLEU", " BLEU")
    for place, arm in enumerate(others):
        gain, low, high = estimate(arms[arm], arms[name], split, case.metric).interval()
        colour = _COLOURS.get(arm, "0.35")
        ax.plot([low, high], [place, place], color=colour, linewidth=2, solid_capstyle="butt")
        ax.plot(gain, place, "o", color=colour)
        ax.annotate(f"{gain:+.1f}", (gain, place), (0, 5), textcoords="offset points", ha="center")
        words.append(f"{arm} {gain:+.1f}" + f" ({low:+.1f} to {high:+.1f})" * (not isnan(low)))
    where = f"{case.title}: {case.tests[split].lower()}" if len(case.tests) > 1 else case.title
    ax.axvline(0, color="0.6", linewidth=0.8, linestyle=":")
    ax.set_title(where, loc="left", size=10, weight="bold")
    ax.set_yticks(range(len(others)), others)
    ax.set(
        ylim=(len(others) - 0.5, -0.8),
        xlabel=f"Gain over “{name}”, which has {level:.1f}{unit}",
    )
    ax.update_datalim([(-1, 0), (1, 0)])  # else a tenth of a point could fill the panel
    ax.margins(x=0.12)
    ax.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    return f"{where}, against {name} at {level:.1f}: {', '.join(words)}."


def picture(records: Sequence[Record]) -> Plot | None:
    """A panel for each test set. Data sets with two stand in a row of their own."""
    ran = [(case, _arms(case, own)) for case, own in by_case(records)]
    ran.sort(key=lambda one: -len(one[0].tests))
    if not (cells := [(c, split, arms) for c, arms in ran if len(arms) > 1 for split in c.tests]):
        return None
    title = "Which target should I train on? Each arm has its trials' best dropout; 95% intervals"
    figure, rows = panels(title, (len(cells) + 1) // 2, 2, (4.2, 1.9))
    axes = [ax for row in rows for ax in row]
    words = [_panel(ax, *cell) for ax, cell in zip(axes, cells, strict=False)]
    for ax in axes[len(cells) :]:
        ax.set_visible(False)
    figure.alt = " ".join([f"{title}.", *words])
    return figure


def scores(records: Sequence[Record]) -> Table:
    blocks, frames = {}, []
    for case, own in by_case(records):
        arms, first = _arms(case, own), own[0]
        splits = {score.split: score.split.capitalize() for score in first.scores} | {**case.tests}
        shown, data = scores_of(arms, {name: (s, case.metric) for s, name in splits.items()})
        rising = [is_rising(runs, "validation", case.metric) for runs in arms.values()]
        dropouts = [runs[0].parameters["dropout"] for runs in arms.values()]
        shown.insert(0, "Arm", list(arms))
        shown["Dropout"] = [f"{one:g}" for one in dropouts]
        shown["Seeds"] = data["seeds"]
        shown["Curve"] = [{True: "rising", False: "level", None: ""}[one] for one in rising]
        copies = [mean(r.facts.get("copies_share", nan) for r in runs) for runs in arms.values()]
        if not all(map(isnan, copies)):
            shown["Paraphrases that are copies"] = ["" if isnan(c) else f"{c:.0%}" for c in copies]
        caption = f"{case.title}: {_unit(case)} after {first.parameters['steps']:,} steps."
        blocks[caption + f" Published: {case.published}." * bool(case.published)] = shown
        frames.append(data.assign(data=case.name, dropout=dropouts, rising=pd.Series(rising)))
    note = (
        "Means over seeds, ± their standard deviation. A curve is rising if the mean validation "
        "score still gained over a point for each doubling of the steps, before the final decay."
    )
    return Table("Each arm's scores", blocks, [note], pd.concat(frames, ignore_index=True))


def trials(cases: Mapping[str, Choices]) -> Table:
    """`cases` are by their titles."""
    blocks, rows = {}, []
    for title, choices in cases.items():
        cells = []
        for trial in choices.trials:
            mark = " (best)" * (choices.tuned.get(trial.arm) == trial.values)
            cells.append((trial.arm, in_words(trial.values), f"{trial.score:.1f}{mark}"))
            rows.append({"data": title, "arm": trial.arm, **trial.values, "score": trial.score})
        table = pd.DataFrame(cells, columns=["Arm", "values", "score"]).pivot_table(
            "score", "Arm", "values", aggfunc="first", fill_value="", sort=False
        )
        caption = f"{title}, after {choices.trials[0].steps:,} steps"
        blocks[caption] = table.sort_index(axis=1).reset_index()
    note = "Scores on validation, of one seed that no final run has. No trial saw a test set."
    return Table("The tuning trials", blocks, [note], pd.DataFrame(rows))


def cogs_kinds(records: Sequence[Record]) -> Table | None:
    if not (ran := [(case, own) for case, own in by_case(records) if case.name == "cogs"]):
        return None
    arms, blocks, rows = _arms(*ran[0]), {}, []
    for split, kinds in COGS_KINDS.items():
        shown = pd.DataFrame({"Kind": [kind.replace("_", " ") for kind in kinds]})
        for arm, runs in arms.items():
            right = np.array([run.score(split, "valid").rows()[:, 0] for run in runs])
            by_kind = 100 * right.reshape(len(runs), len(kinds), OF_EACH_KIND).mean(2).T
            shown[arm] = [mean_and_spread(own.tolist()) for own in by_kind]
            rows += [(split, k, arm, own.mean()) for k, own in zip(kinds, by_kind, strict=True)]
        blocks[split.capitalize()] = shown
    data = pd.DataFrame(rows, columns=["split", "kind", "arm", "valid"]).round(3)
    note = f"{OF_EACH_KIND} sentences of each kind. Means over seeds, ± their standard deviation."
    return Table("COGS by its kinds of generalisation: % right", blocks, [note], data)
