"""Round trips, their cache, and the cells and references that are made from them."""

from collections import Counter

import pytest
from helpers import planned_runs, tiny

from simor_lib.datasets import paraphrase
from simor_lib.datasets import translation as mt
from simor_lib.datasets.paraphrase import round_trips, sift


@pytest.fixture(scope="module")
def material(tiny_study):
    return mt.Subsets(tiny(tiny_study.out))


def test_each_trip_goes_there_and_back_with_its_own_sample():
    def leg(name):
        return lambda texts, beam, seed: [f"{t} {name}{i}" for i, t in enumerate(texts)]

    trips = round_trips(["a", "b"], leg("t"), leg("b"), count=2, beam=2, seed=0)
    assert trips == [["a t0 b0", "a t1 b1"], ["b t2 b2", "b t3 b3"]]


def test_duplicates_and_lost_sentences_are_dropped_counted_and_filled():
    original, other = "It rains. We stay in.", "It is raining. We stay."
    found = sift(original, [original, other, " " + other, "It rains.", ""], max_length_ratio=1.5)
    assert (found.distinct, found.duplicates, found.filtered) == ([other], 2, 2)
    assert found.filled(4) == [other, original, original, original]


def test_the_papers_subset_sizes():
    sizes = [mt.subset_size(4_548_885, percent) for percent in (2, 4, 6, 8, 10)]
    assert sizes == [90_977, 181_955, 272_933, 363_910, 454_888]


def test_a_cell_is_its_subset_and_that_subsets_own_paraphrases(material):
    for run in planned_runs(material.params, "mt"):
        source, target = run.levels.values()
        subset = material.pairs[: material.sizes[source]]
        extra = [pair for pair, _ in material.extra_pairs(source, target, seed=1)]
        on_offer = Counter(
            (pair.source, text)
            for pair, found in zip(subset, material.paraphrases, strict=False)
            for text in found.filled(4)
        )
        assert Counter(extra) <= on_offer
        training = run.training
        assert training.pairs == subset + extra
        assert len(training.pairs) == material.sizes[target]
        assert training.vocabulary_pairs == subset


def test_the_seed_redraws_a_cells_paraphrases(material):
    assert material.extra_pairs(40, 60, seed=1) != material.extra_pairs(40, 60, seed=2)


def test_ten_references_begin_with_the_original(material):
    for pair, own in zip(
        material.held_back["test"], material.tests["test"].references, strict=True
    ):
        assert (len(own), own[0]) == (10, pair.target)
        others = [text for text in own if text != pair.target]
        assert len(others) == len(set(others))
    assert any(len(set(own)) > 1 for own in material.tests["test"].references)


def test_cached_trips_load_no_model(material, monkeypatch):
    def no_work(label, tasks, params):
        assert not tasks

    monkeypatch.setattr(paraphrase, "do_all", no_work)
    assert mt.Subsets(material.params).paraphrases == material.paraphrases
