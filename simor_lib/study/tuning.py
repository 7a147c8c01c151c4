"""Hyperparameters that an arm lists several values for, and the trials that choose among them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from simor_lib.study import screening
from simor_lib.study.arms import Arm
from simor_lib.study.choices import Choices, Scored
from simor_lib.study.runs import Run


class Candidate(NamedTuple):
    """An arm with one of its settings, and the pilot run that tries it."""

    arm: str
    values: dict[str, Any]
    run: Run

    @property
    def id(self) -> str:
        return screening.identity([self.run])


def in_words(values: dict[str, Any]) -> str:
    return ", ".join(f"{name} {value}" for name, value in values.items())


def note(arm: Arm, choices: Choices) -> str:
    if arm.name in choices.tuned:
        return f"{arm.name} did best with {in_words(choices.tuned[arm.name])}."
    return f"{arm.name} gets {len(arm.settings)} trials of {' and '.join(arm.tuned)}."


def with_trials(
    choices: Choices, scored: Sequence[Scored], candidates: Sequence[Candidate]
) -> Choices:
    """With those of `scored` that are of these candidates, and each finished arm's best values.

    The value that is listed first wins a tie.
    """
    known, tuned = {one.id: one for one in scored}, {}
    for arm in dict.fromkeys(one.arm for one in candidates):
        own = [one for one in candidates if one.arm == arm]
        if all(one.id in known for one in own):
            best = min if own[0].run.scorer.metrics[0].lower_is_better else max
            tuned[arm] = best(own, key=lambda one: known[one.id].score).values
    trials = [known[one.id] for one in candidates if one.id in known]
    return replace(choices, trials=trials, tuned=tuned)


def left(choices: Choices, candidates: Sequence[Candidate]) -> list[Candidate]:
    done = {one.id for one in choices.trials}
    return [one for one in candidates if one.id not in done]


def with_finished(choices: Choices, candidates: Sequence[Candidate]) -> Choices:
    """With the trials that have ended since they were stored."""
    records = ((one, one.run.record()) for one in left(choices, candidates))
    scored = [
        Scored(one.id, one.arm, one.values, record.parameters["steps"], record.scores[0].value)
        for one, record in records
        if record
    ]
    return with_trials(choices, [*choices.trials, *scored], candidates)
