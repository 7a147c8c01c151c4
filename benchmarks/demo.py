"""Usage: python -m benchmarks.demo COMMIT. The demo's and the help's time, beside a commit's."""

import argparse
import compileall
import os
import subprocess
import sys
import tarfile
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.timing import Row, heading, in_turn
from simor_lib.study.folder import read_records

HELP = "import sys; from importlib import import_module as use; use(sys.argv[1]).main(['--help'])"
ROOT = Path(__file__).parent.parent


def _unpacked(commit: str, tree: Path) -> Path:
    archive = tree.with_suffix(".tar")
    subprocess.run(["git", "archive", "--output", archive, commit], cwd=ROOT, check=True)
    with tarfile.open(archive) as tar:
        tar.extractall(tree, filter="data")
    compileall.compile_dir(tree / "simor_lib", quiet=1)
    return tree


def _seconds(tree: Path, *arguments: str) -> float:
    environment, started = os.environ | {"PYTHONPATH": str(tree)}, time.perf_counter()
    command = [sys.executable, *arguments]
    subprocess.run(command, cwd=tree, env=environment, stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - started


def _help(tree: Path) -> float:
    (cli,) = tree.glob("simor_lib/**/cli.py")
    return _seconds(tree, "-c", HELP, ".".join(cli.relative_to(tree).with_suffix("").parts))


def _study(profile: str, tree: Path) -> float:
    """By the README's papermill command."""
    given = ["-f", f"params/{profile}.yaml", "-p", "out_dir", "results", "--no-progress-bar"]
    return _seconds(tree, "-m", "papermill", "notebooks/00_study.ipynb", "out.ipynb", *given)


def _steps(profile: str, tree: Path) -> dict[str, int]:
    records = read_records(tree / "results" / "figures" / profile)
    return {record.name: record.parameters["steps"] for record in records}


def measure(trees: list[Path], profile: str) -> Iterator[Row]:
    ours, theirs = (partial(_study, profile, tree) for tree in trees)
    first = in_turn(ours, theirs, 1)
    is_same = _steps(profile, trees[0]) == _steps(profile, trees[1])
    yield Row(f"`{profile}`", "s", *first, "the same runs and steps" if is_same else "OTHER RUNS")
    yield Row("Again, with its runs finished", "s", *in_turn(ours, theirs, 2))
    helps = in_turn(lambda: 1000 * _help(trees[0]), lambda: 1000 * _help(trees[1]), 5)
    yield Row("`simor --help`", "ms", *helps)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.demo")
    parser.add_argument("commit", help="what HEAD is set beside")
    parser.add_argument("--profile", choices=["demo", "tiny"], default="demo")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        sides = {"ours": "HEAD", "theirs": options.commit}
        trees = [_unpacked(commit, Path(folder, side)) for side, commit in sides.items()]
        print(heading(*sides.values()), *measure(trees, options.profile), sep="\n")


if __name__ == "__main__":
    main()
