"""Every CFQ condition's final scores, and the map of where extra orders pay."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from simor_lib.papers.cfq.figure3 import SPLITS
from simor_lib.papers.planned import GOLDS
from simor_lib.show.formats import Table
from simor_lib.show.heat import heat_panel
from simor_lib.show.style import Plot, panels
from simor_lib.study.effects import Effect
from simor_lib.study.frames import by_condition, scores_of, seeds_and_spread
from simor_lib.study.records import Record
from simor_lib.study.verdicts import measured, span, widest

NAMES = {
    "order": "Sorted",
    "renaming": "Sorted, with renamings",
    "arbitrary": "One fixed random order",
    "fresh": "A new order at every use",
    "variables": "New variable names at every use",
    "entities": "New entity names at every use, on both sides",
    "beyond": "Beyond the paper: grouped clauses",
    "triples": "Beyond the paper: a set of triples",
}
SCORES = {name: (split, "match_order") for split, name in SPLITS.items()} | {
    "Test, up to renaming": ("test", "match_renaming"),
    "Test, exact text": ("test", "match_text"),
    "Test, exact text once sorted": ("test", "match_sorted"),
}


def _place(record: Record) -> tuple[str, float, int, int]:
    levels, kinds = record.levels, list(NAMES)
    size = -record.facts["questions"]
    return record.data, size, kinds.index(levels["augmentation"]), levels["factor"]


def table(records: Sequence[Record]) -> Table:
    arms = by_condition(sorted(records, key=_place))
    shown, data = scores_of(arms, SCORES)
    firsts = [own[0] for own in arms.values()]
    names = [
        NAMES[r.levels["augmentation"]] + f", ×{r.levels['factor']}" * bool(r.levels["factor"])
        for r in firsts
    ]
    shown.insert(0, "Targets", names)
    captions = [f"{r.data}: {r.facts['questions']:,.0f} training pairs" for r in firsts]
    blocks = {str(name): block for name, block in shown.groupby(np.array(captions), sort=False)}
    seeds = seeds_and_spread([len(own) for own in arms.values()], "row")
    note = f"{seeds}. Any clause order is right, unless the column says otherwise."
    return Table("Every CFQ condition: percentage of queries right", blocks, [note], data)


def _cell(effect: Effect) -> str:
    if ends := widest(effect):
        return f"{measured(effect)}\n({span(effect, ends)})\n{effect.verdict}"
    return measured(effect)


def _extremes(split: str, effects: Sequence[Effect]) -> str:
    ran = sorted((one for one in effects if one.records), key=lambda one: one.value)
    ends = dict.fromkeys(f"{measured(one)} for “{one.claim.text}”" for one in ran[:1] + ran[-1:])
    return f"{SPLITS[split]}: {' up to '.join(ends) or 'not run'}."


def map_figure(title: str, sizes: Sequence[int], effects: Mapping[str, list[Effect]]) -> Plot:
    """`effects` has, for each split that is scored, those of `planned.map_cells`."""
    key = "In brackets, the wider of the intervals over seeds and over items; 95% a panel"
    size = (1.2 + 1.45 * max(len(sizes), 3), 3.0)
    figure, (axes,) = panels(f"{title}\n{key}", 1, len(effects), size)
    figure.alt = " ".join([f"Heat maps. {title}.", *(_extremes(*own) for own in effects.items())])
    reach = np.nanmax([1, *(abs(effect.value) for own in effects.values() for effect in own)])
    for ax, (split, own) in zip(axes, effects.items(), strict=True):
        values = np.reshape([effect.value for effect in own], (len(GOLDS), -1))
        columns = [f"{n:,}" if n else "all" for n in sizes]
        frame = pd.DataFrame(values, list(GOLDS.values()), columns)
        heat_panel(ax, SPLITS[split], frame, "RdBu", (-reach, reach), map(_cell, own))
        ax.set(xlabel="Training questions", ylabel="Gold order")
    return figure
