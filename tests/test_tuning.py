"""Arms that list values, subsets that a seed draws, fresh targets, and further test sets."""

import shutil
from collections import Counter
from dataclasses import replace
from itertools import permutations

import pytest

from simor_lib import (
    Arm,
    Data,
    InputError,
    Metric,
    Recipe,
    Study,
    aligned_target,
    fresh_targets,
    load_results,
    many_targets,
)
from simor_lib.study import tuning
from simor_lib.study.choices import Scored
from simor_lib.study.records import read_record
from simor_lib.study.study import run_studies

pytestmark = pytest.mark.xdist_group("tuning")
ROWS = [(" and ".join(h), f"[{', '.join(sorted(h))}]") for h in permutations("abcdefg", 3)]
DATA = Data(ROWS[20:], more_tests={"new": ROWS[:20]}, any_order=True, metric="chrf")
SMALL = Recipe(width=32, layers=1, steps=60, warmup_steps=10, validate_every=30, dropout=0)
RATES = [1e-7, 0.01]  # the first learns nothing


def study(out, arms=None, data=DATA, **given):
    arms = arms or [Arm("one", learning_rate=RATES), Arm("b", fresh_targets(), learning_rate=RATES)]
    usual = {"recipe": SMALL, "seeds": [1], "trial_steps": 40, "train_size": 120}
    return Study("herds", data, arms, out_dir=out, device="cpu", **usual | given)


def pairs(run):
    own = run.training.pairs
    return [own[i] for i in range(0, len(own), max(len(own) // 3000, 1))]


@pytest.fixture(scope="module")
def done(tmp_path_factory):
    out = tmp_path_factory.mktemp("tuned")
    return out, study(out).run()


def test_each_arm_runs_with_the_value_that_did_best(done):
    _, results = done
    assert results.choices.tuned == {name: {"learning_rate": 0.01} for name in ("one", "b")}
    scores = [trial.score for trial in results.choices.trials]
    assert max(scores[0], scores[2]) < min(scores[1], scores[3])
    final = [
        (r.condition, r.parameters["learning_rate"], r.parameters["steps"]) for r in results.records
    ]
    assert final == [("one", 0.01, 60), ("b", 0.01, 60)]
    assert set(results.scores["split"]) == {"validation", "test", "new"}


def test_a_trial_is_short_has_its_own_seed_and_sees_no_test_set(done):
    every = map(read_record, (done[0] / "runs" / "records").iterdir())
    trials = [record for record in every if record.experiment == "herds/pilot"]
    seen = {(r.seed, r.parameters["steps"], *(s.split for s in r.scores)) for r in trials}
    assert (len(trials), seen) == (4, {(9999, 40, "validation")})


def test_the_stored_trials_are_enough_on_another_machine(done, tmp_path):
    shutil.copytree(done[0] / "figures", tmp_path / "figures")
    again = study(tmp_path)
    assert again.is_settled
    assert again.time_left() == "none"
    assert "one did best with learning_rate 0.01" in again.preview().facts["Tuning"]
    assert again.run().records == done[1].records
    assert not list(tmp_path.glob("runs/*/training.json"))


def test_the_trials_that_ended_are_stored_when_the_study_is_stopped(tmp_path, monkeypatch):
    def one_only(runs, setup, do=tuning.records):
        do(runs[:1], setup)
        raise KeyboardInterrupt

    monkeypatch.setattr(tuning, "records", one_only)
    own = study(tmp_path, [Arm("a", learning_rate=[0.01, 0.02])], trial_steps=3)
    with pytest.raises(KeyboardInterrupt):
        own.choose()
    shutil.rmtree(tmp_path / "runs")
    assert [trial.values for trial in own.choices.trials] == [{"learning_rate": 0.01}]
    assert not own.is_settled


def test_an_arm_that_is_not_asked_for_is_not_tuned(done, tmp_path, said):
    own = study(tmp_path)
    first, second = (lambda arm, name=name: [1] * (arm == name) for name in ("one", "b"))
    assert len(run_studies({own: first}, own.setup).records) == 1
    assert {trial.arm for trial in own.choices.trials} == {"one"}
    assert own.time_left(first) == "none"
    run_studies({own: first}, own.setup, estimate=True)
    assert not any("pilot runs, the time" in line for line in said)
    run_studies({own: second}, own.setup)
    assert own.choices == done[1].choices
    assert load_results("herds", tmp_path).arms == ["one", "b"]


def test_only_what_changed_is_tried_again(done):
    def left(*arms, **given):
        own = study(done[0], list(arms), **given)
        return [
            (one.arm, one.values) for one in tuning.left(own.choices, own._candidates(own.choices))
        ]

    assert left(Arm("one", learning_rate=[*RATES, 0.02])) == [("one", {"learning_rate": 0.02})]
    assert len(left(Arm("one", aligned_target(), learning_rate=RATES))) == 2
    assert len(left(Arm("one", learning_rate=RATES), train_size=50)) == 2
    fewer = study(done[0], [Arm("one", learning_rate=RATES[:1])])
    assert fewer.choices.tuned == {"one": {"learning_rate": 1e-7}}


@pytest.mark.parametrize(("lower_is_better", "best"), [(False, 0.2), (True, 0.1)])
def test_the_best_follows_the_metric_and_the_first_wins_a_tie(tmp_path, lower_is_better, best):
    metric = Metric(lambda s, output, t: len(output), "length", lower_is_better=lower_is_better)
    own = study(tmp_path, [Arm("a", dropout=[0.1, 0.2, 0.3])], Data(ROWS, metric=metric))
    tried = own._candidates(own.choices)
    scored = [Scored(c.id, "a", c.values, 100, s) for c, s in zip(tried, (1, 5, 5), strict=True)]
    assert tuning.with_trials(own.choices, scored, tried).tuned == {"a": {"dropout": best}}


def test_unequal_tuning_is_said(tmp_path, said):
    study(tmp_path, [Arm("a"), Arm("b", dropout=[0, 0.1], layers=[1, 2])])
    assert "Some arms get 4 trials and others 1, which favours the first" in said


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda out: Arm("a", dropout=[]), "one value or more"),
        (lambda out: Arm("a", dropout=[0.1, 0.1]), "none twice"),
        (lambda out: Arm("a", steps=list(range(1, 102))), "more than 100 trials"),
        (lambda out: study(out, [Arm("a", dropout=[0.1, 2])]), "dropout cannot be 2"),
        (lambda out: study(out, rivals=["aligned"]), "Give the rivals as arms"),
        (lambda out: study(out, data=DATA.replacing(keep_best=None)), "needs a validation split"),
        (lambda out: study(out, train_size=999), "there are 153 sources"),
        (lambda out: Data(ROWS, more_tests={"test": ROWS[:5]}), "'test' is taken"),
        (
            lambda out: study(out, data=Data(ROWS, forms="text")).first_runs(),
            "no target has another",
        ),
    ],
)
def test_what_cannot_be_done_is_refused(tmp_path, make, message):
    with pytest.raises(InputError, match=message):
        make(tmp_path)


