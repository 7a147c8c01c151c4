"""Sentences a second in decoding, from text to text, with the same weights on both sides."""

import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from benchmarks.timing import Row, rate, rates
from benchmarks.twins import twin_translator
from benchmarks.workloads import Bench, data, trained_model
from simor_lib.base.pairs import sample
from simor_lib.engines import ctranslate, torch_engine
from simor_lib.engines.torch_engine import TorchTranslator

SENTENCES = 1000  # all of Multi30k's test set, and as many of MCD1's
BATCH_ROWS = (64, 256, 1024)  # CTranslate2 gets whichever is fastest for it
SEARCHES = {1: "greedy", 5: "beam 5"}
Decode = Callable[[], list[str]]


def _models(bench: Bench) -> Iterator[tuple[str, TorchTranslator, list[str]]]:
    for experiment, name in (("cfq", "CFQ"), ("mt", "Translation")):
        sources = [pair.source for pair in sample(data(bench, experiment)[1], SENTENCES, 0)]
        yield name, torch_engine.load(trained_model(bench, experiment), bench.hardware), sources


def _row(name: str, ours: Decode, theirs: Decode, repeats: int) -> Row:
    same = [one == other for one, other in zip(ours(), theirs(), strict=True)]
    found = rates(lambda: len(ours()), lambda: len(theirs()), repeats)
    return Row(name, "sentences/s", *found, f"{sum(same) / len(same):.1%} the same output")


def beside_opennmt(bench: Bench) -> Iterator[Row]:
    for name, ours, sources in _models(bench):
        with tempfile.TemporaryDirectory() as folder:
            theirs = twin_translator(ours, Path(folder), bench.hardware)
        for beam, search in SEARCHES.items():
            sides = (partial(one.translate, sources, beam) for one in (ours, theirs))
            yield _row(f"{name}, {search}", *sides, bench.repeats)


def beside_ctranslate2(bench: Bench) -> Iterator[Row]:
    """Our own search, even where a study would decode through CTranslate2."""
    for name, ours, sources in _models(bench):
        for beam, search in SEARCHES.items():
            given = ours.model, ours.vocabulary, sources, ours.recipe.max_length, beam
            sizes = [partial(ctranslate.translate, *given, rows) for rows in BATCH_ROWS]
            fastest = max(sizes, key=lambda decode: rate(lambda: len(decode())))
            own = partial(ours.by_torch, sources, beam)
            yield _row(f"{name}, {search}", own, fastest, bench.repeats)
