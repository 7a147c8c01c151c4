"""Usage: python -m benchmarks.candidates. It prints how each setting did on MCD1's dev set.

No run here decodes the test set. Given another --out-dir, it makes the runs again.
"""

import argparse
from dataclasses import replace
from functools import partial
from typing import Any

from simor_lib.dispatch import each_done
from simor_lib.experiments import cfq
from simor_lib.params import Params, load_params
from simor_lib.progress import show_progress
from simor_lib.records import read_record
from simor_lib.report.results import mean_and_spread
from simor_lib.runs import Run
from simor_lib.study import add_record, read_records

SEEDS = (1, 2)
SHORT = {
    "profile": "laptop",
    "study_name": "candidates",
    "cfq_test_size": 4000,
    "cfq_steps": 2500,
    "cfq_learning_rate": 0.003,
    "cfq_validate_every": 2500,
    "beyond_steps": 2500,
    "beyond_layers": 2,
    "beyond_positions": "absolute",
    "beyond_shared_layers": False,
    "beyond_embedding_scale": 1,
    "beyond_grouped": True,
    "beyond_fresh": [],
    "beyond_votes": 0,
}
CANDIDATES: dict[str, dict[str, Any]] = {
    "grouped": {},
    "relative": {"beyond_positions": "relative"},
    "shared": {"beyond_shared_layers": True, "beyond_layers": 4},
    "scale": {"beyond_embedding_scale": 128**-0.5},
    "entities": {"beyond_fresh": ["entities"]},
    "orders": {"beyond_fresh": ["orders"]},
    "any-order": {"beyond_fresh": ["orders"], "beyond_any_order": True},
    "vote": {"beyond_fresh": ["orders"], "beyond_votes": 8},
}
TRIALS = {
    f"x{factor}-rate{rate}": (f"mcd1/order/x{factor}", {"cfq_learning_rate": rate})
    for factor in (1, 100)
    for rate in (0.0015, 0.003)
} | {name: ("mcd1/beyond", changes) for name, changes in CANDIDATES.items()}


def trial(name: str, condition: str, params: Params, seed: int) -> Run:
    (run,) = cfq.plan(params, [(condition, seed)])
    training = replace(run.training, monitors={"dev": run.training.monitors["dev"]})
    tests = {part: run.tests[part] for part in ("held_out", "dev")}
    return replace(run, condition=name, group=name, training=training, tests=tests)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.candidates")
    for name in ("data_dir", "out_dir"):
        parser.add_argument(f"--{name.replace('_', '-')}", help=f"as the parameter {name}")
    given = SHORT | vars(parser.parse_args())
    show_progress()
    params = load_params(given, Params)
    done = {(record.condition, record.seed) for record in read_records(params.figures_dir)}
    runs = [
        trial(name, condition, load_params(given | changes, Params), seed)
        for name, (condition, changes) in TRIALS.items()
        for seed in SEEDS
        if (name, seed) not in done
    ]
    tasks = [params.task(r.name, partial(r.finish, params.hardware), r.record_path) for r in runs]
    for task in each_done("trials", tasks, params):
        add_record(read_record(task.output), params.figures_dir, params.runs_dir)
    records = read_records(params.figures_dir)
    print("| Trial | Held out | Dev |\n|---|--:|--:|")
    for name in dict.fromkeys([*TRIALS, *(record.condition for record in records)]):
        own = [record for record in records if record.condition == name]
        scores = ([r.score(part, "match_order").value for r in own] for part in ("held_out", "dev"))
        print(f"| {name} | {' | '.join(map(mean_and_spread, scores))} |")


if __name__ == "__main__":
    main()
