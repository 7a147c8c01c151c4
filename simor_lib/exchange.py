"""A user's study and other toolkits: our pairs go out, and their outputs come in to be scored."""

import json
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path

import pandas as pd

from simor_lib.data.lines import read_lines
from simor_lib.data.pairs import Pair
from simor_lib.errors import InputError
from simor_lib.experiments.yours import ARMS, Material, load_material
from simor_lib.params import Params
from simor_lib.storage import replacing

SUFFIXES = (".src", ".tgt", ".jsonl")


def _material(params: Params) -> Material:
    if not params.your_pairs:
        raise InputError("Set your_pairs to your file of pairs, or your_example to one of ours")
    return load_material(params)


def _write(stem: Path, rows: Iterable[tuple[Pair, dict[str, list[str]]]]) -> None:
    with ExitStack() as stack:
        paths = [stack.enter_context(replacing(stem.with_suffix(s))) for s in SUFFIXES]
        files = [
            stack.enter_context(path.open("w", encoding="utf-8", newline="\n")) for path in paths
        ]
        for pair, more in rows:
            lines = (*pair, json.dumps(pair._asdict() | more, ensure_ascii=False))
            for file, line in zip(files, lines, strict=True):
                file.write(line + "\n")


def export(params: Params, folder: Path) -> None:
    """Each arm's training pairs for the first seed, then validation and test, in three formats."""
    material = _material(params)
    stems = {arm: folder / f"train-{arm}" for arm in ARMS}
    stems |= {name: folder / name for name in material.splits}
    for stem in stems.values():
        for path in map(stem.with_suffix, SUFFIXES):
            if path.exists():
                raise InputError(f"{path} exists already: export to another folder")
    for arm in ARMS:
        pairs = material.pairs(arm, params.seeds[0])
        _write(stems[arm], ((pairs[i], {}) for i in range(len(pairs))))
    for name, split in material.splits.items():
        items = zip(split.sources, split.references, strict=True)
        _write(stems[name], ((Pair(source, own[0]), {"targets": own}) for source, own in items))


def score_file(params: Params, path: Path) -> pd.DataFrame:
    """Score a file that has one output for each line of the export's test.src."""
    material = _material(params)
    test, outputs = material.splits["test"], list(read_lines(path))
    while len(outputs) > len(test.sources) and not outputs[-1].strip():
        outputs.pop()
    if len(outputs) != len(test.sources):
        raise InputError(
            f"{path} has {len(outputs)} lines for {len(test.sources)} test sources. It needs one "
            "output for each line of the test.src that `simor export` writes."
        )
    values = material.scorer(outputs, test).values
    return pd.DataFrame({"metric": values.keys(), "value": values.values()}).round(2)
