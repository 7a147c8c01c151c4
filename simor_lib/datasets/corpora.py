"""Translation corpora: Multi30k (Elliott et al. 2016) and WMT16 (Bojar et al. 2016)."""

from collections.abc import Iterator
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path

import pyarrow
import pyarrow.parquet

from simor_lib.base.errors import InputError
from simor_lib.base.pairs import Pair, Pairs
from simor_lib.data.download import DataFolder
from simor_lib.data.lines import read_aligned, read_parallel

COMMIT = "a3d2e0d26b56f3846f66a952536ffed4e401d05a"
MULTI30K_URL = f"https://raw.githubusercontent.com/multi30k/dataset/{COMMIT}/data"
WMT_URL = "https://huggingface.co/datasets/wmt/wmt16/resolve/main"


@dataclass(frozen=True)
class Corpus:
    label: str  # names the data in tables
    train: Pairs
    validation: list[Pair]  # here and in `test`, an empty line keeps its place
    test: list[Pair]


@dataclass(frozen=True)
class Pivot:
    """Pairs from a corpus's target language to a third one, to train a paraphraser on."""

    language: str
    train: Pairs
    validation: Pairs


def _file(folder: DataFolder, name: str, task: int = 1) -> Path:
    plain = folder.path / "multi30k" / name
    url = f"{MULTI30K_URL}/task{task}/raw/{Path(name).name}.gz"
    return plain if plain.exists() else folder.fetch(f"multi30k/{name}.gz", url)


def _part(folder: DataFolder, part: str, source: str, target: str) -> list[Pair]:
    return read_aligned(_file(folder, f"{part}.{source}"), _file(folder, f"{part}.{target}"))


def load_multi30k(folder: DataFolder) -> Corpus:
    parts = ("train", "val", "test_2016_flickr")
    train, validation, test = (_part(folder, part, "de", "en") for part in parts)
    return Corpus("Multi30k de→en", Pairs(train), validation, test)


def load_french(folder: DataFolder) -> Pivot:
    return Pivot("French", *(Pairs(_part(folder, part, "en", "fr")) for part in ("train", "val")))


def load_descriptions(folder: DataFolder) -> dict[Pair, list[str]]:
    """For each training pair, the four other descriptions that people wrote of its image.

    The pair's English side is one of the five, at times corrected, so the nearest is left out.
    """
    english = _file(folder, "train.en")
    files = (_file(folder, f"descriptions/train.{number}.en", task=2) for number in range(1, 6))
    columns = [[pair.target for pair in read_aligned(english, path)] for path in files]
    found = {}
    for pair, *five in zip(_part(folder, "train", "de", "en"), *columns, strict=True):
        same = pair.target if pair.target in five else get_close_matches(pair.target, five, 1, 0)[0]
        five.remove(same)
        found[pair] = [text for text in five if text.strip()]
    return found


def _parquet(folder: DataFolder, part: str, files: int) -> Iterator[Pair]:
    for number in range(files):
        name = f"de-en/{part}-{number:05}-of-{files:05}.parquet"
        path = folder.fetch(f"wmt/{name}", f"{WMT_URL}/{name}")
        try:
            for batch in pyarrow.parquet.ParquetFile(path).iter_batches():
                rows = batch.column("translation").to_pylist()
                yield from (Pair(row["de"] or "", row["en"] or "") for row in rows)
        except (pyarrow.ArrowException, OSError, KeyError) as error:
            raise InputError(
                f"{path}: not WMT16's parquet file ({error}). Delete it to download it again."
            ) from None


def _newstests(folder: DataFolder) -> Iterator[list[Pair]]:
    for year, part in ((2015, "validation"), (2016, "test")):
        de, en = (folder.path / "wmt" / f"newstest{year}.{side}" for side in ("de", "en"))
        yield read_aligned(de, en) if de.exists() else list(_parquet(folder, part, 1))


def load_wmt16(folder: DataFolder) -> Corpus:
    return Corpus("WMT16 de→en", Pairs(_parquet(folder, "train", 3)), *_newstests(folder))


def load_wmt_sample(folder: DataFolder) -> Corpus:
    """The user's own stand-in for WMT16's training text, for trying `paper` on a small machine."""
    files = (folder.path / "wmt" / f"train-sample.{side}.gz" for side in ("de", "en"))
    return Corpus("WMT sample de→en", read_parallel(*files), *_newstests(folder))
