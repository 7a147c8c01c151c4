"""What we keep on disk: named by its contents, versioned, and written whole or not at all."""

import hashlib
import json
import os
import re
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from simor_lib.base.errors import InputError, RunError, file_problem

FORMAT_VERSION = 1  # of every kind of stored file
LONGEST_SLUG = 160  # bytes
SCRATCH = ".????????.*"  # matches the names that `scratch_path` gives


def digest(items: Iterable[Any]) -> str:
    """Sixteen hex digits that change when any of the JSON-able items, or their order, does."""
    state, as_json = hashlib.sha256(), json.JSONEncoder(sort_keys=True).encode
    for item in items:
        state.update(as_json(item).encode() + b"\n")
    return state.hexdigest()[:16]


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def slug(name: str) -> str:
    """A name as one part of a path. Names that differ only in their signs stay apart."""
    plain = re.sub(r"[^\w.]+", "-", name)
    is_whole = re.fullmatch(r"[\w./ -]*", name) and len(plain.encode()) <= LONGEST_SLUG
    return plain if is_whole else f"{plain[: LONGEST_SLUG // 4]}-{digest([name])[:6]}"


def scratch_path(path: Path) -> Path:
    """A hidden name beside `path` that no other process, on any machine, is writing."""
    return path.with_name(f".{secrets.token_hex(4)}.{path.name}")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that becomes `path` only if the block ends without an error."""
    scratch = scratch_path(path)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield scratch
        with scratch.open("rb+") as file:
            os.fsync(file.fileno())  # else a power cut could leave the new name on no contents
        scratch.replace(path)
    except OSError as error:
        raise RunError(
            f"Could not write {path}: {error.strerror or error}. What is finished is kept, and "
            "the same command goes on from there."
        ) from error
    finally:
        with suppress(OSError):
            scratch.unlink()


def stored_text(kind: str, fields: dict[str, Any]) -> str:
    """A JSON object, one field a line, headed by its format and version."""
    fields = {"format": f"simor-{kind}", "version": FORMAT_VERSION, **fields}
    lines = [f"{json.dumps(key)}: {json.dumps(value)}" for key, value in fields.items()]
    return "{\n" + ",\n".join(lines) + "\n}\n"


def write_stored(path: Path, kind: str, fields: dict[str, Any]) -> None:
    with replacing(path) as scratch:
        scratch.write_text(stored_text(kind, fields), encoding="utf-8")


def read_stored(path: Path, kind: str) -> dict[str, Any]:
    """The fields that `write_stored` was given."""
    try:
        return parse_stored(path.read_bytes(), kind, path)
    except OSError as error:
        cause = file_problem(error)
        raise InputError(f"{path}: cannot be read as a {kind} file: {cause}") from None


def parse_stored(text: str | bytes, kind: str, path: Path) -> dict[str, Any]:
    try:
        fields = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: cannot be read as a {kind} file: {error}") from None
    if not isinstance(fields, dict) or fields.pop("format", None) != f"simor-{kind}":
        raise InputError(f"{path}: not a SIMOR {kind} file")
    version = fields.pop("version", None)
    if version != FORMAT_VERSION:
        raise InputError(
            f"{path}: {kind} format {version}, but this release reads format "
            f"{FORMAT_VERSION}. Upgrade SIMOR to open it."
        )
    return fields
