"""One chosen target for each source, and arithmetic as a kind of target."""

import ast
from fractions import Fraction
from itertools import permutations
from unittest.mock import Mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

from simor_lib import (
    Arm,
    Data,
    InputError,
    Study,
    aligned_target,
    canonical_target,
    many_targets,
    random_target,
)
from simor_lib.base.pairs import Pair
from simor_lib.targets import alignment
from simor_lib.targets.arithmetic import Arithmetic

FRENCH = {
    "egg": "oeuf",
    "jam": "confiture",
    "nut": "noix",
    "tea": "thé",
    "oat": "avoine",
    "fig": "figue",
}
SHOPPING = [
    (" then ".join(words), f"[{', '.join(sorted((FRENCH[w] for w in words), key=len))}]")
    for words in permutations(FRENCH, 3)
]
ROWS = [(f"s {i}", f"{start} {i}") for i in range(40) for start in ("one", "another", "the last")]


def pairs_of(data, change, seed=1):
    (run,) = Study("s", data, [Arm("a", change)], seeds=[seed]).runs()
    return [run.training.pairs[i] for i in range(len(run.training.pairs))]


def rivals(data, **given):
    return [run.condition for run in Study("s", data, **given).first_runs()][2:]


def test_an_aligned_target_follows_its_source_though_no_word_is_copied():
    for source, target in pairs_of(Data(SHOPPING, any_order=True), aligned_target()):
        assert target == f"[{', '.join(FRENCH[word] for word in source.split(' then '))}]"


def test_alignment_is_learnt_from_the_training_pairs_alone():
    swapped = [(f"also {s}", t.replace("noix", "thé")) for s, t in SHOPPING]
    one, other = (
        Data(SHOPPING, part, [("x", "[y]")], any_order=True) for part in (swapped, [("v", "[w]")])
    )
    assert pairs_of(one, aligned_target()) == pairs_of(other, aligned_target())


def test_learning_an_alignment_searches_each_distinct_token_once(monkeypatch):
    pairs, word = [Pair(*pair) for pair in SHOPPING], Mock(wraps=alignment._WORD)
    monkeypatch.setattr(alignment, "_WORD", word)
    assert alignment.learn_partners(pairs) == {french: [w] for w, french in FRENCH.items()}
    assert word.findall.call_count == len({t for pair in pairs for t in " ".join(pair).split()})


@given(st.text("ab.:'-_1東ー \n\u3000\x1c"))
def test_searching_tokens_finds_the_words_of_the_whole_text(text):
    for word in (alignment._WORD, alignment._DICTIONARY_WORD):
        found, _ = alignment._occurrences([text] * alignment.FEWEST_SENTENCES, word)
        assert sorted(found) == sorted(set(word.findall(text)))


def test_copied_words_are_placed_by_themselves_and_strangers_come_last():
    rows = [(f"from n{i} to m{i}", f"[stop, m{i}, n{i}]") for i in range(30)]
    found = pairs_of(Data(rows, any_order=True), aligned_target())
    assert all(t == "[{1}, {3}, stop]".format(*s.split()) for s, t in found)


def test_a_canonical_target_is_one_for_all_its_forms():
    assert all(
        t[1:-1].split(", ") == sorted(t[1:-1].split(", "))
        for _, t in pairs_of(Data(SHOPPING, any_order=True), canonical_target())
    )
    assert all(t == s.replace("s", "another") for s, t in pairs_of(Data(ROWS), canonical_target()))
    rows = [
        (f"s {i}", f"f({a}, {b}, {a})")
        for i, (a, b) in enumerate(permutations(["?a", "?b", "?c", "?d"], 2))
    ]
    assert len({t for _, t in pairs_of(Data(rows, variables=r"\?\w"), canonical_target())}) == 1


@pytest.mark.parametrize("data", [Data(SHOPPING, any_order=True), Data(ROWS)])
def test_a_random_target_is_right_is_kept_and_follows_the_seed(data):
    drawn, right = pairs_of(data, random_target()), set(pairs_of(data, many_targets()))
    assert set(drawn) < right
    assert [pair.source for pair in drawn] == list(dict.fromkeys(p.source for p in data.train))
    assert drawn == pairs_of(data, random_target()) != pairs_of(data, random_target(), seed=2)


