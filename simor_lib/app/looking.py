"""Looking is not running: the committed records are drawn with no data and no training."""

from pathlib import Path

from simor_lib.app.folders import made_with
from simor_lib.app.selection import select
from simor_lib.base.project import shipped
from simor_lib.base.storage import slug
from simor_lib.parameters.params import TARGETS, Params, changed_from_profile
from simor_lib.study.folder import is_committed
from simor_lib.study.records import run_name

PROFILE = "laptop"
SHIPPED = (PROFILE, PROFILE + TARGETS)


def records_of(params: Params) -> Path:
    """The folder to draw from. Where there is no copy of the project's own study, ours."""
    own = params.figures_dir
    has_none = not params.study_name and own.name in SHIPPED and not (own / "records").exists()
    return shipped("figures") / own.name if has_none else own


def looks(params: Params) -> bool:
    """Whether every run that is asked for is committed, just as the profile would make it."""
    if params.reproduce or params.study_name or params.figures_dir.name not in SHIPPED:
        return False
    folder = records_of(params)
    if made_with(params) or (folder == params.figures_dir and not is_committed(folder)):
        return False
    if params.target_data:
        return not params.target_seeds
    stems = {path.stem for path in folder.glob("records/*.json")}
    conditions = [(e, condition) for e, own in select(params).items() for condition in own]
    if "seeds" in changed_from_profile(params):
        return stems >= {slug(run_name(*one, seed)) for one in conditions for seed in params.seeds}
    # Else any seeds will do: some conditions leave out the seed of the pilot runs.
    committed = {stem.rpartition("-seed")[0] for stem in stems}
    return committed >= {slug("/".join(one)) for one in conditions}
