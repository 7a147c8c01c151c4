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

from simor_lib.targets import layouts
from simor_lib.targets.forms import Meaning, Text, Unreadable, Use, bag
from simor_lib.targets.layouts import MOST_CLAUSES, Layout, Span, fixed, free, require_within

VARIABLE = r"\?\w+"
MOST_VARIABLES = 64  # CFQ's largest query has 6
DEEPEST = 32
_BRACKETS = {"(": ")", "[": "]", "{": "}"}
_IRI = r"<[^<>\s]*+>"
# A dot is part of a name only between two of its letters.
_NAME = r"[\w:](?:[\w:%-]|\\.|\.++(?=[\w%-])|(?<=\w)'(?=\w)|,(?=_[^:]))*+"
_STRING = "|".join(
    [
        *(rf"{q * 3}(?:[^{q}\\]|\\.|{q}(?!{q * 2}))*+{q * 3}" for q in "\"'"),
        *(rf"{q}(?:[^{q}\\]|\\.)*+{q}" for q in "\"'"),
    ]
)
_TOKEN = re.compile(
    r"(?P<comment>#[^\n]*+)"
    rf"|(?P<literal>(?:{_STRING})(?:\s*+@[a-zA-Z][a-zA-Z\d-]*+|\s*+\^\^\s*+(?:{_IRI}|{_NAME}))?)"
    rf"|(?P<iri>{_IRI})"
    r"|(?P<variable>[?$]\w++)"
    r"|(?P<number>[+-]?(?:\d*+\.\d++|\d++)(?:[eE][+-]?\d++)?(?![\w:]))"
    rf"|(?P<name>{_NAME})"
    r"|(?P<sign>&&|\|\||[!<>]=|\S)",
    re.DOTALL,
)
_WITH_SCHEME = re.compile(r"<[a-zA-Z][\w+.-]*:(?!.*&&)")
_KEYWORD = re.compile(
    "SELECT|ASK|CONSTRUCT|DESCRIBE|PREFIX|BASE|DISTINCT|REDUCED|AS|FROM|NAMED|WHERE|FILTER|OPTIONAL"
    "|MINUS|UNION|BIND|VALUES|GRAPH|SERVICE|SILENT|NOT|EXISTS|IN|GROUP|ORDER|BY|HAVING|LIMIT|OFFSET"
    "|UNDEF|SEPARATOR|TRUE|FALSE"
)
_BUILT_IN = re.compile(r"\w+\s*\(")  # any other function has a prefix
_TYPE = ("rdf:type", "<http://www.w3.org/1999/02/22-rdf-syntax-ns#type>")
_LITERAL = re.compile(rf"({_STRING})(.*)", re.DOTALL)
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


class Term(NamedTuple):
    """Data sets depart from the standard, as CFQ does with `M0`, so any word is a term."""

    kind: str  # a group of `_TOKEN`, or "bracket"
    word: str  # the same however it is spelt; for a bracket, the opening one
    start: int
    end: int
    inner: tuple["Term", ...] = ()


def _literal(word: str) -> str:
    """Write a literal in double quotes, whichever it has."""
    string, ending = _LITERAL.findall(word)[0]
    quotes = 3 if string[:3] in ('"""', "'''") else 1
    inside = re.sub(r"""\\(["'])|(\\.)""", r"\1\2", string[quotes:-quotes])
    return f'"{inside}"{ending.strip()}'


