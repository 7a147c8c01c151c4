"""The rows of a JSON, JSON Lines or Parquet file."""

import json
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain, islice
from typing import Any, BinaryIO

from simor_lib.base.errors import InputError, describe
from simor_lib.data.cells import ABSENT, Numeral
from simor_lib.data.columns import Wanted, key
from simor_lib.data.delimited import HEAD_LINES, Table
from simor_lib.data.lines import StrPath, read_lines

Items = tuple[tuple[str, Any], ...]  # an object's keys and values; a key may be there twice

# A number stays as it was written.
_loads = partial(json.loads, object_pairs_hook=tuple, parse_int=Numeral, parse_float=Numeral)


def _flattened(items: Items, whole: str, above: str = "") -> dict[str, object]:
    """An object inside an object gives keys such as `translation.de`, unless its key is `whole`."""
    found: dict[str, object] = {}
    for name, value in items:
        own = tuple(value.items()) if isinstance(value, dict) else value
        path = key(f"{above}{name}")
        if isinstance(own, tuple) and own and path != whole:
            found |= _flattened(own, whole, f"{path}.")
        else:
            found[path] = ABSENT if path in found else value
    return found


def of_objects(objects: Iterable[tuple[int, Items]], wanted: Wanted) -> Table:
    rows = ((number, _flattened(items, key(wanted.target))) for number, items in objects)
    head = list(islice(rows, HEAD_LINES))
    keys = list(dict.fromkeys(name for _, row in head for name in row))
    cells = (
        (number, [row.get(name, ABSENT) for name in keys]) for number, row in chain(head, rows)
    )
    return Table(chain([(number, keys) for number, _ in head[:1]], cells), True, "key")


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


def read_json_lines(path: StrPath, wanted: Wanted) -> Table:
    def objects() -> Iterator[tuple[int, Items]]:
        for number, value in json_lines(path):
            if not isinstance(value, tuple):
                raise InputError(f"{path}, line {number}: expected one JSON object a line")
            yield number, value

    return of_objects(objects(), wanted)


def _listed(whole: Any) -> Any:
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


def read_json(path: StrPath, wanted: Wanted) -> Table:
    """One value, or one a line. Its items are numbered as if they were lines."""
    try:
        items = _listed(_loads("\n".join(read_lines(path, longest=2**31))))
    except json.JSONDecodeError as error:
        if error.msg == "Extra data" or not error.doc.strip():
            return read_json_lines(path, wanted)
        raise InputError(f"{path}, line {error.lineno}: not valid JSON ({error.msg})") from None
    except RecursionError:
        raise InputError(f"{path}: its JSON is nested too deeply") from None
    if isinstance(items, list) and all(isinstance(item, tuple) for item in items):
        return of_objects(enumerate(items, start=1), wanted)
    if isinstance(items, list) and all(isinstance(item, list) for item in items):
        return Table(enumerate(items, start=1), bool(items) and wanted.is_header(items[0]))
    raise InputError(f"{path}: expected a list of objects, or one object a line")


def read_binary(path: StrPath, kind: str, read: Callable[[BinaryIO], Any]) -> Any:
    try:
        with open(path, "rb") as file:  # noqa: PTH123  # given a name, pandas would fetch a URL
            return read(file)
    except Exception as error:  # a damaged file can raise any kind
        cause = getattr(error, "strerror", None) or describe(error)
        raise InputError(f"{path}: cannot be read as {kind}: {cause}") from None


def read_parquet(path: StrPath, wanted: Wanted) -> Table:
    import pandas as pd  # noqa: PLC0415  # `import simor_lib` does without it

    frame = read_binary(path, "Parquet", partial(pd.read_parquet, dtype_backend="pyarrow"))
    rows = (tuple(row.items()) for row in frame.to_dict("records"))
    return of_objects(enumerate(rows, start=1), wanted)
