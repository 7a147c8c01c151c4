"""Peak memory beside OpenNMT-py's, and time and memory at ten times the size.

Each measurement has a new process. This module imports no engine, since a child's peak starts at
its parent's.
"""

import resource
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from benchmarks.timing import Row, in_turn
from benchmarks.workloads import Bench, data, texts, trained_model, training_pairs
from simor_lib.engines import EngineName, get_engine
from simor_lib.models.recipe import Recipe
from simor_lib.parameters.params import Experiment
from simor_lib.running.workers import in_worker

Job = Callable[[], float]  # returns the seconds that its work took


def _with_peak(job: Job) -> tuple[float, float]:
    seconds, peak = job(), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return seconds, peak / (2**20 if sys.platform == "darwin" else 2**10)


def _alone(job: Job) -> tuple[float, float]:
    """Seconds, and megabytes at the peak."""
    return in_worker(partial(_with_peak, job))


def _train(
    bench: Bench, engine: EngineName, experiment: Experiment, recipe: Recipe, factor: int = 10
) -> float:
    """The seconds from the first validation to the last."""
    times = []

    def validate(*_: object) -> bool:
        times.append(time.perf_counter())
        return False

    pairs, words = training_pairs(bench, experiment, factor), texts(bench, experiment)
    with tempfile.TemporaryDirectory() as folder:
        get_engine(engine).train(pairs, words, recipe, 1, validate, Path(folder), bench.hardware)
    return times[-1] - times[0]


def _decode(bench: Bench, sentences: int) -> float:
    translator = get_engine("torch").load(trained_model(bench, "mt"), bench.hardware)
    sources = [pair.source for pair in data(bench, "mt")[0][:sentences]]
    started = time.perf_counter()
    translator.translate(sources, 5)
    return time.perf_counter() - started


def _sampled_cell(bench: Bench, sentences: int) -> tuple[list[str], list[list[str]]]:
    from benchmarks.scoring import sampled_cells  # noqa: PLC0415

    (cell,), references = sampled_cells(bench, sentences, 1)
    return cell, references


def _score(hypotheses: list[str], references: list[list[str]], size: int) -> float:
    """The mean seconds for `size` sentences. A long output costs far more than others."""
    from simor_lib.metrics import translations  # noqa: PLC0415

    starts, started = range(0, len(hypotheses), size), time.perf_counter()
    for start in starts:
        part = slice(start, start + size)
        for convention in ("best", "pooled"):
            scores = translations.score_translations(hypotheses[part], references[part], convention)
            _ = scores.bleu, scores.ter  # each is computed when it is asked for
        translations.forget_scores()
    return (time.perf_counter() - started) / len(starts)


def peaks(bench: Bench) -> Iterator[Row]:
    for name, experiment, recipe in (
        ("`laptop` CFQ model", "cfq", bench.recipe("laptop", "cfq", steps=12)),
        ("`paper` translation model", "mt", bench.recipe("paper", "mt", steps=2)),
    ):
        jobs = (
            partial(_train, bench, engine, experiment, recipe) for engine in ("torch", "opennmt")
        )
        sides = (lambda job=job: _alone(job)[1] for job in jobs)
        yield Row(name, "MB", *in_turn(*sides, min(bench.repeats, 2)))


def growth(bench: Bench) -> Iterator[Row]:
    steps, sentences = (2, 3) if bench.quick else (6, 1000)

    def train(factor: int, steps: int, batches: int = 1) -> Job:
        batch_size = batches * bench.recipe("laptop", "cfq").batch_size
        sizes = {"steps": steps + 1, "validate_every": 1, "batch_size": batch_size}
        return partial(
            _train, bench, "torch", "cfq", bench.recipe("laptop", "cfq", **sizes), factor
        )

    cell, references = in_worker(partial(_sampled_cell, bench, 10 * sentences))
    for name, job in {
        "Training: pairs and steps": lambda n: train(10 * n, steps * n),
        "Training: batch size": lambda n: train(10, steps, n),
        "Decoding: sentences": lambda n: partial(_decode, bench, sentences * n),
        "Scoring: sentences": lambda n: partial(_score, cell, references, sentences * n),
    }.items():
        (seconds, peak), (usual_seconds, usual_peak) = _alone(job(10)), _alone(job(1))
        memory = f"peak memory {peak / usual_peak:.2f} times: {peak:,.0f} and {usual_peak:,.0f} MB"
        yield Row(name, "seconds", [seconds], [usual_seconds], memory)