def test_a_seed_draws_one_subset_for_all_arms(tmp_path):
    arms = [Arm("one"), Arm("aligned", aligned_target()), Arm("fresh", fresh_targets())]

    def sources(size):
        runs = study(tmp_path, arms, seeds=[1, 2], train_size=size).runs()
        return [{pair.source for pair in pairs(run)} for run in runs]

    small, large = sources(10), sources(30)
    assert small[:3] == [small[0]] * 3 != small[3:] == [small[3]] * 3
    assert (len(small[0]), len(large[0])) == (10, 30)
    assert small[0] < large[0]


def test_a_subset_keeps_a_sources_rows_together_and_its_seeds_can_be_compared(tmp_path):
    data = Data([(f"s {n}", f"{word} {n}") for n in range(50) for word in "xyz"])
    quick = {"seeds": [1, 2], "train_size": 5, "recipe": replace(SMALL, steps=1)}
    results = study(tmp_path, [Arm("many", many_targets())], data, **quick).run()
    assert [record.seed for record in results.records] == [1, 2]
    assert results.runs[0].training.pairs_digest != results.runs[1].training.pairs_digest
    assert [*Counter(pair.source for pair in set(pairs(results.runs[0]))).values()] == [3] * 5


def test_open_sizes_follow_the_subset(tmp_path):
    data = Data([(f"{n} " * 50, "x " * 50) for n in range(1000)])
    widths = [
        study(tmp_path, [Arm("a")], data, recipe=Recipe(), train_size=size).choices.recipe["width"]
        for size in (0, 100)
    ]
    assert widths == [128, 64]


def test_fresh_targets_are_even_draws_that_do_not_depend_on_the_steps(tmp_path):
    short, long = (
        study(tmp_path, [Arm("a", fresh_targets(), steps=n)], train_size=1).first_runs()[0]
        for n in (10, 10_000)
    )
    counts = Counter(pair.target for pair in pairs(short))
    assert len(counts) == 6
    assert min(counts.values()) > 0.8 * max(counts.values())
    assert pairs(short) == pairs(long)


def test_a_further_test_sets_sources_leave_training():
    data = Data(ROWS, more_tests={"new": ROWS[:20]})
    assert list(data.splits) == ["validation", "test", "new"]
    assert list(data.frame("new")["source"]) == [source for source, _ in ROWS[:20]]
    others = [data.frame(name)["source"] for name in ("train", "validation", "test")]
    assert {source for own in others for source in own} == {source for source, _ in ROWS[20:]}
