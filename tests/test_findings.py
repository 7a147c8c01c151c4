"""Verdicts, tables and plots of `Results`, from the committed records."""

import re
from dataclasses import replace

import pandas as pd
import pytest
from helpers import ROOT

from simor_lib import Claim, InputError, Results, load_results
from simor_lib.study.claims import Family

ONE, TEN, HUNDRED = (f"mcd1/order/x{factor}" for factor in (1, 10, 100))
SETS = {"seen": "seen questions", "held_out": "held-out questions", "test": "test"}


def higher(arm, split, smallest):
    text = f"×{arm.rpartition('x')[2]} ends above ×1 on {SETS[split]}"
    return Claim(arm, ONE, split=split, smallest=smallest, text=text)


def sooner(split, threshold, smallest=2):
    text = f"×100 reaches {threshold}% {smallest} times sooner on {SETS[split]}"
    return Claim(HUNDRED, ONE, split=split, threshold=threshold, smallest=smallest, text=text)


ENDS = [higher(HUNDRED, "seen", 1), higher(HUNDRED, "held_out", 1)]
ENDS += [higher(HUNDRED, "test", 2), higher(TEN, "test", 2)]
SPEEDS = [*(sooner(split, 42) for split in SETS), sooner("test", 20), sooner("test", 20, 5)]
FAMILIES = [
    Family("More targets end higher", "cfq", ENDS, apart=True, question="Higher?"),
    Family("More targets learn sooner", "cfq", SPEEDS, apart=True, question="Sooner?"),
]


@pytest.fixture(scope="module")
def orders():
    return load_results("laptop").only(ONE, TEN, HUNDRED)


@pytest.fixture(scope="module")
def targets():
    return load_results("laptop-targets")


def test_the_plans_rule_gives_the_committed_verdicts(orders):
    committed = pd.read_csv(ROOT / "figures" / "laptop" / "verdicts.csv").head(9)
    columns = committed.columns.drop(["claim", "published"])
    table = orders.verdicts(*FAMILIES).table
    pd.testing.assert_frame_equal(table[columns], committed[columns], check_dtype=False)


def test_the_summary_answers_each_question_with_an_effect_and_its_interval(orders):
    first, second, *_ = orders.verdicts(*FAMILIES).summary().text.splitlines()
    assert first == (
        "- **Higher?** Mixed, on CFQ MCD1. For example, the claim "
        "“×100 ends above ×1 on seen questions” fails: −4.7 points (−7.3 to −2.0)."
    )
    assert second.startswith("- **Sooner?** No, where the runs can tell, on CFQ MCD1.")
    assert second.endswith("on seen questions” fails: 0.81× (0.72× to 0.91×).")


def test_the_summary_follows_the_records(orders):
    other = {ONE: HUNDRED, HUNDRED: ONE}
    swapped = [replace(r, condition=other[r.condition]) for r in orders.only(*other).records]
    text = Results(swapped, "").verdicts(FAMILIES[0]).summary().text
    assert "“×100 ends above ×1 on seen questions” holds: +4.7 points" in text
    assert "Some of the comparisons have not run." in text


def test_one_seed_settles_nothing(orders):
    records = [record for record in orders.only(ONE, TEN).records if record.seed == 1]
    verdicts = Results(records, "").verdicts(*FAMILIES)
    text = verdicts.summary().text
    assert "These runs cannot tell, on CFQ MCD1." in text
    assert text.endswith("A verdict needs 3 seeds, and these runs have 1.")
    assert not re.search(r"holds|fails|\(|Sooner", text)
    assert "is undecided" in verdicts.plot().alt


def test_a_claim_is_found_by_its_text_in_verdicts_that_were_added(orders):
    verdicts = orders.verdicts(FAMILIES[0]) + orders.verdicts(FAMILIES[1])
    effect = verdicts[text := "×10 ends above ×1 on test"]
    assert [effect.value, effect.low, effect.high] == pytest.approx([4.21, 0.02, 8.399], abs=1e-3)
    assert (effect.verdict, str(effect)) == ("holds", "+4.2 points (+0.0 to +8.4)")
    assert str(verdicts[SPEEDS[2].text]) == "not reached"
    with pytest.raises(InputError, match="Did you mean ×10 ends"):
        verdicts["×10 ends above ×1"]
    both = verdicts + orders.verdicts(replace(FAMILIES[0], title="Again"))
    with pytest.raises(InputError, match="Several families"):
        both[text]
    assert both["Again", text].value == effect.value


def test_a_level_is_a_percentage():
    claim = Claim("mcd1/beyond", metric="match_sorted", smallest=34.9, text="above")
    verdicts = load_results("laptop").verdicts(Family("", "cfq", [claim] * 2, apart=True))
    assert str(next(iter(verdicts))) == "36.5% (21.6 to 51.4)"


