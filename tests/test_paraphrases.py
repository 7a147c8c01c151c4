"""Round trips, their cache, and the cells and references that are made from them."""

from collections import Counter

import pytest
from helpers import tiny
from simor_lib.app.selection import runs_of
from simor_lib.papers.mt import paraphraser
from simor_lib.papers.mt import study as mt
from simor_lib.targets.paraphrases import round_trips, sift


@pytest.fixture(scope="module")
def material(tiny_study):
    return mt.Material(tiny(tiny_study.out))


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
    for condition, cell in mt.conditions(material.params).items():
        source, target, _ = cell
        subset = material.subset(source)
        assert subset == material.subset(100)[: len(subset)]
        extra = [pair for pair, _ in material.extra_pairs(cell, seed=1)]
        on_offer = Counter(
            (pair.source, text)
            for pair, found in zip(subset, material.paraphrases, strict=False)
            for text in found.filled(4)
        )
        assert Counter(extra) <= on_offer
        training = runs_of(material.params, "mt", [(condition, 1)])[0].training
        assert training.pairs == subset + extra
        assert len(training.pairs) == len(material.subset(target))
        assert training.vocabulary_pairs == subset


def test_the_seed_redraws_a_cells_paraphrases(material):
    cell = mt.Cell(40, 60)
    assert material.extra_pairs(cell, seed=1) != material.extra_pairs(cell, seed=2)


def test_ten_references_begin_with_the_original(material):
    for pair, own in zip(material.held_back["test"], material.test.references, strict=True):
        assert (len(own), own[0]) == (10, pair.target)
        others = [text for text in own if text != pair.target]
        assert len(others) == len(set(others))
    assert any(len(set(own)) > 1 for own in material.test.references)


def test_cached_trips_load_no_model(material, monkeypatch):
    def no_work(label, tasks, params):
        assert not tasks

    monkeypatch.setattr(paraphraser, "do_all", no_work)
    assert mt.Material(material.params).paraphrases == material.paraphrases
