"""The metrics of a model's distribution: against sums by hand, and on a task where it is known."""

import math
from itertools import combinations, permutations
from statistics import fmean
from unittest.mock import patch

import pytest

from simor_lib import Arm, Data, Forms, InputError, Recipe, Study, first_target, score_systems
from simor_lib.base.pairs import Split
from simor_lib.engines.trained import TrainedRun
from simor_lib.metrics.built_in import valid
from simor_lib.metrics.distribution import DistributionMetric
from simor_lib.metrics.metric import BuiltIn, Scorer
from simor_lib.models.recipe import Hardware
from simor_lib.study.augment import beyond
from simor_lib.study.results import Results
from simor_lib.targets.forms import Text
from simor_lib.targets.sparql import SPARQL

SPLIT = Split(["s"], [["a", "b", "c"]])
DRAWN = ["a"] * 5 + [" b"] * 2 + ["wrong"] * 13
SIZES = {"vocabulary": "word", "lossless": False, "layers": 1, "width": 32, "feed_forward": 32}
SIZES |= {"batch_size": 48, "learning_rate": 0.01, "warmup_steps": 10, "dropout": 0}
RECIPE = Recipe(**SIZES, steps=150, validate_every=150, schedule="linear", max_length=5)
# Every source has the same two right targets, so many targets give each a half.
ROWS = [(f"{one} {other}", text) for one, other in permutations("pqrst", 2) for text in "ab"]
DATA = Data.from_splits("halves", ROWS, {"test": ROWS}, ["valid"])


def value(name, ask, split=SPLIT, forms=Text(), right=None, read_back=str):  # noqa: B008
    scorer = Scorer([DistributionMetric(name, forms, right or valid(forms))], read_back)
    return scorer([""] * len(split.sources), split, ask).values[name]


@pytest.mark.parametrize("k", [1, 3, 20])
def test_an_estimate_is_the_mean_over_every_choice_of_k_samples(k):
    found = [len({"a", " b"} & {*some}) for some in combinations(DRAWN, k)]
    wanted = {"pass": 100 * fmean(map(bool, found)), "coverage": 100 * fmean(found) / 3}
    for kind, mean in (wanted | {"distinct": fmean(found)}).items():
        assert value(f"{kind}@{k}", lambda *_: [DRAWN]) == pytest.approx(mean, abs=1e-3)


def test_a_name_says_what_the_model_is_asked():
    asked = []

    def ask(method, _, n, *temperature):
        asked.append((method, n, *temperature))
        return [(["x", "y", *DRAWN] * 5)[:n]]

    names = ["sample_valid_t0.5", "pass@21", "top@2", "top@3", "top@6"]
    assert [value(name, ask) for name in names] == pytest.approx([35, 100, 0, 100, 100], abs=0.1)
    assert asked[:2] == [("sample", 20, 0.5), ("sample", 100, 1)]
    assert asked[2:] == [("n_best", 5), ("n_best", 5), ("n_best", 20)]


def test_samples_are_read_back_and_must_be_wholly_right():
    assert value("sample_valid", lambda *_: [["A"] * 20], read_back=str.lower) == 100
    partly = BuiltIn("valid", lambda _, text, __: [2 if text == "a" else 1, 2])
    assert value("sample_valid", lambda *_: [DRAWN], right=partly) == 25


@pytest.mark.parametrize("clauses", [3, 6])
def test_the_divergence_is_zero_for_a_model_that_is_uniform_over_the_orders(clauses):
    parts, orders = [f"?x0 p{i} M0" for i in range(clauses)], math.factorial(clauses)
    texts = [f"SELECT ?x0 WHERE {{ {' . '.join(order)} }}" for order in (parts, parts[::-1])]
    scored = set()

    def ask(_, __, targets):
        scored.update(targets)
        return [-math.log(orders)] * len(targets)

    assert value("kl_uniform", ask, Split(["s"], [texts]), SPARQL) == 0
    assert len(scored) == 6 if clauses == 3 else 15 < len(scored) <= 20
    assert all(SPARQL.same("s", text, texts[0]) for text in scored)