def test_a_family_names_arms_as_their_own_study_does(targets):
    claim = Claim("many", "one", text="Many beat one")
    effect = targets.verdicts(Family("E2E", "e2e", [claim]))["Many beat one"]
    compared = targets.compare("e2e/many", "e2e/one", "bleu_pooled", "test").iloc[0]
    assert [effect.low, effect.high] == pytest.approx([compared.low, compared.high])


def test_no_records_give_no_verdicts():
    verdicts = Results([], "").verdicts(*FAMILIES)
    assert not verdicts
    assert (verdicts.table.empty, verdicts.summary().text) == (True, "Nothing has run yet.")
    assert not verdicts.plot().axes[0].lines


def test_the_plot_marks_each_effect_its_wider_interval_and_what_matters(orders):
    points, ratios = orders.verdicts(*FAMILIES).plot().axes
    assert (points.get_xscale(), ratios.get_xscale()) == ("linear", "log")
    effect, _, (interval,) = points.containers[0]
    drawn = [*effect.get_xdata(), *interval.get_segments()[0][:, 0]]
    assert drawn == pytest.approx([-4.7, -7.3, -2.0], abs=0.05)
    words = [re.search(r"(\w+):", label.get_text())[1] for label in points.get_yticklabels()]
    assert words == ["fails", "fails", "undecided", "holds"]
    assert list(ratios.lines[-1].get_xdata()) == [2, 2, 2, 2, 5]


def test_a_claim_is_never_shown_as_if_it_were_a_finding(orders):
    text = " ".join(orders.verdicts(*FAMILIES).table.markdown().split())
    assert "More targets" not in text
    assert "| fails | ×100 ends above ×1 on seen questions | -4.7 |" in text
    bare = orders.verdicts(replace(FAMILIES[0], question=""))
    assert "Under test: More targets end higher." in bare.table.markdown()


def test_a_comparison_names_its_arms(orders):
    compared = orders.compare(TEN, ONE, "match_order", "test").round(1)
    assert list(compared) == ["split", "metric", "effect", "low", "high", "verdict"]
    assert f"{TEN} less {ONE}" in repr(compared)
    assert f"{TEN} less {ONE}" in compared._repr_html_()


def test_the_table_has_each_arms_mean_and_its_difference_from_the_baseline(orders, targets):
    table = orders.table(baseline=TEN)
    rows = table.set_index("arm")
    means = orders.summary()["match_order"].to_dict()
    assert rows["mean"].to_dict() == pytest.approx(means, abs=1e-3)
    assert ((rows["mean_low"] < rows["mean"]) & (rows["mean"] < rows["mean_high"])).all()
    columns = ["effect", "low", "high", "verdict"]
    compared = orders.compare(ONE, TEN, "match_order", "test").iloc[0]
    assert rows.loc[ONE, columns].tolist() == compared[columns].tolist()
    assert rows.loc[TEN, columns].isna().all()
    assert re.search(rf"{ONE} & 5 & {means[ONE]:.1f} \(.* to .*\) & -4.2 & ", table.latex())
    assert "rule" not in table.latex()  # which would need booktabs
    with pytest.raises(InputError, match="not scored on the same items"):
        targets.table()


def test_each_data_set_has_its_own_panel_of_curves_and_its_own_metric(targets):
    figure = targets.only("cfq-1000/*", "cfq-all/*", "e2e/*").plot_curves()
    assert [(ax.get_title(), ax.get_ylabel()) for ax in figure.axes] == [
        ("CFQ MCD1 (cfq-1000): validation", "valid"),
        ("CFQ MCD1 (cfq-all): validation", "valid"),
        ("E2E (e2e): validation", "bleu_pooled"),
    ]
    assert figure.axes[2].get_legend_handles_labels()[1] == ["one", "dropout", "many"]
    assert re.search(r"On E2E .*, bleu_pooled ends at \d\d\.\d for one", figure.alt)


def test_shuffled_keys_cost_the_pretrained_decoder_what_the_manual_says():
    results = load_results("snips-lora")
    effect = results.compare("extra", "plain", "valid", "test").iloc[0]
    stated = f"{effect.effect:.1f} points ({effect.low:.1f} to {effect.high:.1f})"
    assert stated.replace("-", "−") in (ROOT / "docs" / "results.md").read_text("utf-8")
    claim = Claim("extra", "plain", metric="valid", smallest=2)
    verdicts = results.verdicts(Family("", None, [claim]))
    assert verdicts[claim.text].verdict == "fails"
    assert "; 140 million parameters" in verdicts.table.markdown()
