"""Pairs from one file: TSV, CSV or JSON Lines."""

import csv
import json
import re
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

from simor_lib.data.lines import StrPath, read_lines
from simor_lib.data.pairs import Pair, Pairs
from simor_lib.errors import InputError

Names = tuple[str, str]
Row = tuple[int, list[str]]  # its line number and its fields

DELIMITERS = {".tsv": "\t", ".tab": "\t", ".txt": "\t", ".csv": ",;\t"}
JSON_LINES = (".jsonl", ".ndjson", ".json")
HEAD_LINES = 20  # a header is looked for this far down, under a title
DEFAULT_NAMES = ("source", "target")
_HALF_CHARACTER = re.compile("[\ud800-\udfff]")  # JSON can spell one, but no file can hold it


def read_pairs(path: StrPath, *, source: str = "source", target: str = "target") -> Pairs:
    """Read a .tsv, .csv or .jsonl file, gzipped or not, as a list of pairs.

    `source` and `target` name the columns or keys, in any case. Without a header, the first two
    columns are taken. A pair with an empty side is left out, and counted in the list's `.dropped`.
    """
    suffix = Path(Path(path).name.lower().removesuffix(".gz")).suffix
    names = (_key(source), _key(target))
    if names[0] == names[1]:
        raise InputError(f"source and target both name the column {source!r}")
    if suffix in JSON_LINES:
        pairs = Pairs(_json_pairs(path, names))
    elif suffix in DELIMITERS:
        pairs = Pairs(_table_pairs(path, names, DELIMITERS[suffix]))
    else:
        raise InputError(f"{path}: the name must end in .tsv, .csv or .jsonl, with or without .gz")
    if not pairs:
        cause = f": each of its {pairs.dropped} rows has an empty side" if pairs.dropped else ""
        raise InputError(f"{path}: holds no pairs{cause}")
    return pairs


def _key(name: str) -> str:
    return name.strip().casefold()


def _json_pairs(path: StrPath, names: Names) -> Iterator[Pair]:
    for number, line in enumerate(read_lines(path), start=1):
        if not line.strip():
            continue
        where = f"{path}, line {number}"
        try:
            item = json.loads(line, object_pairs_hook=tuple)
        except (ValueError, RecursionError) as error:
            cause = getattr(error, "msg", error)
            raise InputError(f"{where}: expected one JSON object a line ({cause})") from None
        if not isinstance(item, tuple):
            raise InputError(f"{where}: expected one JSON object a line")
        sides = []
        for name in names:
            values = [value for key, value in item if _key(key) == name]
            if len(values) != 1:
                raise InputError(f"{where}: expected the key {name!r} once, found {len(values)}")
            if not isinstance(values[0], str | None):
                raise InputError(f"{where}: the value of {name!r} must be a string")
            if _HALF_CHARACTER.search(values[0] or ""):
                raise InputError(f"{where}: the value of {name!r} holds half of a \\u escape pair")
            sides.append(values[0] or "")
        yield Pair(*sides)


def _split_plainly(line: str, delimiter: str) -> list[str]:
    return [_key(field).strip('"') for field in line.split(delimiter)]


def _find_header(head: list[str], names: Names, delimiters: str) -> tuple[int, str] | None:
    """The header's place among the first lines, and the delimiter that it uses."""
    for place, line in enumerate(head):
        for delimiter in delimiters:
            if set(names) <= set(_split_plainly(line, delimiter)):
                return place, delimiter
    return None


def _only_delimiter(path: StrPath, head: list[str], delimiters: str) -> str:
    """Without a header to tell: the one delimiter that each of the first rows has."""
    rows = re.sub(r'"[^"]*("|\Z)', "q", "\n".join(head)).split("\n")
    found = [d for d in delimiters if all(d in row for row in rows if row.strip() not in ("", "q"))]
    if len(found) > 1 and any(map(str.strip, rows)):
        raise InputError(
            f"{path}, line 1: either {found[0]!r} or {found[1]!r} could separate the columns. "
            "Add a header that names source and target."
        )
    return (found or delimiters)[0]


def _rows(path: StrPath, skip: int, delimiter: str, quoted: bool, spaced: bool) -> Iterator[Row]:
    lines = islice(read_lines(path), skip, None)
    if not quoted:
        yield from ((n, line.split(delimiter)) for n, line in enumerate(lines, start=skip + 1))
        return
    reader = csv.reader(
        (line + "\n" for line in lines), delimiter=delimiter, skipinitialspace=spaced, strict=True
    )
    number = skip + 1
    try:
        for fields in reader:
            yield number, fields
            number = skip + reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path}, line {number}: not valid CSV ({error})") from None


def _table_pairs(path: StrPath, names: Names, delimiters: str) -> Iterator[Pair]:
    head = list(islice(read_lines(path), HEAD_LINES))
    header = _find_header(head, names, delimiters)
    if not any("\t" in line for line in head) and (header := _find_header(head, names, ",;")):
        delimiters = ",;"  # a CSV file, whatever its name says
    if header is None and names != DEFAULT_NAMES:
        raise InputError(f"{path}, line 1: no header names both {names[0]!r} and {names[1]!r}")
    skip, delimiter = header or (0, _only_delimiter(path, head, delimiters))
    for number, line in enumerate(head[:skip], start=1):
        fields = list(filter(None, line.split(delimiter)))
        # A title may hold a comma, but then a space follows it.
        if any(delimiter == "\t" or not field.startswith(" ") for field in fields[1:]):
            raise InputError(f"{path}, line {number}: a row above the header on line {skip + 1}")
    # TSV has no quoting, so a sentence may begin with ". A quoted header says otherwise.
    quoted = delimiters != "\t" or (header is not None and head[skip].startswith('"'))
    spaced = header is not None and f"{delimiter} " in head[skip]  # as in "source, target"
    rows: Iterator[Row] = (
        row for row in _rows(path, skip, delimiter, quoted, spaced) if any(map(str.strip, row[1]))
    )
    first = next(rows, None)
    if first is None:
        return
    keys = [_key(field) for field in first[1]]
    if header:
        if [keys.count(name) for name in names] != [1, 1]:
            raise InputError(f"{path}, line {first[0]}: the header must name each column once")
        columns = [keys.index(name) for name in names]
    elif half := set(names) & set(keys):
        raise InputError(
            f"{path}, line {first[0]}: looks like a header, but names only {half.pop()!r}. "
            "Name both columns with source= and target=, or with your_source_column and "
            "your_target_column."
        )
    else:
        columns, rows = [0, 1], chain([first], rows)
    width = len(keys)
    for number, fields in rows:
        if len(fields) <= max(columns) or any(map(str.strip, fields[width:])):
            raise InputError(
                f"{path}, line {number}: expected {max(width, 2)} fields separated by "
                f"{delimiter!r}, found {len(fields)}"
            )
        yield Pair(fields[columns[0]], fields[columns[1]])
