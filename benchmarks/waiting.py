"""Usage: python -m benchmarks.waiting DATA_DIR RELEASED_CHECKOUT. The waits around the steps."""

import argparse
import compileall
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from benchmarks import calls
from benchmarks.timing import Row, heading, in_turn

ROOT = Path(__file__).parent.parent
CFQ, CHINESE = "cfq/mcd1.train.tsv.gz", "wmt/wmt22/en-zh.{}.zh.gz"
WAITS = {  # each one's function in waits.py, and its files
    "`preview()` on CFQ": ["preview_orders", CFQ],
    "`preview()` on COGS": ["preview_orders", "cogs/train.tsv.gz"],
    "`preview()` on CMUdict": ["preview", "cmudict/all.tsv.gz"],
    "A study of two arms and ten steps, on CFQ": ["ten_steps", CFQ],
    "`Data(…)` on CFQ, with `any_order`": ["read", CFQ],
    "BLEU of 2,037 Chinese sentences": ["bleu", *map(CHINESE.format, ("hyp.Online-B", "ref.A"))],
}


def copied(checkout: Path, tree: Path) -> Path:
    """Copy a checkout's library, so that neither it nor its bytecode is changed."""
    shutil.copytree(checkout / "simor_lib", tree / "simor_lib")
    compileall.compile_dir(tree, quiet=1)
    return tree


def measure(name: str, trees: Sequence[Path], work: str, *files: Path) -> Row:
    """Do the work in each tree, and refuse to compare them unless the same came of it."""
    outcomes = []

    def seconds(tree: Path) -> float:
        command = [sys.executable, "-P", ROOT / "benchmarks" / "waits.py", work, *files]
        environment = os.environ | {"PYTHONPATH": str(tree)}
        with tempfile.TemporaryDirectory() as folder:
            printed = subprocess.check_output(command, cwd=folder, env=environment)
        taken, outcome = json.loads(printed.splitlines()[-1])
        outcomes.append(outcome.items())
        return taken

    sides = in_turn(partial(seconds, trees[0]), partial(seconds, trees[1]), 1)
    if differing := dict(outcomes[0] ^ outcomes[1]):
        raise SystemExit(f"{name}: the releases differ in {', '.join(sorted(differing))}")
    return Row(name, "s", *sides)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.waiting")
    parser.add_argument("data_dir", type=lambda name: Path(name).resolve())
    parser.add_argument("released", type=Path, help="a checkout of b83ac25")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        trees = [copied(ROOT, Path(folder, "ours")), copied(options.released, Path(folder, "old"))]
        print(heading("Now", "Released"))
        for name, (work, *files) in WAITS.items():
            print(measure(name, trees, work, *map(options.data_dir.joinpath, files)), flush=True)
        print("", *calls.table(calls.inputs(options.data_dir), Path(folder)), sep="\n")


if __name__ == "__main__":
    main()
