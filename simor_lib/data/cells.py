"""The text that a table's cell stands for."""

import ast
import json
import re
from collections.abc import Sequence
from math import isnan
from numbers import Number
from typing import Any, NamedTuple, TypeGuard

from simor_lib.base.errors import InputError
from simor_lib.data.columns import Lists

_HALF_CHARACTER = re.compile("[\ud800-\udfff]")  # JSON can spell one, but no file can hold it
_SEVERAL = re.compile(r"\b(target|ref|reference|answer|translation|paraphrase)s\b")
_STRING = r"""(?:'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+")"""
_WRITTEN_LIST = re.compile(rf"\[{_STRING}(?:,?\s+{_STRING}|,{_STRING})*+\]")  # NumPy has no commas
_SETTING = "Set lists, or your_lists, to 'references' if each item is a right target, or to"


class Numeral(str):
    """A number of a JSON file, as it was written."""


class Unreadable(NamedTuple):
    """Stands for a cell whose text is not known. It is an error only in a column that is read."""

    cause: str  # with {} for the column's name


ABSENT = Unreadable("expected the key {} once")  # or there twice


def _as_json(value: Any) -> str:
    """An object is a dictionary, or a tuple of its items."""
    if isinstance(value, tuple | dict):
        items = value.items() if isinstance(value, dict) else value
        members = (f"{_as_json(str(name))}: {_as_json(member)}" for name, member in items)
        return f"{{{', '.join(members)}}}"
    if isinstance(value, list):
        return f"[{', '.join(map(_as_json, value))}]"
    if isinstance(value, Numeral):
        return value
    return json.dumps(value, ensure_ascii=False, default=str)


def text_of(cell: object, name: str, lists: Lists = "auto") -> str:
    if isinstance(cell, Unreadable):
        raise InputError(cell.cause.replace("{}", name))
    if isinstance(cell, tuple | dict) or (isinstance(cell, list) and lists == "text"):
        cell = _as_json(cell)
    if isinstance(cell, str):
        if not cell.isascii() and _HALF_CHARACTER.search(cell):
            raise InputError(f"the value of {name} holds half of a \\u escape pair")
        return str(cell)
    if cell is None or (isinstance(cell, float) and isnan(cell)):
        return ""
    if isinstance(cell, Number):
        return str(cell).lower()  # which is also how JSON spells a truth value
    if isinstance(cell, set | frozenset):
        return f"{{{', '.join(sorted(text_of(item, name) for item in cell))}}}" * bool(cell)
    if isinstance(cell, list) and lists == "tokens":
        return " ".join(text_of(item, name) for item in cell)
    raise InputError(f"the value of {name} must be text or a number, not {cell!r:.80}")


def _is_written_list(cell: object) -> TypeGuard[str]:
    return isinstance(cell, str) and bool(_WRITTEN_LIST.fullmatch(cell))


def targets_of(cell: object, name: str, lists: Lists) -> list[str]:
    if lists in ("references", "tokens") and _is_written_list(cell):
        cell = list(map(ast.literal_eval, re.findall(_STRING, cell)))
    if isinstance(cell, list) and lists in ("auto", "references"):
        return [text_of(item, name) for item in cell or [""]]
    return [text_of(cell, name, lists)]


def _is_json(text: str) -> bool:
    try:
        return bool(json.loads(text))
    except ValueError:
        return False


def doubt_about(cells: Sequence[object], name: str, has_parts: bool) -> str:
    """Why a column's first cells may be something else than `auto` takes them for; or nothing."""
    is_plural = bool(_SEVERAL.search(name))
    written = list(filter(_is_written_list, cells))
    is_one_target = not is_plural and (has_parts or all(map(_is_json, written)))
    if len(written) > len(cells) / 2 and not is_one_target:
        return (
            f"{name} holds lists that were saved as text, such as {written[0]:.80}. {_SETTING} "
            "'tokens' if they are one target's words, or to 'text' to learn them as written."
        )
    several = [cell for cell in cells if isinstance(cell, list) and len(cell) > 1]
    words = [len(str(item).split()) == 1 for cell in several for item in cell]
    if len(several) > len(cells) / 2 and sum(words) > 0.9 * len(words) and not is_plural:
        return (
            f"{name} holds lists of single words, such as {several[0]!r:.80}. {_SETTING} 'tokens' "
            "if they are one target's words, or to 'text' if each list is one target."
        )
    return ""
