"""Samples, n-best lists and probabilities, against each other and against a known distribution."""

import math
from collections import Counter
from itertools import pairwise, product

import pytest
import torch
from engine_helpers import CPU, needs_opennmt, train
from test_fine_tuning import models, recipe  # noqa: F401

from simor_lib import InputError, load_run
from simor_lib.base.pairs import Pair, Split
from simor_lib.engines import distribution, get_engine
from simor_lib.metrics.built_in import valid
from simor_lib.metrics.distribution import DistributionMetric
from simor_lib.metrics.metric import Scorer
from simor_lib.models.transformer import Transformer
from simor_lib.targets.forms import Text

# The likeliest first token of the first source does not begin its likeliest target.
COUNTS = {"q": {"no no": 4, "a a": 3, "a no a": 2, "a": 1}, "r s t": {"no": 7, "a no": 3}}
PAIRS = [Pair(s, t) for s, counts in COUNTS.items() for t in Counter(counts).elements()]
LONGEST, WORDS = 3, ["a", "no", "q", "r", "s", "t"]
EVERY_TEXT = [" ".join(w) for n in range(LONGEST + 1) for w in product(WORDS, repeat=n)]
KINDS = ["torch/transformer", "torch/rnn", "torch/cnn", "pretrained/t5", "pretrained/bart"]
KINDS += ["pretrained/gpt2", "pretrained/llama"]
KINDS += [pytest.param(f"opennmt/{kind}", marks=needs_opennmt) for kind in ("transformer", "rnn")]


@pytest.fixture(scope="module", params=KINDS)
def model(request, tmp_path_factory, models):  # noqa: F811
    (engine, kind), folder = request.param.split("/"), tmp_path_factory.mktemp("run")
    fields = {"steps": 400, "validate_every": 400, "batch_size": len(PAIRS), "dropout": 0}
    fields |= {"schedule": "linear", "warmup_steps": 10, "learning_rate": 0.01}
    fields |= {"learning_rate": 0.003} if kind == "cnn" else {}
    if engine == "pretrained":
        tuning = recipe(models[kind], **fields)
        get_engine(engine).train(PAIRS, [], tuning, 1, lambda *_: True, folder, CPU)
    else:
        train(folder, PAIRS, engine=engine, model=kind, layers=2, **fields)
    return load_run(folder)


def chances(model, source, targets):
    return [math.exp(x) for x in model.log_probability([source] * len(targets), targets)]


def test_the_known_distribution_is_learnt(model):
    for source, counts in COUNTS.items():
        wanted = [count / 10 for count in counts.values()]
        assert chances(model, source, list(counts)) == pytest.approx(wanted, abs=0.03)
    first, second = model.n_best(COUNTS, 4)
    assert (first, second[:2]) == tuple(map(list, COUNTS.values()))
    assert model.n_best(["q"], 1) == [["no no"]]
    assert model.predict(["q"])[0].startswith("a")


def test_the_metrics_find_the_known_distribution(model):
    split = Split(["r s t"] * 20, [["no", "a no"]] * 20)
    nll = -math.log(0.7 * 0.3) / 2
    wanted = {"sample_valid": 100, "pass@2": 100, "top@1": 100, "coverage@2": 71, "distinct@20": 2}
    wanted |= {"nll": nll, "kl_uniform": nll - math.log(2)}
    scorer = Scorer([DistributionMetric(name, Text(), valid(Text())) for name in wanted])
    found = scorer([""] * 20, split, lambda method, *given: getattr(model, method)(*given))
    assert found.values == pytest.approx(wanted, rel=0.05, abs=0.05)


def test_samples_are_as_frequent_as_their_probability_says(model):
    for source, drawn in zip(COUNTS, model.sample(COUNTS, 1000), strict=True):
        shares = [drawn.count(target) / 1000 for target in COUNTS[source]]
        assert shares == pytest.approx(chances(model, source, list(COUNTS[source])), abs=0.05)


def test_a_seed_repeats_its_samples_and_temperature_moves_them(model):
    drawn = model.sample(COUNTS, seed=1)
    torch.rand(1)
    assert drawn == model.sample(COUNTS, seed=1) != model.sample(COUNTS, seed=2)
    assert model.sample(COUNTS, 3, temperature=1e-6) == [[x] * 3 for x in model.predict(COUNTS)]
    assert len(set(*model.sample(["q"], 40, temperature=20))) > 20


def test_a_score_does_not_depend_on_its_batch(model, monkeypatch):
    pairs = [
        ("r s t", "a no"),
        ("q", "no no a a no"),
        ("", "a"),
        ("r", ""),
        ("q", "a"),
        ("s", "no"),
    ]
    alone = [model.log_probability([source], [target])[0] for source, target in pairs]
    assert model.log_probability(*zip(*pairs, strict=True)) == pytest.approx(alone, abs=1e-3)
    monkeypatch.setattr(distribution, "MOST_SCORED", 8)
    assert model.log_probability(*zip(*pairs, strict=True)) == pytest.approx(alone, abs=1e-3)


