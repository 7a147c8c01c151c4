"""What a study chose by itself. It is stored, for a resume or an added seed to reuse."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from simor_lib.base.errors import InputError
from simor_lib.base.storage import read_stored, slug, write_stored

FOLDER = "choices"


@dataclass(frozen=True)
class Scored:
    """A trial of one arm with some of the values that it lists."""

    id: str  # a digest of its pilot run
    arm: str
    values: dict[str, Any]
    steps: int
    score: float  # on validation


@dataclass(frozen=True)
class Choices:
    asked: str  # a digest of the data, and of the recipe and the cap as the user gave them
    recipe: dict[str, Any]  # the fields that can follow the data
    most_steps: int  # the cap; 0 if the user named the steps
    tried: list[int] = field(default_factory=list)  # each try's steps; none until settled
    screening: str = ""  # a digest of the runs that the rivals were screened with
    seed: int = 0  # of those runs
    scores: dict[str, float] = field(default_factory=dict)  # theirs, on validation
    best: str = ""  # of the baseline and the rivals
    trials: list[Scored] = field(default_factory=list)
    tuned: dict[str, dict[str, Any]] = field(default_factory=dict)  # each arm's best values

    def write(self, folder: Path, study: str) -> None:
        write_stored(_path(folder, study), "choices", asdict(self))


def _path(folder: Path, study: str) -> Path:
    return folder / FOLDER / f"{slug(study)}.json"


def read_choices(folder: Path, study: str) -> Choices | None:
    if not (path := _path(folder, study)).exists():
        return None
    try:
        return TypeAdapter(Choices).validate_python(read_stored(path, "choices"))
    except ValidationError:
        raise InputError(f"{path}: damaged. Delete it, and the study chooses again.") from None
