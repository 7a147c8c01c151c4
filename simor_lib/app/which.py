"""The study of notebook 10: its data sets, as the parameters ask for them, and its outputs."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from simor_lib.app.looking import looks, records_of
from simor_lib.base.errors import InputError
from simor_lib.base.progress import log
from simor_lib.data.dataset import Data
from simor_lib.papers.which import claims, views
from simor_lib.papers.which.cases import CASES, Case, Kind, asked
from simor_lib.parameters.params import Params
from simor_lib.show.formats import Output, Sentence, listed
from simor_lib.study import verdicts
from simor_lib.study.arms import Arm
from simor_lib.study.choices import read_choices
from simor_lib.study.folder import read_records
from simor_lib.study.records import Record


def _not_run(cases: Sequence[Case], records: Sequence[Record]) -> Iterator[str]:
    for case in cases:
        planned = claims.ROLES[case.kind].arms
        ran = {record.condition for record in records if record.experiment == case.name}
        absent = [arm for arm in planned if arm not in ran]
        if absent == planned:
            yield case.name
        else:
            yield from (f"the arm {arm} of {case.name}" for arm in absent)


def _key(arm: Arm) -> object:
    return getattr(arm.targets, "key", arm.targets)


def _targets(case: str, arm: str) -> object:
    """The key of what the committed arm does to the pairs."""
    if CASES[case].kind == "paraphrases":
        ways = {"replaced": (True, True), "many": (False, True), "untaught": (False, False)}
        return ("paraphrased", *ways[arm]) if arm in ways else None
    own = {
        "arbitrary": ("random_target",),
        "aligned": ("aligned_target",),
        "fresh": ("fresh_targets",),
    }
    given = None if "queries" in CASES[case].kind else ("first_target",)
    return (own | {"many": ("many_targets", 10)}).get(arm, given)


def _require_committed(folder: Path, name: str, arms: Sequence[Arm]) -> None:
    choices = read_choices(folder, name)
    tried = [(trial.arm, trial.values) for trial in choices.trials] if choices else []
    own = [(arm.name, values) for arm in arms for values in arm.settings or [{}]]
    is_other = any(one not in own for one in tried) or any(
        arm.recipe.keys() - arm.tuned.keys() or arm.pairs or _key(arm) != _targets(name, arm.name)
        for arm in arms
    )
    if is_other or (read_records(folder, name) and own != tried):
        raise InputError(
            'These are not the committed arms. Set profile = "demo" to train them on generated '
            "data in minutes, or reproduce = True for the real data, in hours."
        )


def data_sets(
    params: Params, kind: Kind, arms: Sequence[Arm]
) -> Iterator[tuple[str, Data, dict[str, Any]]]:
    """Each one's name, its data, and the rest of its `Study`'s arguments.

    There are none where the committed records are looked at.
    """
    for case in (case for case in asked(params) if case.kind == kind):
        if looks(params):
            _require_committed(records_of(params), case.name, arms)
        else:
            log.info("%s", case.title)
            yield case.name, case.load(params), case.settings(params)


def outputs(params: Params, records: Sequence[Record]) -> dict[str, Output]:
    stored = {case.title: read_choices(records_of(params), name) for name, case in CASES.items()}
    tuned = {title: choices for title, choices in stored.items() if choices and choices.trials}
    judged = claims.judged(records)
    every = asked(params.model_copy(update={"target_data": ()}))
    absent = listed(_not_run(every, records))
    found = {
        "which_target": views.picture(records),
        "which_target_missing": Sentence(f"Not run: {absent}." if absent else "Every arm has run."),
        "verdicts": verdicts.table(judged, "{}.".format) if judged else None,
        "scores": views.scores(records) if any(claims.by_case(records)) else None,
        "trials": views.trials(tuned) if tuned else None,
        "cogs_kinds": views.cogs_kinds(records),
    }
    return {name: item for name, item in found.items() if item is not None}
