"""What every engine promises, and the torch engine's batches and loop."""

import inspect
import itertools
import logging
from collections import Counter
from dataclasses import asdict

import jedi
import pytest
import torch
from engine_helpers import (
    CPU,
    MOLECULES,
    SENTENCES,
    each_engine,
    each_model,
    enough_to_learn,
    kept_weights,
    train,
)
from helpers import small_recipe
from hypothesis import given
from hypothesis import strategies as st

from simor_lib import InputError
from simor_lib.base.errors import RunError
from simor_lib.base.pairs import Pair
from simor_lib.base.progress import log
from simor_lib.datasets.generated_queries import generate_queries
from simor_lib.engines import get_engine, torch_engine
from simor_lib.engines.batches import shuffled_range
from simor_lib.engines.train import TOGETHER
from simor_lib.models.recipe import Recipe
from simor_lib.models.transformer import Transformer
from simor_lib.targets.draws import LazyPairs, draw_as_paper
from simor_lib.targets.sparql import SPARQL


@each_engine
@pytest.mark.parametrize("vocabulary", ["word", "sentencepiece"])
def test_a_small_set_is_learnt_and_empty_lines_keep_their_places(tmp_path, engine, vocabulary):
    train(tmp_path, engine=engine, vocabulary=vocabulary, steps=150, schedule="linear")
    (first, *sources), (answer, *targets) = zip(*SENTENCES, strict=True)
    translate = get_engine(engine).load(tmp_path, CPU).translate
    for beam in (1, 5):
        assert translate(["", first, " ", *sources], beam) == ["", answer, "", *targets]
        assert translate([""], beam) == [""]


@each_engine
def test_molecules_are_learnt_by_their_characters(tmp_path, engine):
    train(tmp_path, MOLECULES, engine=engine, vocabulary="character", steps=150, schedule="linear")
    sources, targets = map(list, zip(*MOLECULES, strict=True))
    model = get_engine(engine).load(tmp_path, CPU)
    assert model.translate(sources, 1) == targets
    assert {len(token) for token in model.vocabulary.ordinary_tokens() if token[0] != "<"} == {1}


@each_engine
@each_model
def test_each_model_learns_a_small_set_or_is_refused(tmp_path, engine, kind):
    chosen = {"engine": engine, **enough_to_learn(kind)}
    if (engine, kind) == ("opennmt", "cnn"):
        with pytest.raises(InputError, match="ConvS2S has no padding mask"):
            train(tmp_path, **chosen)
        return
    train(tmp_path, **chosen)
    sources, targets = map(list, zip(*SENTENCES, strict=True))
    for beam in (1, 5):
        assert get_engine(engine).load(tmp_path, CPU).translate(sources, beam) == targets


@each_engine
def test_long_pairs_are_filtered_and_counted(tmp_path, engine):
    pairs = [Pair("a b", "c d"), Pair("a", "c d e")]
    counts = train(tmp_path, pairs, engine=engine, steps=3, max_length=2).counts
    assert (counts["pairs_too_long"], counts["pairs_seen"]) == (1, 3)
    with pytest.raises(InputError, match="max_length"):
        train(tmp_path, pairs, engine=engine, max_length=1)


@each_engine
def test_seeded_runs_repeat_exactly(tmp_path, engine):
    for name, seed in {"first": 0, "again": 0, "other": 1}.items():
        train(
            tmp_path / name, engine=engine, seed=seed, steps=9, dropout=0.1, attention_dropout=0.1
        )
        torch.rand(1)
    first, again, other = (kept_weights(tmp_path / n, engine) for n in ("first", "again", "other"))
    assert torch.equal(first, again)
    assert not torch.equal(first, other)


@each_engine
def test_the_kept_checkpoint_is_the_chosen_one_and_validating_changes_nothing(tmp_path, engine):
    def validate(step, _, translator):
        translator.translate([SENTENCES[0].source], beam=1)
        return step == 6

    same = {"engine": engine, "dropout": 0.1, "attention_dropout": 0.1}
    train(tmp_path / "short", steps=6, **same)
    train(tmp_path / "long", steps=10, validate_every=2, validate=validate, **same)
    assert torch.equal(*(kept_weights(tmp_path / name, engine) for name in ("short", "long")))


