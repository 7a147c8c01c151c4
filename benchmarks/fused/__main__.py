"""Usage: python -m benchmarks.fused. Adds the map's missing records to figures/laptop/."""

import argparse
from pathlib import Path

from benchmarks.fused.runs import run_missing
from simor_lib.params import Params, load_params, read_parameter_file
from simor_lib.progress import show_progress

if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m benchmarks.fused")
    parser.add_argument("--data-dir", default="", help="as the parameter data_dir")
    parser.add_argument("--out-dir", default="", help="as the parameter out_dir")
    parser.add_argument("--params", type=Path, default=Path(__file__).with_name("map.yaml"))
    options = vars(parser.parse_args())
    given = read_parameter_file(options.pop("params")) | options
    show_progress()
    run_missing(load_params(given | {"engine": "torch", "device": "cpu"}, Params))
