"""Multi30k (Elliott et al. 2016): image descriptions in English, German and French."""

from pathlib import Path

from simor_lib.data.corpus import Corpus, Pivot
from simor_lib.data.download import DataFolder
from simor_lib.data.lines import read_aligned
from simor_lib.data.pairs import Pair, Pairs

COMMIT = "a3d2e0d26b56f3846f66a952536ffed4e401d05a"
URL = f"https://raw.githubusercontent.com/multi30k/dataset/{COMMIT}/data/task1/raw"


def _file(folder: DataFolder, name: str) -> Path:
    plain = folder.path / "multi30k" / name
    return plain if plain.exists() else folder.fetch(f"multi30k/{name}.gz", f"{URL}/{name}.gz")


def _part(folder: DataFolder, part: str, source: str, target: str) -> list[Pair]:
    return read_aligned(_file(folder, f"{part}.{source}"), _file(folder, f"{part}.{target}"))


def load_multi30k(folder: DataFolder) -> Corpus:
    parts = ("train", "val", "test_2016_flickr")
    train, validation, test = (_part(folder, part, "de", "en") for part in parts)
    return Corpus("Multi30k de→en", Pairs(train), validation, test)


def load_french(folder: DataFolder) -> Pivot:
    return Pivot("French", *(Pairs(_part(folder, part, "en", "fr")) for part in ("train", "val")))
