"""The rows of a TSV, CSV, JSON, Parquet or Excel file, each with its line number.

Python's csv module splits delimited rows. pandas, which wraps it, keeps no line numbers and reads a
missing field as an empty one, and our errors need both.
"""

import csv
import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from decimal import ROUND_HALF_UP, Decimal, localcontext
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from simor_lib.base.errors import InputError, file_problem
from simor_lib.base.progress import log
from simor_lib.data.cells import ABSENT, Numeral, Unreadable
from simor_lib.data.columns import Cells, ColumnSpec, key
from simor_lib.data.lines import StrPath, read_lines

HEAD_LINES = 20  # a header is looked for this far down, under a title
_CARRIAGE_RETURN = "\ud80d"  # no UTF-8 file holds this, and csv would end a row at the real one
_SCAN = re.compile(r"IN: (.*) OUT: (.*)")
_FIXED = re.compile(r"(#,##)?(0+)(?:\.(0+))?(%?)")  # such as 00000, #,##0.00 and 0%
_ESCAPED = re.compile("_x(000[0-9A-D]|001[0-9A-F])_")
_EXCEL_ADVICE = "Format the column as text, or save the sheet as CSV."
_NO_CHAT = Unreadable("expected messages whose content is text, with the assistant's last")

Members = tuple[tuple[str, Any], ...]  # an object's keys and values; a key may be there twice

# A number stays as it was written.
_loads = partial(json.loads, object_pairs_hook=tuple, parse_int=Numeral, parse_float=Numeral)


class RawTable(NamedTuple):
    rows: Iterator[tuple[int, Cells]]
    has_header: bool
    noun: str = "column"
    delimiter: str = ""
    unit: str = "line"  # that the rows' numbers count


def _find_header(head: list[str], spec: ColumnSpec, delimiters: str) -> tuple[int, str] | None:
    """The header's place among the first lines, and the delimiter that it uses."""
    for place, line in enumerate(head[: 1 if spec.by_number else None]):
        for delimiter in filter(line.__contains__, delimiters):
            if spec.is_header([field.strip().strip('"') for field in line.split(delimiter)]):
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


def _csv_rows(
    path: StrPath, skip: int, delimiter: str, spaced: bool
) -> Iterator[tuple[int, list[str], list[str]]]:
    """Each row's line number, its fields without their quotes, and the lines that it took."""
    taken: list[str] = []

    def lines() -> Iterator[str]:
        for line in islice(read_lines(path), skip, None):
            taken.append(line)
            yield line.replace("\r", _CARRIAGE_RETURN) + "\n"

    reader = csv.reader(lines(), delimiter=delimiter, skipinitialspace=spaced, strict=True)
    number = skip + 1
    try:
        for fields in reader:
            yield number, [field.replace(_CARRIAGE_RETURN, "\r") for field in fields], taken
            number += len(taken)
            taken = []
    except csv.Error as error:
        raise InputError(f"{path}, line {number}: not valid CSV ({error})") from None


def _was_quoted(path: StrPath, skip: int) -> bool:
    """Whether a program has quoted this TSV file's fields. Otherwise a quote is text.

    Then every field with a quote in it is enclosed, and either some field had to be, or several
    are by one rule: all fields, or as in Excel those with a comma.
    """
    if not any(line.startswith('"') or '\t"' in line for line in read_lines(path)):
        return False
    tabs, had_to, seen = 0, False, Counter[tuple[bool, bool]]()
    try:
        for _, fields, lines in _csv_rows(path, skip, "\t", spaced=False):
            tabs, written = tabs or len(fields) - 1, "\t{}\t".format("\n".join(lines))
            for field in fields:
                is_enclosed = '\t"{}"\t'.format(field.replace('"', '""')) in written
                if '"' in field and not is_enclosed:
                    return False
                had_to |= '"' in field
                seen[is_enclosed, "," in field] += 1
            if any("\t" in field or "\n" in field for field in fields):
                filled = filter(str.strip, lines)
                had_to |= any(one.count("\t") != max(tabs, 1) or one[0] == "\t" for one in filled)
    except InputError:
        return False
    by_rule = all(enclosed for enclosed, _ in seen) or all(a == b for a, b in seen)
    return had_to or (by_rule and seen[True, True] + seen[True, False] > 2)


