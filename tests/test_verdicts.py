"""Intervals and verdicts, on records whose truth is known."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, drawn_from, scored, selected
from scipy import stats

from benchmarks.coverage import SPREADS, coverage
from simor_lib import score_translations
from simor_lib.base.pairs import Split
from simor_lib.batch import EXPERIMENTS
from simor_lib.datasets.translation import METRICS
from simor_lib.metrics.intervals import Difference, over_seeds
from simor_lib.parameters.params import Params, load_params, read_parameter_file
from simor_lib.study.claims import Claim, Family
from simor_lib.study.curves import crossing
from simor_lib.study.effects import effect_of
from simor_lib.study.folder import read_records
from simor_lib.study.records import Score, read_record
from simor_lib.study.verdicts import Verdicts

RECORDS = ROOT / "figures" / "laptop" / "records"
A_RECORD = read_record(RECORDS / "cfq-mcd1-order-x1-seed1.json")
ITEMS = 1000


def run(condition, seed, percent=0, curve=()):
    """It gets the first `percent` of the items right."""
    hits = [[int(item < percent * ITEMS / 100)] for item in range(ITEMS)]
    return replace(
        A_RECORD,
        condition=condition,
        seed=seed,
        scores=[Score.of("test", "match_order", percent, "", hits)],
        curve=[(100 * i, "test", "match_order", v) for i, v in enumerate(curve, start=1)],
    )


def claim(smallest=2, **changes):
    return Claim(
        "b", "a", metric="match_order", split="test", smallest=smallest, text="b beats a", **changes
    )


def effect(a, b, claims=None, **family):
    records = [
        run(name, seed, **(value if isinstance(value, dict) else {"percent": value}))
        for name, own in (("a", a), ("b", b))
        for seed, value in enumerate(own, start=1)
    ]
    claims = claims or [claim()]
    return effect_of(claims[0], Family("", "cfq", claims, apart=True, **family), records, 1)


def test_the_intervals_over_seeds_are_welchs_and_the_paired_one():
    a, b = np.array([1.0, 2.5, 2.0, 4.0]), np.array([5.0, 9.0, 4.0, 6.5])
    welch = stats.ttest_ind(b, a, equal_var=False).confidence_interval(0.99)
    assert over_seeds([b, -a], 0.99)[1:] == pytest.approx(welch)
    assert over_seeds([b - a], 0.9)[1:] == pytest.approx(
        stats.ttest_rel(b, a).confidence_interval(0.9)
    )


@pytest.mark.parametrize("spread", SPREADS)
def test_each_interval_covers_its_own_effect_on_simulated_data(spread):
    of_seeds, of_items, _ = coverage(SPREADS[spread], seeds=3, items=300, level=0.95, studies=600)
    assert min(of_seeds, of_items) > 91


@pytest.mark.parametrize(
    ("ends", "changes", "verdict"),
    [
        ([(1, 5), (2, 4)], {}, "holds"),
        ([(-9, -1), (-6, -4)], {}, "fails"),
        ([(0.5, 1.5)], {}, "fails"),  # there is an effect, but none that matters
        ([(-1, 3)], {}, "undecided"),
        ([(-1, 7), (2, 4)], {}, "undecided"),
        ([(0.5, 2.5), (1.2, 1.8)], {}, "undecided"),
        ([], {}, "undecided"),
        ([(0.9, 3)], {"threshold": 42}, "undecided"),
        ([(1.1, 3)], {"threshold": 42}, "holds"),
        ([(1, 5)], {"is_level": True}, "undecided"),
        ([(3, 5)], {"is_level": True}, "holds"),
    ],
)
def test_a_claim_fails_only_if_its_intervals_exclude_what_matters(ends, changes, verdict):
    assert claim(**changes).judge([Difference(0, *own) for own in ends]) == verdict


def test_the_bootstrap_pairs_items_and_more_claims_widen_it():
    found = effect([40, 40, 40], [50, 50, 50])
    assert (found.value, found.verdict, found.intervals["seeds"]) == (10, "holds", (10, 10, 10))
    error = 100 * math.sqrt(0.1 * 0.9 / ITEMS)  # of the items on which the arms differ
    assert found.intervals["items"].high - 10 == pytest.approx(1.96 * error, rel=0.07)
    among_five = effect([40, 40, 40], [50, 50, 50], [claim()] * 5)
    assert among_five.intervals["items"].high - 10 == pytest.approx(2.576 * error, rel=0.07)


def test_too_few_seeds_decide_nothing_and_pilots_do_not_count():
    assert effect([10, 10], [90, 90]).verdict == "undecided"
    assert effect([10, 10, 10], [90, 90, 90], skipped_seeds=[1]).verdict == "undecided"
    found = effect([99, 10, 30, 50, 70], [0, 20, 40, 60], paired=True, skipped_seeds=[1])
    assert (found.seeds, found.intervals["seeds"]) == (3, (10, 10, 10))


def test_an_arm_that_never_reaches_the_threshold_bounds_the_speed_up():
    never, fast = {"curve": [10, 20, 30, 30, 30, 30]}, {"curve": [20, 40]}
    found = effect([never] * 3, [fast] * 3, [claim(threshold=40)])
    assert (found.measured, found.verdict) == ("at least 3.00×", "holds")
    assert found.span(found.intervals["seeds"]) == "3.00× or more"
    tenfold = [claim(5, threshold=40, is_level=True)]
    assert effect([never] * 3, [fast] * 3, tenfold).verdict == "undecided"  # it may be more
    found = effect([fast] * 3, [never] * 3, [claim(threshold=40)])
    assert (found.measured, found.verdict) == ("at most 0.33×", "fails")


def test_a_speed_up_is_a_ratio_of_steps_or_is_not_reached():
    assert crossing(pd.Series([10.0, 30, 50], [100, 200, 300]), 42) == pytest.approx(260)
    slow, fast = {"curve": [10, 20, 30, 40, 50]}, {"curve": [40, 80]}
    sooner = [claim(threshold=40)]
    found = effect([slow] * 3, [fast] * 3, sooner)
    assert (found.value, found.verdict) == (pytest.approx(4), "holds")
    assert effect([fast] * 3, [slow] * 3, sooner).verdict == "fails"
    never = {"curve": [10, 39]}
    missed = effect([slow, slow, never], [fast, fast, never], sooner)
    judged = Verdicts([(Family("", "cfq", sooner, apart=True), [missed, effect([], [1])])])
    text = " ".join(judged.table.markdown().split())
    assert "| undecided | b beats a | not reached | | | 2× | 3 |" in text
    assert "| undecided | b beats a | not run | | | 2 | |" in text


@pytest.mark.parametrize(("published", "last"), [("", "Seeds"), ("+4", "Published")])
def test_a_table_has_a_column_of_published_figures_only_if_it_has_one(published, last):
    claims = [claim(published=published)]
    family = Family("", "cfq", claims, apart=True)
    (block,) = Verdicts([(family, [effect([1], [2], claims)])]).table.blocks.values()
    assert block.columns[-1] == last


def test_the_committed_parameters_give_every_arm_that_the_plans_claims_name(tmp_path):
    arms = selected(load_params(read_parameter_file(ROOT / "params" / "committed.yaml"), Params))
    records = read_records(RECORDS.parent)
    pages = [drawn_from(records, name, tmp_path) for name in EXPERIMENTS]
    found = [
        page[name] for page in pages for name in ("verdicts", "further_verdicts") if name in page
    ]
    families = [family for verdicts in found for family, _ in verdicts.families]
    assert sum(len(family.claims) for family in families) == 43
    for family in families:
        assert family.question.endswith("?")
        terms = (term for one in family.claims for term in (*one.ahead, *one.behind))
        assert {term.condition for term in terms} <= {*arms[family.experiment]}


def test_one_factor_and_one_subset_are_drawn_with_no_verdict(tmp_path):
    ten, plain = (
        read_record(RECORDS / f"{name}-seed1.json")
        for name in ("cfq-mcd1-order-x10", "mt-multi30k-20to20")
    )
    alone = replace(plain, parameters=plain.parameters | {"percents": [20]})
    for name, figure in zip(EXPERIMENTS, ("figure3", "table1"), strict=False):
        page = drawn_from([ten, alone], name, tmp_path)
        assert figure in page["saved"]
        assert not page["verdicts"]


def test_the_bootstraps_totals_give_the_recorded_scores():
    references = [["the cat sat down", "a cat sat on the mat"], ["one dog ran far away today"]]
    outputs = ["the cat sat on a mat", "a dog ran far away"]
    scores = scored(METRICS, outputs, Split(["", ""], references))
    for metric, rows in scores.items.items():
        score = Score.of("test", metric, 0, scores.signatures[metric], rows)
        found = score.scale.total(score.summands().sum(axis=0), 2)
        assert found == pytest.approx(scores.values[metric])
    for convention in ("best", "pooled"):
        direct = score_translations(outputs, references, convention)
        found = [scores.values[f"{name}_{convention}"] for name in ("bleu", "ter")]
        assert found == pytest.approx([direct.bleu, direct.ter])


def cell(source, target, bleu, copies=0, seed=1):
    record = read_record(RECORDS / f"mt-multi30k-{source}to{target}-seed1.json")
    return replace(
        record,
        seed=seed,
        facts={"real_pairs": 5 * source, "pairs": 5 * target, "extra_copies": copies},
        scores=[Score.of(s.split, s.metric, bleu, s.signature, [[0]]) for s in record.scores],
    )


@pytest.mark.parametrize(
    ("more", "words"),
    [
        ([], "worth 0.500 real pairs (one seed)"),  # (200 - 100) / 200
        ([(100, 100, 29)], "worth 0.500 real pairs (one seed)"),  # a dip beyond its score
        ([(80, 80, 25, 0, 2)], "worth 1.000 real pairs (95% over 2 seeds: "),
        ([(80, 80, 19)], "standard deviation."),  # the diagonal does not rise
    ],
)
def test_a_paraphrases_worth_is_read_off_each_seeds_diagonal(tmp_path, more, words):
    cells = [(20, *one, seed) for one in ((20, 20, 0), (100, 25, 200)) for seed in (1, 2)]
    records = [cell(*one) for one in (*cells, (80, 80, 30), *more)]
    saved = drawn_from(records, "07_mt_results", tmp_path)["saved"]
    assert words in saved["translation_controls"].notes[-1]
