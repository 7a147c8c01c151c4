"""Pairs from one file."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import get_args

from simor_lib.base.errors import InputError
from simor_lib.base.pairs import Pair, Pairs
from simor_lib.base.progress import log
from simor_lib.data import structured
from simor_lib.data.cells import ABSENT, doubt_about, targets_of, text_of
from simor_lib.data.columns import Cells, Lists, Wanted, key
from simor_lib.data.delimited import Row, Table, read_delimited
from simor_lib.data.excel import read_excel
from simor_lib.data.lines import StrPath

READERS: dict[str, Callable[[StrPath, Wanted], Table]] = {
    **dict.fromkeys((".tsv", ".tab", ".txt"), partial(read_delimited, delimiters="\t")),
    ".csv": partial(read_delimited, delimiters=",;\t"),
    **dict.fromkeys((".jsonl", ".ndjson"), structured.read_json_lines),
    ".json": structured.read_json,
    ".parquet": structured.read_parquet,
    ".xlsx": read_excel,
}
FIRST_ROWS = 1000  # that the columns are judged by


def suffix_of(path: StrPath) -> str:
    return Path(Path(path).name.lower().removesuffix(".gz")).suffix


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
    return read_file(path, Wanted(str(source), str(target), lists))


def read_file(path: StrPath, wanted: Wanted, keep_others: bool = False) -> Pairs:
    if suffix_of(path) not in READERS:
        raise InputError(f"{path}: the name must end in one of {', '.join(READERS)}")
    return pairs_in(path, READERS[suffix_of(path)](path, wanted), wanted, keep_others)


def _is_filled(cells: Cells) -> bool:
    return any(map(str.strip, map(str, cells)))


def _is_numbered_by_pandas(head: list[Cells]) -> bool:
    """It heads columns that have no names with 0, 1, …"""
    first, second = ([key(cell) for cell in row] for row in [*head, head[0]][:2])
    return first == [str(n) for n in range(len(first))] and not any(map(str.isdecimal, second))


def _each_pair(
    path: StrPath,
    table: Table,
    keys: list[str],
    names: list[str],
    places: tuple[int, int],
    lists: Lists,
) -> Iterator[tuple[Pair, Cells]]:
    """With its row. `keys` are the header's, if there is one."""
    (source, target), width = places, len(names)
    may_repeat = keys and (table.noun, table.unit) == ("column", "line")
    for number, row in table.rows:
        if may_repeat and key(row[0]) in keys and sorted(map(key, row)) == sorted(keys):
            source, target = ([*map(key, row)].index(keys[p]) for p in places)  # a joined file
            continue
        try:
            if len(row) != width and (len(row) <= max(source, target) or _is_filled(row[width:])):
                separated = f" separated by {table.delimiter!r}" * bool(table.delimiter)
                raise InputError(f"expected {width} fields{separated}, found {len(row)}")
            if table.delimiter and lists == "auto":  # then all is text
                yield Pair(str(row[source]), str(row[target])), row
                continue
            own = text_of(row[source], names[places[0]], lists)
            for text in targets_of(row[target], names[places[1]], lists):
                yield Pair(own, text), row
        except InputError as error:
            raise InputError(f"{path}, {table.unit} {number}: {error}") from None


def pairs_in(path: StrPath, table: Table, wanted: Wanted, keep_others: bool) -> Pairs:
    rows: Iterator[Row] = (row for row in table.rows if _is_filled(row[1]))
    if not (head := list(islice(rows, FIRST_ROWS))):
        raise InputError(f"{path}: holds no pairs")
    (number, first), cells = head[0], [row for _, row in head]
    has_header = table.has_header or _is_numbered_by_pandas(cells)
    try:
        if has_header:
            places = wanted.under(first, cells[1:], table.noun)
        else:
            places = wanted.without_header(cells)
    except InputError as error:
        raise InputError(f"{path}, {table.unit} {number}: {error}") from None
    width, keys = max(len(first), max(places) + 1), list(map(key, first)) if has_header else []
    names = [repr(keys[i]) if any(keys[i : i + 1]) else f"column {i + 1}" for i in range(width)]
    body = table._replace(rows=chain(head[has_header:], rows))
    others = empty = [place for place in range(width) if place not in places]
    kept: dict[int, list[object]] = {place: [] for place in others if keep_others}

    def noting_others() -> Iterator[Pair]:
        nonlocal empty
        for pair, row in _each_pair(path, body, keys, names, places, wanted.lists):
            empty = empty and [p for p in empty if not _is_filled(row[p : p + 1])]
            for place, own in kept.items() if pair.is_whole else ():
                own.append(next((c for c in row[place:][:1] if c is not ABSENT), None))
            yield pair

    if not (pairs := Pairs(noting_others())):
        cause = f": each of its {pairs.dropped} rows has an empty side" if pairs.dropped else ""
        raise InputError(f"{path}: holds no pairs{cause}")
    pairs.others = {names[p].strip("'"): own for p, own in kept.items() if p not in empty}
    pairs.columns = [names[place] for place in places]
    pairs.unread = [names[place] for place in others if place not in empty]
    if pairs.unread:
        read = " and ".join(pairs.columns)
        log.warning("%s: the pairs are %s. Not read: %s", path, read, ", ".join(pairs.unread))
    if wanted.lists == "auto":
        targets = [row[places[1]] for row in cells[has_header:] if places[1] < len(row)]
        doubt = doubt_about(targets, names[places[1]], wanted.has_parts)
        pairs.doubt = doubt and f"{path}: {doubt}"
    return pairs
