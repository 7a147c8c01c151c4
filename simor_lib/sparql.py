"""A CFQ query as a head and a list of clauses."""

import re
from typing import NamedTuple

from simor_lib.errors import InputError

# CFQ's largest query has 24 clauses and 6 variables.
MOST_CLAUSES, MOST_VARIABLES = 256, 64
# An escaped quote opens nothing, so a literal that is never closed is searched only once.
QUOTED = r'(?<!\\)"(?:[^"\\]|\\.)*+"'
VARIABLE = re.compile(r"(?<![^\s(,=!<>])\?\w+")
_QUERY = re.compile(r"([^{}]*[^{}\s])\s*\{([^{}]*)\}")
# A quoted literal is one token, so that its spaces and dots separate nothing.
_TOKEN = re.compile(rf"(?:{QUOTED}|\S)++")


def require_within(limit: int, count: int, what: str, text: str) -> None:
    if count > limit:
        raise InputError(f"{count:,} {what}, where the limit is {limit}: {text[:200]!r}")


class Query(NamedTuple):
    head: str  # such as "SELECT DISTINCT ?x0 WHERE"
    clauses: tuple[str, ...]

    def __str__(self) -> str:
        return f"{self.head} {{ {' . '.join(self.clauses)} }}"

    def occurrences(self) -> list[str]:
        """Every use of a variable, the head's included."""
        return [name for part in (self.head, *self.clauses) for name in split_variables(part)[1::2]]

    def variables(self) -> list[str]:
        return list(dict.fromkeys(self.occurrences()))

    def renamed(self, names: dict[str, str]) -> "Query":
        def rename(text: str) -> str:
            parts = split_variables(text)
            parts[1::2] = [names[name] for name in parts[1::2]]
            return "".join(parts)

        return Query(rename(self.head), tuple(map(rename, self.clauses)))


_LITERAL_OR_VARIABLE = re.compile(rf"{QUOTED}|({VARIABLE.pattern})")


def split_variables(text: str) -> list[str]:
    """Cut text so that the odd places hold its variables and the even ones what lies between."""
    parts, start = [], 0
    for found in _LITERAL_OR_VARIABLE.finditer(text):
        if found[1]:
            parts += [text[start : found.start()], found[1]]
            start = found.end()
    return [*parts, text[start:]]


def parse_query(text: str) -> Query:
    """Read `HEAD { clause . clause }`. Any white space between tokens counts as one space."""
    shape = _QUERY.fullmatch(text.strip())
    if not shape:
        raise InputError(f"not a query of the form 'HEAD {{ clause . clause }}': {text[:200]!r}")
    head, body = shape.groups()
    clauses: list[list[str]] = [[]]
    for token in _TOKEN.findall(body) if '"' in body else body.split():
        if token == ".":
            clauses.append([])
        else:
            clauses[-1].append(token)
    if len(clauses) > 1 and not clauses[-1]:
        clauses.pop()  # SPARQL allows a dot after the last clause
    if not all(clauses):
        raise InputError(f"the query has an empty clause: {text[:200]!r}")
    require_within(MOST_CLAUSES, len(clauses), "clauses", text)
    query = Query(" ".join(head.split()), tuple(" ".join(clause) for clause in clauses))
    if text.count("?") > MOST_VARIABLES:
        require_within(MOST_VARIABLES, len(query.variables()), "variables", text)
    return query
