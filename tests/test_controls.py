"""The controls and the run beyond the paper: what each trains on, and what is drawn."""

import gzip
import re
from collections import Counter
from dataclasses import replace

import pytest
import sacrebleu
from helpers import draw, planned_runs, runs_of, scored, selected, tiny
from hypothesis import given
from hypothesis import strategies as st

from simor_lib import queries_match
from simor_lib.base.pairs import Pair, Split
from simor_lib.data.download import DataFolder
from simor_lib.datasets import corpora
from simor_lib.datasets import translation as mt
from simor_lib.datasets.cfq_files import load_cfq
from simor_lib.datasets.linking import SQL, with_orders
from simor_lib.metrics.built_in import MATCHES
from simor_lib.study.folder import add_record
from simor_lib.targets.cfq import Query, grouped, parse_query, ungrouped

CONTROLS = {"cfq_controls": "arbitrary, fresh, variables, entities"}


def training_pairs(condition, seed=1):
    (run,) = runs_of(tiny(**CONTROLS), "cfq", [(f"generated/{condition}", seed)])
    return [run.training.pairs[i] for i in range(len(run.training.pairs))]


@pytest.fixture(scope="module")
def gold():
    return dict(training_pairs("order/x1"))


def test_an_arbitrary_order_is_one_for_each_question_and_seed(gold):
    own = training_pairs("arbitrary/x1")
    assert [pair.source for pair in own] == list(gold)
    assert all(queries_match(target, gold[source]) for source, target in own)
    assert sum(target != gold[source] for source, target in own) > len(own) / 2
    assert own == training_pairs("arbitrary/x1") != training_pairs("arbitrary/x1", seed=2)


def test_fresh_orders_last_the_training_and_favour_no_order(gold):
    own, params = training_pairs("fresh"), tiny()
    assert len(own) >= params.cfq_steps * params.cfq_batch_size
    assert all(queries_match(target, gold[source]) for source, target in own)
    of_two = [t == gold[s] for s, t in own if len(parse_query(t).clauses) == 2]
    assert sum(of_two) / len(of_two) == pytest.approx(0.5, abs=3 * 0.5 / len(of_two) ** 0.5)


def test_variables_are_renamed_in_the_query_and_entities_on_both_sides(gold):
    own = training_pairs("variables")
    assert all(queries_match(target, gold[source], "renaming") for source, target in own)
    assert not all(queries_match(target, gold[source]) for source, target in own)
    own = training_pairs("entities")
    assert sum(source in gold for source, _ in own) < len(own) / 2
    for source, target in own:
        back = {name: f"M{i}" for i, name in enumerate(re.findall(r"M\d", source))}
        first = [re.sub(r"M\d", lambda m, back=back: back[m[0]], text) for text in (source, target)]
        assert queries_match(first[1], gold[first[0]])
        assert list(parse_query(target).clauses) == sorted(parse_query(target).clauses)


def test_seen_questions_are_trained_on_and_held_out_ones_are_not():
    (run,) = runs_of(tiny(cfq_seen_size=20), "cfq", [("generated/order/x1", 1)])
    trained = {source for source, _ in training_pairs("order/x1")}
    assert trained >= set(run.tests["seen"].sources)
    assert trained.isdisjoint(run.tests["held_out"].sources)


def test_the_controls_run_and_are_drawn_apart_from_figure_3(tmp_path):
    quick = {"cfq_steps": 2, "beyond_steps": 2, "cfq_max_length": 30, "cfq_seen_size": 5}
    params = tiny(tmp_path, cfq_factors=[1, 10], only="cfq", **quick, **CONTROLS)
    for run in planned_runs(params):
        add_record(run.finish(params.hardware), params.figures_dir, params.runs_dir)
    outputs = draw(params)
    assert outputs["figure3_scores"]["factor"].tolist() == [1, 10]
    assert len(outputs["figure3"].axes) == 4
    assert set(outputs["cfq_controls"]["condition"]) == set(selected(params)["cfq"])
    assert set(outputs["verdicts"]["verdict"]) == {"undecided"}  # with one seed
    ran = outputs["verdicts"].query("seeds == 1")["claim"].tolist()
    assert "×10 ends above ×1 on test" in ran
    assert not any("×100" in claim for claim in ran)
    unasked = draw(tiny(tmp_path, cfq_factors=[1, 10]))
    assert unasked["verdicts"].markdown() == outputs["verdicts"].markdown()
    whole = planned_runs(params)[0].record()
    names = {"condition": f"{whole.condition}/100", "group": f"{whole.group}/100"}
    cut = replace(whole, levels=whole.levels | {"size": 100}, **names)  # as b83ac25 stored them
    add_record(cut, params.figures_dir, params.runs_dir)
    again = draw(params)
    assert cut.condition in set(again["cfq_controls"]["condition"])
    assert all(again[name].equals(outputs[name]) for name in ("verdicts", "figure3_scores"))


