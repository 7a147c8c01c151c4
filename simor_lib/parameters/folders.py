"""Which folder under figures/ a study gets, so that it never writes over another's results."""

from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

from filelock import BaseFileLock, FileLock, Timeout

from simor_lib.base.progress import log
from simor_lib.base.project import located, shipped
from simor_lib.base.storage import (
    digest,
    file_sha256,
    read_stored,
    slug,
    write_stored,
)
from simor_lib.parameters.params import (
    ESTIMATOR,
    TARGETS,
    Kind,
    Params,
    changed_from_profile,
    load_params,
    read_parameter_file,
)
from simor_lib.running.tasks import is_running, status_folder
from simor_lib.study.folder import has_records, is_committed, read_records, study_lock

Purpose = Literal["run", "draw", "look"]

OWNER, TRIAL = "study.json", "-trial"
SHIPPED = ("laptop", f"laptop{TARGETS}", f"laptop{ESTIMATOR}")

# Parameters that pick runs or say how to draw them, and make no run differently.
_CHOICES = {
    *("seeds", "arm_seeds", "only", "mt_controls", "target_data", "estimator_data", "target_seeds"),
    *(f"your_{n}" for n in ("metric", "metrics", "rivals", "arms", "smallest", "by")),
    *(f"cfq_{n}" for n in ("factors", "controls", "match", "thresholds", "smoothing")),
    *(f"linking_{n}" for n in ("data", "models", "links", "ablations", "further_models")),
    *(f"linking_{n}" for n in ("order_factors", "pilot_seeds")),
}
_CLAIMS: list[BaseFileLock] = []  # held while this process lives: its study may have no record yet


def finished_in(params: Params) -> list[Path]:
    """Give the other folders that may hold finished runs: those that this study is a trial of."""
    folder = params.figures_dir
    return [folder.with_name(folder.name.partition(TRIAL)[0]), params.records_dir]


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


def _made_with(params: Params) -> dict[str, Any]:
    """Give the values that would make some run differently than the profile does."""
    return {n: value for n, value in changed_from_profile(params).items() if n not in _CHOICES}


def _our_records(params: Params) -> Path | None:
    """Find the project's own records, if they may stand for the runs that are asked for."""
    folder = params.figures_dir
    if params.reproduce or folder.name not in SHIPPED or _made_with(params):
        return None
    if not has_records(folder):
        return shipped("figures") / folder.name
    return folder if is_committed(folder) else None


def _as_committed(params: Kind) -> Kind:
    """Add the controls and seeds that the committed study has beyond its profile."""
    whole = load_params(read_parameter_file(shipped("params") / "committed.yaml"), Params)
    changed = changed_from_profile(params).keys()
    added = () if "seeds" in changed else changed_from_profile(whole).keys() - changed
    return params.model_copy(update={name: getattr(whole, name) for name in added})


def _trial(folder: Path, params: Params) -> Path:
    made = _made_with(params)
    return folder.with_name(f"{folder.name}{TRIAL}" + f"-{digest([made])[:6]}" * bool(made))


def settled(params: Kind, purpose: Purpose) -> Kind:
    """Give the study its `study_name`. One that the user has set is taken at its word.

    A committed folder is written to only by drawing it again, with its own parameters.
    """
    if params.study_name:
        return params
    is_of_file = params.your_pairs and not params.your_example
    folder = _for_the_file(params, purpose) if is_of_file else params.figures_dir
    source, trial = _our_records(params), _trial(folder, params)
    redrawn = changed_from_profile(params).keys() - {"only", "target_data", "estimator_data"}
    if params.your_pairs:
        redrawn &= {"your_metric", "your_smallest"}
    if purpose == "look":
        return params.model_copy(
            update={"study_name": (trial if has_records(trial) else folder).name}
        )
    if purpose == "run" and source:
        folder = trial
    elif is_committed(folder):
        is_tried = bool(_made_with(params)) and has_records(trial)
        if purpose == "run" or redrawn or is_tried:
            words = "%s is committed, so this goes to %s. To change it, set study_name to %s."
            log.info(words, folder, trial, folder.name)
            source, folder = None if purpose == "run" or is_tried else folder, trial
    params = _as_committed(params) if source and params.figures_dir.name == SHIPPED[0] else params
    return params.model_copy(update={"study_name": folder.name, "records_from": str(source or "")})
