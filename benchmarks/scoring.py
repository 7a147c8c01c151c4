"""Scoring 15 cells against ten references, in both conventions, beside plain sacreBLEU calls."""

import math
import random
from collections.abc import Iterator
from functools import partial

from sacrebleu.metrics.bleu import BLEU
from sacrebleu.metrics.ter import TER

from benchmarks.timing import Row, rates
from benchmarks.workloads import Bench, data, trained_model
from simor_lib.engines import torch_engine
from simor_lib.metrics import translations

SENTENCES = 50  # of each cell: the plain calls take a second for every few
CELLS, REFERENCES = 15, 10
GARBLED_WORDS = 500
NOTES = {True: "the same scores", False: "THE SCORES DIFFER"}
Texts = list[list[str]]


def plain_scores(hypotheses: list[str], references: Texts) -> list[float]:
    """BLEU and TER, by the `best` convention and then by `pooled`."""
    bleu, sentence_bleu, ter = BLEU(), BLEU(effective_order=True), TER()
    for_bleu, for_ter = [], []
    for text, own in zip(hypotheses, references, strict=True):
        for_bleu.append(max(own, key=lambda one: sentence_bleu.sentence_score(text, [one]).score))
        for_ter.append(min(own, key=lambda one: ter.sentence_score(text, [one]).score))
    streams = list(zip(*references, strict=True))
    calls = [(bleu, [for_bleu]), (ter, [for_ter]), (bleu, streams), (ter, streams)]
    return [metric.corpus_score(hypotheses, against).score for metric, against in calls]


def our_scores(hypotheses: list[str], references: Texts) -> list[float]:
    found = (translations.score_translations(hypotheses, references, c) for c in ("best", "pooled"))
    return [value for scores in found for value in (scores.bleu, scores.ter)]


def sampled_cells(bench: Bench, sentences: int, cells: int) -> tuple[Texts, Texts]:
    """Outputs and extra references drawn from one model. Few repeat, so little can be reused."""
    train, test = data(bench, "mt")
    sources, originals = zip(*[*test, *train][:sentences], strict=True)
    translate = torch_engine.load(trained_model(bench, "mt"), bench.hardware).translate
    drawn = [translate(sources, 1, seed) for seed in range(cells + REFERENCES - 1)]
    references = zip(originals, *drawn[cells:], strict=True)
    return drawn[:cells], [[text or own[0] for text in own] for own in references]


def compare(name: str, cells: Texts, references: Texts, repeats: int) -> Row:
    scores = {}

    def work(side: str) -> float:
        translations.forget_scores()
        score = our_scores if side == "ours" else plain_scores
        scores[side] = [value for cell in cells for value in score(cell, references)]
        return len(cells) * len(references)

    found = rates(partial(work, "ours"), partial(work, "plain"), repeats)
    same = all(map(math.isclose, scores["ours"], scores["plain"]))
    return Row(name, "sentences/s", *found, NOTES[same])


def garbled(bench: Bench, length: int, repeats: int) -> Row:
    """TER alone, of one long output that has its reference's words in random order."""
    words = " ".join(pair.target for pair in data(bench, "mt")[1]).split()[:length]
    output, reference = " ".join(random.Random(0).sample(words, len(words))), " ".join(words)
    edits = {}

    def ours() -> float:
        translations.forget_scores()
        edits["ours"] = translations.ter_row(output, [reference], "best")[0]
        return len(words)

    def plain() -> float:
        edits["plain"] = TER().sentence_score(output, [reference]).num_edits
        return len(words)

    found = rates(ours, plain, repeats)
    return Row("A garbled output's TER", "words/s", *found, NOTES[edits["ours"] == edits["plain"]])


def measure(bench: Bench) -> Iterator[Row]:
    sentences, repeats = 3 if bench.quick else SENTENCES, min(bench.repeats, 3)
    yield compare("Sampled outputs", *sampled_cells(bench, sentences, CELLS), repeats)
    yield garbled(bench, 20 if bench.quick else GARBLED_WORDS, repeats)
