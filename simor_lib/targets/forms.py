"""`Forms`: how a kind of target can be written, and which texts are the same answer.

Training, scoring and the list of errors all ask one instance, so they cannot disagree.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import NamedTuple, Protocol

from simor_lib.base.errors import InputError
from simor_lib.base.pairs import Pair
from simor_lib.base.text import QUOTED
from simor_lib.targets import layouts
from simor_lib.targets.layouts import Layout, Meaning

_LITERAL = re.compile(rf"{QUOTED}|<\w+:[^<>\s]*>")


class Unreadable(InputError):
    """A text is not of its kind. It has one form, and only the same text matches it."""


class Ways(NamedTuple):
    size: int
    nth: Callable[[int], str]  # form 0 is the target itself


class Use(NamedTuple):
    """Of a variable, in a text."""

    start: int
    end: int
    name: str


class Forms(Protocol):
    def __hash__(self) -> int: ...

    @property
    def name(self) -> str: ...

    def reads(self, text: str) -> bool: ...

    def ways(self, pair: Pair) -> Ways: ...

    def canonical(self, text: str) -> str: ...

    def same(self, source: str, output: str, target: str) -> bool: ...


@dataclass(frozen=True)
class Text:
    """A target with one form. Each other kind overrides `layout` and `meaning`."""

    name = "text"

    def layout(self, text: str) -> Layout:
        """What may move. Raises `Unreadable`, or `InputError` past a limit."""
        return text

    def meaning(self, text: str) -> Meaning:
        """Equal for all of a text's forms. It may allow for rewrites that we do not make."""
        return (text,)

    def admits(self, output: str, target: str) -> bool:
        """Whether an output that can be read is as well-formed as its target."""
        return True

    def uses(self, text: str, pattern: str) -> Iterator[Use]:
        """Where the pattern finds a variable, outside literals."""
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

    def arranged(self, text: str, arrange: Callable[[list[str]], list[int]]) -> str:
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


@dataclass(frozen=True)
class Widened:
    """Forms that add to those of some kind, and read a text as it does."""

    kind: Text

    @property
    def name(self) -> str:
        return self.kind.name

    def reads(self, text: str) -> bool:
        return self.kind.reads(text)

    def canonical(self, text: str) -> str:
        return self.kind.canonical(text)


@lru_cache(2**12)
def known_meaning(forms: Text, text: str) -> Meaning | None:
    """None for a text that is not of the kind, or is past a limit."""
    with suppress(InputError):
        return forms.meaning(text)
    return None
