"""SQL, in which the conditions that one AND joins may stand in any order.

The conditions are found among sqlglot's tokens, so the text keeps its own spelling. They may move
only if sqlglot, after they have, parses the query into the same tree but for their order.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise

import sqlglot
from sqlglot.tokens import Token, TokenType

from simor_lib.targets.forms import Text, Unreadable
from simor_lib.targets.layouts import (
    MOST_CLAUSES,
    Layout,
    Meaning,
    Span,
    fixed,
    free,
    require_within,
)
from simor_lib.targets.sql_trees import is_sqlite, mended, outside_quotes, shape_of

STATEMENT = re.compile(r"[\s(]*(SELECT|WITH|INSERT|UPDATE|DELETE)\b", re.IGNORECASE)
DIALECTS = ("sqlite", "mysql", "postgres", "tsql", "bigquery")  # the first that reads a query
LONGEST = 20_000  # characters
_UNSAFE = (TokenType.PLACEHOLDER, TokenType.DPIPE)  # see `sql_trees`
_IN_STEP = ("SELECT", "AND")  # a writer gives these the same case
_CLOSERS = {TokenType.L_PAREN: TokenType.R_PAREN, TokenType.CASE: TokenType.END}
_BOUNDARY = re.compile(
    "SELECT|FROM|WHERE|HAVING|QUALIFY|ON|OR|XOR|WHEN|THEN|ELSE|ALIAS|COMMA|SEMICOLON|GROUP_BY"
    "|ORDER_BY|LIMIT|OFFSET|FETCH|WINDOW|UNION|INTERSECT|EXCEPT|RETURNING|FOR|JOIN|INNER|CROSS"
    "|FULL|NATURAL|LEFT|RIGHT"
)


@dataclass
class _Reader:
    text: str
    dialect: str
    shape: Meaning

    def __post_init__(self) -> None:
        self.tokens: list[Token] = sqlglot.tokenize(mended(self.text), self.dialect)
        self.kinds = [token.token_type for token in self.tokens]
        self.partners: dict[int, int] = {}  # each opening token's place, and its closing one's
        opened: list[int] = []
        for place, kind in enumerate(self.kinds):
            if kind in _CLOSERS:
                opened.append(place)
            elif opened and kind == _CLOSERS[self.kinds[opened[-1]]]:
                self.partners[opened.pop()] = place

    def _level(self, start: int, end: int) -> Iterator[int]:
        """The places from `start` that no bracket encloses."""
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
        if any(t.token_type in _UNSAFE or self.text.startswith("%s", t.start) for t in tokens):
            return False
        first, *others = (self.text[one.start : one.end] for one in parts)
        # Where values have no quotes, as in `WHERE Title = Salt and Oil`, the word joins nothing.
        cases = {t.text.isupper() for t in (self.tokens[0], *tokens) if t.text.upper() in _IN_STEP}
        if len(cases) > 1 and any(map(str.isalnum, (first, *others))):
            return False
        before, after = self.text[: parts[0].start], self.text[parts[-1].end :]
        turned = f"{before} {' AND '.join([*others, first])} {after}"
        return shape_of(turned, self.dialect) == self.shape


def _parsed(text: str) -> tuple[str, Meaning]:
    """The first dialect that reads it, and what it says in that."""
    if STATEMENT.match(text):
        require_within(LONGEST, len(text), "characters of SQL", text)
        joints = re.findall(r"\band\b", " ".join(outside_quotes(text)), re.IGNORECASE)
        require_within(MOST_CLAUSES, len(joints) + 1, "clauses", text)
        for dialect in DIALECTS:
            if shape := shape_of(text, dialect):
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
        return is_sqlite(output) or not is_sqlite(target)
