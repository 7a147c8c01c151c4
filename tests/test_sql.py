"""Rewritten SQL means what its original does. SQLite is the judge."""

import random
import sqlite3
from collections import Counter

import pytest

from simor_lib import InputError
from simor_lib.base.pairs import Pair
from simor_lib.targets.sql import Sql

SQL, WORDS = Sql(), ["red", "salt AND oil", "a OR b", "it's"]


def orders(query):
    size, nth = SQL.ways(Pair("", query))
    return [nth(rank) for rank in range(size)]


def database(rng):
    connection = sqlite3.connect(":memory:")
    for table in "tu":
        connection.execute(f"CREATE TABLE {table} (n, m, w)")
        numbers = [None, *range(6)]
        rows = [(rng.choice(numbers), rng.choice(numbers), rng.choice(WORDS)) for _ in range(30)]
        connection.executemany(f"INSERT INTO {table} VALUES (?, ?, ?)", rows)
    return connection


def condition(rng, depth=0):
    def atom():
        column, number = rng.choice(["t.n", "t.m"]), rng.randint(0, 5)
        word = rng.choice(WORDS).replace("'", "''")
        plain = [
            f"{column} {rng.choice(['<', '>=', '<>'])} {number}",
            f"{column} {rng.choice(['', 'NOT '])}BETWEEN {number - 2} AND {number + 1}",
            f"t.w <> '{word}'",
            f"NOT {column} = {number}",
            f"{column} IS NOT NULL",
        ]
        if depth > 1 or rng.random() < 0.75:
            return rng.choice(plain)
        around = [
            "({})",
            "NOT({})",
            "CASE WHEN {} THEN 1 ELSE 0 END",
            "t.n IN (SELECT m FROM t WHERE {})",
        ]
        return rng.choice(around).format(condition(rng, depth + 1))

    joints = [" AND ", " AND ", " and ", " OR ", " -- a AND b\nAND "]
    return atom() + "".join(rng.choice(joints) + atom() for _ in range(rng.randint(1, 3)))


def random_query(rng):
    shapes = [
        "SELECT n, m FROM t WHERE {} ORDER BY n, m LIMIT 9 ;",
        "SELECT t.n, u.m FROM t LEFT JOIN u ON t.n = u.n AND {} WHERE {}",
        "SELECT n, m, w FROM t WHERE {} GROUP BY n, m, w HAVING {}",
        "select n from t where {} union all select m from t where {};",
    ]
    return rng.choice(shapes).format(condition(rng), condition(rng))


@pytest.mark.parametrize("seed", range(3))
def test_a_rewritten_query_returns_the_same_rows(seed):
    rng, telling = random.Random(seed), 0
    for _ in range(40):
        connection, query = database(rng), random_query(rng)
        wanted, (size, nth) = Counter(connection.execute(query)), SQL.ways(Pair("", query))
        for rewritten in {nth(rng.randrange(size)) for _ in range(4)}:
            assert Counter(connection.execute(rewritten)) == wanted, (query, rewritten)
            assert SQL.same("", rewritten, query), (query, rewritten)
        telling += bool(wanted) and size > 1
    assert telling >= 25


@pytest.mark.parametrize(
    ("written", "others"),
    [
        ("a BETWEEN 1 AND 4 AND b = 2", ["b = 2 AND a BETWEEN 1 AND 4"]),
        ("a > 1 OR b = 2 AND c < 3", ["a > 1 OR c < 3 AND b = 2"]),
        ("w = 'salt AND oil'", []),
        ("a = 1 AND b = 2 ORDER BY a", ["b = 2 AND a = 1 ORDER BY a"]),
        ("LEFT(w, 1) = 'x' AND `b c` = 2", ["`b c` = 2 AND LEFT(w, 1) = 'x'"]),
        ("a > = 1 AND b ! = 2", ["b ! = 2 AND a > = 1"]),
        ("name = Salt and Oil", []),
        ("a = ? AND b = ?", []),
        ("a = %s AND b = %s", []),
        ("a IN %s AND b IN %s", []),
        ("a = 1 AND b IN (SELECT TOP ? b FROM t)", []),
        ("a = :a AND b = :b", ["b = :b AND a = :a"]),
        ("a = 1 || b = 2 AND c = 3", []),
        ("name = Salt and Oil Co AND b = 2", []),  # not SQL, so nothing is known to be safe
    ],
)
def test_only_the_conjuncts_of_one_conjunction_move(written, others):
    query = "SELECT a FROM t WHERE {} ;".format
    assert orders(query(written)) == list(map(query, [written, *others]))


def test_brackets_that_touch_their_neighbours_are_kept_apart():
    other = orders("SELECT a FROM t WHERE(a=1)AND b=2")[1]
    assert other == "SELECT a FROM t WHERE b=2 AND (a=1)"


@pytest.mark.parametrize(
    ("output", "right"),
    [
        ("select A from t where w='Red' and a between 1 and 4", True),
        ("SELECT a FROM t WHERE a BETWEEN 1 AND w = 'Red' AND 4 ;", False),
        ("SELECT a FROM t WHERE a BETWEEN 1 AND 4 AND w = 'red' ;", False),
        ("SELECT a FROM t WHERE a BETWEEN 1 AND 4 OR w = 'Red' ;", False),
        ("SELECT a, FROM t WHERE a BETWEEN 1 AND 4 AND w = 'Red' ;", False),
        ("SELECT " + "(" * 3000, False),
        ("", False),
    ],
)
def test_a_match_is_a_right_answer(output, right):
    assert SQL.same("", output, "SELECT a FROM t WHERE a BETWEEN 1 AND 4 AND w = 'Red' ;") == right


def test_past_the_limit_comes_a_refusal():
    with pytest.raises(InputError, match="257 clauses"):
        orders("SELECT a FROM t WHERE " + " AND ".join(["a = 1"] * 257))
    with pytest.raises(InputError, match="where the limit is 20,000"):
        orders("SELECT " + "a, " * 7000)
