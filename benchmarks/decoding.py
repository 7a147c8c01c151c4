"""Sentences a second in decoding, from text to text, with the same weights in both engines."""

import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.ctranslate import CTranslator
from benchmarks.timing import Row, arithmetic_share, rate, rates
from benchmarks.twins import twin_translator
from benchmarks.workloads import Bench, data, trained_model
from simor_lib.base.pairs import sample
from simor_lib.engines import Translator, torch_engine
from simor_lib.engines.torch_engine.translator import TorchTranslator
from simor_lib.models.recipe import Hardware

SENTENCES = 1000  # all of Multi30k's test set, and as many of MCD1's
BATCH_ROWS = (64, 256, 1024)  # CTranslate2 gets whichever is fastest for it


def _decode(translator: Translator, sources: list[str], beam: int) -> float:
    return len(translator.translate(sources, beam))


def _fastest_rows(theirs: CTranslator, sources: list[str], beam: int) -> int:
    def speed(rows: int) -> float:
        theirs.rows = rows
        return rate(partial(_decode, theirs, sources, beam))

    return max(BATCH_ROWS, key=speed)


def _measure(bench: Bench, twin: Callable[[TorchTranslator, Path, Hardware], Any]) -> Iterator[Row]:
    for experiment, name in (("cfq", "CFQ"), ("mt", "Translation")):
        sources = [pair.source for pair in sample(data(bench, experiment)[1], SENTENCES, 0)]
        ours = torch_engine.load(trained_model(bench, experiment), bench.hardware)
        with tempfile.TemporaryDirectory() as folder:
            theirs = twin(ours, Path(folder), bench.hardware)
        for beam, search in ((1, "greedy"), (5, "beam 5")):
            outputs = zip(*(one.translate(sources, beam) for one in (ours, theirs)), strict=True)
            note = f"{sum(a == b for a, b in outputs) / len(sources):.1%} the same output"
            work = [partial(_decode, one, sources, beam) for one in (ours, theirs)]
            if isinstance(theirs, CTranslator):
                theirs.rows = _fastest_rows(theirs, sources, beam)
                note = f"its batches have {theirs.rows} rows; {note}"
            elif ours.model.output_weight.is_cpu:
                note = f"{arithmetic_share(work[0])}; {note}"
            yield Row(f"{name}, {search}", "sentences/s", *rates(*work, bench.repeats), note)


def beside_opennmt(bench: Bench) -> Iterator[Row]:
    return _measure(bench, twin_translator)


def beside_ctranslate2(bench: Bench) -> Iterator[Row]:
    return _measure(bench, CTranslator)
