"""What a step sees: pairs of mixed lengths by default, with the tokens that their text has."""

from itertools import islice
from statistics import mean

import numpy as np
import pytest
import torch
from engine_helpers import each_engine, random_model, train
from helpers import small_recipe
from hypothesis import given
from hypothesis import strategies as st

from simor_lib import Recipe
from simor_lib.base.pairs import Pair
from simor_lib.base.storage import digest
from simor_lib.datasets.generated_queries import generate_queries
from simor_lib.engines.batches import Batch, Batches, Pools, by_length
from simor_lib.engines.encoding import Encoded, EncodedOrders, encoded
from simor_lib.engines.train import Trainer, summed_loss
from simor_lib.models.packing import padded
from simor_lib.models.vocabulary import END, learn_vocabulary
from simor_lib.parameters.params import Params, load_params
from simor_lib.targets.draws import LazyPairs, draw_as_paper
from simor_lib.targets.sparql import SPARQL

PAIRS = [Pair("a " * (1 + n % 20) + str(n), "b " * (1 + n % 20) + "c") for n in range(800)]
each_unit = pytest.mark.parametrize(("unit", "size"), [("examples", 16), ("tokens", 200)])


def words_of(pairs):
    return learn_vocabulary((text for pair in pairs for text in pair), "word", 1000)


def test_batches_are_mixed_for_users_and_for_the_paper():
    paper = load_params({"profile": "paper"}, Params)
    recipes = [Recipe(), *map(paper.recipe, ("cfq", "mt", "your", "linking"))]
    recipes.append(load_params({"profile": "laptop"}, Params).recipe("your"))
    assert {recipe.batching for recipe in recipes} == {"mixed"}


@each_engine
@each_unit
def test_a_step_sees_mixed_lengths(tmp_path, monkeypatch, engine, unit, size):
    steps = []

    def spy(owner, name, lengths):
        method = getattr(owner, name)

        def watched(self, batches, *rest, **options):
            steps.append(lengths(batches[0]))
            return method(self, batches, *rest, **options)

        monkeypatch.setattr(owner, name, watched)

    if engine == "torch":
        spy(Trainer, "update", lambda batch: (batch.source != 0).sum(1).tolist())
    else:
        trainer = pytest.importorskip("onmt.trainer").Trainer
        spy(trainer, "_gradient_accumulation", lambda batch: batch["srclen"].tolist())
    spreads = {}
    for batching in ("mixed", "sorted"):
        steps.clear()
        sizes = {"batch_unit": unit, "batch_size": size, "batching": batching}
        train(tmp_path / batching, PAIRS, engine=engine, steps=20, **sizes)
        spreads[batching] = mean(max(own) - min(own) for own in steps)
        assert mean(map(len, steps)) == pytest.approx(16, rel=0.25)
    assert spreads["sorted"] < 2
    assert spreads["mixed"] > 15


@each_unit
def test_sorted_batches_are_those_of_the_committed_runs(unit, size):
    recipe = small_recipe(batch_unit=unit, batch_size=size, batching="sorted")
    batches = islice(Batches(Pools(PAIRS, words_of(PAIRS), recipe, 1)), 120)
    found = digest(side.tolist() for batch in batches for side in batch)
    assert found == {"examples": "f8c586788fdf0803", "tokens": "4a458c842fcefc09"}[unit]


@given(st.lists(st.tuples(*[st.integers(0, 30)] * 2), min_size=1, max_size=30), st.integers(0, 40))
def test_blocks_of_like_length_have_the_loss_of_the_batch(lengths, most_padding):
    rows = [([4 + s % 4] * s + [END], [4 + t % 4] * t + [END]) for s, t in lengths]
    batch, model = Batch(*map(padded, zip(*rows, strict=True))), random_model()
    blocks = by_length([batch], small_recipe(batch_size=8), most_padding)
    for block in blocks:
        longer = np.maximum(*((side != 0).sum(1) for side in block))
        assert len(longer) <= 8
        assert (longer.max() - longer).sum() <= most_padding
    torch.testing.assert_close(summed_loss(model, blocks, 0), summed_loss(model, [batch], 0))


@pytest.mark.parametrize("factor", [2, 10, 100])
def test_clauses_that_move_as_tokens_give_the_tokens_of_the_text(factor):
    bodies = ["a b c . a b c . d e f", " . ".join(f"a b c{n}" for n in range(22)), "a b c.d e f ."]
    odd = [Pair("q", f"SELECT ?x WHERE {{ {body} }}") for body in bodies]
    plain = generate_queries().train[:60]
    pairs, words = (
        LazyPairs(draw_as_paper, [*plain, *odd], SPARQL, factor, 3),
        words_of([*plain[:9], *odd]),
    )
    fast, slow = encoded(pairs, words), Encoded(pairs, words)
    assert isinstance(fast, EncodedOrders)
    assert all(fast.example(n) == slow.example(n) for n in range(len(pairs)))
    assert sum(query is not None for query in fast.queries.values()) > 50
