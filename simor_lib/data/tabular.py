"""Pairs from one file's rows."""

from collections.abc import Sequence
from itertools import chain, islice
from typing import get_args

from simor_lib.base.errors import InputError
from simor_lib.base.pairs import Pair, Pairs
from simor_lib.base.progress import log
from simor_lib.data.cells import ABSENT, doubt_about, targets_of, text_of
from simor_lib.data.columns import Cells, ColumnSpec, Lists, key
from simor_lib.data.formats import READERS, RawTable, suffix_of
from simor_lib.data.lines import StrPath

FIRST_ROWS = 1000  # that the columns are judged by


def read_pairs(
    path: StrPath,
    *,
    source: str | int = "source",
    target: str | int = "target",
    lists: Lists = "auto",
) -> Pairs:
    """Read a .tsv, .csv, .jsonl or .json file, gzipped or not, or a .parquet or .xlsx file.

    `source` and `target` name the columns or keys, in any case, or number them from 1. By default
    usual names such as `input` and `output` are found too, and without a header the first two
    columns are taken. A list of targets gives a pair for each, unless `lists` says otherwise. A
    pair with an empty side is left out, and counted in the list's `.dropped`; `.unread` names the
    other columns.
    """
    if lists not in get_args(Lists):
        raise InputError(f"lists must be one of {', '.join(get_args(Lists))}, not {lists!r}")
    return read_file(path, ColumnSpec(str(source), str(target), lists))


def read_file(path: StrPath, spec: ColumnSpec, keep_others: bool = False) -> Pairs:
    if suffix_of(path) not in READERS:
        raise InputError(f"{path}: the name must end in one of {', '.join(READERS)}")
    return pairs_in(path, READERS[suffix_of(path)](path, spec), spec, keep_others)


def _is_filled(cells: Cells) -> bool:
    return any(map(str.strip, map(str, cells)))


def _is_numbered_by_pandas(head: list[Cells]) -> bool:
    """It heads columns that have no names with 0, 1, …"""
    first, second = ([key(cell) for cell in row] for row in [*head, head[0]][:2])
    return first == [str(n) for n in range(len(first))] and not any(map(str.isdecimal, second))


def _pairs_of_row(
    row: Cells, places: Sequence[int], names: list[str], table: RawTable, lists: Lists
) -> list[Pair]:
    (source, target), width = places, len(names)
    if len(row) != width and (len(row) <= max(places) or _is_filled(row[width:])):
        separated = f" separated by {table.delimiter!r}" * bool(table.delimiter)
        raise InputError(f"expected {width} fields{separated}, found {len(row)}")
    if table.delimiter and lists == "auto":  # then all is text
        return [Pair(str(row[source]), str(row[target]))]
    text = text_of(row[source], names[source], lists)
    return [Pair(text, one) for one in targets_of(row[target], names[target], lists)]


def pairs_in(path: StrPath, table: RawTable, spec: ColumnSpec, keep_others: bool) -> Pairs:
    rows = (row for row in table.rows if _is_filled(row[1]))
    if not (head := list(islice(rows, FIRST_ROWS))):
        raise InputError(f"{path}: holds no pairs")
    (number, first), cells = head[0], [row for _, row in head]
    has_header = table.has_header or _is_numbered_by_pandas(cells)
    try:
        if has_header:
            places = spec.with_header(first, cells[1:], table.noun)
        else:
            places = spec.without_header(cells)
    except InputError as error:
        raise InputError(f"{path}, {table.unit} {number}: {error}") from None
    width, keys = max(len(first), max(places) + 1), list(map(key, first)) if has_header else []
    names = [repr(keys[i]) if any(keys[i : i + 1]) else f"column {i + 1}" for i in range(width)]
    pairs, may_repeat = Pairs(), keys and (table.noun, table.unit) == ("column", "line")
    others = empty = [place for place in range(width) if place not in places]
    kept: dict[int, list[object]] = {place: [] for place in others if keep_others}
    current: Sequence[int] = places  # files that were joined may each have their own order
    for number, row in chain(head[has_header:], rows):
        if may_repeat and key(row[0]) in keys and sorted(map(key, row)) == sorted(keys):
            current = [[*map(key, row)].index(keys[place]) for place in places]
            continue
        try:
            found = _pairs_of_row(row, current, names, table, spec.lists)
        except InputError as error:
            raise InputError(f"{path}, {table.unit} {number}: {error}") from None
        empty = empty and [place for place in empty if not _is_filled(row[place : place + 1])]
        for pair in found:
            for place, column in kept.items() if pairs.add(pair) else ():
                column.append(row[place] if place < len(row) and row[place] is not ABSENT else None)
    if not pairs:
        cause = f": each of its {pairs.dropped} rows has an empty side" if pairs.dropped else ""
        raise InputError(f"{path}: holds no pairs{cause}")
    pairs.others = {names[p].strip("'"): column for p, column in kept.items() if p not in empty}
    pairs.columns = [names[place] for place in places]
    pairs.unread = [names[place] for place in others if place not in empty]
    if pairs.unread:
        read = " and ".join(pairs.columns)
        log.warning("%s: the pairs are %s. Not read: %s", path, read, ", ".join(pairs.unread))
    if spec.lists == "auto":
        targets = [row[places[1]] for row in cells[has_header:] if places[1] < len(row)]
        doubt = doubt_about(targets, names[places[1]], spec.has_parts)
        pairs.doubt = doubt and f"{path}: {doubt}"
    return pairs
