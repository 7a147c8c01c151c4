"""SPARQL, in which patterns that are only joined may stand in any order.

Triples, filters and the sides of a UNION move, and so do the parts of a `;` or `,` list.
OPTIONAL, MINUS, BIND and SERVICE depend on what precedes them, so nothing passes them. By the
standard a nested group, GRAPH or VALUES may move, and an answer may have moved it. We do not, as
rdflib can then give other rows.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby, pairwise, zip_longest
from typing import NamedTuple

from simor_lib.targets.forms import Text, Unreadable, Use
from simor_lib.targets.layouts import (
    MOST_CLAUSES,
    Fixed,
    Free,
    Layout,
    Meaning,
    Span,
    bag,
    fixed,
    free,
    require_within,
)
from simor_lib.targets.sparql_terms import Term, terms, tokens

VARIABLE = r"\?\w+"
MOST_VARIABLES = 64  # CFQ's largest query has 6
_BARRIERS = ("OPTIONAL", "MINUS", "BIND", "SERVICE")
_JOINED = ("{", "GRAPH", "VALUES")
_STARTS = ("FILTER", *_BARRIERS, *_JOINED)

# Training and validation read queries by the million. CFQ's are so plain that a split will do.
_WORD = r"(?:\?\w++|[a-zA-Z^][\w:^|/]*+(?:\.\w[\w:^|/]*+)*+)"
_TRIPLE = rf"(?!(?i:{'|'.join(map(re.escape, _STARTS))}) ){_WORD} {_WORD} {_WORD}"
_CLAUSE = rf"(?:{_TRIPLE}|FILTER \( {_WORD} != {_WORD} \))"
_PLAIN = re.compile(rf"((?:\??\w++ |count\(\*\) )++)\{{ ({_CLAUSE}(?: \. {_CLAUSE})*+) \}}")

# Where these begin a query that counts nothing, a solution that comes twice changes no answer.
# CFQ's bare count(*) is no standard SPARQL, and asks for yes or no.
_AS_A_SET = re.compile(r"SELECT count\(\*\) WHERE|(?i:[^{]*?\b(ASK|SELECT\s+DISTINCT)\b)")
_COUNTS = re.compile(
    r"\b(COUNT|SUM|AVG|GROUP_CONCAT)\s*\((?!\*\) WHERE)|\{\s*SELECT\b", re.IGNORECASE
)
_LABELS = ("Label", "AltLabel", "Description")  # Wikidata binds ?xLabel by the name of ?x

Terms = Sequence[Term]


class _Part(NamedTuple):
    span: Span
    said: list[Meaning]  # a statement with `;` or `,` says several triples


def _split(own: Terms, sign: str) -> list[Terms]:
    edges = [-1, *(place for place, term in enumerate(own) if term.word == sign), len(own)]
    return [own[before + 1 : after] for before, after in pairwise(edges)]


def _with_dotted_names(own: Terms) -> Terms:
    """Data sets end names with a dot, as in `dbr:Apple_Inc.`, where that can end no triple."""
    found: list[Term] = []
    for term, following in zip_longest(own, own[1:]):
        if term.word == "." and found and found[-1].kind == "name" and found[-1].end == term.start:
            is_subject = len(found) == 1 or found[-2].word == "."
            if is_subject or (following and following.word in (".", ";", ",")):
                found[-1] = found[-1]._replace(word=f"{found[-1].word}.", end=term.end)
                continue
        found.append(term)
    return found


def _begins(term: Term, element: Terms) -> bool:
    """Whether the term begins a new element although no dot precedes it."""
    first, last = element[0].word, element[-1]
    if first not in _STARTS:
        return term.word in _STARTS and (len(element) > 2 or last.word == "[")
    is_whole = last.kind == "bracket" if first in ("FILTER", "BIND") else last.word == "{"
    return is_whole and term.kind != "sign" and term.word != "UNION"


def _is_path(own: Terms) -> bool:
    return bool(own) and not any(a.kind != "sign" != b.kind for a, b in pairwise(own))


def _with_dot(joint: str) -> str:
    return joint if re.fullmatch(r"\s*\.\s+", joint) else " . "


@dataclass(frozen=True)
class _Reader:
    text: str

    def in_order(self, own: Terms) -> tuple[Span, Meaning]:
        """Terms that stay as they are, but for the insides of their groups."""
        spans, said, is_table = [], list[str | Meaning](), False
        for term in own:
            is_table |= term.word == "VALUES"
            if not term.inner:
                said.append((term.word,) if term.kind == "bracket" else term.word)
            else:
                is_group = term.word == "{" and not is_table and term.inner[0].word != "SELECT"
                span, inside = (self._group if is_group else self.in_order)(term.inner)
                spans.append(span)
                said.append((term.word, *inside))
            is_table &= term.word != "{"
        return fixed(self.text, own[0].start, own[-1].end, spans), tuple(said)

    def _elements(self, own: Terms) -> Iterator[Terms]:
        own = _with_dotted_names(own)
        statements = _split(own, ".")
        for statement in statements[:-1] if own[-1].word == "." else statements:
            if not statement:
                raise Unreadable(f"the query has an empty clause: {self.text[:200]!r}")
            element = [statement[0]]
            for term in statement[1:]:
                if _begins(term, element):
                    yield element
                    element = []
                element.append(term)
            yield element

    def _triples(self, own: Terms) -> _Part | None:
        """A subject with its `;` and `,` lists; None if that is not what the terms are."""
        subject, lists, said = own[0], [], []
        for verb in filter(None, _split(own[1:], ";")):
            first, *more = _split(verb, ",")
            if not _is_path(first[:-1]) or any(len(one) != 1 for one in more):
                return None
            objects = [self.in_order(one) for one in (first[-1:], *more)]
            _, path = self.in_order(first[:-1])
            said += [(subject.word, *path, *one) for _, one in objects]
            inner = free(self.text, [span for span, _ in objects])
            lists.append(fixed(self.text, verb[0].start, verb[-1].end, [inner]))
        if not lists:
            return None
        return _Part(fixed(self.text, subject.start, own[-1].end, [free(self.text, lists)]), said)

    def _element(self, own: Terms) -> _Part:
        words = [term.word for term in own]
        if len(own) > 1 and words == [*["{", "UNION"] * (len(own) // 2), "{"]:
            spans, sides = zip(*(self.in_order([side]) for side in own[::2]), strict=True)
            return _Part(free(self.text, spans), [("UNION", bag(sides))])
        has_lists = words[0] not in _STARTS and own[0].kind not in ("bracket", "sign")
        if has_lists and (";" in words or "," in words) and (found := self._triples(own)):
            return found
        span, said = self.in_order(own)
        return _Part(span, [said])

    def _group(self, own: Terms) -> tuple[Span, Meaning]:
        parts = [(element[0].word, self._element(element)) for element in self._elements(own)]
        require_within(MOST_CLAUSES, len(parts), "clauses", self.text)
        spans, said = [], [(word, one) for word, part in parts for one in part.said]
        for stays, run in groupby(parts, lambda one: one[0] in (*_BARRIERS, *_JOINED)):
            inner = [part.span for _, part in run]
            spans += inner if stays else [free(self.text, inner, _with_dot)]
        return fixed(self.text, own[0].start, own[-1].end, spans), _said(said, self.text)


def _multiplies(triple: Meaning) -> bool:
    """A path or a blank node can match in several ways, so each repeat adds solutions."""
    return any(word in ("/", "|", "!") or not isinstance(word, str) for word in triple)


def _said(parts: Sequence[tuple[str, Meaning]], text: str) -> Meaning:
    """A filter holds for its whole group, and a repeated filter or plain triple adds nothing."""
    steps: list[Meaning] = []
    others = (one for one in parts if one[0] != "FILTER")
    for is_barrier, run in groupby(others, lambda one: one[0] in _BARRIERS):
        said = list(run)
        if is_barrier:
            steps += [one for _, one in said]
        else:
            triples = Counter(one for word, one in said if word not in _JOINED)
            joined = [one for word, one in said if word in _JOINED]
            repeats = [one for one, n in triples.items() for _ in range(n - 1) if _multiplies(one)]
            if repeats and (_COUNTS.search(text) or not _AS_A_SET.match(text)):
                joined += repeats
            steps.append((frozenset(triples), bag(joined)))
    return (*steps, frozenset(one for word, one in parts if word == "FILTER"))


@lru_cache(16)  # an output is asked for its layout, its meaning and its variables in turn
def _read(text: str) -> tuple[Layout, Meaning]:
    own = terms(text)
    if not any(term.word == "{" for term in own) or own[0].word == "{":
        raise Unreadable(f"not a query of the form 'HEAD {{ clause . clause }}': {text[:200]!r}")
    if text.count("?") + text.count("$") > MOST_VARIABLES:
        names = {token.word for token in tokens(text) if token.kind == "variable"}
        require_within(MOST_VARIABLES, len(names), "variables", text)
    span, said = _Reader(text).in_order(own)
    return fixed(text, 0, len(text), [span]).layout, said


def plain_parts(text: str) -> tuple[str, list[str]] | None:
    """The head and the clauses of a query in CFQ's style."""
    found = text.count("?") <= MOST_VARIABLES and _PLAIN.fullmatch(text)
    if not found or len(clauses := found[2].split(" . ")) > MOST_CLAUSES:
        return None
    return found[1], clauses