def _tokens(text: str) -> Iterator[Term]:
    place, opened, after_operand = 0, [""], False
    while found := _TOKEN.search(text, place):
        kind, word, start = str(found.lastgroup), found[0], found.start()
        if kind == "iri" and opened[-1] == "(" and after_operand and not _WITH_SCHEME.match(word):
            kind, word = "sign", "<=" if word.startswith("<=") else "<"  # as in (?a<9&&?a>3)
        elif kind == "number" and opened[-1] == "(" and after_operand and word[0] in "+-":
            kind, word = "sign", word[0]  # as in (?a+1)
        place = start + len(word)
        if word in ("'", '"'):
            raise Unreadable(f"not a query, as a quote is never closed: {text[:200]!r}")
        if kind == "variable":
            word = f"?{word[1:]}"
        elif kind == "literal":
            word = _literal(word)
        elif word in _TYPE:
            kind, word = "name", "a"
        elif kind == "name" and word != "a":
            is_keyword = _KEYWORD.fullmatch(word.upper()) or _BUILT_IN.match(text, start)
            word = word.upper() if is_keyword else word
        if kind != "comment":
            if word in _BRACKETS:
                opened.append(word)
            elif word == _BRACKETS.get(opened[-1]):
                opened.pop()
            after_operand = kind in ("variable", "number", "literal") or word == ")"
            yield Term(kind, word, start, place)


def _terms(text: str) -> tuple[Term, ...]:
    levels: list[list[Term]] = [[]]
    for token in _tokens(text):
        if token.word in _BRACKETS:
            require_within(DEEPEST, len(levels), "brackets inside one another", text)
            levels.append([token])
        elif token.word in _BRACKETS.values():
            if len(levels) == 1 or _BRACKETS[levels[-1][0].word] != token.word:
                raise Unreadable(f"not a query, as its brackets do not match: {text[:200]!r}")
            first, *inner = levels.pop()
            levels[-1].append(Term("bracket", first.word, first.start, token.end, tuple(inner)))
        else:
            levels[-1].append(token)
    if len(levels) > 1:
        raise Unreadable(f"not a query, as a bracket is never closed: {text[:200]!r}")
    return tuple(levels[0])


Terms = Sequence[Term]


class _Part(NamedTuple):
    span: Span
    said: list[Meaning]  # a statement with `;` or `,` says several triples


def _split(terms: Terms, sign: str) -> list[Terms]:
    edges = [-1, *(place for place, term in enumerate(terms) if term.word == sign), len(terms)]
    return [terms[before + 1 : after] for before, after in pairwise(edges)]


def _with_dotted_names(terms: Terms) -> Terms:
    """Data sets end names with a dot, as in `dbr:Apple_Inc.`, where that can end no triple."""
    found: list[Term] = []
    for term, following in zip_longest(terms, terms[1:]):
        if term.word == "." and found and found[-1].kind == "name" and found[-1].end == term.start:
            is_subject = len(found) == 1 or found[-2].word == "."
            if is_subject or (following and following.word in (".", ";", ",")):
                found[-1] = found[-1]._replace(word=f"{found[-1].word}.", end=term.end)
                continue
        found.append(term)
    return found


def _begins(term: Term, element: Terms) -> bool:
    """Tell whether the term begins a new element although no dot precedes it."""
    first, last = element[0].word, element[-1]
    if first not in _STARTS:
        return term.word in _STARTS and (len(element) > 2 or last.word == "[")
    is_whole = last.kind == "bracket" if first in ("FILTER", "BIND") else last.word == "{"
    return is_whole and term.kind != "sign" and term.word != "UNION"


def _is_path(terms: Terms) -> bool:
    return bool(terms) and not any(a.kind != "sign" != b.kind for a, b in pairwise(terms))


def _with_dot(joint: str) -> str:
    return joint if re.fullmatch(r"\s*\.\s+", joint) else " . "


