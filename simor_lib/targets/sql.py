"""SQL, in which the conditions that one AND joins may stand in any order.

The conditions are found among sqlglot's tokens, so the text keeps its own spelling. They may move
only if sqlglot, after they have, parses the query into the same tree but for their order.
"""

import re
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import pairwise
from typing import Any

import sqlglot
from sqlglot import exp
from sqlglot.tokens import Token, TokenType

from simor_lib.targets.forms import Meaning, Text, Unreadable, bag
from simor_lib.targets.layouts import MOST_CLAUSES, Layout, Span, fixed, free, require_within

STATEMENT = re.compile(r"[\s(]*(SELECT|WITH|INSERT|UPDATE|DELETE)\b", re.IGNORECASE)
DIALECTS = ("sqlite", "mysql", "postgres", "tsql", "bigquery")  # the first that reads a query
LONGEST = 20_000  # characters
_QUOTED = re.compile(r"""(--[^\n]*|/\*.*?\*/|'[^']*+'|"[^"]*+"|`[^`]*+`)""", re.DOTALL)
_SPLIT_SIGN = re.compile(r"([<>!]) ([=>])")  # tokenised data sets write > = for >=
_BAD_SYNTAX = re.compile("syntax error|incomplete input|unrecognized token")
_MIRRORED = {"gt": "lt", "gte": "lte"}
_IN_STEP = ("SELECT", "AND")  # a writer gives these the same case
_CLOSERS = {TokenType.L_PAREN: TokenType.R_PAREN, TokenType.CASE: TokenType.END}
_BOUNDARY = re.compile(
    "SELECT|FROM|WHERE|HAVING|QUALIFY|ON|OR|XOR|WHEN|THEN|ELSE|ALIAS|COMMA|SEMICOLON|GROUP_BY"
    "|ORDER_BY|LIMIT|OFFSET|FETCH|WINDOW|UNION|INTERSECT|EXCEPT|RETURNING|FOR|JOIN|INNER|CROSS"
    "|FULL|NATURAL|LEFT|RIGHT"
)


def _mended(text: str, case: Callable[[str], str] = str) -> str:
    """Join split signs for sqlglot, with each token in its place. Quotes are left alone."""
    parts = _QUOTED.split(text)
    parts[::2] = (case(_SPLIT_SIGN.sub(r"\1\2 ", part)) for part in parts[::2])
    return "".join(parts)


@lru_cache(2**12)
def _is_sqlite(text: str) -> bool:
    """Tell whether SQLite accepts the syntax. sqlglot forgives more. Nothing is executed."""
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
        left, right = _shape(node.left), _shape(node.right)
        return (_MIRRORED[node.key], ("expression", left), ("this", right))
    given = {name: arg for name, arg in sorted(node.args.items()) if arg not in (None, False, [])}
    if isinstance(node, exp.Join) and node.kind in ("INNER", "OUTER"):
        del given["kind"]
    return (node.key, *((name, _shape(arg)) for name, arg in given.items()))


def _shape_of(text: str, dialect: str) -> Meaning | None:
    """Give sqlglot's tree without what cannot change the rows, or None if it cannot be read."""
    try:
        trees = filter(None, sqlglot.parse(_mended(text, str.lower), dialect))
        return _shape([_with_strings(tree, text) for tree in trees])
    except Exception:  # on a text that is cut off, sqlglot raises errors of any class
        return None


