"""However it is asked, a study gives one answer, about the arms that ran last."""

from dataclasses import replace

import numpy as np
import pytest
from helpers import tiny

from simor_lib import (
    Arm,
    Claim,
    Data,
    InputError,
    Recipe,
    Study,
    first_target,
    fresh_targets,
    load_results,
    many_targets,
    orders,
)
from simor_lib.batch import declared
from simor_lib.datasets.extra import _for_corpus
from simor_lib.datasets.translation import grown_to, subsets
from simor_lib.metrics.estimates import Estimate
from simor_lib.metrics.totals import MEAN, scale_of
from simor_lib.study.results import Results
from simor_lib.study.sizing import sizes

ONE = "mcd1/order/x1"
DATA = Data([(f"satz {n}", f"The cat number {n} sat on mat {n * 7} today.") for n in range(60)])
RECIPE = Recipe(steps=8, width=16, layers=1, max_length=24)


def short(source, output, target):
    return 1 / (2 + len(output))


def study(folder, arms, name="my study", data=DATA, **options):
    return Study(
        name, data, arms, recipe=RECIPE, seeds=[1, 2], workers=1, out_dir=folder, **options
    )


@pytest.fixture(scope="module")
def laptop():
    return load_results("laptop")


@pytest.fixture(scope="module")
def ran(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ran")
    study(folder, [Arm("a"), Arm("earlier idea", dropout=0)], metrics=[short]).run()
    return folder, study(folder, [Arm("a"), Arm("b", steps=16)], metrics=[short]).run()


def test_compare_judge_and_answer_take_all_seeds(laptop):
    compared = laptop.compare("mcd1/fresh", ONE, metric="match_order", split="test")
    judged = laptop.judge(Claim("mcd1/fresh", ONE))
    answered = laptop.only(ONE, "mcd1/fresh").answer(metric="match_order")
    expected = pytest.approx(compared[["effect", "low", "high"]].iloc[0].tolist(), abs=1e-3)
    assert judged[["ours", "low", "high"]].iloc[0].tolist() == expected
    assert answered.table[["difference", "low", "high"]].iloc[0].tolist() == expected
    assert "mcd1/fresh: 3 seeds of 4,000 steps; mcd1/order/x1: 5 seeds" in answered.text
    assert "Not run" not in answered.text
    assert (
        "match_order is 36.6" in laptop.only(ONE, "mcd1/beyond").answer(metric="match_order").text
    )


def test_a_slowdown_fails(laptop):
    claim = Claim("mcd1/order/x100", ONE, split="held_out", threshold=80)
    assert laptop.judge(claim)[["matters", "verdict"]].iloc[0].tolist() == [1, "fails"]


def test_a_gain_that_may_be_too_small_to_matter_says_so():
    results = load_results("laptop-targets")
    table = results.judge(Claim("multi30k/many", "multi30k/dropout", smallest=1.5))
    assert table.verdict[0] == "holds"
    assert "holds, size open" in repr(table)
    assert "open" not in repr(results.judge(Claim("multi30k/many", "multi30k/one", smallest=1.5)))


def test_the_rivals_table_says_who_beats_whom(laptop):
    found = laptop.only(ONE, "mcd1/order/x10", "mcd1/triples").answer(metric="match_order")
    assert "mcd1/triples beats mcd1/order/x10" in repr(found.rivals)
    assert "mcd1/order/x10 beats mcd1/order/x1\n" in repr(found.rivals)


def test_arms_at_the_floor_get_no_conclusion():
    results = load_results("laptop-targets").only("cogs/one", "cogs/many")
    found = results.answer(split="lexical")
    assert "Neither arm has learnt the task" in found.text
    assert "no verdict" in found.text
    assert "Any difference" not in found.text
    assert found.table.verdict[0] == "no verdict"
    assert {*results.compare("cogs/many", "cogs/one", split="lexical").verdict} == {"no verdict"}
    assert results.table("cogs/one", split="lexical").verdict.dropna().tolist() == ["no verdict"]
    assert (
        results.judge(Claim("cogs/many", "cogs/one", split="lexical", smallest=4)).verdict[0]
        == "undecided"
    )


def test_the_answer_gives_the_steps_kept_and_what_overlaps(laptop):
    records = laptop.only(ONE, "mcd1/order/x10").records
    facts = {"left_out": 75, "seen_targets": 98}
    records = [replace(r, kept_step=600 * r.seed, facts=r.facts | facts) for r in records]
    text = Results(records, "").answer(metric="match_order").text
    assert "kept are of step 600 to 3,000 with mcd1/order/x1, and" in text
    assert "has too: 75." in text
    assert "is a training target too: 98." in text


@pytest.mark.xdist_group("one answer")
def test_the_stored_study_is_the_last_run(ran):
    folder, results = ran
    assert load_results("my study", out_dir=folder).answer().text == results.answer().text
    assert "b: 2 seeds of 16 steps; a: 2 seeds of 8 steps" in results.answer().text
    for name in ("my-study", "my study."):
        with pytest.raises(InputError, match="holds the study 'my study'"):
            study(folder, [Arm("c")], name).run()


@pytest.mark.xdist_group("one answer")
def test_claims_tables_and_errors_follow_the_data(ran):
    _, results = ran
    assert results.judge(Claim("b", "a")).claim[0] == "b beats a in bleu_pooled, on test"
    level = results.summary().loc["a", "short"]
    assert f"{level:.3f}" in repr(results.answer(metric="short").table)
    assert results.errors().loc["malformed"].isna().all()
    assert "Not checked" in repr(results.errors())


def test_two_arms_that_are_the_same_are_refused(tmp_path):
    rows = Data([(f"q {n}", f"t {n} {j}") for n in range(40) for j in range(1 + n % 3)])
    for arms in (
        [Arm("a"), Arm("b", dropout=0.1)],
        [Arm("a"), Arm("b", orders(1))],
        [Arm("a"), Arm("b", many_targets())],
        [Arm("a", fresh_targets()), Arm("b")],
    ):
        with pytest.raises(InputError, match="the same pairs and recipe"):
            study(tmp_path, arms, data=rows).run()
    assert not list(tmp_path.rglob("*.safetensors"))
    assert study(tmp_path, [Arm("a", first_target()), Arm("b", many_targets())], data=rows).choose()


def test_its_own_validations_are_enough_to_tell_whether_a_curve_rises():
    for steps in range(5, 3000, 7):
        recipe = replace(RECIPE, **sizes(DATA, replace(RECIPE, steps=steps)).fields)
        late = range(recipe.stable_steps // 2, recipe.stable_steps + 1)
        assert sum(map(recipe.validates_at, late)) >= 3, steps


def test_the_paraphraser_that_is_asked_for_is_used_and_no_subset_shrinks(tmp_path):
    for corpus in ("generated", "multi30k"):
        params = _for_corpus(tiny(paraphraser="pretrained"), corpus)
        assert (params.paraphraser, params.mt_data) == ("pretrained", corpus)
    params = tiny(tmp_path)
    with pytest.raises(InputError, match="cannot grow 60% of the pairs to 20%"):
        grown_to(params, 20).make(
            DATA.replacing(train=subsets(params).pairs[: subsets(params).sizes[60]]), RECIPE, 1
        )


def test_a_notebooks_study_has_its_beam_and_engine():
    params = tiny(cfq_beam=3, linking_beam=2, linking_engine="opennmt")
    found = {study.name: (study.beam, study.engine) for study in declared(params)}
    assert found == {"cfq": (3, "torch"), "mt": (5, "torch"), "linking": (2, "opennmt")}


def test_both_ends_of_an_interval_have_the_same_decimals():
    runs = [np.full(3, score) for score in (9.9, 10.2, 10.5)]  # 10.2 ± 4.30 × 0.3 / √3
    assert Estimate.of([runs], 100, scale_of("yours", MEAN)).span() == "+9.5 to +10.9"
