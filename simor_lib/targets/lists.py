"""Targets that list items in free order, with any separator and brackets."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from simor_lib.base.text import QUOTED
from simor_lib.targets.forms import Text, Unreadable
from simor_lib.targets.layouts import Layout, Meaning, Span, fixed, free, meaning_of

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


def _token(text: str) -> str:
    """A dot or a word also occurs inside names, so it counts only between spaces."""
    if text == " ":
        return r"[ \n]"
    alone = re.search(r"[\w.]", text)
    return rf"(?<!\S){re.escape(text)}(?!\S)" if alone else re.escape(text)


def outermost(text: str) -> str:
    """The text at its own length, with all that is in quotes or inside brackets blanked by _."""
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


def items_between(text: str, start: int, end: int, marks: list[re.Match[str]]) -> list[Span]:
    """What the marks separate, without the spaces around it. Empty places are left out."""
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
        own = map(_token, [*self.brackets, self.separator])
        return re.compile("|".join([*own, QUOTED, _BRACKET]))

    def _scan(self, text: str) -> Iterator[re.Match[str]]:
        """The opening bracket, the separators that nothing else encloses, and the closing one."""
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
        if joins_conditions and _BINDS_OTHERWISE.search(outermost(text[start:end])):
            raise Unreadable(f"more than {self.separator} joins its parts: {text[:200]!r}")
        items = items_between(text, start, end, marks)
        inner = [m for m in marks if items and items[0].end <= m.start() < items[-1].start]
        if self.separator.strip() and len(inner) >= max(len(items), 1):
            raise Unreadable(f"the list has an empty item: {text[:200]!r}")
        return items

    def layout(self, text: str) -> Layout:
        items = self.spans(text)
        return fixed(text, 0, len(text), [free(text, items)] if items else []).layout

    def meaning(self, text: str) -> Meaning:
        return meaning_of(self.layout(text), lambda part: [part.strip()])
