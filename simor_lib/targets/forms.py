"""How a kind of target can be written, and which texts are the same answer.

Training, scoring and the list of errors all ask one instance, so they cannot disagree.
"""

import random
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import NamedTuple

from simor_lib.base.errors import InputError
from simor_lib.base.pairs import Pair
from simor_lib.base.text import QUOTED
from simor_lib.targets import layouts
from simor_lib.targets.layouts import Arrange, Layout

# What a text says: tokens, tuples for what is in order, and sets for what is not.
Meaning = tuple["str | Meaning | frozenset[Meaning]", ...]
_LITERAL = re.compile(rf"{QUOTED}|<\w+:[^<>\s]*>")


def bag(members: Iterable[Meaning]) -> frozenset[Meaning]:
    """Make a set in which repeats count."""
    return frozenset((*member, f"×{count}") for member, count in Counter(members).items())


class Unreadable(InputError):
    """A text is not of its kind. It has one form, and only the same text matches it."""


class Ways(NamedTuple):
    size: int
    nth: Callable[[int], str]  # form 0 is the target itself

    def choice(self, seed: str) -> str:
        return self.nth(random.Random(seed).randrange(self.size))


class Use(NamedTuple):
    start: int
    end: int
    name: str  # of the variable that a text has there


@dataclass(frozen=True)
class Text:
    """A plain text has one form. Each other kind is a subclass, whose repr goes into runs' ids."""

    name = "text"

    @property
    def has_parts(self) -> bool:
        return type(self).layout is not Text.layout

    def layout(self, text: str) -> Layout:
        """Find what may move. Raises `Unreadable`, or `InputError` past a limit."""
        return text

    def meaning(self, text: str) -> Meaning:
        """It is equal for all of a text's forms, and may allow for rewrites that we do not make."""
        return (text,)

    def admits(self, output: str, target: str) -> bool:
        """Tell whether an output that can be read is as well-formed as its target."""
        return True

    def find_variables(self, text: str, pattern: str) -> Iterator[Use]:
        """Find the pattern's matches outside literals."""
        literals = _LITERAL.finditer(text)
        literal = next(literals, None)
        for found in re.finditer(pattern, text):
            while literal and literal.end() <= found.start():
                literal = next(literals, None)
            if found[0] and not (literal and literal.start() < found.start()):
                yield Use(*found.span(), found[0])

    def reads(self, text: str) -> bool:
        try:
            self.layout(text)
        except Unreadable:
            return False
        return True

    def _layout_or_text(self, text: str) -> Layout:
        with suppress(Unreadable):
            return self.layout(text)
        return text

    def ways(self, pair: Pair) -> Ways:
        layout = self._layout_or_text(pair.target)
        return Ways(layouts.size(layout), partial(layouts.nth, layout))

    def parts(self, text: str) -> list[str]:
        return layouts.free_parts(self._layout_or_text(text))

    def arranged(self, text: str, arrange: Arrange) -> str:
        return layouts.arranged(self._layout_or_text(text), arrange)

    def canonical(self, text: str) -> str:
        with suppress(InputError):
            return layouts.canonical(self.layout(text))
        return text

    def same(self, source: str, output: str, target: str) -> bool:
        if output == target:
            return True
        wanted = known_meaning(self, target)
        is_equal = wanted is not None and known_meaning(self, output) == wanted
        return is_equal and self.admits(output, target)


@lru_cache(2**12)
def known_meaning(forms: Text, text: str) -> Meaning | None:
    """Give None for a text that is not of the kind, or is past a limit."""
    with suppress(InputError):
        return forms.meaning(text)
    return None
