"""Which folder under figures/ a study gets, so that it never writes over another's results."""

import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

from filelock import BaseFileLock, FileLock, Timeout

from simor_lib.base.progress import log
from simor_lib.base.project import located
from simor_lib.base.storage import (
    digest,
    file_sha256,
    read_stored,
    scratch_path,
    slug,
    write_stored,
)
from simor_lib.parameters.params import Kind, Params, changed_from_profile
from simor_lib.running.tasks import is_running, status_folder
from simor_lib.study.choices import FOLDER as CHOICES
from simor_lib.study.folder import is_committed, read_records, read_shapes, study_lock

Purpose = Literal["run", "draw", "look"]

OWNER, TRIAL = "study.json", "-trial"

# Parameters that pick runs or say how to draw them, and make no run differently.
_CHOICES = {
    *("seeds", "only", "mt_controls", "target_data", "target_seeds"),
    *(f"your_{n}" for n in ("metric", "metrics", "rivals", "arms", "smallest", "by")),
    *(f"cfq_{n}" for n in ("factors", "controls", "match", "thresholds", "smoothing")),
    *(f"linking_{n}" for n in ("data", "models", "links", "ablations", "further_models")),
    *(f"linking_{n}" for n in ("order_factors", "pilot_seeds")),
}
_PREFIXES = {  # of the parameters that each experiment's runs are made with
    "cfq": ("cfq_", "beyond_", "engine", "data_seed"),
    "mt": ("mt_", "paraphraser", "other_", "engine", "data_seed"),
    "linking": ("linking_", "mt_", "engine", "data_seed"),
}  # any parameter may change another experiment's runs
_CLAIMS: list[BaseFileLock] = []  # held while this process lives: its study may have no record yet


def records_folders(params: Params) -> list[Path]:
    """Where a finished run may be: a trial also looks in the study that it is a trial of."""
    own = params.figures_dir
    return list(dict.fromkeys([own.with_name(own.name.partition(TRIAL)[0]), own]))


def _stamp(params: Params) -> dict[str, str]:
    """Digests of the training files' paths, names and, if they are there, contents."""
    paths = [located(name).resolve() for name in (params.your_pairs, params.your_targets) if name]
    stamp = {"path": digest(map(str, paths)), "name": digest(path.name for path in paths)}
    if all(map(Path.is_file, paths)):
        stamp["contents"] = digest(map(file_sha256, paths))
    return stamp


def _owned_by(stamp: dict[str, str], base: Path) -> Path | None:
    """A file is still the same if it was edited, or was renamed, but not if it was both."""
    paths = sorted(base.parent.glob(f"{base.name}*/{OWNER}"))
    owners = {path.parent: read_stored(path, "study") for path in paths}
    last = "contents" if "contents" in stamp else "name"
    for names in (("path", last), ("path",), (last,)):
        for folder, owner in owners.items():
            if all(owner.get(name) == stamp[name] for name in names):
                return folder
    return None


def _claim_path(params: Params, folder: Path) -> Path:
    return status_folder(params.runs_dir, folder.name) / ".claim.lock"


def _is_free(params: Params, folder: Path, purpose: Purpose) -> bool:
    labels = {record.data for record in read_records(folder)}
    if not (folder / OWNER).exists():  # records alone say only what the file was called
        return purpose != "run" or labels <= {located(params.your_pairs).name}
    claim = _claim_path(params, folder)
    return not labels and not (claim.exists() and is_running(claim))


def _for_the_file(params: Params, purpose: Purpose) -> Path:
    base, stamp = params.figures_dir, _stamp(params)
    named = f"{base.name}-{slug(located(params.your_pairs).name)[:40]}".replace(TRIAL, "_trial")
    offered = (base, base.with_name(named), base.with_name(f"{named}-{digest(stamp.values())}"))
    free = (folder for folder in offered if _is_free(params, folder, purpose))
    if purpose != "run" or "contents" not in stamp:
        return _owned_by(stamp, base) or next(free, offered[-1])
    with study_lock(params.runs_dir):
        while _CLAIMS:
            _CLAIMS.pop().release()
        folder = _owned_by(stamp, base) or next(free, offered[-1])
        if not is_committed(folder):
            write_stored(folder / OWNER, "study", stamp)
            _claim_path(params, folder).parent.mkdir(parents=True, exist_ok=True)
            _CLAIMS.append(FileLock(_claim_path(params, folder), timeout=0, thread_local=False))
            with suppress(Timeout):  # by the same study, in another process
                _CLAIMS[-1].acquire()
    if folder != base:
        log.info("%s is another file's study, so this one's is %s", base, folder)
    return folder


def _begin_trial(committed: Path, trial: Path, changed: list[str]) -> None:
    """With a copy of the records that the changed parameters leave valid."""
    scratch = scratch_path(trial)
    scratch.mkdir()
    for record in read_records(committed):
        if not any(name.startswith(_PREFIXES.get(record.experiment, "")) for name in changed):
            record.write(scratch / "records" / record.file_name)
    if (committed / CHOICES).exists():  # they say themselves what they hold for
        shutil.copytree(committed / CHOICES, scratch / CHOICES)
    if "cfq_splits" not in changed and (shapes := read_shapes(committed)):
        shapes.write(scratch)
    with suppress(OSError):  # another process was first
        scratch.rename(trial)
    shutil.rmtree(scratch, ignore_errors=True)


def made_with(params: Params) -> dict[str, Any]:
    """The values that would make some run differently than the profile does."""
    return {n: value for n, value in changed_from_profile(params).items() if n not in _CHOICES}


def _beside(committed: Path, params: Params, purpose: Purpose) -> Path:
    changed, own = changed_from_profile(params), made_with(params)
    ending = f"-{digest([own])[:6]}" if own else ""
    trial = committed.with_name(f"{committed.name}{TRIAL}{ending}")
    if purpose == "look":
        return trial if trial.exists() else committed
    redrawn = changed.keys() - {"only", "target_data"}
    if params.your_pairs:
        redrawn &= {"your_metric", "your_smallest"}
    if purpose == "draw" and not redrawn and not (own and trial.exists()):
        return committed
    if not trial.exists():
        _begin_trial(committed, trial, list(own) if purpose == "run" else [])
    log.info(
        "%s is committed, so this goes to %s. To change it, set study_name to %s.",
        *(committed, trial, committed.name),
    )
    return trial


def settled(params: Kind, purpose: Purpose) -> Kind:
    """With its `study_name`. One that the user has set is taken at its word."""
    if params.study_name:
        return params
    folder = params.figures_dir
    if params.your_pairs and not params.your_example:
        folder = _for_the_file(params, purpose)
    if is_committed(folder):
        folder = _beside(folder, params, purpose)
    return params.model_copy(update={"study_name": folder.name})
