"""Pilot runs with one seed, which settle a study's steps, hyperparameters and rival.

None of them sees a test set.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from simor_lib.base.progress import log
from simor_lib.base.storage import digest
from simor_lib.metrics.metric import Scorer
from simor_lib.running.dispatch import do_all
from simor_lib.running.setup import Setup
from simor_lib.running.tasks import forget
from simor_lib.show.formats import listed
from simor_lib.study.arms import Arm
from simor_lib.study.choices import Choices, Scored
from simor_lib.study.curves import is_rising
from simor_lib.study.records import Record, read_record
from simor_lib.study.runner import settle_precision
from simor_lib.study.runs import Run

SEED = 9999  # or the next that the study does not use


class Candidate(NamedTuple):
    """An arm with one of its settings, and the pilot run that tries it."""

    arm: str
    values: dict[str, Any]
    run: Run

    @property
    def id(self) -> str:
        return identity([self.run])


def as_pilot(run: Run, split: str, metric: str) -> Run:
    """The same model, scored only on the split and by the metric that pick its checkpoint."""
    metrics = [one for one in run.scorer.metrics if one.name == metric]
    return replace(
        run,
        experiment=f"{run.experiment}/pilot",
        tests={split: run.tests[split]},
        scorer=Scorer(metrics, run.scorer.read_back),
        curve_metrics=metrics,
    )


def identity(runs: Sequence[Run]) -> str:
    return digest([run.condition, run.training.id, run.references_digest, run.beam] for run in runs)


def records(runs: Sequence[Run], setup: Setup) -> list[Record]:
    """They stay under runs/, as they are no part of the study's results."""
    left = [run for run in runs if not run.record_path.exists()]
    settle_precision(runs if left else [], setup)
    tasks = [run.task(setup) for run in left]
    do_all(f"pilot runs of {runs[0].training.recipe.steps:,} steps", tasks, setup)
    for run in runs:
        forget(setup.runs_dir, setup.figures_dir.name, run.name)
    return [read_record(run.record_path) for run in runs]


def _best(runs: Sequence[Run], scores: Sequence[float]) -> int:
    """Give the place of the run with the best score. The first wins a tie."""
    pick = min if runs[0].scorer.metrics[0].lower_is_better else max
    return scores.index(pick(scores))


def grown(choices: Choices, pilots: Callable[[int], list[Run]], setup: Setup) -> Choices:
    """The steps are doubled, up to the cap, while any pilot's curve rises."""
    tried = [choices.recipe["steps"]]
    while (steps := tried[-1]) < choices.most_steps:
        done = records(pilots(steps), setup)
        (score,) = done[0].scores
        rising = [
            r.condition for r in done if is_rising([r], score.split, score.metric) is not False
        ]
        if not rising:
            break
        tried.append(min(2 * steps, choices.most_steps))
        log.info("Still rising at %s steps: %s. On to %s.", steps, listed(rising), tried[-1])
    return replace(choices, recipe=choices.recipe | {"steps": tried[-1]}, tried=tried)


def screened(choices: Choices, runs: Sequence[Run], setup: Setup) -> Choices:
    """Choose among the baseline, whose run is the first, and its rivals."""
    scores = {record.condition: record.scores[0].value for record in records(runs, setup)}
    best = runs[_best(runs, list(scores.values()))].condition
    log.info("On validation: %s", ", ".join(f"{n} {value:.1f}" for n, value in scores.items()))
    seed = runs[0].training.seed
    return replace(choices, screening=identity(runs), seed=seed, scores=scores, best=best)


def in_words(values: dict[str, Any]) -> str:
    return ", ".join(f"{name} {value}" for name, value in values.items())


def note(arm: Arm, choices: Choices) -> str:
    if arm.name in choices.tuned:
        return f"{arm.name} did best with {in_words(choices.tuned[arm.name])}."
    return f"{arm.name} gets {len(arm.settings)} trials of {' and '.join(arm.tuned)}."


def with_trials(
    choices: Choices, scored: Sequence[Scored], candidates: Sequence[Candidate]
) -> Choices:
    """Keep those of `scored` that are of these candidates, and each finished arm's best values."""
    known, tuned = {one.id: one for one in scored}, {}
    for arm in dict.fromkeys(one.arm for one in candidates):
        tried = [one for one in candidates if one.arm == arm]
        if all(one.id in known for one in tried):
            scores = [known[one.id].score for one in tried]
            tuned[arm] = tried[_best([one.run for one in tried], scores)].values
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
