"""A user's study and other toolkits: our pairs go out, and their outputs come in to be scored."""

import json
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path

import pandas as pd

from simor_lib.base.errors import InputError
from simor_lib.base.pairs import Pair
from simor_lib.base.project import located
from simor_lib.base.storage import digest, replacing, slug
from simor_lib.data.dataset import Data
from simor_lib.data.outputs import ESCAPES, is_escaped, names_sources
from simor_lib.parameters.params import Params
from simor_lib.study.study import Study
from simor_lib.study.systems import score_systems, scores_of

SUFFIXES = (".src", ".tgt", ".jsonl")


def _write(stem: Path, rows: Iterable[tuple[Pair, dict[str, list[str]]]], escape: bool) -> None:
    table = str.maketrans(ESCAPES if escape else {"\n": ESCAPES["\n"]})
    with ExitStack() as stack:
        paths = [stack.enter_context(replacing(stem.with_suffix(s))) for s in SUFFIXES]
        files = [
            stack.enter_context(path.open("w", encoding="utf-8", newline="\n")) for path in paths
        ]
        for pair, more in rows:
            sides = (side.translate(table) for side in pair)
            lines = (*sides, json.dumps(pair._asdict() | more, ensure_ascii=False))
            for file, line in zip(files, lines, strict=True):
                file.write(line + "\n")


def _stamp(params: Params, data: Data) -> tuple[Path, str]:
    """Where the last export of this file noted its test sources, and what that would be now."""
    name = digest([str(located(params.your_pairs).resolve())])
    return params.runs_dir / "exports" / name, digest(data.splits["test"].sources)


def export(study: Study, params: Params, folder: Path) -> None:
    """Each arm's and rival's pairs for the first seed, validation and test, in three formats."""
    data = study.data
    runs = study.first_runs()  # before anything is written
    runs = list({run.training.pairs_digest: run for run in reversed(runs)}.values())
    stems = {
        run.condition: folder / f"train-{slug(run.condition).replace('.', '-')}" for run in runs
    }
    stems |= {name: folder / name for name in data.splits}
    for stem in stems.values():
        for path in map(stem.with_suffix, SUFFIXES):
            if path.exists():
                raise InputError(f"{path} exists already: export to another folder")
    escape = is_escaped(data)
    for arm, pairs in ((run.condition, run.training.pairs) for run in runs):
        _write(stems[arm], ((pairs[i], {}) for i in range(len(pairs))), escape)
    for name, split in data.splits.items():
        items = zip(split.sources, split.references, strict=True)
        rows = ((Pair(source, targets[0]), {"targets": targets}) for source, targets in items)
        _write(stems[name], rows, escape)
    path, sources = _stamp(params, data)
    with replacing(path) as scratch:
        scratch.write_text(sources)


def score(study: Study, params: Params, systems: Sequence[tuple[str, list[Path]]]) -> str:
    """Each system has a name, and a file for each of its seeds."""
    named = dict(systems)
    if len(named) < len(systems) or not named or not all(named.values()):
        raise InputError("Give files of outputs, each once, or --system NAME with one file or more")
    data = study.data
    path, sources = _stamp(params, data)
    is_outdated = path.exists() and path.read_text() != sources
    if is_outdated and not all(names_sources(one) for files in named.values() for one in files):
        raise InputError(
            "The test sources have changed since the last export, so outputs for it would be "
            "misaligned. Export again, and decode the new test.src."
        )
    if data.settings["metric"] != "bleu":
        data = data.replacing(metrics=data.curve_metrics)
    if len(named) > 1 or len(systems[0][1]) > 1:
        return repr(score_systems(data, named, metrics=study.metrics))
    ((scores,),) = scores_of(data, named, study.metrics).values()
    table = pd.DataFrame({"metric": scores.values.keys(), "value": scores.values.values()})
    if any(scores.signatures.values()):
        table["signature"] = list(scores.signatures.values())
    return table.round(2).to_string(index=False)
