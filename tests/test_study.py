"""`Study` and its `Results`, through the public names alone."""

import os
import random
import shutil
import subprocess
import sys
from collections import defaultdict
from itertools import permutations

import pandas as pd
import pytest
from helpers import ROOT

from simor_lib import (
    Arm,
    Claim,
    Data,
    InputError,
    Metric,
    Recipe,
    Study,
    first_target,
    load_results,
    many_targets,
    orders,
    renamings,
)

pytestmark = pytest.mark.xdist_group("study")
HERDS = list(permutations(["ant", "bee", "cat", "dog", "eel", "fox"], 3))
FRAME = pd.DataFrame(
    {"ask": [" and ".join(h) for h in HERDS], "say": [" ".join(sorted(h)) for h in HERDS]}
)
RECIPE = Recipe(
    steps=120, width=32, layers=1, validate_every=60, warmup_steps=10, learning_rate=0.01
)


def turned(source, target):
    return [" ".join(target.split()[::-1])]


def same_words(source, output, target):
    return sorted(output.split()) == sorted(target.split())


def length(source, output, target):
    return len(output.split()) + 0.25


ARMS = [Arm("one"), Arm("turned", turned), Arm("dropout", dropout=0.3)]


def study(out, arms=ARMS, name="animals", **given):
    usual = {"recipe": RECIPE, "metrics": [same_words, length], "seeds": [1, 2], "device": "cpu"}
    return Study(name, Data(FRAME, source="ask", target="say"), arms, out_dir=out, **usual | given)


def trained(out):
    return {path: path.stat().st_mtime_ns for path in out.glob("runs/*/training.json")}


def first_run(*arguments, **given):
    return next(study("", *arguments, **given).runs())


@pytest.fixture(scope="module")
def done(tmp_path_factory):
    out = tmp_path_factory.mktemp("animals")
    return out, study(out).run()


@pytest.fixture
def copy(done, tmp_path):
    return shutil.copytree(done[0], tmp_path / "out")


def test_the_scores_are_those_of_the_models_own_outputs(done):
    _, results = done
    assert list(results.scores) == ["arm", "seed", "split", "metric", "value"]
    scores = results.scores.set_index(["arm", "seed", "split", "metric"])["value"].sort_index()
    assert len(scores) == 3 * 2 * 2 * 4
    test = Data(FRAME, source="ask", target="say").frame("test")
    for arm in ("one", "turned"):
        outputs = results.model(arm, seed=2).predict(test["source"])
        rows = list(zip(test["source"], outputs, test["target"], strict=True))
        assert scores[arm, 2, "test"].to_dict() == pytest.approx(
            {
                "valid": 100 * (test["target"] == outputs).mean(),
                "exact": 100 * (test["target"] == outputs).mean(),
                "same_words": 100 * sum(same_words(*row) for row in rows) / len(rows),
                "length": sum(length(*row) for row in rows) / len(rows),
            },
            abs=1e-3,
        )
        shown = results.outputs(arm, 2, "test")
        assert shown["output"].tolist() == outputs
        assert shown["same_words"].tolist() == [100 * same_words(*row) for row in rows]
    assert scores["one", 2, "test", "same_words"] > 0  # else zeros would have agreed


def test_a_curve_passes_through_the_kept_models_score(done):
    _, results = done
    curves = results.curves.set_index(["arm", "seed", "step", "split", "metric"])["value"]
    for record in results.records:
        for metric in ("valid", "same_words", "length"):
            point = (record.condition, record.seed, record.kept_step, "validation", metric)
            assert curves[point] == record.score("validation", metric).value
    assert results.plot_curves().axes[0].get_legend_handles_labels()[1] == [a.name for a in ARMS]


def test_a_runs_progress_has_its_loss_and_one_score(done):
    *_, points = done[1].runs[0].training.progress()
    assert {point[1:3] for point in points} == {("train", "loss"), ("validation", "valid")}


def test_a_comparison_is_the_difference_of_the_means(done):
    _, results = done
    found = results.compare("turned", "one")
    assert list(found) == ["split", "metric", "effect", "low", "high", "verdict"]
    means = results.scores.groupby(["arm", "split", "metric"])["value"].mean()
    wanted = (means["turned"] - means["one"]).to_dict()
    assert found.set_index(["split", "metric"])["effect"].to_dict() == pytest.approx(
        wanted, abs=1e-3
    )
    assert (found["low"] <= found["effect"]).all()
    assert results.compare("one", "turned")["low"].tolist() == pytest.approx(-found["high"])
    with pytest.raises(InputError, match=r"no arm 'two'\. These results have one, turned, dropout"):
        results.compare("two", "one")


