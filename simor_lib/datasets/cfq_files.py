"""CFQ (Keysers et al. 2020): questions and SPARQL queries, in its official splits."""

import gzip
import json
import tarfile
import zlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import get_args

import ijson
import numpy as np

from simor_lib.base.errors import InputError
from simor_lib.base.pairs import Pair
from simor_lib.base.progress import Progress, log
from simor_lib.base.storage import digest, replacing
from simor_lib.base.text import single_spaced
from simor_lib.data.download import DataFolder
from simor_lib.data.lines import read_lines
from simor_lib.data.tabular import read_pairs
from simor_lib.parameters.types import PooledSplit
from simor_lib.targets.cfq import parse_query

POOLED: tuple[str, ...] = get_args(PooledSplit)
OFFICIAL: tuple[str, ...] = ("mcd1", "mcd2", "mcd3", *POOLED)
PARTS = ("train", "dev", "test")

URL = "https://storage.googleapis.com/cfq_dataset/cfq.tar.gz"
SHA256 = "979d719271eae12611643b89151f639d94092800e7e71f2d23a754c43f3eb1ba"
LATER_ARCHIVE = "cfq/cfq1.1.tar.gz"  # which CFQ's README links; we know no checksum of it
HUB = "https://huggingface.co/api/datasets/google-research-datasets/cfq/parquet"
RECORDS = 239_357
# A digest of each part of MCD1, with its rows sorted.
CONTENTS = {"train": "dc5f1eb8a5d82946", "dev": "0c2aa4776cba15e1", "test": "0e34c6c486a5e111"}


@dataclass(frozen=True)
class QueryData:
    label: str  # names the data in figures
    train: list[Pair]
    dev: list[Pair]
    test: list[Pair]

    @property
    def parts(self) -> tuple[list[Pair], ...]:
        return self.train, self.dev, self.test


def load_cfq(split: str, folder: DataFolder) -> QueryData:
    """An official split, or `pooled`: the five that are not MCD, one after the other."""
    names = POOLED if split == "pooled" else (split,)
    whole, is_partial, _ = split.partition("-partial")
    label = f"CFQ {whole.upper() if split.startswith('mcd') else split}"
    label += " (its rows in MCD1)" * bool(is_partial)
    if not all(_path(folder, name, part).exists() for name in names for part in PARTS):
        if is_partial:
            known = {pair for part in load_cfq("mcd1", folder).parts for pair in part}
            rows = load_cfq(whole, folder).parts
            return QueryData(label, *([pair for pair in part if pair in known] for part in rows))
        if (folder.path / LATER_ARCHIVE).exists():
            _unpack(folder.path / LATER_ARCHIVE, folder)
        elif archive := _archive(names, folder):
            _unpack(archive, folder)
        else:
            return _from_hub(label, names, folder)
    parts = [[p for name in names for p in _read(_path(folder, name, part))] for part in PARTS]
    return QueryData(label, *(in_our_order(parts) if split == "mcd1" else parts))


def in_our_order(parts: list[list[Pair]]) -> list[list[Pair]]:
    """Put MCD1's rows in the order of the committed runs, whose ids and held-out sets rest on it.

    cfq_order.npz holds the place that each of our rows has once they are sorted, and no text.
    """
    ordered = dict(zip(CONTENTS, map(sorted, parts), strict=True))
    if other := [name for name, rows in ordered.items() if digest(rows) != CONTENTS[name]]:
        log.warning(
            "This copy of MCD1 has other pairs in %s than the committed runs had, so a study of it "
            "trains its own models.",
            " and ".join(other),
        )
        return parts
    with np.load(Path(__file__).with_name("cfq_order.npz")) as ranks:
        return [[rows[rank] for rank in ranks[name].tolist()] for name, rows in ordered.items()]


def _hub_file(folder: DataFolder, split: str, part: str) -> Path:
    return folder.fetch(f"cfq/hub/{split}.{part}.parquet", f"{HUB}/{split}/{part}/0.parquet")


