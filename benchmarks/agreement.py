"""Usage: python -m benchmarks.agreement. Both engines on the same data, model, steps and seeds."""

import argparse
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import mean
from typing import Any
from unittest.mock import patch

from torch import nn

from simor_lib.base.progress import show_progress
from simor_lib.batch import declared
from simor_lib.engines import torch_engine
from simor_lib.experiments import plan, run_all
from simor_lib.models.layers import Dropout
from simor_lib.models.recipe import Hardware, Recipe
from simor_lib.models.transformer import Transformer
from simor_lib.parameters.params import Params, load_params, read_parameter_file
from simor_lib.running.dispatch import each_done
from simor_lib.study.folder import add_record, read_records
from simor_lib.study.records import Record, read_record
from simor_lib.study.runs import Run

SHOWN = {
    "CFQ, held out": ("cfq", "held_out", "match_order"),
    "CFQ, dev": ("cfq", "dev", "match_order"),
    "CFQ, test": ("cfq", "test", "match_order"),
    "Multi30k, test BLEU": ("mt", "test", "bleu_single"),
    "Multi30k, test TER": ("mt", "test", "ter_single"),
}


def like_opennmts(recipe: Recipe, vocabulary_size: int) -> Transformer:
    """Our model, with OpenNMT-py's kind of first weights and its dropout inside feed-forward."""
    model = Transformer(recipe, vocabulary_size)
    for name, parameter in model.named_parameters():
        if name.endswith("bias"):
            nn.init.zeros_(parameter)
        elif parameter.dim() == 2:
            for matrix in parameter.data.chunk(2 if "key_value" in name else 1):
                nn.init.xavier_uniform_(matrix)
    for layer in (*model.encoder, *model.decoder):
        layer.feed_forward.inner = inner = Dropout(recipe.dropout)
        layer.feed_forward.narrow.register_forward_pre_hook(lambda _, x, inner=inner: inner(*x))
    return model


def _finish_control(run: Run, hardware: Hardware) -> Record:
    with patch.object(torch_engine, "build_model", like_opennmts):
        return run.finish(hardware)


def run_control(params: Params) -> None:
    """Its runs have names and a folder of their own, so that none of a study is taken for one."""
    runs = []
    for study, arm, seed in plan(params):
        (usual,) = study.runs([(arm, seed)])
        renamed = replace(usual.training, runs_dir=params.runs_dir / "control")
        runs.append(replace(usual, condition=f"{usual.condition}/control", training=renamed))
    done = {record.run_id for record in read_records(params.figures_dir)}
    tasks = [
        params.task(run.name, partial(_finish_control, run, params.hardware), run.record_path)
        for run in runs
        if run.id not in done
    ]
    for task in each_done("control", tasks, params):
        add_record(read_record(task.output), params.figures_dir, params.runs_dir)


def table(columns: Mapping[str, Sequence[Record]]) -> Iterator[str]:
    """The seeds' mean, and their range."""
    yield f"| Score | {' | '.join(columns)} |\n|---|{'--:|' * len(columns)}"
    for name, (experiment, split, metric) in SHOWN.items():
        cells = [name]
        for records in columns.values():
            values = [r.score(split, metric).value for r in records if r.experiment == experiment]
            cells.append(f"{mean(values):.1f} ({min(values):.1f}–{max(values):.1f})")
        yield f"| {' | '.join(cells)} |"


def _mt_pairs(records: Sequence[Record]) -> int:
    return sum(record.counts["pairs_seen"] for record in records if record.experiment == "mt")


def run_grid(params: Params) -> None:
    run_all(declared(params), params)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.agreement")
    parser.add_argument("--data-dir", default="", help="as the parameter data_dir")
    parser.add_argument("--out-dir", default=Path(__file__).parent, help="as the parameter out_dir")
    parser.add_argument("--params", type=Path, default=Path(__file__).with_suffix(".yaml"))
    options = vars(parser.parse_args())
    given = {"only": ["cfq", "mt"]} | read_parameter_file(options.pop("params")) | options
    show_progress()

    def study(name: str, work: Callable[[Params], None], **changes: Any) -> list[Record]:
        params = load_params(given | changes | {"study_name": f"agreement-{name}"}, Params)
        work(params)
        return read_records(params.figures_dir)

    theirs, ours = (study(name, run_grid, engine=name) for name in ("opennmt", "torch"))
    # OpenNMT-py fits fewer pairs in a batch of so many tokens.
    size = load_params(given, Params).mt_batch_size * _mt_pairs(theirs) / _mt_pairs(ours)
    control = study("control", run_control, engine="torch", mt_batch_size=round(size))
    print(*table({"`opennmt`": theirs, "`torch`": ours, "Control": control}), sep="\n")


if __name__ == "__main__":
    main()