@lru_cache(2**14)
def _words(part: str) -> Meaning:
    return _Reader(part).in_order(terms(part))[1]


@dataclass(frozen=True)
class Sparql(Text):
    name = "sparql"

    def reads(self, text: str) -> bool:
        return bool(plain_parts(text)) or super().reads(text)

    def layout(self, text: str) -> Layout:
        if not (plain := plain_parts(text)):
            return _read(text)[0]
        head, clauses = plain
        joints = ["", *[" . "] * (len(clauses) - 1), ""]
        return Fixed([f"{head}{{ ", " }"], [Free(joints, clauses, joints)])

    def meaning(self, text: str) -> Meaning:
        if not (plain := plain_parts(text)):
            return _read(text)[1]
        head, clauses = plain
        parts = [(clause.partition(" ")[0], _words(clause)) for clause in clauses]
        return (*_words(head), ("{", *_said(parts, text)))

    def uses(self, text: str, pattern: str) -> Iterator[Use]:
        if pattern != VARIABLE:
            return super().uses(text, pattern)
        if plain_parts(text):
            return (Use(*found.span(), found[0]) for found in re.finditer(pattern, text))
        every = list(tokens(text))
        names = {t.word for t in every} if any(t.word == "SERVICE" for t in every) else set()
        labelled = ((name, name + end) for name in names for end in _LABELS if name + end in names)
        tied = {name for both in labelled for name in both}
        others = (t for t in every if t.kind == "variable" and t.word not in tied)
        return (Use(t.start, t.end, t.word) for t in others)


SPARQL = Sparql()
