"""Pairs from whatever holds them: a file, a DataFrame, a Hugging Face Dataset or a list."""

import copy
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from simor_lib.base.errors import InputError
from simor_lib.base.pairs import Pair, Pairs
from simor_lib.base.text import tidy
from simor_lib.data.columns import ColumnSpec, key
from simor_lib.data.formats import Members, of_objects
from simor_lib.data.lines import read_parallel
from simor_lib.data.tabular import pairs_in, read_file

_NUMBER = re.compile(r"-?\d+(\.\d+)?")


def _cell(value: Any) -> Any:
    if isinstance(value, np.ndarray | tuple | list):
        return list(map(_cell, value.tolist() if isinstance(value, np.ndarray) else value))
    if isinstance(value, dict):
        return {name: _cell(member) for name, member in value.items()}
    return None if value is pd.NA or value is pd.NaT else value


def _labelled(rows: Iterable[Any]) -> Iterator[Any]:
    """A Dataset holds a ClassLabel as its number, and one that is not known as -1."""
    features = getattr(rows, "features", None) or {}
    labels = {name: one.names for name, one in features.items() if hasattr(one, "int2str")}
    for row in rows:
        text = {n: None if row[n] in (None, -1) else names[row[n]] for n, names in labels.items()}
        yield row | text if text else row


def _items(name: str, rows: Iterable[Any]) -> Iterator[tuple[int, Members]]:
    for number, row in enumerate(rows):
        if isinstance(row, tuple | list) and len(row) == 2:
            yield number, tuple(zip(("source", "target"), map(_cell, row), strict=True))
        elif isinstance(row, Mapping):
            yield number, tuple((str(column), _cell(value)) for column, value in row.items())
        else:
            raise InputError(f"{name}, row {number}: expected a source and a target: {row!r:.80}")


def pairs_of(name: str, part: Any, spec: ColumnSpec = ColumnSpec()) -> Pairs:  # noqa: B008
    """With the other columns, in `.others`. Errors call it `name`, and count its rows from 0."""
    if isinstance(part, str | os.PathLike):
        return read_file(Path(part).expanduser(), spec, keep_others=True)
    if isinstance(part, tuple) and part and all(isinstance(path, Path) for path in part):
        return read_parallel(*part)
    if isinstance(part, Pairs) and part:
        return copy.copy(part)
    if isinstance(part, pd.DataFrame):
        columns, part = list(map(str, part.columns)), part.copy()
        for place in np.flatnonzero(part.isna().any()):  # a gap turns whole numbers into floats
            if pd.api.types.is_float_dtype(column := part.iloc[:, place]):
                part.isetitem(place, column.convert_dtypes())
        cells = (zip(columns, map(_cell, row), strict=True) for row in part.to_numpy(object))
        rows = list(enumerate(map(tuple, cells)))
    elif isinstance(part, Iterable) and not isinstance(part, Mapping):
        listed = list(_labelled(part))
        rows = list(_items(name, listed))
        if not (listed and isinstance(listed[0], Mapping)):
            spec = replace(spec, source="source", target="target")
    else:
        raise InputError(
            f"{name} must be a path, a DataFrame, a Dataset or a list of pairs, not a "
            f"{type(part).__name__}. Of a DatasetDict, give each split by itself."
        )
    table = of_objects(rows, spec)._replace(noun="column", unit="row")
    pairs = pairs_in(name, table, spec, keep_others=True)
    spelt = {key(column): column for column, _ in rows[0][1]}
    pairs.others = {spelt.get(name, name): column for name, column in pairs.others.items()}
    return pairs


def tidied(pairs: Pairs) -> Pairs:
    for place, pair in enumerate(pairs):
        if (neat := Pair(*map(tidy, pair))) != pair:  # else the caller's pair is shared
            pairs[place] = neat
    return pairs


def read_part(name: str, part: Any, spec: ColumnSpec = ColumnSpec()) -> Pairs:  # noqa: B008
    """Tidy pairs. A table whose cells could mean something else is refused."""
    pairs = pairs_of(name, part, spec)
    if pairs.doubt:
        raise InputError(pairs.doubt)
    return tidied(pairs)


def _with_like_numbers(parts: list[Pairs], side: int) -> None:
    """pandas writes 3 as 3.0 in a part that has a gap or a fraction, and only there."""
    if not all(_NUMBER.fullmatch(pair[side]) for part in parts for pair in part):
        return
    if len({any("." in pair[side] for pair in part) for part in parts}) > 1:
        for part in parts:
            part[:] = (p._replace(**{p._fields[side]: p[side].removesuffix(".0")}) for p in part)


def read_parts(given: Mapping[str, Any], spec: ColumnSpec) -> dict[str, Pairs]:
    """A data set's parts, which are all read as `train` is."""
    train = read_part("train", given["train"], spec)
    names = tuple(name.strip("'") for name in train.columns if name.startswith("'"))
    like = replace(spec, train_names=names if len(names) == len(Pair._fields) else ())
    parts = {n: train if n == "train" else read_part(n, part, like) for n, part in given.items()}
    for side in range(len(Pair._fields)):
        _with_like_numbers(list(parts.values()), side)
    return parts