def test_a_stored_study_loads_by_name_or_folder_with_its_models(done):
    out, results = done
    for loaded in (load_results("animals", out), load_results(out / "figures" / "animals")):
        pd.testing.assert_frame_equal(loaded.scores, results.scores)
        asked = ["dog and ant and fox"]
        assert loaded.model("dropout", 2).predict(asked) == results.model("dropout", 2).predict(
            asked
        )
    with pytest.raises(InputError, match=r"has animals\. .* laptop, .*laptop-targets"):
        load_results("animal", out)


def test_new_names_and_metrics_train_nothing(done, copy, said):
    before = trained(copy)
    shorter = Metric(lambda source, output, target: len(output), "letters", lower_is_better=True)
    arms = [Arm("=$plain_1"), Arm("=$plain+1", turned)]
    results = study(copy, arms, "renamed", metrics=["chrf", shorter, same_words], seeds=[2]).run()
    assert trained(copy) == before
    assert "2 runs, 0 of them finished, and 2 only to be scored" in said
    old = done[1].scores.query("seed == 2 and metric == 'same_words' and arm != 'dropout'")
    assert results.scores.query("metric == 'same_words'")["value"].tolist() == old["value"].tolist()
    assert set(results.curves["metric"]) >= {"chrf", "letters"}
    assert set(results.compare(arms[1].name, arms[0].name)["verdict"]) == {"no verdict"}
    assert len(load_results("renamed", copy).records) == 2
    results.plot_curves("letters").savefig(copy / "curves.png")


def test_an_edit_to_an_arm_redoes_that_arm_and_no_seed_of_the_old_one_stays(copy):
    before, word = trained(copy), "gnu"
    study(copy, [Arm("turned", lambda source, target: [word])], seeds=[1]).run()
    (new,) = trained(copy).keys() - before
    assert new.parent.name.startswith("animals-turned-seed1")
    left = load_results("animals", copy).scores.groupby("arm")["seed"].nunique()
    assert left.to_dict() == {"one": 2, "dropout": 2, "turned": 1}


def test_an_arms_model_does_not_depend_on_the_other_arms():
    alone = first_run([Arm("one")]).id
    assert first_run([Arm("one"), Arm("long", lambda s, t: ["é " * 400], width=64)]).id == alone


def test_a_function_is_known_by_the_values_that_it_holds():
    def adding(word):
        return lambda source, target: [f"{target} {word}"]

    first, second, third = (first_run([Arm("a", adding(w))]).training.id for w in "xyx")
    assert first == third != second
    first, second, third = (
        first_run(metrics=[Metric(lambda s, o, t, word=w: word in o, "has")]) for w in "xyx"
    )
    assert first.id == third.id != second.id
    assert first.training.id == second.training.id


def test_each_kind_of_edit_to_what_a_function_uses_is_noticed():
    def id_with(first, second, chosen, default, attribute):
        weights = defaultdict(lambda: default)

        def metric(source, output, target):
            return first[0] + second[0] + chosen[0] + weights["a"] + metric.more

        metric.more = attribute
        return first_run(metrics=[metric]).id

    a, b = [1], [2]
    edits = [(a, 0, 0), (b, 0, 0), (a, 1, 0), (a, 0, 1), (a, 0, 0)]
    ids = [id_with(a, b, *edit) for edit in edits]
    assert (len(set(ids)), ids[0]) == (4, ids[-1])


def test_a_setting_on_the_users_module_is_kept_and_reaches_a_worker(tmp_path):
    (tmp_path / "settings.py").write_text("K = 1")
    os.utime(tmp_path / "settings.py", (0, 0))
    code = """
import settings
from simor_lib import Arm, Data, Recipe, Study
def k(source, output, target): return settings.K
data, recipe = Data([(f"s {n}", "a") for n in range(20)]), Recipe(steps=2, max_length=5)
for settings.K in (5, 7):
    results = Study("s", data, [Arm("a")], recipe=recipe, metrics=[k], seeds=[1]).run()
    print(results.summary().k["a"])
"""
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, capture_output=True, check=True
    )
    assert list(map(float, done.stdout.split())) == pytest.approx([5, 7])


def test_an_arm_that_draws_at_random_repeats_whatever_came_before():
    rng = random.Random(0)
    arms = [
        Arm("own", pairs=lambda pairs, seed: rng.sample(pairs, 40)),
        Arm("global", pairs=lambda pairs, seed: random.sample(pairs, 40)),
        Arm("targets", lambda source, target: [f"{target} {random.random()}"]),
    ]
    both, second = ([run.id for run in study("", arms, seeds=s).runs()] for s in ([1, 2], [2]))
    assert both[3:] == second


