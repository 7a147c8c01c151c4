"""The torch engine: its model, loss, batches, search and loop."""

import itertools
import logging
from collections import Counter

import pytest
import torch
from helpers import small_recipe
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional

from simor_lib import InputError
from simor_lib.augment.queries import RewrittenPairs
from simor_lib.data.generated_queries import generate_queries
from simor_lib.data.generated_sentences import generate_corpus
from simor_lib.data.pairs import Pair
from simor_lib.engines import torch_engine
from simor_lib.engines.devices import use_hardware
from simor_lib.engines.torch_engine import training
from simor_lib.engines.torch_engine.batches import Batches, padded, shuffled_range
from simor_lib.engines.torch_engine.loss import output_loss
from simor_lib.engines.torch_engine.search import search
from simor_lib.errors import RunError
from simor_lib.models.dropout import Dropout
from simor_lib.models.transformer import Transformer
from simor_lib.progress import log
from simor_lib.recipe import Hardware
from simor_lib.vocabulary import END, PAD, START, UNKNOWN, learn_vocabulary

SOURCES = [[4, 5, 6, 7, END], [6, END], [7, 7, 5, END]]
SENTENCES = generate_corpus().train[:24]
CPU = Hardware()


def random_model(seed=0, tokens=8):
    torch.manual_seed(seed)
    model = Transformer(small_recipe(layers=2), tokens).eval()
    for name, weight in model.named_parameters():
        if "embedding" not in name:  # untrained, a tied model only repeats its input
            torch.nn.init.normal_(weight, std=0.5)
    return model


def outputs(model, sources, target):
    return model.decode(torch.tensor([target] * len(sources)), model.encode(padded(sources)))


def train(folder, pairs=SENTENCES, seed=1, validate=lambda *_: True, hardware=CPU, **changes):
    texts = (text for i in range(len(pairs)) for text in pairs[i])
    return torch_engine.train(
        pairs, texts, small_recipe(**changes), seed, validate, folder, hardware
    )


def test_padding_changes_nothing():
    model, target = random_model(), [START, 4, 5]
    alone = torch.cat([outputs(model, [source], target) for source in SOURCES])
    torch.testing.assert_close(outputs(model, SOURCES, target), alone, atol=1e-4, rtol=0)


def test_the_decoder_cannot_see_ahead():
    model = random_model()
    one, other = (outputs(model, SOURCES, [START, 4, last]) for last in (5, 6))
    torch.testing.assert_close(one[:, :2], other[:, :2])
    assert not torch.allclose(one[:, 2], other[:, 2])


def test_cached_steps_equal_the_full_pass():
    model, target = random_model(), [START, 4, 5, 6]
    state = model.encode(padded(SOURCES))
    steps = [model.decode(torch.full((len(SOURCES), 1), token), state) for token in target]
    torch.testing.assert_close(
        torch.cat(steps, 1), outputs(model, SOURCES, target), atol=1e-4, rtol=0
    )


@pytest.mark.parametrize("smoothing", [0.0, 0.1])
def test_the_loss_and_its_gradients_are_cross_entropys(smoothing):
    torch.manual_seed(0)
    inputs = torch.randn(5, 3, requires_grad=True), torch.randn(7, 3, requires_grad=True)
    gold = torch.tensor([0, 6, 2, 2, 4])
    ours = output_loss(*inputs, gold, smoothing) / 3
    logits = inputs[0] @ inputs[1].T
    theirs = functional.cross_entropy(logits, gold, reduction="sum", label_smoothing=smoothing) / 3
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(
        torch.autograd.grad(ours, inputs), torch.autograd.grad(theirs, inputs)
    )


def test_dropout_drops_its_share_and_keeps_the_mean():
    torch.manual_seed(0)
    dropped = Dropout(0.3)(torch.ones(100_003))
    assert (dropped == 0).float().mean() == pytest.approx(0.3, abs=0.01)
    assert dropped.mean() == pytest.approx(1, abs=0.01)


def log_probabilities(model, source, tokens):
    logits = outputs(model, [source], [START, *tokens])[0] @ model.output_weight.T
    logits[:, [PAD, UNKNOWN, START]] = -torch.inf
    return logits.log_softmax(1)


@pytest.mark.parametrize("seed", range(4))
@torch.no_grad()
def test_search_against_plain_decoding(seed):
    model = random_model(seed)
    for source, found in zip(SOURCES, search(model, padded(SOURCES), 1, 6), strict=True):
        plain = []
        while (
            len(plain) < 6
            and (token := log_probabilities(model, source, plain)[-1].argmax()) != END
        ):
            plain.append(int(token))
        assert found == plain
    together = search(model, padded(SOURCES), 3, 6)
    assert together == [search(model, padded([source]), 3, 6)[0] for source in SOURCES]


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


@given(st.integers(1, 300), st.integers(1, 50), st.integers(0, 9))
def test_pieces_of_a_shuffle_make_a_permutation(size, piece, seed):
    pieces = (shuffled_range(size, at, at + piece, [seed]) for at in range(0, size, piece))
    assert sorted(itertools.chain(*pieces)) == list(range(size))


