"""For scripts that add runs to a study, and finish each in a way of their own."""

import argparse
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

from simor_lib.dispatch import each_done
from simor_lib.params import Params, read_parameter_file
from simor_lib.recipe import Hardware
from simor_lib.records import Record, read_record
from simor_lib.runs import Run
from simor_lib.study import add_record, read_records


def given_parameters(program: str, usual_file: Path) -> dict[str, Any]:
    """A parameter file's values, with the folders that the command line names."""
    parser = argparse.ArgumentParser(program)
    parser.add_argument("--data-dir", default="", help="as the parameter data_dir")
    parser.add_argument("--out-dir", default="", help="as the parameter out_dir")
    parser.add_argument("--params", type=Path, default=usual_file)
    options = vars(parser.parse_args())
    return read_parameter_file(options.pop("params")) | options


def missing(runs: Iterable[Run], params: Params) -> list[Run]:
    done = {record.run_id for record in read_records(params.figures_dir)}
    return [run for run in runs if run.id not in done]


def add_runs(
    label: str, runs: Iterable[Run], finish: Callable[[Run, Hardware], Record], params: Params
) -> None:
    tasks = [params.task(r.name, partial(finish, r, params.hardware), r.record_path) for r in runs]
    for task in each_done(label, tasks, params):
        add_record(read_record(task.output), params.figures_dir, params.runs_dir)
