"""Usage: python -m benchmarks.fused. Adds the map's missing records to figures/laptop/."""

from pathlib import Path

from benchmarks.fused.runs import run_missing
from benchmarks.studies import given_parameters
from simor_lib.params import Params, load_params
from simor_lib.progress import show_progress

if __name__ == "__main__":
    given = given_parameters("python -m benchmarks.fused", Path(__file__).with_name("map.yaml"))
    show_progress()
    run_missing(load_params(given | {"engine": "torch", "device": "cpu"}, Params))
