"""Every CFQ condition's final scores."""

from collections.abc import Sequence

import numpy as np

from simor_lib.papers.cfq.figure3 import SPLITS
from simor_lib.show.formats import Table
from simor_lib.study.frames import by_condition, scores_of, seeds_and_spread
from simor_lib.study.records import Record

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