def test_a_loss_is_the_mean_over_the_references_and_is_never_infinite():
    chances = [0.5, 0.25, 0.125]
    logs = list(map(math.log, chances))
    assert value("nll", lambda *_: logs) == pytest.approx(math.log(4), abs=1e-4)
    divergence = sum(math.log(1 / 3 / chance) / 3 for chance in chances)
    assert value("kl_uniform", lambda *_: logs) == pytest.approx(divergence, abs=1e-4)
    for name in ("nll", "kl_uniform"):
        with pytest.raises(InputError, match="cannot write 1 of the targets, such as 'b'"):
            value(name, lambda *_: [-1, -math.inf, -1])


def study(out, metrics, arms=None, data=DATA):
    arms = arms or [Arm("one", first_target()), Arm("many")]
    return Study("halves", data, arms, recipe=RECIPE, metrics=metrics, seeds=[1, 2], out_dir=out)


def finished(out, metrics):
    return Results([run.finish(Hardware()) for run in study(out, metrics).runs()], out / "runs")


def test_a_study_finds_the_known_distribution_and_draws_nothing_twice(tmp_path):
    plain = finished(tmp_path, [])
    assert "distribution" not in plain.answer().text
    names = ["coverage@2", "top@2", "nll", "kl_uniform", "sample_valid_t50"]
    with patch("simor_lib.study.training.Training._train", side_effect=AssertionError):
        results = finished(tmp_path, names)
    means = results.summary()
    assert means.loc["many", "coverage@2"] == pytest.approx(75, abs=3)
    assert means.loc["one", "coverage@2"] == pytest.approx(50, abs=1)
    assert list(means.loc["many", names[1:4]]) == pytest.approx([100, math.log(2), 0], abs=0.02)
    assert means["sample_valid_t50"].max() < 20
    assert results.curves.equals(plain.curves)
    verdicts = results.compare("many", "one").set_index("metric")["verdict"]
    assert list(verdicts[["valid", "coverage@2"]]) == ["not distinguishable", "better"]
    assert results.records[0].score("test", "nll").scale.lower_is_better
    text = results.answer().text
    assert "Over the model's whole distribution, coverage@2 is 7" in text
    assert "Its nll is 0." in text
    with patch.object(TrainedRun, "__init__", side_effect=AssertionError):
        again = finished(tmp_path, ["coverage@2", "sample_valid", "distinct@20", "top@1", "nll"])
    assert again.summary()["coverage@2"].equals(means["coverage@2"])
    assert list(again.summary()["distinct@20"]) == [1, 2]


@pytest.mark.parametrize(
    "name", ["pass@0", "top@101", "pass@k", "coverage@", "nll@2", "pass@5_t0", "pass@5_t-1"]
)
def test_a_bad_name_is_refused(tmp_path, name):
    with pytest.raises(InputError, match=r"There is no metric .* with k from 1 to 100"):
        list(study(tmp_path, name).runs())


def test_what_has_no_such_score_is_refused_before_training(tmp_path):
    with pytest.raises(InputError, match="takes no temperature"):
        list(study(tmp_path, "top@5_t2").runs())
    with pytest.raises(InputError, match="'triples' has no distribution"):
        list(study(tmp_path, "pass@5", [Arm("set", beyond(True, False), model="triples")]).runs())
    with pytest.raises(InputError, match="writes its targets in another way"):
        list(study(tmp_path, "nll", [Arm("grouped", beyond(True, False))]).runs())
    with pytest.raises(InputError, match="only draws them"):
        DistributionMetric(
            "kl_uniform",
            Forms(canonical=lambda text: text, draw=lambda text, _: text),
            valid(Text()),
        )
    with pytest.raises(InputError, match="needs a run's kept model"):
        score_systems(DATA, {"theirs": ["a"] * 20}, metrics=["pass@5"])
    with pytest.raises(InputError, match="needs a run's kept model"):
        Data(ROWS, ROWS[:2], ROWS[2:4], metric="nll")
