"""Greedy decoding, beam search and sampling in the torch engine."""

import pytest
import torch
from engine_helpers import CPU, SENTENCES, SOURCES, each_model, packed, random_model, train
from hypothesis import given
from hypothesis import strategies as st

from simor_lib.base.pairs import Pair
from simor_lib.engines import ctranslate, torch_engine
from simor_lib.engines.search import highest, search
from simor_lib.models.packing import padded
from simor_lib.models.vocabulary import END, START

MANY_SOURCES = [*SOURCES, *([a, b, END] for a in range(4, 8) for b in range(4, 8))]


def log_probabilities(model, source, tokens):
    logits = model(packed([source]), packed([[START, *tokens]]))[-1] @ model.output_weight.T
    logits[:END] = -torch.inf
    return logits.log_softmax(0).tolist()


def plain_search(model, source, beam, max_length):
    """The same rules for one sentence, with no cache and no tensors."""
    beams, best, leader_ended = [(0.0, [])], (-torch.inf, []), False
    for length in range(1, max_length + 2):
        ways = [
            (score + log_p, [*tokens, token])
            for score, tokens in beams
            for token, log_p in enumerate(log_probabilities(model, source, tokens))
            if token == END or (token > END and length <= max_length)
        ]
        ways.sort(reverse=True)
        best = max([best, *((s / length, t[:-1]) for s, t in ways[:beam] if t[-1] == END)])
        leader_ended |= ways[0][1][-1] == END
        beams = [way for way in ways if way[1][-1] != END][:beam]
        if not beams or (leader_ended and (beam == 1 or beams[0][0] / length <= best[0])):
            break
    return best[1]


@each_model
@pytest.mark.parametrize("beam", [1, 3])
@pytest.mark.parametrize("seed", range(4))
@torch.no_grad()
def test_search_against_plain_decoding(kind, seed, beam):
    model = random_model(kind, seed)
    found = search(model, padded(MANY_SOURCES), beam, 6)
    assert found == [plain_search(model, source, beam, 6) for source in MANY_SOURCES]


@pytest.mark.parametrize("steps", [1, 150])
def test_ctranslate2_decodes_many_texts_as_our_search_does(tmp_path, monkeypatch, steps):
    train(tmp_path, steps=steps, max_length=12, layers=2)
    ours = torch_engine.load(tmp_path, CPU)
    texts = [pair.source for pair in SENTENCES] * 3
    texts += ["", "unheard-of 1 2", " ".join(texts[:6]), *texts]
    if not ctranslate._is_usable():
        pytest.skip("CTranslate2 is used only on Linux, on x86-64")
    wanted = ours.by_torch(texts, 1)
    monkeypatch.setattr(torch_engine, "search", None)
    assert ours.translate(texts, 1) == wanted


@given(st.integers(1, 2000), st.integers(1, 12))
def test_highest_is_topk(columns, count):
    values = torch.randperm(3 * columns, generator=torch.manual_seed(columns)).view(3, -1).float()
    values[0, -1] = 1e6  # in a column that belongs to no whole group
    count = min(count, columns)
    torch.testing.assert_close(tuple(highest(values, count)), tuple(values.topk(count)))


def test_a_beam_finds_what_greedy_decoding_misses(tmp_path):
    # "a" starts 3 of 5 targets, yet "b b" is the likeliest whole one.
    pairs = [Pair("q", target) for target in ("a x", "a y", "a z", "b b", "b b")]
    train(tmp_path, pairs, steps=150, schedule="linear")
    translator = torch_engine.load(tmp_path, CPU)
    assert translator.translate(["q"], beam=1)[0].startswith("a ")
    assert translator.translate(["q"], beam=4) == ["b b"]
    sampled = translator.translate(["q"] * 300, beam=1, seed=1)
    assert sampled.count("b b") == pytest.approx(120, abs=30)
    assert sampled == translator.translate(["q"] * 300, beam=1, seed=1)


def test_a_sampled_beam_varies_where_many_outputs_are_likely(tmp_path):
    pairs = [Pair("q", target) for target in "abcdefghijkl"]
    train(tmp_path, pairs, steps=60)
    found = torch_engine.load(tmp_path, CPU).translate(["q"] * 50, beam=2, seed=1)
    assert len(set(found)) > 2
    assert set(found) <= {pair.target for pair in pairs}