@dataclass
class _Reader:
    text: str
    dialect: str
    shape: Meaning

    def __post_init__(self) -> None:
        self.tokens: list[Token] = sqlglot.tokenize(_mended(self.text), self.dialect)
        self.kinds = [token.token_type for token in self.tokens]
        self.partners: dict[int, int] = {}  # each opening token's place, and its closing one's
        opened: list[int] = []
        for place, kind in enumerate(self.kinds):
            if kind in _CLOSERS:
                opened.append(place)
            elif opened and kind == _CLOSERS[self.kinds[opened[-1]]]:
                self.partners[opened.pop()] = place

    def _level(self, start: int, end: int) -> Iterator[int]:
        """Yield the places from `start` that no bracket encloses."""
        while start < end:
            yield start
            start = self.partners.get(start, start) + 1

    def _is_boundary(self, place: int) -> bool:
        name, following = self.kinds[place].name, self.kinds[place + 1 : place + 2]
        is_call = name in ("LEFT", "RIGHT") and following == [TokenType.L_PAREN]
        return bool(_BOUNDARY.fullmatch(name)) and not is_call

    def spans(self, start: int, end: int) -> Iterator[Span]:
        edges = [start - 1, *filter(self._is_boundary, self._level(start, end)), end]
        for before, after in pairwise(edges):
            if before + 1 < after:
                yield self._conjunction(before + 1, after)

    def _part(self, start: int, end: int) -> Span:
        opened = filter(self.partners.__contains__, self._level(start, end))
        inner = [one for place in opened for one in self.spans(place + 1, self.partners[place])]
        return fixed(self.text, self.tokens[start].start, self.tokens[end - 1].end + 1, inner)

    def _conjunction(self, start: int, end: int) -> Span:
        edges, betweens = [start - 1], 0
        for place in self._level(start, end):
            betweens += self.kinds[place] == TokenType.BETWEEN
            if self.kinds[place] == TokenType.AND:
                if not betweens:
                    edges.append(place)
                betweens = max(betweens - 1, 0)
        ends = list(pairwise([*edges, end]))
        # A lone WHERE condition is free too: GEO's committed runs made a draw for each WHERE.
        if len(ends) == 1 and self.kinds[start - 1 : start] != [TokenType.WHERE]:
            return self._part(start, end)
        if any(before + 1 == after for before, after in ends):
            return self._part(start, end)
        parts = [self._part(before + 1, after) for before, after in ends]
        if len(parts) == 1 or self._can_move(parts, self.tokens[start:end]):
            return free(self.text, parts)
        return fixed(self.text, parts[0].start, parts[-1].end, parts)

    def _can_move(self, parts: list[Span], tokens: list[Token]) -> bool:
        if any(self.text.startswith(("?", "%s"), t.start) for t in tokens):
            return False  # the tree may have such a parameter as an operator
        first, *others = (self.text[one.start : one.end] for one in parts)
        # Where values have no quotes, as in `WHERE Title = Salt and Oil`, the word joins nothing.
        cases = {t.text.isupper() for t in (self.tokens[0], *tokens) if t.text.upper() in _IN_STEP}
        if len(cases) > 1 and any(map(str.isalnum, (first, *others))):
            return False
        before, after = self.text[: parts[0].start], self.text[parts[-1].end :]
        turned = f"{before} {' AND '.join([*others, first])} {after}"
        return _shape_of(turned, self.dialect) == self.shape


def _parsed(text: str) -> tuple[str, Meaning]:
    """Give the first dialect that reads a statement, and what it says in that."""
    if STATEMENT.match(text):
        require_within(LONGEST, len(text), "characters of SQL", text)
        joints = re.findall(r"\band\b", " ".join(_QUOTED.split(text)[::2]), re.IGNORECASE)
        require_within(MOST_CLAUSES, len(joints) + 1, "clauses", text)
        for dialect in DIALECTS:
            if shape := _shape_of(text, dialect):
                return dialect, shape
    raise Unreadable(f"not SQL: {text[:200]!r}")


@dataclass(frozen=True)
class Sql(Text):
    # Parsing takes milliseconds, so what has been read goes with the instance to each worker.
    _known: dict[str, Layout] = field(default_factory=dict, compare=False, repr=False)
    name = "sql"

    def layout(self, text: str) -> Layout:
        if text not in self._known:
            reader = _Reader(text, *_parsed(text))
            spans = reader.spans(0, len(reader.tokens))
            self._known[text] = fixed(text, 0, len(text), spans).layout
        return self._known[text]

    def meaning(self, text: str) -> Meaning:
        return _parsed(text)[1]

    def admits(self, output: str, target: str) -> bool:
        return _is_sqlite(output) or not _is_sqlite(target)
