"""A file of another system's outputs, matched with the test sources."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

from simor_lib.base.errors import InputError
from simor_lib.base.progress import log
from simor_lib.base.text import tidy
from simor_lib.data.cells import ABSENT
from simor_lib.data.columns import is_source_or_id, key
from simor_lib.data.dataset import Data
from simor_lib.data.formats import json_lines, suffix_of
from simor_lib.data.lines import read_lines

# The keys of a line of JSON: surely the model's; perhaps the model's; perhaps the right answer.
PREDICTED = {"prediction", "pred", "hypothesis", "generated", "generated_text"}
WRITTEN = {"output", "completion", "response", "text", "target"}
GOLD = {"target", "reference", "references", "gold", "label"}
ESCAPES = {"\\": "\\\\", "\n": "\\n", "\t": "\\t"}
_MEANT = {escape: character for character, escape in ESCAPES.items()}


def is_escaped(data: Data) -> bool:
    """Only data with line breaks is, so that other data keeps its backslashes."""
    held_out = (texts for s in data.splits.values() for texts in (s.sources, *s.references))
    return any("\n" in text for texts in chain(data.train, held_out) for text in texts)


def _output_key(keys: set[str], path: Path) -> str:
    """A file may hold the right answers too, and those must never be scored as the outputs."""
    left = {name for name in keys if not is_source_or_id(name)} - {"targets"}
    found = left & PREDICTED or (left - GOLD if len(left) > 1 else left)
    if len(found) != 1 or not found <= PREDICTED | WRITTEN:
        raise InputError(
            f"{path}: it is not clear which of the keys {', '.join(sorted(keys))} holds the "
            "model's output. Name that one `prediction`."
        )
    return found.pop()


def _from_json(path: Path) -> Iterator[tuple[str, str | None]]:
    """Each output, and its source if the line names one."""
    lines = dict(json_lines(path))
    objects = {n: {key(k): v for k, v in one} for n, one in lines.items() if isinstance(one, tuple)}
    name = _output_key(set().union(*objects.values()), path) if objects else ""
    for number, value in lines.items():
        fields = objects.get(number, {name: value})
        if not isinstance(output := fields.get(name, ABSENT), str | None):
            where = f", under {name}" * bool(name)
            raise InputError(f"{path}, line {number}: expected a string{where}")
        source = fields.get("source")
        yield output or "", tidy(source) if isinstance(source, str) else None


def names_sources(path: Path) -> bool:
    return all(source for _, source in _lines(path, escaped=False))


def _lines(path: Path, escaped: bool) -> list[tuple[str, str | None]]:
    if suffix_of(path) in (".jsonl", ".ndjson"):
        return list(_from_json(path))
    lines: Iterable[str] = read_lines(path)
    if escaped:
        lines = (re.sub(r"\\[\\nt]", lambda found: _MEANT[found[0]], line) for line in lines)
    return [(line, None) for line in lines]


def _line_orders(data: Data) -> list[list[str | None]]:
    """The source of each line: in the export's test.src, or in the user's own test file."""
    orders: list[list[str | None]] = [[*data.splits["test"].sources]]
    if rows := data.parts.get("test"):
        whole: list[str | None] = [pair.source for pair in rows]
        for place in rows.gaps:
            whole.insert(place, None)
        orders += [whole, [pair.source for pair in rows]]
    return orders


def read_outputs(path: Path, data: Data) -> list[str]:
    """One for each test source. A source that has several lines counts once, with the first."""
    lines, orders = _lines(path, is_escaped(data)), _line_orders(data)
    by_length = {len(order): order for order in reversed(orders)}
    while len(lines) not in by_length and lines and not lines[-1][0].strip():
        lines.pop()
    if len(lines) not in by_length:
        rows = f", or for each of your test file's {len(orders[1])} rows" if orders[1:] else ""
        raise InputError(
            f"{path} has {len(lines)} lines for {len(orders[0])} test sources. It needs one "
            f"output for each line of the test.src that `simor export` writes{rows}."
        )
    found: dict[str | None, list[str]] = {}
    for (output, named), source in zip(lines, by_length[len(lines)], strict=True):
        found.setdefault(named or source, []).append(output)
    if missing := [source for source in orders[0] if source not in found]:
        raise InputError(f"{path}: none of its lines has the test source {missing[0]!r:.200}")
    if differing := sum(len(set(found[source])) > 1 for source in orders[0]):
        log.warning("%s: %s sources have differing outputs; the first is scored", path, differing)
    return [found[source][0] for source in orders[0]]