@dataclass(frozen=True)
class _Reader:
    text: str

    def in_order(self, terms: Terms) -> tuple[Span, Meaning]:
        """Read terms that stay as they are, but for the insides of their groups."""
        spans, said, is_table = [], list[str | Meaning](), False
        for term in terms:
            is_table |= term.word == "VALUES"
            if not term.inner:
                said.append((term.word,) if term.kind == "bracket" else term.word)
            else:
                is_group = term.word == "{" and not is_table and term.inner[0].word != "SELECT"
                span, inside = (self._group if is_group else self.in_order)(term.inner)
                spans.append(span)
                said.append((term.word, *inside))
            is_table &= term.word != "{"
        return fixed(self.text, terms[0].start, terms[-1].end, spans), tuple(said)

    def _elements(self, terms: Terms) -> Iterator[Terms]:
        terms = _with_dotted_names(terms)
        statements = _split(terms, ".")
        for statement in statements[:-1] if terms[-1].word == "." else statements:
            if not statement:
                raise Unreadable(f"the query has an empty clause: {self.text[:200]!r}")
            element = [statement[0]]
            for term in statement[1:]:
                if _begins(term, element):
                    yield element
                    element = []
                element.append(term)
            yield element

    def _triples(self, terms: Terms) -> _Part | None:
        """Read a subject with its `;` and `,` lists. Give None if the terms are something else."""
        subject, lists, said = terms[0], [], []
        for verb in filter(None, _split(terms[1:], ";")):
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
        return _Part(fixed(self.text, subject.start, terms[-1].end, [free(self.text, lists)]), said)

    def _element(self, terms: Terms) -> _Part:
        words = [term.word for term in terms]
        if len(terms) > 1 and words == [*["{", "UNION"] * (len(terms) // 2), "{"]:
            spans, sides = zip(*(self.in_order([side]) for side in terms[::2]), strict=True)
            return _Part(free(self.text, spans), [("UNION", bag(sides))])
        has_lists = words[0] not in _STARTS and terms[0].kind not in ("bracket", "sign")
        if has_lists and (";" in words or "," in words) and (found := self._triples(terms)):
            return found
        span, said = self.in_order(terms)
        return _Part(span, [said])

    def _group(self, terms: Terms) -> tuple[Span, Meaning]:
        parts = [(element[0].word, self._element(element)) for element in self._elements(terms)]
        require_within(MOST_CLAUSES, len(parts), "clauses", self.text)
        spans, said = [], [(word, one) for word, part in parts for one in part.said]
        for stays, run in groupby(parts, lambda one: one[0] in (*_BARRIERS, *_JOINED)):
            inner = [part.span for _, part in run]
            spans += inner if stays else [free(self.text, inner, _with_dot)]
        return fixed(self.text, terms[0].start, terms[-1].end, spans), _said(said, self.text)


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
    terms = _terms(text)
    if not any(term.word == "{" for term in terms) or terms[0].word == "{":
        raise Unreadable(f"not a query of the form 'HEAD {{ clause . clause }}': {text[:200]!r}")
    if text.count("?") + text.count("$") > MOST_VARIABLES:
        names = {token.word for token in _tokens(text) if token.kind == "variable"}
        require_within(MOST_VARIABLES, len(names), "variables", text)
    span, said = _Reader(text).in_order(terms)
    return fixed(text, 0, len(text), [span]).layout, said


def plain_parts(text: str) -> tuple[str, list[str]] | None:
    """Give the head and the clauses of a query in CFQ's style."""
    found = text.count("?") <= MOST_VARIABLES and _PLAIN.fullmatch(text)
    if not found or len(clauses := found[2].split(" . ")) > MOST_CLAUSES:
        return None
    return found[1], clauses


@lru_cache(2**14)
def _words(part: str) -> Meaning:
    return _Reader(part).in_order(_terms(part))[1]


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
        return layouts.Fixed([f"{head}{{ ", " }"], [layouts.Free(joints, clauses, joints)])

    def meaning(self, text: str) -> Meaning:
        if not (plain := plain_parts(text)):
            return _read(text)[1]
        head, clauses = plain
        parts = [(clause.partition(" ")[0], _words(clause)) for clause in clauses]
        return (*_words(head), ("{", *_said(parts, text)))

    def find_variables(self, text: str, pattern: str) -> Iterator[Use]:
        if pattern != VARIABLE:
            return super().find_variables(text, pattern)
        if plain_parts(text):
            return (Use(*found.span(), found[0]) for found in re.finditer(pattern, text))
        every = list(_tokens(text))
        names = {t.word for t in every} if any(t.word == "SERVICE" for t in every) else set()
        labelled = ((name, name + end) for name in names for end in _LABELS if name + end in names)
        tied = {name for both in labelled for name in both}
        others = (t for t in every if t.kind == "variable" and t.word not in tied)
        return (Use(t.start, t.end, t.word) for t in others)


SPARQL = Sparql()