def test_targets_that_begin_alike_score_as_they_do_alone(model):
    pairs = [*product(["q", "r"], ["", "a", "a a", "a no", "a no", "a no a", "no no a", "no a a"])]
    alone = [model.log_probability([source], [target])[0] for source, target in pairs]
    assert model.log_probability(*zip(*pairs, strict=True)) == pytest.approx(alone, abs=1e-3)


def test_a_list_is_distinct_ordered_and_the_same_beside_other_sources(model):
    sources = ["r s t", "q", "s q q r"]
    lists = model.n_best(sources, 7)
    for source, outputs in zip(sources, lists, strict=True):
        found = chances(model, source, outputs)
        assert len(set(outputs)) == 7
        assert all(a >= b * 0.999 for a, b in pairwise(found))
        assert set(outputs) == set(*model.n_best([source], 7))


def test_a_target_is_scored_as_it_is_written(model):
    """A model of words writes no spaces of its own."""
    plain, spaced = chances(model, "r s t", ["no", " no"])
    assert spaced < plain / 10 if model._translator.recipe.is_pretrained else spaced == plain


def test_empty_sources_keep_their_places(model):
    assert [x == ["", ""] for x in model.sample(["", "q", " "], 2)] == [True, False, True]
    assert model.n_best(["", "q"], 1) == [[""], ["no no"]]
    assert model.log_probability(["", ""], ["", "a"]) == [0, -math.inf]
    assert model.sample([]) == model.n_best([]) == model.log_probability([], []) == []


@pytest.mark.parametrize("kind", [kind for kind in KINDS if "pretrained" not in str(kind)])
def test_a_wide_beam_ranks_every_text_and_no_token_is_cut_from_samples(tmp_path, kind):
    """The model has hardly learnt, so every text has some chance. Samples end at the limit."""
    engine, kind = kind.split("/")
    train(tmp_path, PAIRS, engine=engine, model=kind, steps=1, max_length=LONGEST)
    model = load_run(tmp_path)
    chance = dict(zip(EVERY_TEXT, chances(model, "q", EVERY_TEXT), strict=True))
    assert 0 < min(chance.values()) < sum(chance.values()) < 1
    (found,) = model.n_best(["q"], len(EVERY_TEXT) + 5)
    assert [chance[text] for text in found] == pytest.approx(sorted(chance.values())[::-1], 1e-3)
    (drawn,) = model.sample(["q"], 3000, temperature=5)
    assert set(drawn) <= set(EVERY_TEXT)
    assert set(" ".join(drawn).split()) == set(WORDS)
    assert chances(model, "q", ["unknown", "a a a a"]) == [0, 0]


def test_a_source_is_encoded_once_and_batches_do_not_grow(tmp_path, monkeypatch):
    train(tmp_path, PAIRS, steps=1, max_length=LONGEST)
    model, encode, encoded = load_run(tmp_path), Transformer.encode, []

    def watched(self, source):
        encoded.append(source.shapes[0][0])
        return encode(self, source)

    monkeypatch.setattr(Transformer, "encode", watched)
    model.sample(COUNTS, 20)
    model.log_probability([*COUNTS] * 20, ["a"] * 40)
    assert encoded == [2, 2]
    model.sample(EVERY_TEXT[1:], 16)
    assert (sum(encoded[2:]), max(encoded)) == (len(EVERY_TEXT) - 1, 1024 // 16)


def test_wrong_arguments_are_named(tmp_path):
    train(tmp_path, PAIRS, steps=1)
    model = load_run(tmp_path)
    for call, message in [
        (lambda: model.sample("q"), "sources must be a list"),
        (lambda: model.n_best([1]), "sources must be a list"),
        (lambda: model.sample(["q"], 0), "n cannot be 0"),
        (lambda: model.n_best(["q"], n=1.5), "n cannot be 1.5"),
        (lambda: model.sample(["q"], temperature=0), "temperature cannot be 0"),
        (lambda: model.sample(["q"], temperature=math.nan), "temperature cannot be nan"),
        (lambda: model.sample(["q"], seed=-1), "seed cannot be -1"),
        (lambda: model.log_probability(["q"], "a"), "targets must be a list"),
        (lambda: model.log_probability(["q"], ["a", "no"]), "1 sources, but 2 targets"),
    ]:
        with pytest.raises(InputError, match=message):
            call()


def test_the_set_model_says_why_it_has_no_distribution(tmp_path):
    train(tmp_path, [Pair("q", "a r b")], model="triples", steps=1)
    model = load_run(tmp_path)
    for call in (model.sample, model.n_best, lambda x: model.log_probability(x, ["a r b"])):
        with pytest.raises(InputError, match="'triples' has no distribution over texts"):
            call(["q"])
