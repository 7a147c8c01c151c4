"""The record of a finished run: numbers and digests, never the data's text."""

import base64
import zlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import TypeAdapter, ValidationError

from simor_lib.base.errors import InputError
from simor_lib.base.storage import read_stored, slug, write_stored
from simor_lib.metrics.intervals import Floats
from simor_lib.metrics.totals import Scale, scale_of


@dataclass(frozen=True)
class Score:
    split: str
    metric: str
    value: float
    signature: str
    items: int
    packed: str  # each item's statistics: int32, little-endian, by column, zlib, then base64

    @classmethod
    def of(
        cls, split: str, metric: str, value: float, signature: str, rows: list[list[int]]
    ) -> "Score":
        columns = np.array(rows, dtype="<i4").T.tobytes()
        packed = base64.b64encode(zlib.compress(columns, level=9)).decode()
        return cls(split, metric, round(value, 4), signature, len(rows), packed)

    def rows(self) -> NDArray[np.int32]:
        """A row of statistics for each test item."""
        columns = zlib.decompress(base64.b64decode(self.packed))
        return np.frombuffer(columns, dtype="<i4").reshape(-1, self.items).T

    @property
    def scale(self) -> Scale:
        return scale_of(self.metric, self.signature)

    def summands(self) -> Floats:
        return self.scale.summands(self.rows())


@dataclass(frozen=True)
class Record:
    experiment: str
    condition: str
    seed: int
    run_id: str
    data: str  # names the data in figures and tables
    group: str  # the experiment's runs that are shown side by side
    levels: dict[str, Any]  # what sets this condition apart in its group
    engine: str
    engine_revision: int
    data_digest: str  # of the data that the whole group is trained and validated on
    references_digest: str
    parameters: dict[str, Any]  # those that the whole group shares
    facts: dict[str, float]  # about the training pairs
    device: str
    threads: int
    versions: dict[str, str]
    seconds: float
    kept_step: int
    counts: dict[str, int]
    curve: list[tuple[int, str, str, float]]  # step, split, metric, value
    scores: list[Score]
    # A file may lack these, and leaves them out where they are empty.
    model_id: str = ""  # ends the name of the model's folder
    method: str = ""  # a digest of how the arm makes its pairs
    changed: list[str] = field(default_factory=list)  # the arm's own parameters, not the group's
    declared: str = ""  # a digest of what a notebook's cells say of the arm
    commit: str = ""  # these two are of the process that finished the training
    processor: str = ""
    groups: dict[str, list[int]] = field(default_factory=dict)  # of each split's items

    @property
    def name(self) -> str:
        return run_name(self.experiment, self.condition, self.seed)

    @property
    def file_name(self) -> str:
        return f"{slug(self.name)}.json"

    def score(self, split: str, metric: str) -> Score:
        return next(s for s in self.scores if (s.split, s.metric) == (split, metric))

    def has(self, split: str, metric: str) -> bool:
        return any((s.split, s.metric) == (split, metric) for s in self.scores)

    def differences(self, other: "Record") -> list[str]:
        """Why the two cannot stand in one study; nothing, if they can."""
        if (self.experiment, self.group) != (other.experiment, other.group):
            return []
        fields = ("engine", "engine_revision", "data_digest", "references_digest")
        found = [name for name in fields if getattr(self, name) != getattr(other, name)]
        varied = {*self.changed, *other.changed}
        if "model" in varied:  # a pretrained one has no width, and so on
            varied |= self.parameters.keys() ^ other.parameters.keys()
        if self.condition == other.condition:
            varied = set()
            found += ["its pairs"] * (len({self.method, other.method} - {""}) > 1)
        found += sorted(
            name
            for name in (self.parameters.keys() | other.parameters.keys()) - varied
            if self.parameters.get(name) != other.parameters.get(name)
        )
        if not found and self.name == other.name and self.run_id != other.run_id:
            return ["run_id"]
        return found

    def write(self, path: Path) -> None:
        fields = {name: v for name, v in vars(self).items() if v or name not in _OPTIONAL}
        fields["scores"] = list(map(vars, self.scores))
        write_stored(path, "record", fields)


_OPTIONAL = ("model_id", "method", "changed", "declared", "commit", "processor", "groups")
_CHECKED = TypeAdapter(Record)


def run_name(experiment: str, condition: str, seed: int) -> str:
    return f"{experiment}/{condition} seed{seed}"


def record_path(runs_dir: Path, run_id: str) -> Path:
    return runs_dir / "records" / f"{run_id}.json"


def as_record(fields: dict[str, Any]) -> Record:
    return _CHECKED.validate_python(fields)


def read_record(path: Path) -> Record:
    try:
        return as_record(read_stored(path, "record"))
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        raise InputError(f"{path}: damaged record, at {place}: {first['msg']}") from None


def require_comparable(records: Iterable[Record]) -> None:
    """Refuse records that would be shown side by side although they were made differently."""
    firsts: dict[object, Record] = {}
    for record in records:
        for key in (
            (record.experiment, record.group),
            (record.experiment, record.group, record.condition),
            record.name,
        ):
            first = firsts.setdefault(key, record)
            if differences := record.differences(first):
                raise InputError(
                    f"{first.name} ({first.run_id}) and {record.name} ({record.run_id}) cannot be "
                    f"compared: they differ in {', '.join(differences)}"
                )