def test_only_rivals_that_the_kind_allows_and_that_change_something_are_screened():
    assert rivals(Data(SHOPPING, any_order=True)) == ["canonical", "random", "aligned", "dropout"]
    assert rivals(Data(ROWS)) == ["canonical", "random", "dropout"]
    ordered = pairs_of(Data(SHOPPING, any_order=True), canonical_target())
    assert "canonical" not in rivals(Data(ordered, any_order=True))
    assert rivals(Data(ROWS), rivals=["dropout", Arm("deep", layers=3)]) == ["dropout", "deep"]
    with pytest.raises(InputError, match="only a target with parts can be aligned"):
        pairs_of(Data(ROWS), aligned_target())


def test_a_rival_differs_from_the_plain_arm_in_one_thing():
    plain, _, *others, dropout = (run.training for run in Study("s", Data(ROWS)).first_runs())
    assert (dropout.pairs, dropout.recipe.dropout) == (plain.pairs, 0.3)
    assert all(o.recipe == plain.recipe and len(o.pairs) == len(plain.pairs) for o in others)


TREES = st.recursive(
    st.sampled_from(["a", "b", "c", "2", "0.5"]),
    lambda inner: st.tuples(st.sampled_from("++**-/"), inner, inner),
    max_leaves=6,
)


def written(tree, notation):
    if isinstance(tree, str):
        return tree
    shape = {"prefix": "{} {} {}", "postfix": "{1} {2} {0}", "infix": "({1} {0} {2})"}[notation]
    return shape.format(tree[0], *(written(own, notation) for own in tree[1:]))


def by_python(text):
    """Python's own reading of an infix expression, in fractions."""
    names = {"a": Fraction(101, 7), "b": Fraction(-13, 3), "c": Fraction(977), "H": Fraction(1, 2)}
    code = compile(
        ast.parse(text.replace("0.5", "H").replace("2", "(H ** -1)"), mode="eval"), "", "eval"
    )
    try:
        return eval(code, names)
    except ZeroDivisionError:
        return None


@given(TREES, st.booleans())
def test_every_order_of_an_infix_expression_has_its_value(tree, is_bare):
    text, kind = written(tree, "infix"), Arithmetic()
    text = text.replace("(", "").replace(")", "") if is_bare else text
    size, nth = kind.ways(Pair("", text))
    for other in map(nth, range(min(size, 30))):
        assert by_python(other) == by_python(text)
        assert kind.same("", other, text) or by_python(text) is None


@given(TREES, TREES, st.sampled_from(["prefix", "postfix"]))
def test_the_notations_agree_on_what_is_equal(one, other, notation):
    def same(own):
        return Arithmetic(own).same("", written(one, own), written(other, own))

    assert same(notation) == same("infix")
    size, nth = Arithmetic(notation).ways(Pair("", text := written(one, notation)))
    if by_python(written(one, "infix")) is not None:
        assert all(Arithmetic(notation).same("", nth(rank), text) for rank in range(min(size, 30)))


@pytest.mark.parametrize(
    ("output", "target", "same"),
    [
        ("a*b + a*c", "(c + b) × a", True),
        ("0.1 + 0.2", "0.3", True),
        ("x = a / 4", "x = 0.25 * a", True),
        ("-a^2", "0 - a*a", True),
        ("2^3^2", "512", True),
        ("a^b", "a**b", True),
        ("y = a", "x = a", False),
        ("a - b", "b - a", False),
        ("1 / 3", "0.3333333333333333", False),
        ("a / (b - b)", "a / (c - c)", False),
        ("a +", "a", False),
        ("9^9^9^9", "9", False),
        ("(" * 5000, "a", False),
        ("__import__('os')", "a", False),
    ],
)
def test_expressions_are_judged_by_exact_arithmetic(output, target, same):
    assert Arithmetic().same("", output, target) == same


def test_naming_the_kind_is_enough_and_the_notation_is_found():
    data = Data([(f"s {i}", "- + + n0 n1 n2 n3") for i in range(30)], forms="arithmetic")
    found = {target for _, target in pairs_of(data, many_targets())}
    assert found == {f"- + + {' '.join(own)} n3" for own in permutations(["n0", "n1", "n2"])}
    with pytest.raises(InputError, match="where the limit is 200"):
        Data(
            [(f"s {i}", " + ".join("a" * (1 + 200 * (i < 9)))) for i in range(30)],
            forms="arithmetic",
        )
