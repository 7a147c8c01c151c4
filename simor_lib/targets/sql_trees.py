"""What an SQL statement says: sqlglot's tree, without what cannot change its rows."""

import re
import sqlite3
from contextlib import closing
from functools import lru_cache
from typing import Any

import sqlglot
from sqlglot import exp

from simor_lib.targets.layouts import Meaning, bag

_QUOTED = re.compile(r"""(--[^\n]*|/\*.*?\*/|'[^']*+'|"[^"]*+"|`[^`]*+`)""", re.DOTALL)
_SPLIT_SIGN = re.compile(r"([<>!]) ([=>])")  # tokenised data sets write > = for >=
_BAD_SYNTAX = re.compile("syntax error|incomplete input|unrecognized token")
_MIRRORED = {"gt": "lt", "gte": "lte"}


def outside_quotes(text: str) -> list[str]:
    return _QUOTED.split(text)[::2]


def mended(text: str) -> str:
    """For sqlglot, with each token in its place."""
    parts = _QUOTED.split(text)
    parts[::2] = (_SPLIT_SIGN.sub(r"\1\2 ", part) for part in parts[::2])
    return "".join(parts)


@lru_cache(2**12)
def is_sqlite(text: str) -> bool:
    """Whether SQLite finds no fault in its syntax. sqlglot forgives more. Nothing is executed."""
    with closing(sqlite3.connect(":memory:")) as database:
        try:
            database.execute(f"EXPLAIN {text}")
        except (sqlite3.Error, ValueError) as error:
            return not _BAD_SYNTAX.search(str(error))
    return True


def _with_strings(tree: Any, text: str) -> object:
    """Spider writes strings in double quotes. They are names if any stands where no value can."""
    quoted = [
        one for one in tree.find_all(exp.Identifier) if f'"{one.name}"' in text and one.quoted
    ]
    columns = [one.parent for one in quoted if isinstance(one.parent, exp.Column)]

    def is_value(column: exp.Column) -> bool:
        test = column.parent
        if column.table or not isinstance(test, exp.Predicate):
            return False
        others = (one for one in test.iter_expressions() if one not in columns)
        return any(one.find(exp.Column, exp.Star) for one in others)

    if len(columns) == len(quoted) and all(map(is_value, columns)):
        for column in columns:
            column.replace(exp.Literal.string(column.name))
    return tree


def _may_move(node: exp.Expression) -> bool:
    """A ? or %s takes its value by its place, and MySQL reads || as OR."""
    unsafe = node.find_all(exp.Placeholder, exp.DPipe)
    return all(isinstance(one, exp.Placeholder) and one.args.get("this") for one in unsafe)


def _shape(node: object) -> Meaning:
    if not isinstance(node, exp.Expression):
        return tuple(map(_shape, node)) if isinstance(node, list) else (repr(node),)
    if isinstance(node, exp.Paren):
        return _shape(node.this)
    if isinstance(node, exp.And | exp.Or) and _may_move(node):
        return (node.key, bag(map(_shape, node.flatten())))
    if isinstance(node, exp.EQ | exp.NEQ) and _may_move(node):
        return (node.key, bag(map(_shape, (node.left, node.right))))
    if isinstance(node, exp.GT | exp.GTE) and _may_move(node):
        return (
            _MIRRORED[node.key],
            ("expression", _shape(node.left)),
            ("this", _shape(node.right)),
        )
    given = {name: own for name, own in sorted(node.args.items()) if own not in (None, False, [])}
    if isinstance(node, exp.Join) and node.kind in ("INNER", "OUTER"):
        del given["kind"]
    return (node.key, *((name, _shape(own)) for name, own in given.items()))


def shape_of(text: str, dialect: str) -> Meaning | None:
    """None if the dialect cannot read it. Outside quotes, case says nothing."""
    parts = _QUOTED.split(mended(text))
    parts[::2] = map(str.lower, parts[::2])
    try:
        trees = filter(None, sqlglot.parse("".join(parts), dialect))
        return _shape([_with_strings(tree, text) for tree in trees])
    except Exception:  # on a text that is cut off, sqlglot raises errors of any class
        return None
