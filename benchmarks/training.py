"""Target tokens a second in training."""

import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import count, cycle, islice
from pathlib import Path
from typing import Any

from benchmarks.timing import Row, Work, arithmetic_share, rates
from benchmarks.twins import make_twin, their_batch
from benchmarks.workloads import Bench, texts, training_pairs
from simor_lib.base.machine import computes_bf16
from simor_lib.engines.batches import Batch, Batches, Pools, vocabulary_for
from simor_lib.engines.devices import training_precision, use_hardware
from simor_lib.engines.graphs import trainer_for
from simor_lib.engines.opennmt_engine.engine import BATCHINGS, OpenNMTSetup
from simor_lib.engines.opennmt_engine.files import prepare
from simor_lib.engines.train import Trainer, target_tokens
from simor_lib.models.recipe import Recipe
from simor_lib.models.transformer import Transformer
from simor_lib.parameters.params import Experiment


def _our_steps(learner: Trainer, batches: Iterable[Batch], steps: int) -> Work:
    stream, numbers = iter(batches), count(1)

    def work() -> float:
        tokens = 0
        for step in islice(numbers, steps):
            group = list(islice(stream, learner.recipe.accumulate))
            loss = learner.update(group, step)
            tokens += target_tokens(group)
        loss.item()  # waits for a card to finish
        return tokens

    return work


def _their_steps(setup: OpenNMTSetup, batches: Iterable[Any], steps: int) -> Work:
    stream, ends = iter(batches), count(steps, steps)

    def work() -> float:
        tokens = setup.advance(stream, next(ends)).n_words
        setup.model.generator.bias[0].item()
        return tokens

    return work


def compare(
    bench: Bench,
    name: str,
    experiment: Experiment,
    recipe: Recipe,
    steps: int,
    own_batches: bool = False,
    our_precision: str = "",
    replays: bool = True,
) -> Row:
    """Both start from the same weights. Each repeat is `steps` steps, after as many to warm up."""
    device = use_hardware(bench.hardware)
    precision = our_precision or training_precision(bench.hardware, device, knows_bf16=False)
    recipe = replace(recipe, steps=steps * (bench.repeats + 2))
    vocabulary = vocabulary_for(name, texts(bench, experiment), recipe)
    pools = Pools(training_pairs(bench, experiment), vocabulary, recipe, 1)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        setup = OpenNMTSetup(prepare(pools, folder, bench.hardware)[0], recipe, folder)
        model = Transformer(recipe, len(vocabulary)).to(device)
        make_twin(model, setup.model)
        our_batches: Iterable[Batch] = Batches(pools, bench.threads * (device.type == "cuda"))
        kind = BATCHINGS[recipe.batching]
        their_batches = setup.batches(kind)
        if not own_batches:
            made = list(islice(Batches(pools), steps * recipe.accumulate))
            our_batches = cycle(made)
            their_batches = cycle([their_batch(one, len(vocabulary), device) for one in made])
        learner = (trainer_for if replays else Trainer)(model, recipe, precision)
        ours = _our_steps(learner, our_batches, steps)
        theirs = _their_steps(setup, their_batches, steps)
        ours(), theirs()
        found = rates(ours, theirs, bench.repeats)
        note = arithmetic_share(ours) if device.type == "cpu" else precision
    return Row(name, "target tokens/s", *found, note)


def measure(bench: Bench) -> Iterator[Row]:
    laptop, paper = bench.recipe("laptop", "cfq"), bench.recipe("paper", "cfq")
    translation = bench.recipe("paper", "mt")
    if use_hardware(bench.hardware).type == "cuda":
        small = bench.recipe("laptop", "mt")
        yield compare(bench, "`laptop` translation model", "mt", small, 40)
        yield compare(bench, "The same, ours without CUDA graphs", "mt", small, 40, replays=False)
        yield compare(bench, "The same with them, each on its own batches", "mt", small, 40, True)
        yield compare(bench, "`paper` CFQ model", "cfq", paper, 20)
        yield compare(bench, "`paper` translation model", "mt", translation, 10)
        return
    steps = 2 if bench.quick else 6
    yield compare(bench, "`laptop` CFQ model", "cfq", laptop, steps)
    yield compare(bench, "The same, each on its own batches", "cfq", laptop, steps, True)
    dropping = replace(laptop, dropout=paper.dropout, attention_dropout=paper.attention_dropout)
    yield compare(bench, "`laptop` CFQ model with `paper`'s dropout", "cfq", dropping, steps)
    yield compare(bench, "`paper` translation model", "mt", translation, 1)
    small = replace(paper, batch_size=64)
    yield compare(bench, "`paper` CFQ model, batches of 64", "cfq", small, 4)
    if computes_bf16():
        name = "`paper` translation model, ours in bf16"
        yield compare(bench, name, "mt", translation, 1, our_precision="bf16")
