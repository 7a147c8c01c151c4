"""`valid` accepts an output just if it is the same answer, whether its kind is found or named."""

import json
import sqlite3

import pytest
from hypothesis import given
from hypothesis import strategies as st

from simor_lib import Arm, Data, InputError, Study, many_targets, rename_variables, score_systems
from simor_lib.base.pairs import Pair
from simor_lib.targets.arithmetic import Arithmetic, Expression
from simor_lib.targets.json_values import Json

SQL, SPARQL = "SELECT a FROM t ", "SELECT ?x WHERE { ?x :n ?v %s }"


def is_valid(gold, output, **options):
    train = [(f"q {n}", gold) for n in range(6)]
    data = Data(train, [("v", gold)], [("t", gold)], **options)
    return score_systems(data, {"x": [output]}).value[0] == 100


def rows(query):
    database = sqlite3.connect(":memory:")
    database.executescript(
        "CREATE TABLE t(a, b, c, s, `x  y`); CREATE TABLE u(b);"
        "INSERT INTO t VALUES (1, 2, 2, 'Ann', 1), (1.5, 1, 2, 'p  q', 2), (2, 3, 3, 'p q', 3);"
        "INSERT INTO u VALUES (2), (3)"
    )
    try:
        return database.execute(query).fetchall()
    except sqlite3.Error:
        return None


@pytest.mark.parametrize(
    ("gold", "output", "is_same"),
    [
        ('WHERE s = "Ann"', "WHERE s = 'Ann'", True),
        (
            'WHERE s IN ("Ann", "Bo") OR s LIKE "p%"',
            "WHERE s LIKE 'p%' OR s IN ('Ann', 'Bo')",
            True,
        ),
        ("WHERE a != 1", "where A <> 1;", True),
        ("ORDER BY b", "ORDER BY b ASC", True),
        ("AS x", "x", True),
        ("JOIN u ON t.b = u.b", "INNER JOIN u ON u.b = t.b", True),
        ("LEFT JOIN u ON t.b = u.b", "LEFT OUTER JOIN u ON (t.b = u.b)", True),
        ("WHERE a > 1", "WHERE 1 < a", True),
        (
            "WHERE b IS NOT DISTINCT FROM c AND a = 1",
            "WHERE a = 1 AND b IS NOT DISTINCT FROM c",
            True,
        ),
        ('WHERE s = "Ann"', "WHERE s = 'ann'", False),
        ("WHERE \"s\" = 'Ann'", "WHERE 's' = 'Ann'", False),
        ("WHERE a > 1", "WHERE 1 > a", False),
        ("ORDER BY b", "ORDER BY b DESC", False),
        ("LEFT JOIN u ON t.b = u.b", "JOIN u ON t.b = u.b", False),
        ("WHERE (a = 1 OR a = 2) AND b = 3", "WHERE a = 1 OR a = 2 AND b = 3", False),
        ("WHERE `x  y` = 1", "WHERE `x y` = 1", False),
        ("WHERE s LIKE'p  q'", "WHERE s LIKE'p q'", False),
        ("WHERE a = 1.5", "WHERE a = 1 . 5", False),
        ("WHERE a >= 2", "WHERE a > = 2", False),
        ("GROUP BY a, b", "GROUP BY a, b,", False),
        ("WHERE a = 1 AND b = 2", "WHERE DATEDIFF(MAX(j), MIN(j)) = 1 AND", False),
    ],
)
def test_sql_is_valid_just_if_sqlite_gives_the_same_rows(gold, output, is_same):
    assert (rows(SQL + gold) == rows(SQL + output)) == is_same
    assert is_valid(SQL + gold, SQL + output) == is_same


def test_sql_may_be_written_as_its_gold_is_and_parameters_keep_their_places():
    assert is_valid(SQL + "WHERE a > = 2 AND b = 1", SQL + "WHERE b = 1 AND a > = 2")
    assert is_valid(SQL + "WHERE a > = 2", SQL + "WHERE a >= 2")
    assert not is_valid(SQL + "WHERE a = ? OR b = ?", SQL + "WHERE b = ? OR a = ?")
    assert not is_valid(
        SQL + "WHERE l = 1", "SELECT DATEDIFF(MAX(j), MIN(j)) FROM t WHERE l = 1 AND"
    )


@pytest.mark.parametrize(
    ("gold", "output", "is_same"),
    [
        ("FILTER(?v+1>4)", "FILTER(?v + 1 > 4)", True),
        ("FILTER(STRLEN(?v) > MONTH(?v))", "FILTER(strlen(?v) > month(?v))", True),
        (". ?x a :T", ". ?x rdf:type :T", True),
        (""". ?x :l "it's"@en""", r". ?x :l 'it\'s'@en", True),
        ("FILTER(?v+1>4)", "FILTER(?v - 1 > 4)", False),
        ("FILTER(:f(?v))", "FILTER(:F(?v))", False),
        ('. ?x :l "b"', ". ?x :l 'B'", False),
    ],
)
def test_sparql_may_be_spelt_in_any_way(gold, output, is_same):
    assert is_valid(SPARQL % gold, SPARQL % output) == is_same


