"""Usage: python -m benchmarks.batching DATA_DIR. Ways to fill a step, by score after equal time.

Each way's steps are timed, and it then trains for as many as fit. No test set is decoded.
"""

import sys
import tempfile
from dataclasses import replace
from functools import partial
from statistics import mean

from simor_lib import Arm, Study, first_target, fresh_targets
from simor_lib.base.machine import computes_bf16
from simor_lib.batch import declared
from simor_lib.models.recipe import Hardware
from simor_lib.parameters.params import Params, load_params
from simor_lib.running.estimate import TrainingTrial
from simor_lib.running.workers import outcomes

SECONDS, SEEDS, TIMED_STEPS = 40, [1, 2], 100
# Each data set's pairs in a step, and its targets.
WORK = {
    "cfq-all": (32, {"one": None, "many": fresh_targets()}),
    "cogs": (16, {"one": None}),
    "tatoeba": (64, {"one": first_target()}),
}


def ways(pairs: int) -> dict[str, dict[str, object]]:
    return {
        "sorted": {"batching": "sorted", "batch_size": pairs, "accumulate": 1},
        "four sorted": {"batching": "sorted", "batch_size": pairs // 4, "accumulate": 4},
        "mixed": {"batching": "mixed", "batch_size": pairs, "accumulate": 1},
    }


def seconds_a_step(trial: TrainingTrial, hardware: Hardware) -> float:
    trial.pace(TIMED_STEPS, hardware)  # it compiles the kernels
    return trial.pace(TIMED_STEPS, hardware).step


def paces_of(study: Study) -> dict[str, float]:
    """Side by side and in the same precision, as the runs will be."""
    trials = {run.condition: run.training.trial() for run in study.first_runs()}
    tasks = {name: partial(seconds_a_step, t, study.setup.hardware) for name, t in trials.items()}
    return dict(outcomes(tasks, study.setup.slots))


def compare(case: Study, out_dir: str) -> None:
    pairs, targets = WORK[case.name]
    data = case.data
    data = data.replacing(splits={"validation": data.splits["validation"]})
    recipe = replace(case.recipe, warmup_steps=100, steps=10**4, validate_every=10**4)
    where = {"out_dir": out_dir, "precision": "bf16" if computes_bf16() else "fp32"}
    made = partial(Study, case.name, data, recipe=recipe, seeds=SEEDS, **where)
    arms = [
        Arm(f"{t}, {w}", own, **way) for t, own in targets.items() for w, way in ways(pairs).items()
    ]
    paces = paces_of(made(arms))
    arms = [arm.at({"steps": round(SECONDS / paces[arm.name])}) for arm in arms]
    records = made(arms).run().records
    for arm in arms:
        own = [record for record in records if record.condition == arm.name]
        scores = [record.score(*data.keep_best).value for record in own]
        each, seconds = ", ".join(f"{s:.1f}" for s in scores), mean(r.seconds for r in own)
        cells = [data.name, arm.name, f"{arm.recipe['steps']:,}", f"{seconds:.0f}"]
        print(f"| {' | '.join(cells)} | {mean(scores):.1f} ({each}) |", flush=True)


def main(data_dir: str) -> None:
    print("| Data | Targets and batches | Steps | Seconds | Score (seeds) |\n|---|---|--:|--:|--:|")
    studies = declared(load_params({"data_dir": data_dir}, Params), "10_which_target")
    for study in (study for study in studies if study.name in WORK):
        with tempfile.TemporaryDirectory() as out_dir:
            compare(study, out_dir)


if __name__ == "__main__":
    main(*sys.argv[1:])
