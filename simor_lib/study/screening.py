"""Pilot runs with one seed, which settle what a study chooses. None sees a test set."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from simor_lib.base.progress import log
from simor_lib.base.storage import digest
from simor_lib.metrics.metric import Scorer
from simor_lib.running.dispatch import do_all
from simor_lib.running.setup import Setup
from simor_lib.running.tasks import forget
from simor_lib.show.formats import listed
from simor_lib.study.choices import Choices
from simor_lib.study.curves import is_rising
from simor_lib.study.precision import settle_precision
from simor_lib.study.records import Record, read_record
from simor_lib.study.runs import Run

SEED = 9999  # or the next that the study does not use


def as_pilot(run: Run, split: str, metric: str) -> Run:
    """The same model, scored only on the split and by the metric that pick its checkpoint."""
    metrics = [own for own in run.scorer.metrics if own.name == metric]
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
    """The first run is the baseline's, which wins a tie."""
    scores = {record.condition: record.scores[0] for record in records(runs, setup)}
    sign = -1 if next(iter(scores.values())).scale.lower_is_better else 1
    values = {name: score.value for name, score in scores.items()}
    best = max(values, key=lambda name: sign * values[name])
    log.info("On validation: %s", ", ".join(f"{n} {value:.1f}" for n, value in values.items()))
    seed = runs[0].training.seed
    return replace(choices, screening=identity(runs), seed=seed, scores=values, best=best)