@pytest.mark.parametrize("triple", ["?x :p/:q ?y", "?x :p|:q ?y", "?x :p []", "?x :p ?y"])
@pytest.mark.parametrize(
    "head", ["(COUNT(?x) AS ?n)", "?x", "DISTINCT ?x", "DISTINCT (count(*) AS ?n)"]
)
def test_a_repeated_triple_is_valid_unless_it_adds_rows(head, triple):
    once, twice = (f"SELECT {head} WHERE {{ {' . '.join([triple] * n)} }}" for n in (1, 2))
    assert is_valid(once, twice) == (head == "DISTINCT ?x" or triple == "?x :p ?y")


def test_cfqs_queries_stay_sets_of_clauses():
    once, twice = (
        f"SELECT count(*) WHERE {{ {' . '.join(['M0 ns:a/ns:b M1'] * n)} }}" for n in (1, 2)
    )
    assert is_valid(once, twice)


def test_a_variable_keeps_the_name_that_binds_its_label():
    query = "SELECT ?item ?itemLabel WHERE { ?item :p ?o SERVICE wikibase:label { :a :b :c } }"
    assert {text.replace(text.split()[7], "?o") for text in rename_variables(query, 4)} == {query}
    assert len(set(rename_variables(query, 4))) == 4


def test_a_guess_accepts_only_what_is_sure():
    plan, reverse = "open(door) AND enter(room)", "enter(room) AND open(door)"
    assert not is_valid(plan, reverse)
    assert is_valid(plan, reverse, any_order=True)
    assert is_valid(plan, reverse, forms="logic")
    for gold, output in [("x*x + 3*x + 2", "(x+1)*(x+2)"), ("2 + 3 = 5", "5 = 5")]:
        assert not is_valid(gold, output, any_order=True)
        assert is_valid(gold, output, forms="arithmetic")
    assert is_valid("n0 + n1", "n1 + n0")
    assert not is_valid("(-1)^n", "(-2)^n", forms="arithmetic")


@pytest.mark.parametrize(
    "text", ["a - b + c * d / e", "a / b * c * (d + e) + -f", "a ^ (b + c) * d = e"]
)
def test_each_order_of_an_expression_is_valid_and_has_its_value(text):
    size, nth = Expression().ways(Pair("", text))
    assert size > 2
    for kind in (Expression(), Arithmetic()):
        assert all(kind.same("", nth(rank), text) for rank in range(size))
    assert not Expression().same("", "b - a + c", "a - b + c")


def test_labels_are_no_arithmetic_and_trees_no_lists():
    labels = [(f"s{n}", ["joy", "anger", "joy, love"][n % 3]) for n in range(30)]
    with pytest.raises(InputError, match="Set separator and brackets"):
        Data(labels, any_order=True)
    assert Data(labels, any_order=True, separator=",", brackets="").kind.name == "list"
    with pytest.raises(InputError, match="trees, and no flat lists"):
        is_valid(
            "[IN:A [SL:X 5 pm ] [SL:Y gym ] ]", "", any_order=True, separator=" ", brackets="[]"
        )
    with pytest.raises(InputError, match="JSON arrays of objects"):
        is_valid('[{"a": 1}, {"b": 2}]', "", any_order=True)


@pytest.mark.parametrize("any_order", [False, True])
def test_jsons_keys_move_at_any_depth_and_its_arrays_do_not(any_order):
    gold = '{"name": "f", "arguments": {"a": [1, 2], "b": "x  y"}}'
    outputs = {
        '{"arguments":{"b":"x  y","a":[1,2]},"name":"f"}': True,
        gold.replace("1, 2", "2, 1"): False,
        gold.replace("1,", "true,"): False,
        gold.replace("x  y", "x y"): False,
        gold.replace('{"name"', '{"name": "g", "name"'): False,
        gold[:-1]: False,
    }
    assert {text: is_valid(gold, text, any_order=any_order) for text in outputs} == outputs


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text('a "\\{],:', max_size=4),
    lambda own: (
        st.lists(own, max_size=3) | st.dictionaries(st.text('k",', max_size=2), own, max_size=3)
    ),
    max_leaves=8,
)


@given(VALUES, st.sampled_from([None, 1]))
def test_each_order_of_json_has_its_value(value, indent):
    text = json.dumps(value, indent=indent)
    size, nth = Json().ways(Pair("", text))
    forms = [nth(rank) for rank in range(min(size, 30))]
    assert forms[0] == text
    assert len(set(forms)) == len(forms)
    assert all(json.loads(form) == value and Json().same("", form, text) for form in forms)


def test_an_object_in_a_file_is_a_target_whose_keys_an_arm_shuffles(tmp_path):
    lines = (f'{{"source": "q {n}", "target": {{"n": {n}.50, "s": "{n}"}}}}\n' for n in range(20))
    (tmp_path / "calls.jsonl").write_text("".join(lines))
    data = Data(
        tmp_path / "calls.jsonl", validation=[("v", "{}")], test=[("t", "{}")], any_order=True
    )
    (run,) = Study("s", data, [Arm("a", many_targets())], seeds=[1], out_dir=tmp_path).runs()
    targets = [run.training.pairs[n].target for n in (0, 1)]
    assert targets == ['{"n": 0.50, "s": "0"}', '{"s": "0", "n": 0.50}']
