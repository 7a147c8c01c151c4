"""`Forms`: a kind of target that two of a user's functions define."""

import random
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

from simor_lib.base.checks import checked
from simor_lib.base.errors import InputError
from simor_lib.base.pairs import Pair
from simor_lib.base.text import tidy
from simor_lib.base.user_code import UserFunction
from simor_lib.targets.forms import Meaning, Text, Unreadable, Ways

UNCOUNTED = 10**9  # stands for the number of forms, which draws do not tell
TRIES = 20  # draws that must all give the target back, for it to have one form


@dataclass(frozen=True, init=False)
class Forms(Text):
    """A kind of target of your own, for `Data(forms=)`.

    `canonical(text)` gives the one text that stands for an answer, or None if it is malformed.
    `draw(text, rng)` gives another way to write a text, by a `random.Random`.
    """

    canonicalize: UserFunction
    draw: UserFunction
    name = "custom"

    @checked
    def __init__(self, *, canonical: Callable[..., Any], draw: Callable[..., Any]) -> None:
        object.__setattr__(self, "canonicalize", UserFunction.of("Forms", canonical, "text"))
        object.__setattr__(self, "draw", UserFunction.of("Forms", draw, "text, rng"))

    def __repr__(self) -> str:
        return f"Forms(canonical={self.canonicalize.id}, draw={self.draw.id})"

    def _canonical(self, text: str) -> str | None:
        return self.canonicalize(text, read=lambda found: None if found is None else _text(found))

    def reads(self, text: str) -> bool:
        return self._canonical(text) is not None

    def canonical(self, text: str) -> str:
        return self._canonical(text) or text

    def meaning(self, text: str) -> Meaning:
        if (canonical := self._canonical(text)) is None:
            raise Unreadable(f"it has no canonical form: {text[:200]!r}")
        return (canonical,)

    def ways(self, pair: Pair) -> Ways:
        size = UNCOUNTED if _has_other_forms(self, pair.target) else 1
        return Ways(size, partial(_nth, self, pair.target))


def _text(answer: Any) -> str:
    if not isinstance(answer, str):
        raise InputError(f"It must give a string, not {answer!r:.80}")
    return tidy(answer)


def _nth(forms: Forms, text: str, rank: int) -> str:
    return forms.draw(text, random.Random(f"{rank} {text}"), read=_text) if rank else text


@lru_cache(2**18)
def _has_other_forms(forms: Forms, text: str) -> bool:
    """Draw until a form differs from the text, and check that it is the same answer."""
    drawn = (_nth(forms, text, rank + 1) for rank in range(TRIES if forms.reads(text) else 0))
    other = next((one for one in drawn if one != text), text)
    if not forms.same("", other, text):
        raise InputError(f"Forms: {text!r:.200} was drawn as {other!r:.200}, another answer")
    return other != text
