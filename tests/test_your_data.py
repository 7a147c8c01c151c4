"""A user's files, their extra targets and their scores, short of a study."""

import json
import shutil
import sys
from itertools import permutations

import pytest
from helpers import ROOT, planned_runs, tiny
from hypothesis import given
from hypothesis import strategies as st

from simor_lib import InputError, read_pairs, read_parallel
from simor_lib.base.pairs import Pair, Pairs
from simor_lib.base.text import tidy
from simor_lib.cli import main
from simor_lib.data.splitting import Splitter, split_pairs
from simor_lib.parameters.params import EXAMPLES
from simor_lib.targets.draws import LazyPairs, draw_extra
from simor_lib.targets.forms import Text
from simor_lib.targets.lists import Items
from simor_lib.targets.renaming import Renamed


def all_forms(forms, target, source="s"):
    size, nth = forms.ways(Pair(source, target))
    return [nth(rank) for rank in range(size)]


def write(path, rows):
    path.write_text("".join(f"{source}\t{target}\n" for source, target in rows), "utf-8")
    return path


@pytest.mark.parametrize(
    ("separator", "brackets", "target", "others"),
    [
        (
            ".",
            "{}",
            "ASK { a ns:b.c d . e f 1.5 . } LIMIT 1",
            ["ASK { e f 1.5 . a ns:b.c d . } LIMIT 1"],
        ),
        (",", "()", "and(f(x,y),g([1,2]))", ["and(g([1,2]),f(x,y))"]),
        (",", "[]", '["a, ]", b]', ['[b, "a, ]"]']),
        ("AND", "", "BAND ( a AND b ) AND c", ["c AND BAND ( a AND b )"]),
        (" ", "<>", "<a <b c>>", ["<<b c> a>"]),
        (";", ("BEGIN", "END"), "BEGIN a; BEGINS END", ["BEGIN BEGINS; a END"]),
        (",", "[]", "['Paris, France', 'Rome']", ["['Rome', 'Paris, France']"]),
        (",", "[]", "[Ann's hat, Bo's cap]", ["[Bo's cap, Ann's hat]"]),
        (",", "[]", "['O'Neil, Jo', “a, b”]", ["[“a, b”, 'O'Neil, Jo']"]),
        (",", "[]", "[1,000 eggs, tea]", ["[tea, 1,000 eggs]"]),
        ("\n", "", "a b\nc d", ["c d\na b"]),
        ("AND", "", "a BETWEEN 1 AND 2 AND b", []),
        ("AND", "", "a OR b AND c", []),
        ("AND", "", "(a OR b) AND c", ["c AND (a OR b)"]),
        (",", "[]", "[a, , b]", []),
        (",", "[]", "[a, a]", []),
        (",", "[]", "[]", []),
        (",", "[]", "[a, b", []),
    ],
)
def test_only_the_outermost_clauses_move(separator, brackets, target, others):
    assert all_forms(Items(separator, tuple(brackets)), target) == [target, *others]


@given(
    st.lists(st.sampled_from(["a", "b c", "f(a, b)", '"x, ]"', "[p, q]"]), min_size=1, max_size=4)
)
def test_the_forms_are_the_orders_and_the_same_answer(items):
    lists, target = Items(",", ("[", "]")), f"[{', '.join(items)}]"
    forms = all_forms(lists, target)
    assert sorted(forms) == sorted({f"[{', '.join(order)}]" for order in permutations(items)})
    assert all(lists.same("s", form, target) for form in forms)
    assert not lists.same("s", f"[{', '.join(items * 2)}]", target)


@given(st.text(' ,.a"\\[](){}', max_size=14).map(tidy), st.sampled_from([(), ("[", "]")]))
def test_any_text_parses_and_loses_no_word(text, brackets):
    assert Items(",", brackets).canonical(text).count("a") == text.count("a")


def test_renaming_is_one_to_one_and_spares_the_sources_variables():
    renamed = Renamed(Text(), r"\$\d", ("$1", "$2", "$3"))
    assert all_forms(renamed, "f($1, $2, $1)", "about $2") == ["f($1, $2, $1)", "f($3, $2, $3)"]
    assert renamed.same("s", "f($3, $1)", "f($1, $2)")
    assert not renamed.same("s", "f($1, $1)", "f($1, $2)")


def test_every_source_weighs_the_same_and_a_seed_redraws_its_targets():
    pairs, words = [Pair("few", "a b"), Pair("many", "a b c d e f")], Items(" ", ())
    first, second = (
        [LazyPairs(draw_extra, pairs, words, 4, s)[i].target for i in range(8)] for s in (1, 2)
    )
    assert first[:5] == ["a b", "b a", "a b", "b a", "a b c d e f"]
    assert len(set(first[4:])) == 4
    assert first[5:] != second[5:]


@given(st.lists(st.tuples(st.integers(0, 30), st.integers(0, 3)), max_size=60), st.booleans())
@pytest.mark.parametrize("by", ["hash", "position"])
def test_no_source_is_in_two_parts_and_no_pair_is_lost(by, numbers, own_test):
    pairs = [Pair(f"s{s}", f"t{t}") for s, t in dict.fromkeys([*numbers, *enumerate(range(9))])]
    files = {"test": Pairs([Pair("s0", "mine")])} if own_test else {}
    train, splits, facts = split_pairs(Pairs(pairs), files, Splitter(20, 0, 1, by), {})
    sources = [{pair.source for pair in train}, *(set(split.sources) for split in splits.values())]
    assert len(set().union(*sources)) == sum(map(len, sources))
    held_out = sum(len(split.pairs) for split in splits.values())
    assert len(train) + held_out + facts["dropped_shared"] == len(pairs) + own_test


