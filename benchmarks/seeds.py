"""Usage: python -m benchmarks.seeds. The gains that the study of targets can find, by its seeds.

The spread over seeds and items is that of the nearest earlier runs, which are committed.
"""

from dataclasses import replace
from pathlib import Path

from simor_lib.papers.which.cases import CASES
from simor_lib.papers.which.claims import family

from simor_lib import load_results
from simor_lib.study.effects import estimate

FIGURES = Path(__file__).parents[1] / "figures"
# Each data set's earlier study, with two of its arms.
EARLIER = {
    "cfq-all": ("laptop", "mcd1/fresh", "mcd1/order/x1"),
    **{name: (name, "extra", "plain") for name in ("e2e", "tatoeba", "cogs", "svamp")},
    "multi30k": ("laptop", "multi30k/20to100", "multi30k/20to20"),
}
# The earlier runs' name for each of CFQ's test sets, and how many times as large it now is.
CFQ_SETS = {"test": ("held_out", 1.5), "generalisation": ("test", 1)}


def detectable(name: str, split: str) -> float:
    case, (study, *arms) = CASES[name], EARLIER[name]
    many, one = (load_results(FIGURES / study).by_arm[arm] for arm in arms)
    theirs, growth = CFQ_SETS[split] if name.startswith("cfq") else (split, 1)
    metric = {"cfq": "match_order", "mt": "bleu_single"}.get(one[0].experiment, case.metric)
    found = estimate(many, one, theirs, metric)
    if name == "e2e":  # one run of `extra` kept an early checkpoint, by a small validation sample
        found = replace(found, sides=(found.sides[1], found.sides[1]))
    return found.detectable(case.seeds, growth, family(case, split).level)


def main() -> None:
    for name in EARLIER:
        case = CASES[name]
        found = (f"{s} {detectable(name, s):.1f}" for s in case.tests if s in CFQ_SETS)
        print(f"{name}, {case.seeds} seeds, {case.smallest:g} matters: {', '.join(found)}")


if __name__ == "__main__":
    main()
