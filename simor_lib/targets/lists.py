"""Targets that list their parts in free order: lists, conjunctions and sets of triples."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator

from simor_lib.base.text import QUOTED
from simor_lib.targets.forms import Meaning, Text, Unreadable, bag
from simor_lib.targets.layouts import MOST_CLAUSES, Layout, Span, fixed, free, require_within

NESTING = {"(": ")", "[": "]", "{": "}", "（": "）", "「": "」"}  # noqa: RUF001
CONJUNCTIONS = ("AND", "&&", "&", "∧")
_BRACKET = "|".join(map(re.escape, [*NESTING, *NESTING.values()]))
# Beside one of these, a conjunction may not join the two things that it stands between.
_BINDS_OTHERWISE = re.compile(
    r"\b(X?OR|BETWEEN|CASE|SELECT|WHERE|HAVING|LIMIT|(ORDER|GROUP) BY|LAMBDA|EXISTS|FORALL)\b"
    r"|[|;∨→↔λ∃∀]|[-=]>|:-",  # noqa: RUF001
    re.IGNORECASE,
)
_THOUSANDS = re.compile(r"(?<=\d),\d{3}(?!\d)")
# These match text whose brackets' insides are blanked.
_PREFIX_PART = re.compile(
    r"\s*+(?:(?:(?:lambda|exists|forall|all)\b|[λ∃∀\\])[\w\s]++\.|(?P<noun>[^;]++);(?=\s*\S))",
    re.IGNORECASE,
)
_NAME = r"(?:[\w$?]++(?:\s?[._:'-]\s?[\w$?]++)*+)"
_ATOM = re.compile(
    rf"(?:(?:NOT\b|not\b|[*¬~!-])\s*)?(?:{_NAME}?\s?\(_*\)|{_NAME}(?:\s?[!<>]?=\s?{_NAME})?)"
)
_TOKEN = re.compile(rf"{QUOTED}|\w+|\S")


def _separator(text: str) -> str:
    if not text:
        raise ValueError("give the text between two clauses")
    return text.strip() or ("\n" if "\n" in text else " ")


def bracket_pair(text: str) -> tuple[str, ...]:
    return tuple(text.split() if " " in text.strip() else text.strip())


def _brackets(value: Any) -> str:
    text = str(value) if value in ([], {}) else value  # as YAML reads them without quotes
    if not isinstance(text, str) or len(bracket_pair(text)) not in (0, 2):
        raise ValueError("expected two characters, two words, or an empty string")
    return text


Separator = Annotated[str, AfterValidator(_separator)]
Brackets = Annotated[str, BeforeValidator(_brackets)]


def _token(text: str) -> str:
    """A dot or a word also occurs inside names, so it counts only between spaces."""
    if text == " ":
        return r"[ \n]"
    alone = re.search(r"[\w.]", text)
    return rf"(?<!\S){re.escape(text)}(?!\S)" if alone else re.escape(text)


def _outermost(text: str) -> str:
    """Blank with _ all that is in quotes or inside brackets. The text keeps its length."""
    plain = re.sub(QUOTED, lambda found: "_" * len(found[0]), text)
    pieces, awaited, start = [], list[str](), 0
    for mark in re.finditer(_BRACKET, plain):
        if mark[0] in NESTING:
            if not awaited:
                pieces.append(plain[start : (start := mark.end())])
            awaited.append(NESTING[mark[0]])
        elif not awaited or awaited.pop() != mark[0]:
            raise Unreadable(f"its brackets do not match: {text[:200]!r}")
        elif not awaited:
            pieces.append("_" * (mark.start() - start))
            start = mark.start()
    if awaited:
        raise Unreadable(f"a bracket is never closed: {text[:200]!r}")
    return "".join([*pieces, plain[start:]])


def _items_between(text: str, start: int, end: int, marks: list[re.Match[str]]) -> list[Span]:
    """Find what the marks separate, without the spaces around it. Empty places are left out."""
    lefts, rights = [start, *(m.end() for m in marks)], [*(m.start() for m in marks), end]
    spans = []
    for left, right in zip(lefts, rights, strict=True):
        if item := text[left:right].strip():
            first = text.index(item, left)
            spans.append(Span(first, first + len(item), item))
    return spans


@dataclass(frozen=True)
class Items(Text):
    """Only the outermost items move, and a repeated one counts."""

    separator: str
    brackets: tuple[str, ...]  # the opening and the closing one; or none, for the whole target
    name = "list"

    @cached_property
    def _marks(self) -> re.Pattern[str]:
        signs = map(_token, [*self.brackets, self.separator])
        return re.compile("|".join([*signs, QUOTED, _BRACKET]))

    def _scan(self, text: str) -> Iterator[re.Match[str]]:
        """Yield the opening bracket, the separators that nothing encloses, and the closing one."""
        nesting = NESTING | dict(zip(self.brackets[:1], self.brackets[1:], strict=True))
        inside, awaited, spaced = not self.brackets, list[str](), ", " in text
        separators = (" ", "\n") if self.separator == " " else (self.separator,)
        for mark in self._marks.finditer(text):
            if not inside:
                if inside := mark[0] == self.brackets[0]:
                    yield mark
            elif awaited and mark[0] == awaited[-1]:
                awaited.pop()
            elif not awaited and mark[0] in separators:
                if not (spaced and _THOUSANDS.match(text, mark.start())):
                    yield mark
            elif not awaited and mark[0] in self.brackets[1:]:
                yield mark
                return
            elif mark[0] in nesting:
                awaited.append(nesting[mark[0]])

    def spans(self, text: str) -> list[Span]:
        marks, start, end = list(self._scan(text)), 0, len(text)
        if self.brackets:
            if len(marks) < 2 or marks[-1][0] != self.brackets[1]:
                raise Unreadable(f"not a list in {' '.join(self.brackets)}: {text[:200]!r}")
            start, end, marks = marks[0].end(), marks[-1].start(), marks[1:-1]
        joins_conditions = self.separator.upper() in CONJUNCTIONS
        if joins_conditions and _BINDS_OTHERWISE.search(_outermost(text[start:end])):
            raise Unreadable(f"more than {self.separator} joins its parts: {text[:200]!r}")
        items = _items_between(text, start, end, marks)
        inner = [m for m in marks if items and items[0].end <= m.start() < items[-1].start]
        if self.separator.strip() and len(inner) >= max(len(items), 1):
            raise Unreadable(f"the list has an empty item: {text[:200]!r}")
        return items

    def layout(self, text: str) -> Layout:
        items = self.spans(text)
        return fixed(text, 0, len(text), [free(text, items)] if items else []).layout

    def meaning(self, text: str) -> Meaning:
        if not (items := self.spans(text)):
            return (text.strip(),)
        require_within(MOST_CLAUSES, len(items), "clauses", text)
        members = bag((text[one.start : one.end],) for one in items)
        return (text[: items[0].start].strip(), members, text[items[-1].end :].strip())


@dataclass(frozen=True)
class Logic(Text):
    """A logical form, as in COGS, has a prefix of binders and definite nouns, then a conjunction.

    Only the conjuncts move. An answer may also have its definite nouns in another order.
    """

    conjunction: str = "AND"
    name = "logic"

    def _parts(self, text: str) -> tuple[list[re.Match[str]], list[Span]]:
        outline, prefix, start = _outermost(text), [], 0
        while found := _PREFIX_PART.match(outline, start):
            prefix.append(found)
            start = found.end()
        word = self.conjunction
        joint = re.compile(rf"\b{word}\b" if word.isalpha() else re.escape(word))
        end = len(outline.rstrip(" .;"))
        marks = list(joint.finditer(outline, start, end))
        conjuncts = _items_between(text, start, end, marks)
        are_atoms = all(_ATOM.fullmatch(outline, one.start, one.end) for one in conjuncts)
        if not are_atoms or len(conjuncts) != len(marks) + 1:
            raise Unreadable(f"not a conjunction of predicates: {text[:200]!r}")
        return prefix, conjuncts

    def layout(self, text: str) -> Layout:
        return fixed(text, 0, len(text), [free(text, self._parts(text)[1])]).layout

    def meaning(self, text: str) -> Meaning:
        prefix, conjuncts = self._parts(text)
        parts = [tuple(_TOKEN.findall(text[found.start() : found.end()])) for found in prefix]
        only_nouns = all(one["noun"] and _ATOM.fullmatch(one["noun"].strip()) for one in prefix)
        body = bag(tuple(_TOKEN.findall(text[one.start : one.end])) for one in conjuncts)
        return (bag(parts) if only_nouns else tuple(parts), body, text[conjuncts[-1].end :].strip())


@dataclass(frozen=True)
class TripleSet(Text):
    """Each three words are a triple. Neither the triples' order nor their repeats matter."""

    name = "triples"

    def _triples(self, text: str) -> list[re.Match[str]]:
        if len(text.split()) % 3:
            raise Unreadable(f"its words do not come in threes: {text[:200]!r}")
        return list(re.finditer(r"\S+\s+\S+\s+\S+", text))

    def layout(self, text: str) -> Layout:
        triples = [Span(*found.span(), found[0]) for found in self._triples(text)]
        return fixed(text, 0, len(text), [free(text, triples)] if triples else []).layout

    def meaning(self, text: str) -> Meaning:
        return tuple(sorted({" ".join(found[0].split()) for found in self._triples(text)}))
