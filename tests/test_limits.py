"""The stated limits, symmetric queries, and arbitrary input to the parser and the readers."""

import gzip
import random
from contextlib import suppress
from itertools import combinations, permutations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from simor_lib import InputError, permute_clauses, queries_match, read_pairs, rename_variables
from simor_lib.targets import renaming


def query(edges, seed=0):
    names = random.Random(seed).sample(range(100), 100)
    clauses = [f"?v{names[a]} p ?v{names[b]}" for a, b in edges]
    return f"ASK {{ {' . '.join(random.Random(seed).sample(clauses, len(clauses)))} }}"


def cycles(*sizes):
    starts = [sum(sizes[:place]) for place in range(len(sizes))]
    edges = [(s + i, s + (i + 1) % n) for s, n in zip(starts, sizes, strict=True) for i in range(n)]
    return [*edges, *((b, a) for a, b in edges)]


def complement(edges):
    return sorted(set(permutations({a for a, _ in edges}, 2)) - set(edges))


def with_hub(edges):
    return [*edges, *((99, a) for a in {a for a, _ in edges})]


ROOKS = [(a, b) for a, b in permutations(range(16), 2) if a // 4 == b // 4 or a % 4 == b % 4]
SHRIKHANDE = [
    (a, b)
    for a, b in permutations(range(16), 2)
    if ((a // 4 - b // 4) % 4, (a - b) % 4) in {(0, 1), (0, 3), (1, 0), (3, 0), (1, 1), (3, 3)}
]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (cycles(*[3] * 21), cycles(*[3] * 19, 6)),
        (with_hub(cycles(*[3] * 21)), with_hub(cycles(*[3] * 19, 6))),
        (cycles(64), cycles(32, 32)),
        (complement(cycles(*[3] * 5)), complement(cycles(3, 3, 3, 6))),
        (ROOKS, SHRIKHANDE),
        (list(permutations(range(16), 2)), [*combinations(range(16), 2)]),
    ],
)
def test_symmetric_queries_take_little_search(first, second, monkeypatch):
    calls, refine = [], renaming._refine

    def counted(*graphs):
        calls.append(1)
        assert len(calls) < 3000
        return refine(*graphs)

    monkeypatch.setattr(renaming, "_refine", counted)
    for one, other in permutations([first, second]):
        assert queries_match(query(one, 1), query(one, 2), "renaming")
        assert not queries_match(query(one, 1), query(other, 2), "renaming")


@given(st.permutations(range(6)), st.permutations(range(6)), st.permutations(range(6)))
def test_the_search_agrees_with_trying_every_renaming(shared, ours, theirs):
    """Each variable has two clauses out and two in, so refinement alone seldom decides."""
    first, second = ({*enumerate(shared), *enumerate(own)} for own in (ours, theirs))
    same = any({(n[a], n[b]) for a, b in first} == second for n in permutations(range(6)))
    assert queries_match(query(first, 1), query(second, 2), "renaming") == same


def test_past_a_limit_comes_a_refusal(tmp_path):
    assert len(permute_clauses(query([(0, 1)] * 256), 2)) == 2
    with pytest.raises(InputError, match="257 clauses, where the limit is 256"):
        permute_clauses(query([(0, 1)] * 257), 2)
    with pytest.raises(InputError, match="65 variables, where the limit is 64"):
        rename_variables(query(cycles(65)), 2)
    with pytest.raises(InputError, match="up to 1,000,000"):
        permute_clauses(query([(0, 1)]), 10**9)
    assert not queries_match(query(cycles(65)), query(cycles(3)), "renaming")
    (tmp_path / "a.tsv.gz").write_bytes(gzip.compress(b"a\tb\n" + b"c" * 2**21))
    with pytest.raises(InputError, match="line 2: longer than the limit, 1,048,576 bytes"):
        read_pairs(tmp_path / "a.tsv.gz")


@given(st.text(' .?x"\\{}\n', max_size=20))
def test_a_query_is_refused_or_survives_being_written(body):
    orders = []
    with suppress(InputError):
        orders = permute_clauses(f"ASK {{{body}}}", 6)
    assert all(queries_match(order, f"ASK {{{body}}}") for order in orders)


PARTS = [b"source", b"target", b"a", b"\xff", b"\\ud800", *(bytes([c]) for c in b'\t,;"\r\n{}:\0')]


@given(st.lists(st.sampled_from(PARTS), max_size=24), st.sampled_from(["tsv", "csv", "jsonl"]))
def test_any_bytes_give_pairs_or_a_message_that_names_the_file(tmp_path_factory, parts, suffix):
    path = tmp_path_factory.getbasetemp() / f"any.{suffix}"
    path.write_bytes(b"".join(parts))
    try:
        assert all(side.strip().encode() for pair in read_pairs(path) for side in pair)
    except InputError as error:
        assert str(path) in str(error)