def _archive(names: Sequence[str], folder: DataFolder) -> Path | None:
    """None where it is not to be had, but the Hub's files are. A study then keeps to those."""
    is_here = (folder.path / "cfq" / "cfq.tar.gz").exists()
    if not is_here and (folder.path / "cfq" / "hub" / f"{names[0]}.train.parquet").exists():
        return None
    try:
        return folder.fetch("cfq/cfq.tar.gz", URL, SHA256)
    except InputError as error:
        with suppress(InputError):
            if not is_here and _hub_file(folder, names[0], "train"):
                return None
        raise InputError(f"{error}. Release 1.1 goes to {folder.path / LATER_ARCHIVE}.") from None


def _from_hub(label: str, names: Sequence[str], folder: DataFolder) -> QueryData:
    """It has no dev sets. CFQ draws those as it does the test sets, so half of each stands in."""
    log.warning(
        "%s is from the Hugging Face Hub, which has no dev set, so half of its test set is used as "
        "that. No committed run applies. For the official sets, save %s in %s.",
        *(label, URL, folder.path / "cfq"),
    )

    def read(path: Path) -> list[Pair]:
        rows = read_pairs(path, source="question", target="query")
        return [Pair(single_spaced(row.source), str(parse_query(row.target))) for row in rows]

    train, rest = (
        [pair for name in names for pair in read(_hub_file(folder, name, part))]
        for part in ("train", "test")
    )
    dev, test = ([p for p in rest if int(digest([p.source]), 16) % 2 == half] for half in (0, 1))
    return QueryData(f"{label}, its test set halved for dev", train, dev, test)


def _path(folder: DataFolder, split: str, part: str) -> Path:
    return folder.path / "cfq" / f"{split}.{part}.tsv.gz"


def _read(path: Path) -> list[Pair]:
    pairs = []
    queries: dict[str, str] = {}  # many questions share a query: check it and hold it once
    for number, line in enumerate(read_lines(path), start=1):
        if not line.strip():
            continue
        question, *rest = line.split("\t")
        try:
            if len(rest) != 1 or not question.strip():
                raise InputError("expected a question, a tab and a query")
            if rest[0] not in queries:
                queries[rest[0]] = str(parse_query(rest[0]))
        except InputError as error:
            raise InputError(f"{path}, line {number}: {error}") from None
        pairs.append(Pair(question, queries[rest[0]]))
    if not pairs:
        raise InputError(f"{path}: holds no pairs")
    return pairs


def _contents(archive: Path) -> tuple[list[str], dict[str, dict[str, list[int]]]]:
    """A line for each question, and the splits. The 4 GB of JSON is streamed."""
    lines, splits = [], {}
    progress = Progress(archive.name, RECORDS, "questions")
    with tarfile.open(archive, "r:gz") as tar:
        for member in tar:
            name, file = PurePosixPath(member.name), tar.extractfile(member)
            if file and name.name == "dataset.json":
                for record in ijson.items(file, "item"):
                    sides = record["questionPatternModEntities"], record["sparqlPatternModEntities"]
                    lines.append("\t".join(single_spaced(side) for side in sides) + "\n")
                    progress.advance()
            elif file and name.parent.name == "splits" and name.stem in OFFICIAL:
                splits[name.stem] = json.load(file)
    return lines, splits


def _unpack(archive: Path, folder: DataFolder) -> None:
    """Write each split that is not yet there as three TSV files."""
    try:
        lines, splits = _contents(archive)
    except (tarfile.TarError, ijson.JSONError, zlib.error, EOFError, OSError, KeyError) as error:
        raise InputError(f"{archive}: damaged ({error!r}). Download it again.") from None
    if not lines or splits.keys() != {*OFFICIAL}:
        raise InputError(f"{archive}: not CFQ's archive, as it lacks the questions or a split")
    for split, indices in splits.items():
        for part in PARTS:
            if (path := _path(folder, split, part)).exists():
                continue
            text = "".join(lines[i] for i in indices[f"{part}Idxs"])
            try:
                with replacing(path) as scratch:
                    scratch.write_bytes(gzip.compress(text.encode(), compresslevel=3))
            except OSError as error:
                raise InputError(f"Cannot unpack {archive} to {path}: {error.strerror}") from None
