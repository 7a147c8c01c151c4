"""Usage: python -m benchmarks.precision DATA_DIR OUT_DIR. The same runs in fp32 and in bf16."""

import sys
from dataclasses import replace
from statistics import mean

from simor_lib import Arm, Study
from simor_lib.batch import declared
from simor_lib.parameters.params import Params, load_params
from simor_lib.study.frames import mean_and_spread

STEPS = 800  # few, as a processor without bf16 instructions takes ten times as long


def main(data_dir: str, out_dir: str) -> None:
    studies = declared(load_params({"data_dir": data_dir}, Params), "10_which_target")
    case = next(study for study in studies if study.name == "cfq-10000")
    data = case.data
    data = data.replacing(splits={"validation": data.splits["validation"]})
    recipe = replace(case.recipe, steps=STEPS, validate_every=STEPS)
    for precision in ("fp32", "bf16"):
        where = {"out_dir": f"{out_dir}/{precision}", "device": "cpu", "precision": precision}
        records = Study("precision", data, [Arm("sorted")], recipe=recipe, **where).run().records
        scores = [record.score("validation", "valid").value for record in records]
        seconds = mean(record.seconds for record in records)
        each = ", ".join(f"{score:.1f}" for score in scores)
        print(f"{precision}: {mean_and_spread(scores)} ({each}), {seconds:.0f} s a run")


if __name__ == "__main__":
    main(*sys.argv[1:])
