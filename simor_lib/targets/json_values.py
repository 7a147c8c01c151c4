"""JSON, in which an object's members may stand in any order. An array keeps its order."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from simor_lib.targets.forms import Meaning, Text, Unreadable
from simor_lib.targets.layouts import Layout, Span, fixed, free, require_within

DEEPEST = 32
_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*+"|[\[\]{}]|[^\s"\[\]{},:]++')


def _meaning(value: Any) -> Meaning:
    if isinstance(value, tuple):  # an object's members
        if len({key for key, _ in value}) < len(value):
            raise ValueError("it has a key twice")
        return (frozenset((json.dumps(key), _meaning(item)) for key, item in value),)
    if isinstance(value, list):
        return ("[", *map(_meaning, value))
    return (json.dumps(value, allow_nan=False),)


def _span(text: str, first: re.Match[str], rest: Iterator[re.Match[str]], depth: int = 1) -> Span:
    """Read the value that begins with this token, in a text that is known to be JSON."""
    if first[0] not in ("{", "["):
        return Span(*first.span(), first[0])
    require_within(DEEPEST, depth, "brackets inside one another", text)
    inner = []
    while (token := next(rest))[0] not in ("}", "]"):
        inner.append(_span(text, token, rest, depth + 1))
    if first[0] == "{" and inner:
        members = zip(inner[::2], inner[1::2], strict=True)
        inner = [free(text, [fixed(text, key.start, item.end, [item]) for key, item in members])]
    return fixed(text, first.start(), token.end(), inner)


@dataclass(frozen=True)
class Json(Text):
    name = "json"

    def layout(self, text: str) -> Layout:
        self.meaning(text)
        tokens = _TOKEN.finditer(text)
        return fixed(text, 0, len(text), [_span(text, next(tokens), tokens)]).layout

    def meaning(self, text: str) -> Meaning:
        try:
            return _meaning(json.loads(text, object_pairs_hook=tuple))
        except (ValueError, RecursionError) as error:
            raise Unreadable(f"not JSON ({error}): {text[:200]!r}") from None
