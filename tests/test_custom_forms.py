"""A kind of target of the user's own: necklaces, whose beads may be read from any place."""

import pickle
from itertools import permutations

import pytest

from simor_lib import (
    Arm,
    Data,
    Forms,
    InputError,
    Study,
    aligned_target,
    canonical_target,
    fresh_targets,
    many_targets,
    orders,
    random_target,
)
from simor_lib.study.errors import fault

ROWS = [(" ".join(beads), f"<{''.join(beads)}>") for beads in permutations("abcde", 3)]


def turns(text):
    beads = text[1:-1]
    return [f"<{beads[place:]}{beads[:place]}>" for place in range(len(beads))]


def canonical(text):
    return min(turns(text)) if text[0] + text[-1] == "<>" else None


def draw(text, rng):
    return rng.choice(turns(text))


def necklaces(rows=ROWS, **functions):
    return Data(rows, forms=Forms(**{"canonical": canonical, "draw": draw} | functions))


def run_of(data, augmentation):
    (run,) = Study("s", data, [Arm("a", augmentation)], seeds=[1]).runs()
    return run


@pytest.mark.parametrize(
    "augmentation", [many_targets(4), orders(4), fresh_targets(), random_target()]
)
def test_an_arm_draws_right_targets_and_a_worker_draws_the_same(augmentation):
    run = run_of(data := necklaces(), augmentation)
    pairs, given = run.training.pairs, dict(data.train)
    places = range(0, len(pairs), len(pairs) // 200 + 1)
    drawn, copied = [pairs[i] for i in places], pickle.loads(pickle.dumps(pairs))
    assert {turns(given[source]).index(target) for source, target in drawn} == {0, 1, 2}
    assert drawn == [copied[i] for i in places]
    assert "mean_forms" not in run.facts


def test_the_canonical_target_is_the_functions_and_none_is_aligned():
    data = necklaces()
    chosen = list(run_of(data, canonical_target()).training.pairs)
    assert chosen == [(source, canonical(target)) for source, target in data.train]
    names = [run.condition for run in Study("s", data).first_runs()]
    assert names == ["plain", "extra", "canonical", "random", "dropout"]
    with pytest.raises(InputError, match="only a target with parts can be aligned"):
        run_of(data, aligned_target())


@pytest.mark.parametrize(
    ("output", "outcome"),
    [("<cab>", None), ("<cba>", "another difference"), ("abc>", "malformed"), ("", "malformed")],
)
def test_scores_and_errors_follow_the_canonical_form(output, outcome):
    data = necklaces()
    assert data.metric("valid").row("s", output, ["<abc>"]) == [int(outcome is None)]
    assert outcome is None or fault(data.kind, output, ["<abc>"]) == outcome


def test_a_malformed_target_and_one_with_one_form_stay_as_they_are():
    odd = [(f"{text} {n}", text) for text in ("abc", "<aa>") for n in range(9)]
    run = run_of(data := necklaces([*ROWS, *odd]), many_targets(3))
    assert {pair for pair in run.training.pairs if pair.source in dict(odd)} <= set(odd)
    assert run.facts["with_one_form"] == len(set(data.train) & set(odd)) > 9
    assert data.facts["unread_targets"] == sum(pair.target == "abc" for pair in data.train)


def test_an_edit_to_either_function_makes_another_run():
    edits = [{}, {}, {"draw": lambda t, _: turns(t)[1]}, {"canonical": lambda t: max(turns(t))}]
    ids = [run_of(necklaces(**edit), fresh_targets()).id for edit in edits]
    assert ids[0] == ids[1]
    assert len(set(ids)) == 3


@pytest.mark.parametrize(
    ("functions", "message"),
    [
        ({"draw": "turn"}, "Parameter draw cannot be 'turn'"),
        ({"draw": canonical}, r"must take \(text, rng\)"),
        ({"draw": lambda text, rng: None}, "must give a string, not None"),
        ({"draw": lambda text, rng: "<x>"}, "was drawn as '<x>', another answer"),
        ({"draw": lambda text, rng: text}, "that draw changes them"),
        ({"canonical": lambda text: 1 / 0}, "failed. ZeroDivisionError"),
        ({"canonical": len}, "must give a string, not 5"),
    ],
)
def test_a_faulty_function_is_named_before_any_training(functions, message):
    with pytest.raises(InputError, match=message):
        run_of(necklaces(**functions), many_targets())
