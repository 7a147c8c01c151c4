"""The objectives `marginal` and `best`: their batches, their losses, and what they teach."""

import math
from dataclasses import replace
from itertools import chain, islice

import pytest
import torch
from engine_helpers import CPU, each_model, kept_weights, random_model, train
from helpers import small_recipe
from test_resuming import kill_at, training

from simor_lib import InputError, Recipe, load_run
from simor_lib.base.pairs import Pair
from simor_lib.engines import require_supported
from simor_lib.engines.batches import Batch, Batches, Pools
from simor_lib.engines.objectives import GroupTrainer
from simor_lib.engines.train import summed_loss
from simor_lib.models.packing import padded
from simor_lib.models.vocabulary import END, Words
from simor_lib.targets.draws import LazyPairs, Listed, draw_extra

each_objective = pytest.mark.parametrize("objective", ["marginal", "best"])
GROUPS = [
    ([4, 5, 6, END], [[7, 4, END], [5, END], [4, 4, 6, END]]),
    ([6, END], [[6, 7, END]]),
    ([7, 7, END], [[END], [5, 6, END]]),
]


@each_model
@each_objective
def test_the_loss_and_its_gradient_are_those_of_each_target_scored_alone(kind, objective):
    model, wanted = random_model(kind), 0
    for source, targets in GROUPS:
        alone = [summed_loss(model, [Batch(padded([source]), padded([t]))], 0.1) for t in targets]
        wanted += min(alone) if objective == "best" else -sum((-x).exp() for x in alone).log()
    rows = [(source, [*chain(*targets)]) for source, targets in GROUPS]
    batches = [Batch(*map(padded, zip(*part, strict=True))) for part in (rows[:2], rows[2:])]
    trainer = GroupTrainer(model, small_recipe(objective=objective, label_smoothing=0.1), "fp32")
    found = trainer._summed_loss(batches)
    assert found.item() == pytest.approx(wanted.item(), rel=1e-4)
    grads = (torch.autograd.grad(loss, trainer.parameters) for loss in (found, wanted))
    torch.testing.assert_close(*grads, atol=1e-3, rtol=1e-3)
    assert trainer.update(batches, 1).item() == pytest.approx(wanted.item() / 7, rel=1e-4)


@pytest.mark.parametrize("is_lazy", [False, True])
def test_a_source_comes_as_with_each_and_brings_its_distinct_targets_that_fit(is_lazy):
    words = Words([*"abcdefghijklmnop"])
    targets = {"a": ["b", "c d", "e e e e"], "b": ["c"], "c": [*"defghijklmno"]}
    pairs = [Pair(source, text) for source, texts in targets.items() for text in texts]
    if is_lazy:
        others = {Pair(source, first): rest for source, (first, *rest) in targets.items()}
        pairs = LazyPairs(draw_extra, list(others), Listed(others), 12, 1)
    pools = Pools(pairs, words, small_recipe(max_length=3, batch_size=4), 1)
    grouped = replace(pools, recipe=replace(pools.recipe, objective="marginal"))
    (plain, too_long), (groups, also_too_long) = (one.make(0, 0) for one in (pools, grouped))
    assert too_long == also_too_long > 0
    for (source, target), (same, joined) in zip(plain, groups, strict=True):
        name = words.decode([*map(ord, source)])
        texts = [words.decode([*map(ord, text)]) for text in joined.split(chr(END))[:-1]]
        assert (same, joined[: len(target)]) == (source, target)
        assert len(texts) == len({*texts} & {*targets[name]}) == {"a": 2, "b": 1, "c": 10}[name]
    assert [len(batch.source) for batch in islice(Batches(grouped), 2)] == [4, 4]


def test_best_settles_on_one_target_and_marginal_on_the_right_ones(tmp_path):
    pairs, found = [Pair("q", text) for text in ("a", "b", "c")], {}
    for objective in ("each", "marginal", "best"):
        (folder := tmp_path / objective).mkdir()
        train(folder, pairs, objective=objective, steps=80, schedule="linear")
        found[objective] = [*map(math.exp, load_run(folder).log_probability([*"qqq"], [*"abc"]))]
    assert found["each"] == pytest.approx([1 / 3] * 3, abs=0.05)
    assert min(max(found["best"]), sum(found["marginal"])) > 0.95


@each_objective
def test_a_resumed_training_equals_an_unbroken_one(tmp_path, monkeypatch, objective):
    runs = [training(tmp_path / name, cfq_factors=[3]) for name in "ab"]
    whole, broken = (replace(t, recipe=replace(t.recipe, objective=objective)) for t in runs)
    assert whole.id != runs[0].id
    assert "objective" not in runs[0].stated
    expected = whole.train(CPU)
    kill_at(13, broken, monkeypatch)
    assert broken.train(CPU) | {"seconds": 0} == expected | {"seconds": 0}
    assert torch.equal(*(kept_weights(one.folder, "torch") for one in (whole, broken)))


def test_other_models_and_engines_are_refused():
    for model in ("triples", "google-t5/t5-small"):
        with pytest.raises(InputError, match="objective 'best' needs our transformer"):
            Recipe(model=model, vocabulary="word", objective="best")
    with pytest.raises(InputError, match="objective 'best' needs the torch engine"):
        require_supported(Recipe(objective="best"), "opennmt", "auto")
    with pytest.raises(InputError, match="'each', 'marginal' or 'best'"):
        Recipe(objective="hard")
