"""Twenty samples, or twenty scorings, of each source, with the same weights on both sides."""

import tempfile
from collections.abc import Callable, Iterator
from copy import copy
from functools import partial
from pathlib import Path
from typing import Any

import torch

from benchmarks.decoding import BATCH_ROWS, _models
from benchmarks.timing import Row, rate, rates
from benchmarks.twins import twin_translator
from benchmarks.workloads import Bench
from simor_lib.engines import ctranslate
from simor_lib.engines.opennmt_engine.engine import GNMTGlobalScorer, Translator
from simor_lib.engines.search import in_batches
from simor_lib.engines.trained import TrainedRun
from simor_lib.models.packing import padded
from simor_lib.models.vocabulary import END, PAD, SPECIALS, START

EACH, TRIED = 20, 100  # outputs of a source; sources on which the rival's batch size is chosen
Work = Callable[[int], list[Any]]  # given the rows in a batch, it returns a result for each pair


def _opennmt(ours: Any, bench: Bench, sources: list[str], targets: list[str]) -> tuple[Work, Work]:
    """Its own sampler, and its model's pass over whole targets."""
    with tempfile.TemporaryDirectory() as folder:
        twin = twin_translator(ours, Path(folder), bench.hardware)
    options, encode = copy(twin._search_options), twin.vocabulary.encode
    options.random_sampling_topk, options.beam_size, options.n_best = -1, EACH, EACH
    options.gpu = 0 if bench.device == "cuda" else -1
    scorer = GNMTGlobalScorer.from_opt(options)
    search = Translator.from_opt(twin.model, twin.vocabs, options, twin.model_options, scorer)

    def draw(batch: list[list[int]]) -> Iterator[list[str]]:
        for outputs in search.translate_batch(twin._batch(batch), False)["predictions"]:
            ordinary = ([t for t in output.tolist() if t not in SPECIALS] for output in outputs)
            yield list(map(ours.vocabulary.decode, ordinary))

    def sample(rows: int) -> list[str]:
        return [x for drawn in in_batches(sources, encode, draw, rows // EACH) for x in drawn]

    @torch.inference_mode()
    def score(rows: int) -> list[float]:
        pairs = [(encode(sources[i // EACH]), [START, *encode(t)]) for i, t in enumerate(targets)]
        order, scores = sorted(range(len(pairs)), key=lambda i: len(pairs[i][1])), {}
        for places in (order[at : at + rows] for at in range(0, len(order), rows)):
            batch = twin._batch([pairs[i][0] for i in places])
            target = twin._numbers[torch.from_numpy(padded([pairs[i][1] for i in places])), None]
            hidden, _ = twin.model(batch["src"], target, batch["srclen"])
            log_p, gold = twin.model.generator(hidden).log_softmax(2), target[:, 1:]
            picked = log_p.gather(2, gold).masked_fill(gold == twin._numbers[PAD], 0)
            scores.update(zip(places, picked.sum((1, 2)).tolist(), strict=True))
        return [scores[i] for i in range(len(pairs))]

    return sample, score


def _ctranslate2(ours: Any, _: Bench, sources: list[str], targets: list[str]) -> tuple[Work, Work]:
    limit, vocabulary = ours.recipe.max_length, ours.vocabulary

    def spelt(texts: list[str], *end: int) -> list[list[str]]:
        return [list(map(str, [*vocabulary.encode(text), *end])) for text in texts]

    theirs = ctranslate.copy_of(ours.model, max(limit, *map(len, spelt(sources + targets, END))))

    def sample(rows: int) -> list[str]:
        options = {"beam_size": 1, "sampling_topk": 0, "num_hypotheses": EACH}
        options |= {"min_decoding_length": 0, "max_decoding_length": limit}
        found = theirs.translate_batch(spelt(sources, END), max_batch_size=rows // EACH, **options)
        return [vocabulary.decode(list(map(int, x))) for one in found for x in one.hypotheses]

    def score(rows: int) -> list[float]:
        repeated = [source for source in spelt(sources, END) for _ in range(EACH)]
        found = theirs.score_batch(repeated, spelt(targets), max_batch_size=rows)
        return [sum(one.log_probs) for one in found]

    return sample, score


def _samples(model: TrainedRun, sources: list[str]) -> list[str]:
    return [text for drawn in model.sample(sources, EACH) for text in drawn]


def _ours(model: TrainedRun, sources: list[str], targets: list[str]) -> tuple[Work, Work]:
    """Our batches have their usual size."""
    repeated = [source for source in sources for _ in range(EACH)]
    return lambda _: _samples(model, sources), lambda _: model.log_probability(repeated, targets)


def _beside(rival: Callable[..., tuple[Work, Work]], bench: Bench) -> Iterator[Row]:
    """The targets are our samples. The rival gets whichever size of batch is fastest for it."""
    for name, translator, sources in _models(bench):
        model = TrainedRun(translator)
        targets = _samples(model, sources)
        few, every = (
            zip(_ours(model, *pairs), rival(translator, bench, *pairs), strict=True)
            for pairs in ((sources[:TRIED], targets[: TRIED * EACH]), (sources, targets))
        )
        for work, tried, timed in zip(("samples", "scorings"), few, every, strict=True):
            yield _row(f"{name}, {EACH} {work}", tried, timed, bench)


def _row(name: str, tried: tuple[Work, Work], timed: tuple[Work, Work], bench: Bench) -> Row:
    rows = max(BATCH_ROWS, key=lambda rows: rate(lambda: len(tried[1](rows))))
    results = [side(rows) for side in tried]
    if "samples" in name:
        lengths = (sum(len(text.split()) for text in side) / len(side) for side in results)
        note = "{:.1f} and {:.1f} words each".format(*lengths)
    else:
        note = "{:.2f} and {:.2f} nats each".format(*(-sum(side) / len(side) for side in results))
    ours, theirs = timed
    found = rates(lambda: len(ours(rows)), lambda: len(theirs(rows)), bench.repeats)
    return Row(name, "outputs/s", *found, note)


beside_opennmt = partial(_beside, _opennmt)
beside_ctranslate2 = partial(_beside, _ctranslate2)
