"""What we keep on disk: named by its contents, versioned, and written whole or not at all."""

import hashlib
import json
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from simor_lib.errors import InputError

FORMAT_VERSIONS = {
    "model": 1,
    "opennmt-model": 1,
    "training": 1,
    "predictions": 1,
    "paraphrases": 1,
    "record": 1,
    "query-shapes": 1,
}


def digest(items: Iterable[Any]) -> str:
    """Sixteen hex digits that change when any of the JSON-able items, or their order, does."""
    state, as_json = hashlib.sha256(), json.JSONEncoder(sort_keys=True).encode
    for item in items:
        state.update(as_json(item).encode() + b"\n")
    return state.hexdigest()[:16]


def slug(name: str) -> str:
    """A name as one part of a path."""
    return re.sub(r"[^\w.]+", "-", name)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that becomes `path` only if the block ends without an error."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{os.getpid()}.{path.name}")
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_stored(path: Path, kind: str, fields: dict[str, Any]) -> None:
    """Write a JSON object, one field a line, headed by its format and version."""
    fields = {"format": f"simor-{kind}", "version": FORMAT_VERSIONS[kind], **fields}
    lines = [f"{json.dumps(key)}: {json.dumps(value)}" for key, value in fields.items()]
    with replacing(path) as scratch:
        scratch.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")


def read_stored(path: Path, kind: str) -> dict[str, Any]:
    """The fields that `write_stored` was given."""
    try:
        fields = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: cannot be read as a {kind} file: {error}") from None
    if not isinstance(fields, dict) or fields.pop("format", None) != f"simor-{kind}":
        raise InputError(f"{path}: not a SIMOR {kind} file")
    version = fields.pop("version", None)
    if version != FORMAT_VERSIONS[kind]:
        raise InputError(
            f"{path}: {kind} format {version}, but this release reads format "
            f"{FORMAT_VERSIONS[kind]}. Upgrade SIMOR to open it."
        )
    return fields