def test_the_users_own_files_are_used_and_what_is_dropped_is_counted(tmp_path):
    train = [("a", "1"), ("a", "2"), ("b  c", "3"), ("d", ""), ("e", "4")]
    files = {
        "your_pairs": write(tmp_path / "train.tsv", train),
        "your_validation": write(tmp_path / "dev.tsv", [("v", "1")]),
        "your_test": write(tmp_path / "test.tsv", [("b c", "5"), ("b c", "6")]),
    }
    plain, extra, *_ = runs = planned_runs(tiny(tmp_path, **files))
    assert [run.training.seed for run in runs] == [1, 1, 2, 2, 3, 3]
    assert (plain.facts["dropped_empty"], plain.facts["dropped_shared"]) == (1, 1)
    assert list(plain.training.pairs) == [("a", "1"), ("e", "4")]
    assert list(extra.training.pairs) == [("a", "1"), ("a", "2"), ("e", "4"), ("e", "4")]
    values = plain.scorer(["6"], plain.tests["test"]).values
    assert (values["valid"], values["exact"]) == (100, 0)
    write(files["your_pairs"], [*train, ("f", "7")])
    assert planned_runs(tiny(tmp_path, **files))[0].id != plain.id


@pytest.mark.parametrize("example", [name for name in EXAMPLES if name != "paraphrases"])
def test_an_examples_extra_targets_are_valid_and_another_sources_are_not(example):
    extra = planned_runs(tiny(your_example=example))[1]
    pairs, valid = extra.training.pairs, {m.name: m for m in extra.scorer.metrics}["valid"]
    listed = getattr(pairs.forms, "others", {})
    rows = [
        (own, pairs[place * pairs.factor + 1].target, [own.target, *listed.get(own, ())])
        for place, own in enumerate(pairs.pairs[:40])
    ]

    def is_valid(*item):
        return valid.row(*item) == [1]

    assert sum(extra != own.target for own, extra, _ in rows) > 15
    assert all(is_valid(own.source, extra, targets) for own, extra, targets in rows)
    assert not any(is_valid(own.source, f"{extra} x", targets) for own, extra, targets in rows)


def test_a_users_functions_are_found_in_the_working_directory(tmp_path, monkeypatch):
    code = "def more(s, t): return {t.upper()}\ndef same(s, out, t): return out == t[::-1]\n"
    (tmp_path / "own_rules.py").write_text(code + "def bad(s, t): yield 1 / 0\n")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.path", [*sys.path])
    write(tmp_path / "a.tsv", [(f"s{i}", "ab") for i in range(30)])
    own = {"your_pairs": "a.tsv", "your_match": "own_rules.py:same"}
    run = planned_runs(tiny(your_extra="own_rules:more", **own))[0]
    assert run.scorer(["AB", "ba", "b"], run.tests["test"]).items["valid"] == [[1], [1], [0]]
    for name, message in {
        "own_rules:bad": r"own_rules:bad\('s\d+', 'ab'\) failed. ZeroDivisionError",
        "own_rules:none": "cannot import own_rules:none",
        "orders": "none is a list with .* your_separator",
    }.items():
        with pytest.raises(InputError, match=message):
            planned_runs(tiny(your_extra=name, **own))


def test_pairs_are_exported_and_another_systems_outputs_scored(tmp_path, capsys):
    study = ["tiny", "-p", "your_example", "lists", "-p", "your_factor", "3"]
    assert main(["export", study[0], str(tmp_path), *study[1:]]) == 0
    plain = read_pairs(tmp_path / "train-plain.jsonl")
    extra = read_parallel(tmp_path / "train-extra.src", tmp_path / "train-extra.tgt")
    assert (len(plain), extra[::3]) == (540, plain)
    golds = [json.loads(line)["target"] for line in (tmp_path / "test.jsonl").open()]
    outputs = [f"[{', '.join(gold[1:-1].split(', ')[::-1])}]" for gold in golds]
    score = ["score", study[0], str(tmp_path / "out.txt"), *study[1:]]
    (tmp_path / "out.txt").write_text("\n".join([*outputs[:15], *[""] * 15, ""]))
    assert main(score) == 0
    assert capsys.readouterr().out.split()[-4:] == ["valid", "50.0", "exact", "0.0"]
    (tmp_path / "out.txt").write_text("\n".join(outputs[1:]))
    assert main(score) == main(["export", study[0], str(tmp_path), *study[1:]]) == 1
    said = capsys.readouterr().err
    assert "29 lines for 30 test sources" in said
    assert "exists already" in said


def test_init_copies_files_whose_edits_count_and_overwrites_none(tmp_path, monkeypatch):
    assert main(["init", str(tmp_path)]) == 0
    for folder in ("notebooks", "params", "examples"):
        names = ({p.name for p in (top / folder).glob("*.*")} for top in (ROOT, tmp_path))
        assert next(names) - {".ipynb_checkpoints"} == next(names)
    (tmp_path / "params" / "tiny.yaml").write_text("cfq_steps: 7\n")
    assert main(["init", str(tmp_path)]) == 0
    assert tiny().cfq_steps == 120
    monkeypatch.chdir(tmp_path / "notebooks")
    assert tiny().cfq_steps == 7


def test_paraphrases_are_trained_on_and_the_users_references_decide(tiny_study, tmp_path):
    for folder in (tiny_study.out / "runs").glob("paraphraser-*"):
        shutil.copytree(folder, tmp_path / "runs" / folder.name)
    params = tiny(tmp_path, your_example="paraphrases", your_factor=3, workers=1, your_steps=5)
    run = planned_runs(params)[1]
    assert run.facts["mean_forms"] > 1
    assert max(map(len, run.tests["test"].references)) == 1
    assert run.finish(params.hardware).score("test", "bleu_pooled").items == 30
