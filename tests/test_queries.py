"""Rewriting queries, and matching them."""

import itertools
import tracemalloc
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from simor_lib import InputError, permute_clauses, queries_match, rename_variables
from simor_lib.base.pairs import Pair
from simor_lib.datasets.generated_queries import generate_queries
from simor_lib.engines.batches import shuffled_range
from simor_lib.study.augment import original_share, ways_to_write
from simor_lib.targets.cfq import parse_query
from simor_lib.targets.draws import LazyPairs, draw_as_paper
from simor_lib.targets.sparql import SPARQL

LEVELS = ("text", "order", "renaming")


def query(*clauses, head="SELECT DISTINCT ?x0 WHERE"):
    return f"{head} {{ {' . '.join(clauses)} }}"


CLAUSES = ("?x0 ns:film.director M0", "?x0 ns:p ?x1", "FILTER ( ?x0 != ?x1 )")
GOLD = query(*CLAUSES)
TERMS = st.sampled_from(["?x0", "?x1", "?x2", "?x3", "M0"])
QUERIES = st.lists(
    st.builds("{} {} {}".format, TERMS, st.sampled_from(["ns:p", "ns:q"]), TERMS),
    min_size=1,
    max_size=6,
).map(lambda clauses: query(*clauses))


def test_factor_one_is_the_original():
    assert permute_clauses(GOLD, 1, 5) == rename_variables(GOLD, 1, 5) == [GOLD]


def test_a_short_query_gives_every_order_and_then_the_original():
    expected = Counter(query(*order) for order in itertools.permutations(CLAUSES))
    expected[GOLD] += 4
    assert Counter(permute_clauses(GOLD, 10, 0)) == expected


def test_a_repeated_clause_makes_no_extra_orders():
    repeated = query("M0 ns:p M1", "M0 ns:p M1", "M0 ns:q M1")
    assert len(set(permute_clauses(repeated, 3, 0))) == 3
    assert Counter(permute_clauses(repeated, 6, 0))[repeated] == 4


def test_orders_are_uniform():
    drawn = Counter(one for seed in range(1500) for one in permute_clauses(GOLD, 2, seed))
    assert len(drawn) == 6
    assert all(430 < count < 570 for count in drawn.values())


def test_a_long_query_is_drawn_from_and_follows_the_seed():
    long = query(*(f"?x0 ns:p M{i}" for i in range(24)))
    orders = permute_clauses(long, 100, 1)
    assert len(set(orders)) == 100
    assert orders == permute_clauses(long, 100, 1) != permute_clauses(long, 100, 2)


def test_renaming_takes_the_head_along_and_leaves_entities():
    for renamed in rename_variables(GOLD, 30, 0):
        first, second = parse_query(renamed).variables()
        names = {"?x0": first, "?x1": second}
        assert renamed.split() == [names.get(token, token) for token in GOLD.split()]
    assert len(set(rename_variables(GOLD, 30, 0))) == 30
    closed = query("M0 ns:p M1", head="SELECT count(*) WHERE")
    assert rename_variables(closed, 3, 0) == [closed] * 3


def test_a_literal_is_not_cut_or_renamed():
    literal = '?x0 ns:title "What ?x1 . Is"'
    assert query("?x0 ns:p M0", literal) in permute_clauses(query(literal, "?x0 ns:p M0"), 2)
    assert all('"What ?x1 . Is"' in one for one in rename_variables(query(literal), 6, 0))


@pytest.mark.parametrize("rewrite", [permute_clauses, rename_variables])
@pytest.mark.parametrize(("text", "k"), [(GOLD, 0), (GOLD, 1.5), ("no braces", 2), ("A { . }", 2)])
def test_bad_arguments(rewrite, text, k):
    with pytest.raises(InputError):
        rewrite(text, k, 0)