def test_the_run_beyond_has_its_own_recipe_and_no_curve_on_test():
    (run,) = runs_of(tiny(beyond_steps=50, beyond_layers=3), "cfq", [("generated/beyond", 1)])
    recipe = run.training.recipe
    assert (recipe.steps, recipe.layers, recipe.positions) == (50, 3, "relative")
    assert recipe.feed_forward == tiny().cfq_feed_forward
    assert set(run.tests) - set(run.training.monitors) == {"test"}


def test_the_tenfold_runs_have_the_papers_terms_and_are_judged_by_their_curves_alone(tmp_path):
    params = tiny(tmp_path, cfq_tenfold_steps=1, cfq_max_length=30, only="cfq/*/tenfold/*")
    runs = planned_runs(params)
    for run, factor in zip(runs, (1, 100), strict=True):
        recipe, pairs = run.training.recipe, run.training.pairs
        assert (recipe.heads, recipe.learning_rate, len(pairs)) == (16, 0.0005, 500 * factor)
        assert (recipe.batch_size * recipe.accumulate, recipe.width) == (1024, params.cfq_width)
        assert run.training.stop_at == ("seen", "match_order", 42)
        assert {*run.tests["seen"].sources} <= {pairs[i].source for i in range(len(pairs))}
        record = run.finish(params.hardware)
        for seed in (1, 2, 3):  # lines that are at 42% at step 700, and at 70 with 100 orders
            scale = (1 + (seed - 2) / 100) * (10 if factor == 1 else 1)
            values = range(0, 48 + 6 * seed, 6)
            curve = [(round(scale * 10 * (v / 6 - 1)), "seen", "match_order", v) for v in values]
            made_up = replace(record, seed=seed, run_id=f"{factor}-{seed}", curve=curve[2:])
            add_record(made_up, params.figures_dir, params.runs_dir)
    outputs = draw(params)
    assert [name for name in outputs if name.startswith(("figure3", "cfq"))] == ["figure3_tenfold"]
    assert sum(len(line.get_xdata()) > 2 for line in outputs["figure3_tenfold"].axes[0].lines) == 6
    assert list(outputs["verdicts"]["verdict"]) == ["holds", "holds"]
    assert list(outputs["verdicts"]["ours"]) == pytest.approx([10, 10], abs=0.1)


def test_a_conjunction_is_written_once():
    clauses = [f"M0 {p} {o}" for p in "pq" for o in ("M1", "M2")] + ["FILTER ( M0 != M3 )", "a b"]
    own = str(grouped(Query("ASK", tuple(clauses))))
    assert own == "ASK { M0 p , q M1 , M2 . M0 != M3 . a b }"
    assert ungrouped(own) == str(Query("ASK", tuple(clauses)))


@given(st.lists(st.tuples(*[st.sampled_from("abc")] * 3).map(" ".join), min_size=1, max_size=12))
def test_grouping_loses_no_clause_and_adds_none(clauses):
    query = Query("ASK", tuple(clauses))
    assert queries_match(ungrouped(str(grouped(query))), str(query))


@given(st.lists(st.sampled_from(["ASK", "{", "}", ",", ".", "a", "!="])).map(" ".join))
def test_whatever_a_model_writes_can_be_ungrouped_and_scored(text):
    scores = scored([*MATCHES, "match_sorted"], [ungrouped(text)], Split([""], [["ASK { x y z }"]]))
    assert set(scores.values.values()) == {0}


