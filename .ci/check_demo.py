"""Fail unless the demo's models learnt: every curve rises, and the cells differ."""

import sys
from pathlib import Path

import pandas as pd


def check(folder: Path) -> None:
    curves = pd.read_csv(folder / "curves.csv")
    learnt = curves.query(
        "split in ('held_out', 'validation') and metric in ('match_order', 'bleu_best')"
    )
    ends = learnt.sort_values("step").groupby("condition")["value"].agg(["first", "last"])
    print(ends)
    assert len(ends) == 18, "a run is missing"
    assert (ends["last"] > ends["first"] + 10).all(), "a curve does not rise"
    assert pd.read_csv(folder / "table3.csv")["bleu_single"].nunique() > 10, "the cells are alike"


if __name__ == "__main__":
    check(Path(sys.argv[1]))
