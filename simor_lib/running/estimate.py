"""How long work will take on this machine, from a few seconds of the same work."""

import heapq
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple, Self

from simor_lib.base.errors import InputError, RunError, batch_advice, if_memory_runs_out
from simor_lib.base.machine import cores
from simor_lib.base.pairs import Pair, TrainingPairs, by_source
from simor_lib.base.progress import quietly
from simor_lib.engines import EngineName, check_engine, engine_for, get_engine
from simor_lib.models.recipe import Hardware, Recipe
from simor_lib.running.setup import Setup
from simor_lib.running.workers import outcomes

TRIAL_SHARE = 1 / 500  # of a run's time, that its trial takes
TRIAL_SECONDS = 1, 10  # at least, and at most
TRIAL_STEPS = 50  # at most
IN_A_ROW = 40  # pairs, where an objective scores a source's targets together


class Pace(NamedTuple):
    step: float  # seconds
    pair: float


Trial = Callable[[Hardware], Pace]


def decoding_in_pairs(sentences: int, beam: int) -> float:
    """As how many training pairs decoding counts.

    A trial's model cannot show it, as it has not learnt to end a sentence. The two numbers fit the
    benchmark's models on a CPU, in both engines.
    """
    return sentences * (0.25 + 0.35 * beam)


@dataclass(frozen=True)
class TrainingTrial:
    engine: EngineName
    recipe: Recipe
    prefix: str
    pairs: tuple[Pair, ...]

    @classmethod
    def on(cls, engine: EngineName, recipe: Recipe, prefix: str, pairs: TrainingPairs) -> Self:
        """Enough pairs, spread over the whole, to fill the vocabulary and a few batches."""
        stride = max(len(pairs) // max(2 * recipe.vocabulary_size, 4 * recipe.batch_size), 1)
        row = 1 if recipe.objective == "each" else IN_A_ROW
        starts = range(0, len(pairs), stride * row)
        places = (i for start in starts for i in range(start, min(start + row, len(pairs))))
        return cls(engine, recipe, prefix, tuple(pairs[i] for i in places))

    def __call__(self, hardware: Hardware) -> Pace:
        """A long run gets a longer trial."""
        pace, (least, most) = self.pace(2, hardware), TRIAL_SECONDS
        seconds = min(max(TRIAL_SHARE * self.recipe.steps * pace.step, least), most)
        steps = min(int(seconds / pace.step), TRIAL_STEPS, self.recipe.steps) // 2
        return self.pace(steps, hardware) if steps > 2 else pace

    def pace(self, steps: int, hardware: Hardware) -> Pace:
        """Time so many steps, after as many that are not timed, since the first are slow."""
        times: list[float] = []

        def validate(*_: object) -> bool:
            times.append(time.perf_counter())
            return False

        recipe = replace(self.recipe, steps=2 * steps, validate_every=steps)
        texts = (text for pair in self.pairs for text in pair)
        with tempfile.TemporaryDirectory() as folder, if_memory_runs_out(batch_advice(self.prefix)):
            train = get_engine(engine_for(recipe, self.engine)).train
            counts = train(self.pairs, texts, recipe, 0, validate, Path(folder), hardware).counts
        step = (times[-1] - times[0]) / steps
        # With another objective, a step counts one pair for all the targets of a source.
        together = 1 if recipe.objective == "each" else len(self.pairs) / len(by_source(self.pairs))
        return Pace(step, step * recipe.steps / (counts["pairs_seen"] * together))


class Job(NamedTuple):
    """What one worker does in one go: training steps, and other work worth so many pairs."""

    trial: Trial
    steps: int
    pairs: float


def training_job(trial: Trial, recipe: Recipe, monitored: int) -> Job:
    validations = -(-recipe.steps // recipe.validate_every)
    return Job(trial, recipe.steps, decoding_in_pairs(validations * monitored, 1))


def with_decoding(job: Job, sentences: int, beam: int) -> Job:
    return job._replace(pairs=job.pairs + decoding_in_pairs(sentences, beam))


def side_by_side(seconds: Iterable[float], workers: int) -> float:
    """When the last job ends, if each goes to the first worker that is free."""
    free_at = [0.0] * workers
    for job in seconds:
        heapq.heapreplace(free_at, free_at[0] + job)
    return max(free_at)


def _try(trial: Trial, engine: EngineName, hardware: Hardware) -> Pace | str:
    check_engine(engine, hardware)  # no run could start, so this error is raised
    try:
        with quietly():
            return trial(hardware)
    except (InputError, RunError) as error:  # some runs may still succeed
        return str(error)


_PACES: dict[tuple[Trial, Hardware], Pace] = {}


def seconds_for(stages: Sequence[Sequence[Job]], engine: EngineName, setup: Setup) -> float | str:
    """The time for stages that follow one another, or why it cannot be told."""
    hardware, workers = setup.hardware, min(setup.slots, max(cores() // setup.threads, 1))
    trials = dict.fromkeys(job.trial for stage in stages for job in stage)
    new = [trial for trial in trials if (trial, hardware) not in _PACES]
    tasks = {str(place): partial(_try, trial, engine, hardware) for place, trial in enumerate(new)}
    with closing(outcomes(tasks, workers)) as found:  # side by side, as the runs will be
        for place, pace in found:
            if isinstance(pace, Exception):
                raise pace
            if isinstance(pace, str):
                return pace
            _PACES[new[int(place)], hardware] = pace

    def seconds(job: Job) -> float:
        pace = _PACES[job.trial, hardware]
        return job.steps * pace.step + job.pairs * pace.pair

    return sum(side_by_side(map(seconds, stage), workers) for stage in stages)
