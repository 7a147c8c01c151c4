"""Peak memory for reading a simulated corpus of WMT16's size, beside pandas."""

import argparse
import csv
import random
import resource
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import pandas as pd

from simor_lib import read_pairs, read_parallel
from simor_lib.data.frames import tidied
from simor_lib.data.splitting import Splitter, split_pairs
from simor_lib.running.workers import in_worker


def simulate(folder: Path, pairs: int) -> None:
    """About 160 and 150 characters. A tenth have quotes that double a Python string's size."""
    rng = random.Random(0)
    german = ["".join(rng.choices("aehinrstüß", k=rng.randint(2, 10))) for _ in range(5000)]
    english = ["".join(rng.choices("aehinorst", k=rng.randint(2, 8))) for _ in range(5000)]
    with (
        (folder / "train.de").open("w", encoding="utf-8") as sources,
        (folder / "train.en").open("w", encoding="utf-8") as targets,
        (folder / "train.tsv").open("w", encoding="utf-8") as both,
    ):
        for number in range(pairs):
            words = rng.randint(4, 42)
            source = " ".join(rng.choices(german, k=words))
            target = " ".join(rng.choices(english, k=words + 2))
            if number % 10 == 0:
                source, target = f"„{source}“", f"“{target}”"
            sources.write(f"{source}\n")
            targets.write(f"{target}\n")
            both.write(f"{source}\t{target}\n")


def _divided(path: Path) -> object:
    return split_pairs(tidied(read_pairs(path)), {}, Splitter(10, 2000, 0, "hash"), {})


def _peak_gigabytes(read: Callable[[], object]) -> float:
    read()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak * (1 if sys.platform == "darwin" else 1024) / 1e9


def table(folder: Path) -> Iterator[str]:
    tsv = folder / "train.tsv"
    readers = {
        "pandas.read_csv": partial(pd.read_csv, tsv, sep="\t", header=None, quoting=csv.QUOTE_NONE),
        "read_parallel": partial(read_parallel, folder / "train.de", folder / "train.en"),
        "read_pairs": partial(read_pairs, tsv),
        "read_pairs, then the split by source": partial(_divided, tsv),
    }
    peaks = {name: in_worker(partial(_peak_gigabytes, read)) for name, read in readers.items()}
    yield "| Reader | Peak, GB | Ratio to pandas |\n|---|--:|--:|"
    for name, peak in peaks.items():
        yield f"| {name} | {peak:.2f} | {peak / peaks['pandas.read_csv']:.2f} |"


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, default=4_500_000)
    with tempfile.TemporaryDirectory() as folder:
        simulate(Path(folder), parser.parse_args(arguments).pairs)
        print(*table(Path(folder)), sep="\n")


if __name__ == "__main__":
    main()