def read_delimited(path: StrPath, spec: ColumnSpec, delimiters: str) -> RawTable:
    head = list(islice(read_lines(path), HEAD_LINES))
    header = _find_header(head, spec, delimiters)
    if not any("\t" in line for line in head):
        if _SCAN.match(next(filter(str.strip, head), "")):
            numbered = enumerate(read_lines(path), start=1)
            split = ((n, m.groups() if (m := _SCAN.fullmatch(t)) else [t]) for n, t in numbered)
            return RawTable(iter([(0, ["source", "target"]), *split]), True, delimiter=" OUT: ")
        if header := _find_header(head, spec, ",;"):
            delimiters = ",;"  # a CSV file, whatever its name says
    skip, delimiter = header or (0, _only_delimiter(path, head, delimiters))
    for number, line in enumerate(head[:skip], start=1):
        fields = list(filter(None, line.split(delimiter)))
        # A title may hold a comma, but then a space follows it.
        if any(delimiter == "\t" or not field.startswith(" ") for field in fields[1:]):
            raise InputError(f"{path}, line {number}: a row above the header on line {skip + 1}")
    if delimiters != "\t" or (header and head[skip].startswith('"')) or _was_quoted(path, skip):
        spaced = header is not None and f"{delimiter} " in head[skip]  # as in "source, target"
        rows = ((n, fields) for n, fields, _ in _csv_rows(path, skip, delimiter, spaced))
    else:
        lines = islice(read_lines(path), skip, None)
        rows = ((n, line.split(delimiter)) for n, line in enumerate(lines, start=skip + 1))
    return RawTable(rows, header is not None, delimiter=delimiter)


def _flattened(items: Members, whole: str, above: str = "") -> dict[str, object]:
    """An object inside an object gives keys such as `translation.de`, unless its key is `whole`."""
    found: dict[str, object] = {}
    for name, value in items:
        inner = tuple(value.items()) if isinstance(value, dict) else value
        path = key(f"{above}{name}")
        if isinstance(inner, tuple) and inner and path != whole:
            found |= _flattened(inner, whole, f"{path}.")
        else:
            found[path] = ABSENT if path in found else value
    return found


def _from_chat(row: dict[str, Any], spec: ColumnSpec) -> dict[str, object]:
    """Unless a row has a target, its last message becomes that, and the earlier ones its source."""
    if not isinstance(row.get("messages"), list) or spec.candidates("target", list(row)):
        return row
    chat = [dict(one) if isinstance(one, tuple | dict) else {} for one in row.pop("messages")]
    texts: list[Any] = [message.get("content") for message in chat]
    row = {"source_column" if name == "source" else name: cell for name, cell in row.items()}
    if chat and chat[-1].get("role") == "assistant" and all(isinstance(t, str) for t in texts):
        return row | {"source": "\n".join(texts[:-1]), "target": texts[-1]}
    return row | {"source": _NO_CHAT, "target": _NO_CHAT}


def of_objects(objects: Iterable[tuple[int, Members]], spec: ColumnSpec) -> RawTable:
    whole = key(spec.target)
    rows = ((number, _from_chat(_flattened(items, whole), spec)) for number, items in objects)
    head = list(islice(rows, HEAD_LINES))
    keys = list(dict.fromkeys(name for _, row in head for name in row))
    cells = ((n, [row.get(name, ABSENT) for name in keys]) for n, row in chain(head, rows))
    return RawTable(chain([(number, keys) for number, _ in head[:1]], cells), True, "key")


def json_lines(path: StrPath) -> Iterator[tuple[int, Any]]:
    """Each line's number and value. An object comes as a tuple of its items."""
    for number, line in enumerate(read_lines(path), start=1):
        if line.strip():
            try:
                yield number, _loads(line)
            except (ValueError, RecursionError) as error:
                cause = getattr(error, "msg", error)
                raise InputError(
                    f"{path}, line {number}: expected one JSON object a line ({cause})"
                ) from None


def read_json_lines(path: StrPath, spec: ColumnSpec) -> RawTable:
    def objects() -> Iterator[tuple[int, Members]]:
        for number, value in json_lines(path):
            if not isinstance(value, tuple):
                raise InputError(f"{path}, line {number}: expected one JSON object a line")
            yield number, value

    return of_objects(objects(), spec)


def _json_rows(whole: Any) -> Any:
    """The list in `{"data": [{…}, …]}`, or the rows of columns as pandas writes them."""
    if not isinstance(whole, tuple):
        return whole
    values = [value for _, value in whole]
    lists = [v for v in values if isinstance(v, list) and v and isinstance(v[0], tuple)]
    if len(lists) == 1:
        return lists[0]
    if values and all(isinstance(value, list | tuple) for value in values):
        columns = [dict(v if isinstance(v, tuple) else enumerate(v)) for v in values]
        if all(column.keys() == columns[0].keys() for column in columns):
            names = [name for name, _ in whole]
            return [tuple(zip(names, (c[row] for c in columns), strict=True)) for row in columns[0]]
    return [whole]


def read_json(path: StrPath, spec: ColumnSpec) -> RawTable:
    """One value, or one a line. Its items are numbered as if they were lines."""
    try:
        items = _json_rows(_loads("\n".join(read_lines(path, longest=2**31))))
    except json.JSONDecodeError as error:
        if error.msg == "Extra data" or not error.doc.strip():
            return read_json_lines(path, spec)
        raise InputError(f"{path}, line {error.lineno}: not valid JSON ({error.msg})") from None
    except RecursionError:
        raise InputError(f"{path}: its JSON is nested too deeply") from None
    if isinstance(items, list) and all(isinstance(item, tuple) for item in items):
        return of_objects(enumerate(items, start=1), spec)
    if isinstance(items, list) and all(isinstance(item, list) for item in items):
        return RawTable(enumerate(items, start=1), bool(items) and spec.is_header(items[0]))
    raise InputError(f"{path}: expected a list of objects, or one object a line")