def test_an_arm_cannot_train_on_a_source_that_is_scored(said):
    run = first_run([Arm("all", pairs=lambda *_: FRAME.to_numpy().tolist())])
    assert set(run.training.pairs) == set(study("").data.train)
    assert "Arm all: 25 pairs are left out, as their source is scored" in said


def test_a_study_is_run_as_it_stands():
    own = study("", [Arm("a")], seeds=[1])
    own.arms.append(Arm("b", width=16))
    own.recipe = Recipe(steps=9)
    assert [(run.training.recipe.steps, run.changed) for run in own.runs()] == [
        (9, []),
        (9, ["width", "feed_forward"]),
    ]


def test_a_renamed_arm_is_there_once_and_studies_in_one_folder_stay_apart(copy):
    study(copy, [Arm("first"), *ARMS[1:]]).run()
    assert load_results("animals", copy).arms == ["first", "turned", "dropout"]
    study(copy, [Arm("turned")], "other", seeds=[1], study_name="animals").run()
    both = load_results("animals", copy)
    assert both.only("animals/*").arms == ["animals/first", "animals/turned", "animals/dropout"]
    assert both.only("other/*").arms == ["other/turned"]


def test_a_metric_that_fixed_splits_gain_is_scored_and_gets_its_curve(tmp_path):
    def record(*metrics):
        data = Data.from_splits("own", [("a", "x")], {"test": [("b", "x")]}, metrics)
        own = Study("own", data, [Arm("a")], recipe=Recipe(steps=2, max_length=5), out_dir=tmp_path)
        return next(own.runs()).finish(own.setup.hardware)

    first, second = record("exact"), record("exact", "chrf")
    assert first.model_id == second.model_id
    assert {point[2] for point in second.curve} == {"loss", "exact", "chrf"}
    assert second.has("test", "chrf")


def test_a_metric_that_picks_the_checkpoint_is_part_of_the_model(tmp_path):
    def run(**kind):
        data = Data(FRAME, source="ask", target="say", metric=Metric(same_words, **kind))
        return next(Study("a", data, ARMS, recipe=RECIPE, out_dir=tmp_path).runs())

    best, worst = run(), run(lower_is_better=True)
    assert best.training.id != worst.training.id
    measured = worst.training.train(study("").setup.hardware)
    curve = {step: value for step, _, metric, value in measured["curve"] if metric == "same_words"}
    assert curve[measured["kept_step"]] == min(curve.values()) < max(curve.values())


def pairs_of(data, *arm, **given):
    run = next(Study("a", data, [Arm("a", *arm, **given)]).runs())
    return [tuple(run.training.pairs[i]) for i in range(len(run.training.pairs))]


def test_each_kind_of_arm_gives_its_pairs():
    held_back = [("v", "x")], [("t", "x")]
    rows = Data([("a", "1"), ("a", "2"), ("b", "3")], *held_back)
    assert pairs_of(rows) == [("a", "1"), ("a", "2"), ("b", "3")]
    assert pairs_of(rows, first_target()) == [("a", "1"), ("b", "3")]
    assert pairs_of(rows, many_targets()) == [("a", "1"), ("a", "2"), ("b", "3"), ("b", "3")]
    assert pairs_of(rows, pairs=lambda own, seed: [*own[2:], ("c", seed)]) == [
        ("b", "3"),
        ("c", "1"),
    ]
    lists = Data([("a", "[x, y]")], *held_back, any_order=True, separator=",", brackets="[]")
    assert [target for _, target in pairs_of(lists, orders(3))] == ["[x, y]", "[y, x]", "[x, y]"]
    names = Data([("a", "f($1, $2)")], *held_back, variables=r"\$\d")
    assert {target for _, target in pairs_of(names, renamings(2))} == {"f($1, $2)", "f($2, $1)"}
    with pytest.raises(InputError, match=r"no target has another form.* set any_order"):
        pairs_of(rows, orders(2))


