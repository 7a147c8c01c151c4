"""Which of the experiments' conditions the parameters ask for, and their runs."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

from simor_lib.app.yours import study as yours
from simor_lib.base.errors import InputError
from simor_lib.papers.cfq import study as cfq
from simor_lib.papers.linking import study as linking
from simor_lib.papers.mt import study as mt
from simor_lib.parameters.params import Experiment, Params, RunParams
from simor_lib.study.finishing import require_few
from simor_lib.study.runs import Run

EXPERIMENTS = {"cfq": cfq, "mt": mt, "linking": linking, "yours": yours}


def select(params: Params) -> dict[str, list[str]]:
    """The conditions that `only` picks, for each experiment that has any. Reads no data.

    A study is either of the user's data or of the papers'.
    """
    names = [name for name in EXPERIMENTS if (name == "yours") == bool(params.your_pairs)]
    every = [(name, c) for name in names for c in EXPERIMENTS[name].conditions(params)]
    picked: set[tuple[str, str]] = set()
    for pattern in params.only:
        found = {(e, c) for e, c in every if pattern == e or fnmatchcase(f"{e}/{c}", pattern)}
        if not found:
            known = ", ".join(map("/".join, every))
            raise InputError(f"Parameter only: {pattern!r} matches none of {known}")
        picked |= found
    require_few(len(picked), len(params.seeds))
    selected: dict[str, list[str]] = {}
    for experiment, condition in filter(picked.__contains__, every):
        selected.setdefault(experiment, []).append(condition)
    return selected


def runs_of(params: Params, experiment: str, wanted: Sequence[tuple[str, int]]) -> list[Run]:
    """For these conditions and seeds, in their order. A rival that is no longer chosen has none."""
    names, runs = list(dict.fromkeys(name for name, _ in wanted)), dict[tuple[str, int], Run]()
    for study in EXPERIMENTS[experiment].studies(params, names):
        runs |= {(run.condition, run.training.seed): run for run in study.runs(wanted)}
    return [runs[one] for one in wanted if one in runs]


def plan(params: Params, experiment: Experiment | None = None) -> list[Run]:
    return [
        run
        for name, conditions in select(params).items()
        if experiment in (None, name)
        for run in runs_of(params, name, [(c, s) for s in params.seeds for c in conditions])
    ]


def one_run(params: RunParams) -> Run:
    """The run that notebooks 04 and 05 are about: by default, the study's first."""
    selected = select(params)
    experiment: str = params.experiment or next(iter(selected))
    known = list(EXPERIMENTS[experiment].conditions(params))
    condition = params.condition or selected.get(experiment, known)[0]
    if condition not in known:
        raise InputError(
            f"Parameter condition cannot be {condition!r}: {experiment} has {', '.join(known)}"
        )
    seed = params.seeds[0] if params.seed is None else params.seed
    return runs_of(params, experiment, [(condition, seed)])[0]
