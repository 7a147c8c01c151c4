"""Fail unless the demo's models learnt: every curve rises, the cells differ, and a link helps."""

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
    links = pd.read_csv(folder / "linking_variants.csv").set_index("link")
    print(links.filter(like="sequence_accuracy"))
    assert (links["held_out_sequence_accuracy"] > 50).all(), "SCAN is not learnt"
    on_variants = links["test_sequence_accuracy"]
    assert on_variants["inductive"] > on_variants["none"] + 10, "a link changes nothing"


if __name__ == "__main__":
    check(Path(sys.argv[1]))
