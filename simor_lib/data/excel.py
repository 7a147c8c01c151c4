"""The rows of an Excel file, with each cell as Excel shows it."""

import re
from decimal import ROUND_HALF_UP, Decimal, localcontext
from functools import partial
from typing import Any

from simor_lib.base.progress import log
from simor_lib.data.cells import Lost
from simor_lib.data.columns import Wanted
from simor_lib.data.delimited import Table
from simor_lib.data.lines import StrPath
from simor_lib.data.structured import read_binary

_FIXED = re.compile(r"(#,##)?(0+)(?:\.(0+))?(%?)")  # such as 00000, #,##0.00 and 0%
_ESCAPED = re.compile("_x(000[0-9A-D]|001[0-9A-F])_")
_ADVICE = "Format the column as text, or save the sheet as CSV."


def _number(value: float, form: str) -> str | Lost:
    if form in ("General", "@"):
        return f"{value:.15g}"
    if not (fixed := _FIXED.fullmatch(form)):
        return Lost(f"the value of {{}} is a number in the format {form}. {_ADVICE}")
    commas, digits, decimals, percent = fixed.groups("")
    width = (value < 0) + len(digits) + bool(decimals) + len(decimals)
    with localcontext(rounding=ROUND_HALF_UP):
        shown = Decimal(f"{value:.15g}") * (100 if percent else 1)
        return f"{shown:0{width}{commas[1:2]}.{len(decimals)}f}{percent}"


def _shown(cell: Any, written: Any) -> object:
    """`written` is the same cell, with its formula in place of its value."""
    if cell.value is None and written.data_type == "f" and cell.data_type == "n":
        return Lost("the value of {} is a formula with no stored result. Save the file in Excel.")
    if cell.value is None or cell.data_type == "e":
        return ""
    if isinstance(cell.value, bool):
        return str(cell.value).upper()
    if isinstance(cell.value, int | float):
        return _number(cell.value, cell.number_format)
    if isinstance(cell.value, str):
        return _ESCAPED.sub(lambda found: chr(int(found[1], 16)), cell.value).replace("\r\n", "\n")
    return cell.value


def _cells(sheet: Any, written: Any) -> list[list[object]]:
    """Without the empty columns. A merged cell stands in each of its rows."""
    rows = [list(map(_shown, *both)) for both in zip(sheet.rows, written.rows, strict=True)]
    for merged in sheet.merged_cells.ranges:
        for row in rows[merged.min_row : merged.max_row]:
            row[merged.min_col - 1] = rows[merged.min_row - 1][merged.min_col - 1]
    columns = (own for own in zip(*rows, strict=True) if any(cell != "" for cell in own))
    return list(map(list, zip(*columns, strict=True)))


def read_excel(path: StrPath, wanted: Wanted) -> Table:
    from openpyxl import load_workbook  # noqa: PLC0415  # `import simor_lib` does without it

    values, formulas = (
        read_binary(path, "Excel", partial(load_workbook, data_only=own)) for own in (True, False)
    )
    sheets = {sheet.title: _cells(sheet, formulas[sheet.title]) for sheet in values.worksheets}
    filled = [name for name, rows in sheets.items() if rows]
    filled.sort(key=lambda name: len(sheets[name][0]) == 1)  # a cover sheet is no table
    if not filled:
        return Table(iter(()), False)
    if filled[1:]:
        log.warning("%s: only the sheet %r is read, and not %s", path, filled[0], filled[1:])
    cells = sheets[filled[0]]
    titles = next((i for i, row in enumerate(cells) if sum(c != "" for c in row) > 1), 0)
    has_header = wanted.is_header(cells[titles])
    return Table(iter(list(enumerate(cells, start=1))[titles if has_header else 0 :]), has_header)