@pytest.mark.parametrize(
    ("prediction", "right"),
    [
        (GOLD, LEVELS),
        (GOLD.replace(" . ", " .\n"), LEVELS),
        (query(*CLAUSES[::-1]), LEVELS[1:]),
        (query(*CLAUSES, CLAUSES[0]), LEVELS[1:]),
        (GOLD.replace("?x1", "?y"), LEVELS[2:]),
        (GOLD.replace("?x1", "?x0"), ()),
        (query(*CLAUSES, head="SELECT DISTINCT ?x1 WHERE"), ()),
        (query(*CLAUSES, head="SELECT count(*) WHERE"), ()),
        (query(*CLAUSES[:2]), ()),
        (GOLD.replace("M0", "M1"), ()),
        (GOLD[:-1], ()),
        (GOLD + " }", ()),
        ("", ()),
        (None, ()),
    ],
)
def test_the_three_levels(prediction, right):
    assert tuple(level for level in LEVELS if queries_match(prediction, GOLD, level)) == right


@pytest.mark.parametrize("level", LEVELS)
def test_entities_cannot_swap(level):
    assert not queries_match(query("M0 ns:p M1"), query("M1 ns:p M0"), level)


def test_a_ring_is_not_two_triangles():
    def rings(*successors):
        edges = (f"?v{i} ns:p ?v{j}" for i, j in enumerate(successors))
        return query(*edges, head="SELECT count(*) WHERE")

    assert not queries_match(rings(1, 2, 3, 4, 5, 0), rings(1, 2, 0, 4, 5, 3), "renaming")
    assert queries_match(rings(1, 2, 3, 4, 5, 0), rings(2, 3, 4, 5, 1, 0), "renaming")


def test_a_bad_gold_or_level_is_an_error():
    with pytest.raises(InputError, match="not a query"):
        queries_match(GOLD, "oops")
    with pytest.raises(InputError, match="up_to"):
        queries_match(GOLD, GOLD, up_to="set")


@given(QUERIES, st.integers(0, 99))
def test_rewritten_queries_match(gold, seed):
    for order in permute_clauses(gold, 3, seed):
        assert queries_match(order, gold)
        assert all(queries_match(q, gold, "renaming") for q in rename_variables(order, 3, seed))


@given(QUERIES, st.integers(0, 99), st.data())
def test_renaming_agrees_with_trying_every_naming(gold, seed, data):
    tokens = rename_variables(gold, 2, seed)[0].split()
    places = [i for i, token in enumerate(tokens) if token.startswith("?")]
    first, second = (data.draw(st.sampled_from(places)) for _ in range(2))
    tokens[first], tokens[second] = tokens[second], tokens[first]
    near = parse_query(" ".join(tokens))
    namings = itertools.permutations(parse_query(gold).variables())
    renamings = (dict(zip(near.variables(), names, strict=True)) for names in namings)
    expected = any(
        queries_match(" ".join(new.get(t, t) for t in tokens), gold) for new in renamings
    )
    assert queries_match(str(near), gold, "renaming") == expected


@given(st.text('{}. ?x0"\\'))
def test_no_prediction_raises(text):
    assert not queries_match(text, GOLD, "renaming")


@pytest.mark.parametrize("factor", [1, 10, 100])
def test_pairs_on_demand_follow_the_protocol(factor):
    pairs = generate_queries().train[:200]
    rewritten = LazyPairs(draw_as_paper, pairs, SPARQL, factor, seed=1)
    originals = 0
    for place, pair in enumerate(pairs):
        own = [rewritten[place * factor + copy] for copy in range(factor)]
        assert all(p.source == pair.source and queries_match(p.target, pair.target) for p in own)
        assert len(set(own)) == len(set(permute_clauses(pair.target, factor, 0)))
        originals += own.count(pair)
    expected = original_share(ways_to_write(pairs, SPARQL), factor)
    assert originals / len(rewritten) == pytest.approx(expected, abs=0.01)


def test_a_factor_is_neither_stored_nor_listed_to_be_shuffled():
    tracemalloc.start()
    rewritten = LazyPairs(draw_as_paper, [Pair("q", GOLD)] * 10_000, SPARQL, 10_000, seed=0)
    drawn = [rewritten[i] for i in shuffled_range(len(rewritten), 0, 100, [0])]
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert len(drawn) == 100
    assert peak < len(rewritten) / 10
