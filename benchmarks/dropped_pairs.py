"""Usage: python -m benchmarks.dropped_pairs. What OpenNMT-py, left alone, gives its model."""

import argparse
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from itertools import takewhile
from pathlib import Path

from benchmarks.workloads import Bench, data, texts
from simor_lib.base.pairs import TrainingPairs, sample
from simor_lib.engines.batches import Pools, vocabulary_for
from simor_lib.engines.opennmt_engine.engine import EveryPair, OpenNMTSetup, StockBatches
from simor_lib.engines.opennmt_engine.files import prepare
from simor_lib.parameters.params import Experiment
from simor_lib.targets.draws import LazyPairs, draw_as_paper
from simor_lib.targets.sparql import SPARQL

DEFAULT_BUCKET = 262_144
HEADING = """\
| Training pairs | Left alone, its default bucket | Left alone, our bucket | As SIMOR runs it |
|---|--:|--:|--:|"""


def shares_kept(bench: Bench, experiment: Experiment, pairs: TrainingPairs) -> list[float]:
    """Of the first bucket's pairs, with `paper`'s batches. No bucket is larger than the file."""
    recipe = bench.recipe("paper", experiment, layers=1)
    vocabulary = vocabulary_for(experiment, texts(bench, experiment), recipe)
    pools = Pools(pairs, vocabulary, recipe, 1)
    if recipe.batch_unit == "examples":  # the file need only fill that bucket
        pools = replace(pools, recipe=replace(recipe, steps=DEFAULT_BUCKET // recipe.batch_size))
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        settings, written = prepare(pools, folder, bench.hardware)
        setup = OpenNMTSetup(settings, recipe, folder)

        def kept(kind: type[StockBatches], bucket: int) -> float:
            setup.options.bucket_size = bucket
            every = setup.batches(kind)
            first = takewhile(lambda batch: batch[1] == 0, every)
            return sum(len(batch["srclen"]) for batch, _ in first) / bucket

        default, ours = min(DEFAULT_BUCKET, written.pairs), settings["bucket_size"]
        return [kept(StockBatches, default), kept(StockBatches, ours), kept(EveryPair, ours)]


def cases(bench: Bench) -> Iterator[tuple[str, Experiment, TrainingPairs]]:
    questions = data(bench, "cfq")[0]
    for some in (questions, sample(questions, len(questions) // 20, 0)):
        for factor in (1, 10, 100):
            pairs = LazyPairs(draw_as_paper, some, SPARQL, factor, 1)
            yield f"{len(some):,} CFQ questions, factor {factor}", "cfq", pairs
    # The filter looks at sources alone, so copies can stand for paraphrased targets.
    fifth = sample(data(bench, "mt")[0], len(data(bench, "mt")[0]) // 5, 0)
    yield f"{len(fifth):,} translations, each five times", "mt", fifth * 5


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.dropped_pairs")
    parser.add_argument("--data-dir", default="", help="as the parameter data_dir")
    parser.add_argument("--quick", action="store_true", help="tiny batches of generated data")
    bench = Bench(out_dir="", device="cpu", threads=1, repeats=1, **vars(parser.parse_args()))
    print(HEADING)
    for name, experiment, pairs in cases(bench):
        shares = (f"{share:.1%}" for share in shares_kept(bench, experiment, pairs))
        print(f"| {' | '.join([name, *shares])} |", flush=True)


if __name__ == "__main__":
    main()
