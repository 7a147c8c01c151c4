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
from simor_lib.runs import Run
from simor_lib.study import add_record, read_records

SHORT = {
    "profile": "laptop",
    "study_name": "candidates",
    "cfq_test_size": 4000,
    "cfq_curve_size": 50,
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
    "plain": {"beyond_grouped": False},
    "grouped": {},
    "relative": {"beyond_positions": "relative"},
    "shared": {"beyond_shared_layers": True, "beyond_layers": 4},
    "scale": {"beyond_embedding_scale": 128**-0.5},
    "entities": {"beyond_fresh": ["entities"]},
    "orders": {"beyond_fresh": ["orders"]},
    "any-order": {"beyond_fresh": ["orders"], "beyond_any_order": True},
    "vote": {"beyond_fresh": ["orders"], "beyond_votes": 6},
    "relative-alone": {"beyond_grouped": False, "beyond_positions": "relative"},
    "together": {
        "beyond_grouped": False,
        "beyond_positions": "relative",
        "beyond_fresh": ["orders"],
    },
}


def trial(name: str, params: Params) -> Run:
    (run,) = cfq.plan(params, [("mcd1/beyond", 1)])
    tests = {part: run.tests[part] for part in ("held_out", "dev")}
    return replace(run, condition=name, group=name, tests=tests)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.candidates")
    for name in ("data_dir", "out_dir"):
        parser.add_argument(f"--{name.replace('_', '-')}", help=f"as the parameter {name}")
    given = SHORT | vars(parser.parse_args())
    show_progress()
    params = load_params(given, Params)
    done = {record.condition for record in read_records(params.figures_dir)}
    runs = [
        trial(name, load_params(given | changes, Params))
        for name, changes in CANDIDATES.items()
        if name not in done
    ]
    tasks = [params.task(r.name, partial(r.finish, params.hardware), r.record_path) for r in runs]
    for task in each_done("trials", tasks, params):
        add_record(read_record(task.output), params.figures_dir, params.runs_dir)
    print("| Trial | Held out | Dev |\n|---|--:|--:|")
    for record in read_records(params.figures_dir):
        scores = (f"{record.score(part, 'match_order').value:.1f}" for part in ("held_out", "dev"))
        print(f"| {record.condition} | {' | '.join(scores)} |")


if __name__ == "__main__":
    main()
