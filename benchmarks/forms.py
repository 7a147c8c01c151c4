"""Every target of the public data sets through its `Forms`: how many are read, and have orders.

Each target's last order must be the same answer as the target, or the script fails.
"""

import argparse
from collections.abc import Iterator, Sequence
from pathlib import Path

from simor_lib import read_pairs, read_parallel
from simor_lib.base.pairs import Pair
from simor_lib.base.progress import quietly
from simor_lib.base.text import tidy
from simor_lib.data.download import DataFolder
from simor_lib.datasets.text2sql import read_samples
from simor_lib.targets.detection import USUAL, find_forms, is_free_text

TABLES = {
    "CFQ MCD1": ("cfq/mcd1.*.tsv.gz", {}),
    "QALD-9": ("qald/*.jsonl.gz", {}),
    "COGS": ("cogs/*.tsv.gz", {}),
    "SCAN": ("scan/tasks.txt.gz", {}),
    "SVAMP": ("svamp/*.csv.gz", {"target": "Equation"}),
    "E2E": ("e2e/*.csv.gz", {}),
    "Tatoeba": ("tatoeba/fra.txt.gz", {}),
}
ALIGNED = {
    "Multi30k": ("multi30k/train.de", "multi30k/train.en"),
    "WMT sample": ("wmt/train-sample.de.gz", "wmt/train-sample.en.gz"),
    "WMT22 Chinese": ("wmt/wmt22/en-zh.src.en.gz", "wmt/wmt22/en-zh.ref.A.zh.gz"),
}


def data_sets(folder: Path) -> Iterator[tuple[str, Sequence[Pair]]]:
    for name in ("geography", "advising"):
        samples = read_samples(name, DataFolder(folder))
        yield name.capitalize(), [sample.pair((), {}) for sample in samples]
    for name, (pattern, columns) in TABLES.items():
        with quietly():
            files = [read_pairs(path, **columns) for path in sorted(folder.glob(pattern))]
        yield name, [pair for pairs in files for pair in pairs]
    for name, paths in ALIGNED.items():
        yield name, read_parallel(*(folder / path for path in paths))


def row(pairs: Sequence[Pair], reorder: bool = False) -> tuple[str, str, int, int, int]:
    """The kind and the metric that the defaults find, and counts of distinct targets."""
    pairs = [Pair(source, tidy(target)) for source, target in pairs]
    forms = find_forms("auto", pairs, USUAL, reorder)
    metric = "bleu" if forms.name == "text" and is_free_text(pairs) else "match"
    targets, several = dict.fromkeys(pair.target for pair in pairs), 0
    for target in targets:
        size, nth = forms.ways(Pair("", target))
        several += size > 1
        assert nth(0) == target, target
        assert forms.same("", nth(size - 1), target), target
    return forms.name, metric, len(targets), sum(map(forms.reads, targets)), several


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_dir", type=Path)
    print("| Data | Kind | Metric | Distinct targets | Read | With several orders |")
    print("|---|---|---|--:|--:|--:|")
    for name, pairs in data_sets(parser.parse_args().data_dir):
        kind, metric, *counts = row(pairs, reorder=name == "COGS")
        print(f"| {name} | `{kind}` | `{metric}` | {' | '.join(f'{n:,}' for n in counts)} |")


if __name__ == "__main__":
    main()
