"""A study's folder, figures/<name>/: the records that its figures and tables are drawn from."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from filelock import BaseFileLock, FileLock

from simor_lib.base.errors import InputError
from simor_lib.base.machine import git
from simor_lib.base.progress import log
from simor_lib.base.storage import read_stored, slug, write_stored
from simor_lib.study.choices import read_choices
from simor_lib.study.records import Record, read_record, record_path, require_comparable

SHAPES_FILE = "query-shapes.json"
COMMITTED = "records/.committed"  # marks the study's own results where git cannot


class NoRuns(InputError):
    """A notebook has nothing to draw."""


def folder_name(study: str) -> str:
    return slug(study).strip(".-")


def has_records(folder: Path) -> bool:
    return any(folder.glob("records/*.json"))


def is_committed(folder: Path) -> bool:
    return (folder / COMMITTED).exists() or bool(git(folder, "ls-files", "records"))


@dataclass(frozen=True)
class QueryShapes:
    """Figure 2's record: for each measure, how many queries have 0, 1, 2, … of it."""

    data: str
    counts: dict[str, Counter[int]]

    def write(self, folder: Path) -> None:
        lists = {
            name: [counts[size] for size in range(max(counts) + 1)]
            for name, counts in self.counts.items()
        }
        write_stored(folder / SHAPES_FILE, "query-shapes", {"data": self.data, **lists})


def read_shapes(folder: Path) -> QueryShapes | None:
    if not (folder / SHAPES_FILE).exists():
        return None
    lists = read_stored(folder / SHAPES_FILE, "query-shapes")
    data = lists.pop("data")
    return QueryShapes(
        data, {name: Counter(dict(enumerate(counts))) for name, counts in lists.items()}
    )


def _stored(folder: Path) -> dict[Path, Record]:
    """A file may go between being listed and being read, as another process's run outdates it."""
    found = {}
    for path in sorted(folder.glob("records/[!.]*.json")):
        try:
            found[path] = read_record(path)
        except InputError:
            if path.exists():
                raise
    return found


def read_records(folder: Path, experiment: str | None = None) -> list[Record]:
    """Each run once, in the order of the conditions. Refuses runs that cannot be compared."""
    records = _stored(folder).values()
    require_comparable(records)
    distinct = {r.name: r for r in records if experiment in (None, r.experiment)}.values()
    return sorted(distinct, key=lambda r: (r.experiment, r.group, [*r.levels.values()], r.seed))


def study_lock(runs_dir: Path) -> BaseFileLock:
    """For changes to the folders under figures/. Its holder can take it again."""
    runs_dir.mkdir(parents=True, exist_ok=True)
    return FileLock(runs_dir / "study.lock", is_singleton=True)


def retire(is_outdated: Callable[[Record], object], folder: Path, runs_dir: Path) -> list[Record]:
    """Move records out of the study to runs/, where a rerun finds them."""
    with study_lock(runs_dir):
        outdated = {path: old for path, old in _stored(folder).items() if is_outdated(old)}
        for path, old in outdated.items():
            old.write(record_path(runs_dir, old.run_id))
            path.unlink()
    return list(outdated.values())


def add_record(record: Record, folder: Path, runs_dir: Path) -> None:
    """Put a record in the study, and retire those that it outdates."""
    with study_lock(runs_dir):
        outdated = retire(record.differences, folder, runs_dir)
        # A record that only lacks a metric is scored again, so nothing is lost with it.
        if first := next((old for old in outdated if record.differences(old) != ["metrics"]), None):
            log.warning(
                "%s leaves the study%s, as it differs in %s. Its record is kept in out_dir, as %s",
                first.name,
                f", with {len(outdated) - 1} more" * (len(outdated) > 1),
                ", ".join(record.differences(first)),
                record_path(Path(runs_dir.name), first.run_id),
            )
        record.write(folder / "records" / record.file_name)


def merge(pieces: Sequence[Path], folder: Path) -> int:
    """Copy other folders' records into this one, all or none. Returns how many were new."""
    ours = read_records(folder)
    theirs, shapes = [], read_shapes(folder)
    for piece in pieces:
        if not (found := read_records(piece)):
            raise InputError(f"{piece}: holds no records. Give a study's figures/<name> folder.")
        theirs += found
        shapes = shapes or read_shapes(piece)
    require_comparable([*ours, *theirs])
    known = {record.name for record in ours}
    new = {record.name: record for record in theirs if record.name not in known}
    for record in new.values():
        record.write(folder / "records" / record.file_name)
    for piece, study in product(pieces, {record.experiment for record in new.values()}):
        if not read_choices(folder, study) and (choices := read_choices(piece, study)):
            choices.write(folder, study)
    if shapes:
        shapes.write(folder)
    return len(new)
