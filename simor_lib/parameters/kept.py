"""The parameters that notebook 04 trained each model with, so that 05 can find it again."""

from pathlib import Path
from typing import Any

import yaml

from simor_lib.base.errors import InputError
from simor_lib.base.storage import replacing
from simor_lib.parameters.params import Params, RunParams, changed_from_profile, read_parameter_file
from simor_lib.study.runs import Run

PARAMETERS = "parameters.yaml"  # a parameter file like any other, in the model's folder
BATCHINGS = ("cfq_batching", "mt_batching", "linking_batching")  # `sorted` where a file lacks them


def keep_parameters(run: Run, params: Params) -> None:
    which = {"experiment": run.experiment, "condition": run.condition, "seed": run.training.seed}
    values = {"profile": params.profile} | which | changed_from_profile(params)
    values |= {name: getattr(params, name) for name in BATCHINGS}
    with replacing(run.training.folder / PARAMETERS) as scratch:
        scratch.write_text(yaml.safe_dump(values, sort_keys=False), encoding="utf-8")


def kept_models(params: Params) -> dict[str, dict[str, Any]]:
    """Give the parameters of each model that notebook 04 has trained, the latest first."""
    paths = sorted(params.runs_dir.glob(f"*/{PARAMETERS}"), key=lambda path: -path.stat().st_mtime)
    return {path.parent.name: read_parameter_file(path) for path in paths}


def parameters_of(params: RunParams) -> dict[str, Any]:
    """Of the model that `trained` names."""
    models = kept_models(params)
    name = next(iter(models), "") if params.trained == "last" else Path(params.trained).name
    if name not in models:
        raise InputError(
            f"Parameter trained cannot be {params.trained!r}: in {params.runs_dir}, notebook 04 "
            f"has trained {', '.join(models) or 'no model'}"
        )
    models[name].pop("cfq_map_sizes", None)  # which a stored file may have
    return dict.fromkeys(BATCHINGS, "sorted") | models[name]
