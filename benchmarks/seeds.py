"""Usage: python -m benchmarks.seeds. The gains that the study of targets can find, by its seeds.

The spread over seeds and items is that of the nearest earlier runs, which are committed.
"""

from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from simor_lib import load_results
from simor_lib.batch import drawn
from simor_lib.parameters.folders import settled
from simor_lib.parameters.params import Params, load_params, read_parameter_file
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


@cache
def notebook() -> dict[str, Any]:
    """The variables of notebook 10, as it looks at the committed records."""
    given = read_parameter_file(FIGURES.parent / "params" / "targets.yaml")
    return drawn("10_which_target", settled(load_params(given, Params), "run"))


def detectable(name: str, split: str) -> float:
    case, (study, *arms) = notebook()["plan"].loc[name], EARLIER[name]
    many, one = (load_results(FIGURES / study).by_arm[arm] for arm in arms)
    theirs, growth = CFQ_SETS[split] if name.startswith("cfq") else (split, 1)
    metric = {"cfq": "match_order", "mt": "bleu_single"}.get(one[0].experiment, case["metric"])
    found = estimate(many, one, theirs, metric)
    if name == "e2e":  # one run of `extra` kept an early checkpoint, by a small validation sample
        found = replace(found, sides=(found.sides[1], found.sides[1]))
    family = next(one for one in notebook()["families"] if one.experiment == name)
    return found.detectable(case["seeds"], growth, family.level)


def main() -> None:
    for name in EARLIER:
        seeds, smallest = notebook()["plan"].loc[name, ["seeds", "smallest"]]
        splits = CFQ_SETS if name.startswith("cfq") else ["test"]
        found = (f"{split} {detectable(name, split):.1f}" for split in splits)
        print(f"{name}, {seeds} seeds, {smallest:g} matters: {', '.join(found)}")


if __name__ == "__main__":
    main()