def test_a_model_can_write_what_only_its_arm_has():
    long = "gnu " * 400
    run = first_run([Arm("a", lambda s, t: [long], vocabulary="word")])
    assert run.training.recipe.max_length >= 400
    assert "gnu" in {word for pair in run.training.vocabulary_pairs for word in pair.target.split()}


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Arm("a", drop_out=0.3), "no 'drop_out'. Did you mean dropout"),
        (lambda: Arm(turned), "first argument is its name"),
        (lambda: orders(0), "k cannot be 0"),
        (lambda: study("", [Arm("a", dropout=2)]), "dropout cannot be 2"),
        (lambda: study("", [Arm("a"), Arm("a")]), "The arm 'a' is there twice"),
        (lambda: study("", []), "needs one arm or more"),
        (lambda: study("", seeds=3), "seeds cannot be 3"),
        (lambda: study("", seeds=[1, 1]), "The seed 1 is there twice"),
        (lambda: study("", seed=[1]), "Did you mean seeds"),
        (lambda: study("", name=""), "needs a letter or a digit"),
        (lambda: study("", recipe={"steps": 3}), "must be a Recipe"),
        (lambda: study("", recipe=Recipe(model="cnn"), engine="opennmt"), "needs the torch"),
        (lambda: Study("a", FRAME, ARMS), "not a DataFrame"),
        (lambda: study("", steps=3), "belongs to the recipe"),
        (lambda: first_run(metrics=Metric(lambda *_: None, "silent")), "It gave None"),
        (lambda: first_run(metrics=["blue"]), "no metric 'blue'. Did you mean bleu"),
        (lambda: first_run(metrics=[lambda s, o, t: 1]), "needs a name"),
        (lambda: first_run(metrics=[Metric(length, "exact")]), "'exact' is there twice"),
        (lambda: first_run(metrics=[Metric(lambda *_: {"f1": 0}, "f1")]), "not a dict"),
        (lambda: Claim(ARMS[0], "b"), "ahead cannot be"),
        (lambda: Claim("a", "b", threshold=0), "threshold cannot be 0"),
        (lambda: setattr(study("").data, "train", []), "cannot be changed"),
        (lambda: first_run(metrics=[turned]), r"turned must take \(source, output, target\)"),
        (
            lambda: first_run([Arm("a", lambda s, t: 1 / 0)]),
            r"Arm a: .* ZeroDivisionError.*\(line \d+",
        ),
        (lambda: Study("laptop", study("").data, ARMS, out_dir=ROOT).run(), "committed results"),
    ],
)
def test_a_slip_is_named_before_any_training(make, message):
    with pytest.raises(InputError, match=message):
        make()


def test_the_committed_study_loads_and_gives_the_committed_verdicts(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    results = load_results("laptop")
    stored = pd.read_csv(ROOT / "figures" / "laptop" / "results.csv")
    assert sorted(results.scores["value"]) == sorted(stored["value"])
    claims = [
        Claim(
            f"mcd1/order/x{k}", "mcd1/order/x1", metric="match_order", split=split, smallest=least
        )
        for k, split, least in [
            (100, "seen", 1),
            (100, "held_out", 1),
            (100, "test", 2),
            (10, "test", 2),
        ]
    ]
    committed = pd.read_csv(ROOT / "figures" / "laptop" / "verdicts.csv").head(4)
    judged = results.judge(*claims)
    assert judged["ours"].tolist() == committed["ours"].tolist()
    assert (judged["low"] < committed["items_low"]).all()  # it covers the seeds as well
    alone = results.judge(claims[3]).iloc[0]
    compared = results.compare("mcd1/order/x10", "mcd1/order/x1", "match_order", "test").iloc[0]
    assert [alone.low, alone.high] == pytest.approx([compared.low, compared.high], abs=1e-3)
    with pytest.raises(InputError, match="only its record is here"):
        results.model("mcd1/order/x1")
    with pytest.raises(InputError, match="not scored on the same items"):
        results.compare("mcd1/order/x1", "multi30k/20to20")
    with pytest.raises(InputError, match="not scored on the same items"):
        results.judge(Claim("scan/cnn/none", "geo/cnn/none", metric="sequence_accuracy"))
    with pytest.raises(InputError, match="There is no curve"):
        results.judge(Claim("multi30k/20to40", "multi30k/20to20", metric="ter_best", threshold=70))
    assert not any(tmp_path.iterdir())


def test_less_is_better_in_ter():
    results, arms = load_results("laptop"), ("multi30k/100to100", "multi30k/20to20")
    (row,) = results.compare(*arms, "ter_pooled", "test").itertuples()
    means = results.only(*arms).summary()["ter_pooled"]
    assert row.effect == pytest.approx(means[arms[0]] - means[arms[1]], abs=0.01)
    assert (row.effect < 0, row.verdict) == (True, "better")
    assert results.judge(Claim(*arms, metric="ter_pooled"))["verdict"].tolist() == ["holds"]


def test_the_public_names_import_no_torch():
    code = (
        "import sys; from simor_lib import *; load_results('laptop'); exit('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
