"""SPARQL text as terms: tokens, and brackets with the terms inside them.

Data sets depart from the standard, as CFQ does with `M0` and `count(*)`, so any word is a term.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from simor_lib.targets.forms import Unreadable
from simor_lib.targets.layouts import require_within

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


class Term(NamedTuple):
    kind: str  # a group of `_TOKEN`, or "bracket"
    word: str  # the same however it is spelt; for a bracket, the opening one
    start: int
    end: int
    inner: tuple["Term", ...] = ()


def _literal(word: str) -> str:
    """In double quotes, whichever it has."""
    string, ending = _LITERAL.findall(word)[0]
    quotes = 3 if string[:3] in ('"""', "'''") else 1
    inside = re.sub(r"""\\(["'])|(\\.)""", r"\1\2", string[quotes:-quotes])
    return f'"{inside}"{ending.strip()}'


def tokens(text: str) -> Iterator[Term]:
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


def terms(text: str) -> tuple[Term, ...]:
    levels: list[list[Term]] = [[]]
    for token in tokens(text):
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