def test_mcd1s_queries_survive_grouping(real_data):
    for target in {pair.target for pair in load_cfq("mcd1", DataFolder(real_data, "")).dev}:
        assert queries_match(ungrouped(str(grouped(parse_query(target)))), target)


def test_sorting_mends_the_order_and_nothing_else():
    split = Split([""] * 3, [["ASK { a . b }"]] * 3)
    items = scored(
        [*MATCHES, "match_sorted"], ["ASK { a . b }", "ASK { b . a }", "ASK { a . a . b }"], split
    ).items
    assert items["match_text"] == [[1], [0], [0]]
    assert items["match_sorted"] == [[1], [1], [0]]
    assert items["match_order"] == [[1], [1], [1]]


def test_each_where_is_rearranged_on_its_own():
    sql, canonical = "SELECT a WHERE {} GROUP BY c HAVING z ;", SQL.canonical
    inner = "x = ( SELECT MAX( y ) WHERE {} )"
    written = sql.format(inner.format("( q ) AND ( p )") + " AND b")
    assert canonical(written) == sql.format("b AND " + inner.format("( p ) AND ( q )"))
    orders = {pair.target for pair in with_orders([Pair("", written)], 50, seed=1)}
    assert len(orders) == 4
    assert len({canonical(one) for one in orders}) == 1
    for start in ("SELECT a WHERE z OR", "SELECT a GROUP BY c HAVING"):
        assert canonical(f"{start} y AND x") == f"{start} x AND y"
    for fixed in ("SELECT a WHERE z OR y", "SELECT a WHERE z BETWEEN 2 AND 1", ") ( WHERE"):
        assert canonical(fixed) == fixed


def test_one_order_on_geo_is_the_plain_model_scored_in_any_order(real_data, tmp_path):
    params = tiny(tmp_path, data_dir=real_data, linking_data="geo", linking_order_factors=[1, 10])
    names = [f"geo/rnn/inductive{end}" for end in ("", "/orders1", "/orders10")]
    plain, one, ten = runs_of(params, "linking", [(name, 1) for name in names])
    plain.training.folder.mkdir(parents=True)
    assert plain.training.folder == one.training.folder != ten.training.folder
    assert len(ten.training.pairs) == 10 * len(plain.training.pairs)
    split = Split([""], [["SELECT c WHERE a AND b"]])
    found = [
        run.scorer(["SELECT c WHERE b AND a"], split).values["sequence_accuracy"]
        for run in (plain, one)
    ]
    assert found == [0, 100]


def test_duplicates_add_nothing_but_copies(tmp_path):
    params = tiny(tmp_path, mt_controls="duplicates, descriptions")
    controls = [name for name in selected(params)["mt"] if name.count("/") > 1]
    assert controls == ["generated/20to100/duplicates"]  # generated data has no descriptions
    corpus = mt.Subsets(params)
    extra = corpus.extra_pairs(20, 100, 1, "duplicates")
    assert Counter(extra) == Counter((pair, True) for pair in corpus.pairs[: corpus.sizes[20]] * 4)


def test_descriptions_are_the_other_four_of_an_images_five(mirror, tmp_path):
    files = {"task1/raw/train.de": "eins\nzwei\n", "task1/raw/train.en": "a1\nb3 b3 b3.\n"}
    files |= {f"task2/raw/train.{n}.en": f"a{n}\nb{n} b{n} b{n}\n" for n in range(1, 6)}
    for name, text in files.items():
        mirror.serve(f"{corpora.MULTI30K_URL}/{name}.gz", gzip.compress(text.encode()))
    first, second = corpora.load_descriptions(DataFolder(tmp_path, mirror.url)).values()
    assert first == ["a2", "a3", "a4", "a5"]
    assert [text[:2] for text in second] == ["b1", "b2", "b4", "b5"]


def test_chrf_is_sacrebleus():
    outputs, golds = ["the cat sat", "dogs ran off"], ["the cat sat down", "a dog ran away"]
    split = Split(["", ""], [[gold, "another reference"] for gold in golds])
    found = scored(["chrf_single"], outputs, split).values["chrf_single"]
    assert found == pytest.approx(sacrebleu.corpus_chrf(outputs, [golds]).score)
