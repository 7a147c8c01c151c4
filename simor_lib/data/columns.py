"""Whether a table has a header, and which two of its columns are the source and the target."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from simor_lib.base.errors import InputError

ADVICE = (
    "Name the two columns, or number them from 1, with source= and target=, or with "
    "your_source_column and your_target_column."
)
_EITHER = "text|query|sentence"
_USUAL = {
    "source": re.compile(
        rf"(source|src|question|prompt|input|in|mr|instruction|context|utterance|nl|intent|command"
        rf"|document|article|problem|original|{_EITHER})s?([ _-]?(text|sentence|\d+))?"
    ),
    "target": re.compile(
        rf"(target|tgt|trg|sql|sparql|completion|output|out|ref|reference|answer|response|gold|label"
        rf"|translation|summary|paraphrase|code|snippet|program|equation|solution|parse|action|lf"
        rf"|logical[ _]?form|{_EITHER})s?([ _-]?(text|sentence|query|\d+))?"
    ),
}
_ID = re.compile(r"(.*[ _-])?(id|uid|idx|index)|#|row|unnamed: \d+")
_NAME = re.compile(r"[^\W\d][\w.-]*(?<!\.)( \w+)?")
_LANGUAGE = re.compile(
    "(ar|cs|de|en|es|fi|fr|hi|it|ja|ko|nl|pl|pt|ro|ru|tr|zh)([_-][a-z]{2})?|eng|deu|fra|spa|arabic"
    "|chinese|czech|dutch|english|french|german|hindi|italian|japanese|korean|russian|spanish"
)
_SERIAL = re.compile(r"[a-zA-Z_#-]*\d[\w.:/-]*")

Cells = Sequence[object]
Lists = Literal["auto", "references", "tokens", "text"]  # what a list in a cell is


def key(cell: object) -> str:
    return str(cell).strip().casefold()


def _listed(cells: Cells) -> str:
    return ", ".join(repr(str(cell)[:40]) for cell in cells[:20])


def _is_usual(name: str) -> bool:
    return any(pattern.fullmatch(name) for pattern in _USUAL.values())


def is_source_or_id(name: str) -> bool:
    is_source = _USUAL["source"].fullmatch(name) and not _USUAL["target"].fullmatch(name)
    return bool(is_source or _ID.fullmatch(name))


def _column(rows: Sequence[Cells], place: int) -> list[str]:
    return [key(row[place]) for row in rows if place < len(row)]


def _counts_rows(cells: Sequence[str]) -> bool:
    return all(map(str.isdecimal, cells)) and len(set(cells)) == len(cells)


def _stands_out(first: Cells, rest: Sequence[Cells]) -> bool:
    """Whether a row is of names that nothing below it is like, or uses."""

    def of_names(row: Cells) -> bool:
        return all(_NAME.fullmatch(key(cell)) for cell in row if key(cell))

    below = (" ".join(_column(rest, place)) for place in range(len(first)))
    is_used = any(key(cell) in text.split() for cell, text in zip(first, below, strict=True))
    return of_names(first) and not is_used and 10 * sum(map(of_names, rest)) < len(rest) - 1


@dataclass(frozen=True)
class ColumnSpec:
    """The columns to read, by name or number. The defaults also stand for the other usual names."""

    source: str = "source"
    target: str = "target"
    lists: Lists = "auto"
    has_parts: bool = False  # whether the targets are known to be written as lists or the like
    train_names: tuple[str, ...] = ()  # the names of the two in the training pairs, which go first

    def __post_init__(self) -> None:
        if key(self.source) == key(self.target):
            raise InputError(f"source and target both name the column {self.source!r}")

    @cached_property
    def _sides(self) -> dict[str, str]:
        return {"source": key(self.source), "target": key(self.target)}

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {side: int(n) - 1 for side, n in self._sides.items() if re.fullmatch(r"[1-9]\d?", n)}

    @cached_property
    def _names(self) -> set[str]:
        """Those that the user has chosen."""
        return {n for side, n in self._sides.items() if n != side and side not in self._numbers}

    @property
    def by_number(self) -> bool:
        return len(self._numbers) == len(self._sides)

    def is_header(self, cells: Cells) -> bool:
        """Whether a row surely is one."""
        first, *others = keys = list(map(key, cells)) or [""]
        if self.train_names and set(self.train_names) <= set(keys):
            return True
        if self._names:
            return self._names <= set(keys)
        are_names = all(_NAME.fullmatch(name) or name.isdecimal() for name in others)
        numbers_rows = len(others) > 1 and are_names and (not first or bool(_ID.fullmatch(first)))
        return numbers_rows or len(set(filter(_is_usual, keys))) > 1

    def candidates(self, side: str, keys: Sequence[str]) -> list[int]:
        """The places in a header at which the source, or the target, could be."""
        name = self._sides[side]
        if side in self._numbers:
            return [self._numbers[side]]
        if name in keys or name != side:
            return [place for place, found in enumerate(keys) if found == name]
        return [place for place, found in enumerate(keys) if _USUAL[side].fullmatch(found)]

    def with_header(self, header: Cells, rows: Sequence[Cells], noun: str) -> tuple[int, int]:
        """The two places, by the header and the first rows."""
        keys = list(map(key, header))
        if self.train_names and all(keys.count(name) == 1 for name in self.train_names):
            return keys.index(self.train_names[0]), keys.index(self.train_names[1])
        source, target = self._by_names(header, rows, noun)
        for place, name in zip((target, source), self.train_names, strict=False):
            if keys[place : place + 1] == [name] and not re.fullmatch(_EITHER, name):
                raise InputError(
                    f"the {noun} {name!r} would be on the other side than in training. Give every "
                    f"part the same names. Its {noun}s are {_listed(header)}."
                )
        return source, target

    def _by_names(self, header: Cells, rows: Sequence[Cells], noun: str) -> tuple[int, int]:
        keys = list(map(key, header))
        sources, targets = (self.candidates(side, keys) for side in self._sides)
        if len(found := [(s, t) for s in sources for t in targets if s != t]) == 1:
            return found[0]
        texts = [
            place
            for place, name in enumerate(keys)
            if not _ID.fullmatch(name) and (name or not _counts_rows(_column(rows, place)))
        ]
        if len(texts) == 2 and self._names <= set(keys) and keys[texts[0]] != keys[texts[1]]:
            source, target = texts
            if (source in sources or not sources) and (target in targets or not targets):
                return source, target
        missing = self._sides["target" if sources else "source"]
        several = f"several {noun}s could be meant"
        cause = several if sources and targets else f"expected the {noun} {missing!r}"
        raise InputError(f"{cause}. Its {noun}s are {_listed(header)}. {ADVICE}")

    def without_header(self, rows: Sequence[Cells]) -> tuple[int, int]:
        """The first two places, after any that numbers the rows."""
        first, *rest = rows
        if self._names:
            raise InputError(f"no header names {' and '.join(map(repr, sorted(self._names)))}")
        if self._numbers:
            return self._numbers.get("source", 0), self._numbers.get("target", 1)
        keys, listed = list(map(key, first)), _listed(first)
        is_named = any(_is_usual(name) or name == "id" for name in keys)
        if is_named or all(map(_LANGUAGE.fullmatch, keys)) or _stands_out(first, rest):
            raise InputError(
                f"looks like a header, with the columns {listed}. {ADVICE} Numbers make it a pair."
            )
        leading = _column(rows, 0)
        if len(keys) > 2 and all(map(_SERIAL.fullmatch, leading)):
            counting = ([str(start + i) for i in range(len(rows))] for start in (0, 1))
            if len(keys) == 3 and leading in counting:
                return 1, 2
            raise InputError(f"the first of its columns, {listed}, may be an id. {ADVICE}")
        return 0, 1
