"""Usage: python -m benchmarks.speed [PART ...], or `make bench`. It prints Markdown tables."""

import argparse
import importlib
import os
import platform
import sys
from functools import partial
from importlib.metadata import version

from benchmarks.timing import heading
from benchmarks.workloads import Bench
from simor_lib.base.errors import InputError, RunError
from simor_lib.engines.installed import OPENNMT, require_opennmt
from simor_lib.running.workers import in_worker

# Each part's function, and the two sides that it compares.
PARTS = {
    "training": ("training.measure", "Ours", OPENNMT),
    "decoding": ("decoding.beside_opennmt", "Ours", OPENNMT),
    "ctranslate2": ("decoding.beside_ctranslate2", "Ours", "CTranslate2"),
    "sampling": ("distribution.beside_opennmt", "Ours", OPENNMT),
    "sampling-ctranslate2": ("distribution.beside_ctranslate2", "Ours", "CTranslate2"),
    "scoring": ("scoring.measure", "Ours", "sacreBLEU"),
    "memory": ("memory.peaks", "Ours", OPENNMT),
    "growth": ("memory.growth", "Ten times", "Usual"),
}


def _run(part: str, bench: Bench) -> None:
    function, *sides = PARTS[part]
    module, name = function.split(".")
    print(f"\n## {part.capitalize()}\n\n{heading(*sides)}", flush=True)
    for row in getattr(importlib.import_module(f"benchmarks.{module}"), name)(bench):
        print(row, flush=True)


def _has_card() -> bool:
    return importlib.import_module("torch").cuda.is_available()


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.speed")
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; by default, all")
    parser.add_argument("--data-dir", default="", help="as the parameter data_dir")
    parser.add_argument("--out-dir", default="", help="the decoded models are kept in its runs/")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--quick", action="store_true", help="tiny models on generated data")
    options = vars(parser.parse_args())
    parts, bench = options.pop("parts") or list(PARTS), Bench(**options)
    if unknown := set(parts) - PARTS.keys():
        parser.error(f"no such part: {', '.join(sorted(unknown))}")
    if min(bench.repeats, bench.threads) < 1:
        parser.error("--repeats and --threads must be 1 or more")
    if bench.device == "cuda" and not in_worker(_has_card):
        print("Skipped: torch finds no CUDA device.")
        return
    require_opennmt()
    os.environ["OMP_NUM_THREADS"] = str(bench.threads)  # NumPy's too
    print(f"{platform.platform()}, torch {version('torch')}, {OPENNMT} {version(OPENNMT)}")
    print(f"device {bench.device}, threads {bench.threads}, repeats {bench.repeats}", flush=True)
    for part in parts:  # in a process like those of a study's runs
        in_worker(partial(_run, part, bench))


if __name__ == "__main__":
    try:
        main()
    except (InputError, RunError) as error:
        sys.exit(str(error))