@each_engine
@pytest.mark.parametrize("length", [0, 100, 20_000])
def test_a_damaged_checkpoint_is_named(tmp_path, engine, length):
    train(tmp_path, engine=engine, steps=1)
    weights = tmp_path / {"torch": "model.safetensors", "opennmt": "model.pt"}[engine]
    weights.write_bytes(weights.read_bytes()[:length])
    with pytest.raises(InputError, match=f"{weights.name}: damaged"):
        get_engine(engine).load(tmp_path, CPU)


@each_engine
def test_a_loss_that_diverges_stops_the_run(tmp_path, engine, monkeypatch):
    monkeypatch.setattr(Recipe, "learning_rate_at", lambda *_: 1e30)
    with pytest.raises(RunError, match="lower the learning rate"):
        train(tmp_path, engine=engine, steps=5)


@pytest.mark.parametrize(("unit", "size"), [("examples", 8), ("tokens", 200)])
def test_every_augmented_pair_reaches_the_model(tmp_path, monkeypatch, unit, size):
    pairs = LazyPairs(draw_as_paper, generate_queries().train[:50], SPARQL, 10, seed=1)
    seen = []

    def sentences(packed):
        starts = (packed.places == 0).nonzero().flatten().tolist()
        return [row.tolist() for row in packed.tokens.tensor_split(starts[1:])]

    class Watched(Transformer):
        def forward(self, source, target):
            assert all((b if unit == "examples" else b * t) <= size for b, t in target.shapes)
            seen.extend(zip(sentences(source), sentences(target), strict=True))
            return super().forward(source, target)

    monkeypatch.setattr(torch_engine, "build_model", Watched)
    # One batch a step, as a step's pairs reach the model in the order of their lengths.
    counts = train(tmp_path, pairs, steps=90, batch_unit=unit, batch_size=size).counts
    decode = torch_engine.load(tmp_path, CPU).vocabulary.decode
    first_pass = Counter((decode(source), decode(target)) for source, target in seen[:500])
    assert first_pass == Counter(pairs[i] for i in range(500))
    assert counts["pairs_seen"] == len(seen)


@given(st.integers(1, 300), st.integers(1, 50), st.integers(0, 9))
def test_pieces_of_a_shuffle_make_a_permutation(size, piece, seed):
    pieces = (shuffled_range(size, at, at + piece, [seed]) for at in range(0, size, piece))
    assert sorted(itertools.chain(*pieces)) == list(range(size))


@pytest.mark.parametrize("together", [0, TOGETHER])
def test_accumulated_batches_act_as_one(tmp_path, monkeypatch, together):
    monkeypatch.setattr("simor_lib.engines.train.TOGETHER", together)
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


def test_help_shows_a_recipes_settings_with_their_defaults_and_tab_offers_them():
    signature = inspect.signature(Recipe)
    assert {name: one.default for name, one in signature.parameters.items()} == asdict(Recipe())
    assert str(signature).startswith("(*, vocabulary='sentencepiece', vocabulary_size=4000, ")
    assert "steps=auto, " in str(signature)
    offered = jedi.Interpreter("Recipe(ste", [{"Recipe": Recipe}]).complete()  # as IPython asks
    assert "steps=" in [one.name for one in offered]


def test_too_many_pieces_give_a_smaller_vocabulary_that_is_reported(tmp_path, caplog, monkeypatch):
    monkeypatch.setattr(log, "propagate", True)
    text = "5 m² … ﬁve"
    with caplog.at_level(logging.INFO, "simor"):
        done = train(tmp_path, [Pair(text, text)], steps=1, vocabulary="sentencepiece")
    assert f"gives {done.counts['vocabulary_size']} of the 1000 pieces" in caplog.text
    vocabulary = torch_engine.load(tmp_path, CPU).vocabulary
    assert vocabulary.decode(vocabulary.encode(text)) == text