def read_binary(path: StrPath, kind: str, read: Callable[[BinaryIO], Any]) -> Any:
    try:
        with open(path, "rb") as file:  # noqa: PTH123  # given a name, pandas would fetch a URL
            return read(file)
    except Exception as error:  # a damaged file can raise any kind
        raise InputError(f"{path}: cannot be read as {kind}: {file_problem(error)}") from None


def read_parquet(path: StrPath, spec: ColumnSpec) -> RawTable:
    import pandas as pd  # noqa: PLC0415  # `import simor_lib` does without it

    frame = read_binary(path, "Parquet", partial(pd.read_parquet, dtype_backend="pyarrow"))
    rows = (tuple(row.items()) for row in frame.to_dict("records"))
    return of_objects(enumerate(rows, start=1), spec)


def _excel_number(value: float, form: str) -> str | Unreadable:
    if form in ("General", "@"):
        return f"{value:.15g}"
    if not (fixed := _FIXED.fullmatch(form)):
        return Unreadable(f"the value of {{}} is a number in the format {form}. {_EXCEL_ADVICE}")
    commas, digits, decimals, percent = fixed.groups("")
    width = (value < 0) + len(digits) + bool(decimals) + len(decimals)
    with localcontext(rounding=ROUND_HALF_UP):
        shown = Decimal(f"{value:.15g}") * (100 if percent else 1)
        return f"{shown:0{width}{commas[1:2]}.{len(decimals)}f}{percent}"


def _excel_cell(cell: Any, written: Any) -> object:
    """`written` is the same cell, with its formula in place of its value."""
    if cell.value is None and written.data_type == "f" and cell.data_type == "n":
        cause = "the value of {} is a formula with no stored result. Save the file in Excel."
        return Unreadable(cause)
    if cell.value is None or cell.data_type == "e":
        return ""
    if isinstance(cell.value, bool):
        return str(cell.value).upper()
    if isinstance(cell.value, int | float):
        return _excel_number(cell.value, cell.number_format)
    if isinstance(cell.value, str):
        return _ESCAPED.sub(lambda found: chr(int(found[1], 16)), cell.value).replace("\r\n", "\n")
    return cell.value


def _sheet_rows(sheet: Any, written: Any) -> list[list[object]]:
    """Without the empty columns. A merged cell stands in each of its rows."""
    rows = [list(map(_excel_cell, *both)) for both in zip(sheet.rows, written.rows, strict=True)]
    for merged in sheet.merged_cells.ranges:
        for row in rows[merged.min_row : merged.max_row]:
            row[merged.min_col - 1] = rows[merged.min_row - 1][merged.min_col - 1]
    columns = (column for column in zip(*rows, strict=True) if any(cell != "" for cell in column))
    return list(map(list, zip(*columns, strict=True)))


def read_excel(path: StrPath, spec: ColumnSpec) -> RawTable:
    from openpyxl import load_workbook  # noqa: PLC0415  # `import simor_lib` does without it

    values, formulas = (
        read_binary(path, "Excel", partial(load_workbook, data_only=only)) for only in (True, False)
    )
    sheets = {sheet.title: _sheet_rows(sheet, formulas[sheet.title]) for sheet in values.worksheets}
    filled = [name for name, rows in sheets.items() if rows]
    filled.sort(key=lambda name: len(sheets[name][0]) == 1)  # a cover sheet is no table
    if not filled:
        return RawTable(iter(()), False)
    if filled[1:]:
        log.warning("%s: only the sheet %r is read, and not %s", path, filled[0], filled[1:])
    cells = sheets[filled[0]]
    titles = next((i for i, row in enumerate(cells) if sum(c != "" for c in row) > 1), 0)
    has_header = spec.is_header(cells[titles])
    return RawTable(
        iter(list(enumerate(cells, start=1))[titles if has_header else 0 :]), has_header
    )


READERS: dict[str, Callable[[StrPath, ColumnSpec], RawTable]] = {
    **dict.fromkeys((".tsv", ".tab", ".txt"), partial(read_delimited, delimiters="\t")),
    ".csv": partial(read_delimited, delimiters=",;\t"),
    **dict.fromkeys((".jsonl", ".ndjson"), read_json_lines),
    ".json": read_json,
    ".parquet": read_parquet,
    ".xlsx": read_excel,
}


def suffix_of(path: StrPath) -> str:
    return Path(Path(path).name.lower().removesuffix(".gz")).suffix