@pytest.mark.parametrize(("unit", "size"), [("examples", 8), ("tokens", 200)])
def test_every_augmented_pair_reaches_the_model(tmp_path, monkeypatch, unit, size):
    pairs = RewrittenPairs(generate_queries().train[:50], "order", 10, seed=1)
    seen = []

    class Watched(Transformer):
        def encode(self, source):
            self.source = source
            return super().encode(source)

        def decode(self, target, state):
            assert (len(target) if unit == "examples" else target.numel()) <= size
            seen.extend(zip(self.source.tolist(), target.tolist(), strict=True))
            return super().decode(target, state)

    monkeypatch.setattr(training, "Transformer", Watched)
    counts = train(tmp_path, pairs, steps=45, accumulate=2, batch_unit=unit, batch_size=size).counts
    decode = torch_engine.load(tmp_path, CPU).vocabulary.decode
    first_pass = Counter((decode(source), decode(target)) for source, target in seen[:500])
    assert first_pass == Counter(pairs[i] for i in range(500))
    assert counts["pairs_seen"] == len(seen)


def test_long_pairs_are_filtered_and_counted(tmp_path):
    pairs = [Pair("a b", "c d"), Pair("a", "c d e")]
    assert train(tmp_path, pairs, steps=3, max_length=2).counts["pairs_too_long"] == 1
    vocabulary = learn_vocabulary(["a b c d e"], "word", 20)
    with pytest.raises(InputError, match="max_length"):
        next(iter(Batches(pairs, vocabulary, small_recipe(max_length=1), 0)))


def test_accumulated_batches_act_as_one(tmp_path):
    losses = []
    for size, accumulate in ((24, 1), (8, 3)):
        train(
            tmp_path,
            validate=lambda _, loss, __: losses.append(loss),
            steps=4,
            validate_every=1,
            batch_size=size,
            accumulate=accumulate,
        )
    assert losses[:4] == pytest.approx(losses[4:], rel=1e-4)


@pytest.mark.parametrize(
    ("schedule", "last"), [("constant", 1.0), ("inverse_sqrt", 0.5), ("linear", 1 / 30)]
)
def test_the_rate_warms_up_and_then_follows_its_schedule(schedule, last):
    recipe = small_recipe(
        steps=40, warmup_steps=10, initial_learning_rate=0.2, learning_rate=1, schedule=schedule
    )
    assert [recipe.learning_rate_at(step) for step in (5, 10, 40)] == pytest.approx([0.6, 1, last])


def test_seeded_runs_repeat_exactly(tmp_path):
    for name, seed in {"first": 1, "again": 1, "other": 2}.items():
        train(tmp_path / name, seed=seed, steps=10, dropout=0.1, attention_dropout=0.1)
    first, again, other = (
        (tmp_path / name / "model.safetensors").read_bytes() for name in ("first", "again", "other")
    )
    assert first == again != other


@pytest.mark.parametrize("device", ["cpu", "cuda"])
@pytest.mark.parametrize("vocabulary", ["word", "sentencepiece"])
def test_a_small_set_is_learnt_and_the_checkpoint_holds_it(tmp_path, vocabulary, device):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a CUDA device")
    train(tmp_path, vocabulary=vocabulary, steps=150, hardware=Hardware(device))
    sources, targets = zip(*SENTENCES, strict=True)
    for beam in (1, 5):
        found = torch_engine.load(tmp_path, Hardware(device)).translate(["", *sources], beam)
        assert found == ["", *targets]


def test_the_kept_checkpoint_is_the_one_that_validation_chose(tmp_path):
    train(tmp_path / "short", steps=5)
    train(tmp_path / "long", steps=15, validate_every=5, validate=lambda step, *_: step == 5)
    short, long = (tmp_path / name / "model.safetensors" for name in ("short", "long"))
    assert short.read_bytes() == long.read_bytes()
    long.write_bytes(long.read_bytes()[:100])
    with pytest.raises(InputError, match="damaged"):
        torch_engine.load(long.parent, CPU)


def test_too_many_pieces_give_a_smaller_vocabulary_that_is_reported(tmp_path, caplog, monkeypatch):
    monkeypatch.setattr(log, "propagate", True)
    text = "5 m² … ﬁve"
    with caplog.at_level(logging.INFO, "simor"):
        done = train(tmp_path, [Pair(text, text)], steps=1, vocabulary="sentencepiece")
    assert f"gives {done.counts['vocabulary_size']} of the 1000 pieces" in caplog.text
    vocabulary = torch_engine.load(tmp_path, CPU).vocabulary
    assert vocabulary.decode(vocabulary.encode(text)) == text


def test_a_loss_that_diverges_stops_the_run(tmp_path):
    with pytest.raises(RunError, match="lower the learning rate"):
        train(tmp_path, steps=5, learning_rate=1e30)


def test_cuda_without_a_card_is_a_clear_error(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert use_hardware(Hardware("auto")).type == "cpu"
    with pytest.raises(InputError, match="no CUDA device"):
        use_hardware(Hardware("cuda"))
