"""Any target with parts in free order: a query, a logical form, a list, a set."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from simor_lib.sparql import MOST_CLAUSES, QUOTED, require_within

NESTING = {"(": ")", "[": "]", "{": "}"}


class Parsed(NamedTuple):
    head: str  # up to the first clause, spaces included
    clauses: tuple[str, ...]
    joint: str  # the separator, with its spaces
    tail: str

    def __str__(self) -> str:
        return self.head + self.joint.join(self.clauses) + self.tail


def _token(text: str) -> str:
    """A dot or a word also occurs inside names, so it counts only between spaces."""
    if text.isspace():
        return " "
    alone = re.search(r"[\w.]", text)
    return rf"(?<!\S){re.escape(text)}(?!\S)" if alone else re.escape(text)


@dataclass(frozen=True)
class Syntax:
    separator: str
    brackets: tuple[str, ...]  # the opening and the closing one; or none, for the whole target

    @cached_property
    def _marks(self) -> re.Pattern[str]:
        own = map(_token, [*self.brackets, self.separator])
        return re.compile("|".join([*own, QUOTED, r"[()\[\]{}]"]))

    def _scan(self, text: str) -> Iterator[re.Match[str]]:
        """The opening bracket, the separators that nothing else encloses, and the closing one."""
        nesting = NESTING | dict(zip(self.brackets[:1], self.brackets[1:], strict=True))
        inside, awaited = not self.brackets, list[str]()
        for mark in self._marks.finditer(text):
            if not inside:
                if inside := mark[0] == self.brackets[0]:
                    yield mark
            elif awaited and mark[0] == awaited[-1]:
                awaited.pop()
            elif not awaited and mark[0] in (self.separator, *self.brackets[1:]):
                yield mark
                if mark[0] != self.separator:
                    return
            elif mark[0] in nesting:
                awaited.append(nesting[mark[0]])

    def parse(self, text: str) -> Parsed:
        """Of text with single spaces. Without the brackets it is all head, and has one order."""
        marks, start, end = list(self._scan(text)), 0, len(text)
        if self.brackets:
            if len(marks) < 2 or marks[-1][0] != self.brackets[1]:
                return Parsed(text, (), "", "")
            start, end, marks = marks[0].end(), marks[-1].start(), marks[1:-1]
        edges = zip(
            [start, *(m.end() for m in marks)], [*(m.start() for m in marks), end], strict=True
        )
        spans = []
        for left, right in edges:
            if clause := text[left:right].strip():
                first = text.index(clause, left)
                spans.append((first, first + len(clause)))
        if not spans:
            return Parsed(text, (), "", "")
        require_within(MOST_CLAUSES, len(spans), "clauses", text)
        joint = text[spans[0][1] : spans[1][0]] if len(spans) > 1 else ""
        clauses = tuple(text[left:right] for left, right in spans)
        return Parsed(text[: spans[0][0]], clauses, joint, text[spans[-1][1] :])
