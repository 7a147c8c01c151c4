"""Text files as lines. Only a line feed ends a line: corpora hold CR and U+2028 inside theirs."""

import gzip
import os
import zlib
from collections.abc import Iterator
from pathlib import Path

from simor_lib.base.errors import InputError, file_problem
from simor_lib.base.pairs import Pair, Pairs

StrPath = str | os.PathLike[str]
LONGEST_LINE = 2**20  # bytes


def read_lines(path: StrPath, longest: int = LONGEST_LINE) -> Iterator[str]:
    """The lines of a UTF-8 file, gzipped or not, without BOM or line ends."""
    opener = gzip.open if Path(path).suffix.lower() == ".gz" else open
    number = 1
    try:
        with opener(path, "rb") as file:
            while raw := file.readline(longest + 1):
                if number == 1 and b"\n" not in raw and b"\r" in raw[:-1]:
                    raise InputError(
                        f"{path}, line 1: its lines end in bare carriage returns. "
                        "Save it with LF or CRLF line ends."
                    )
                if len(raw) > longest:
                    raise InputError(
                        f"{path}, line {number}: longer than the limit, {longest:,} bytes"
                    )
                yield raw.decode().removeprefix("\ufeff").removesuffix("\n").removesuffix("\r")
                number += 1
    except UnicodeDecodeError:
        raise InputError(f"{path}, line {number}: not UTF-8 text. Save it as UTF-8.") from None
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path}, line {number}: damaged gzip file ({error})") from None
    except OSError as error:
        raise InputError(f"{path}: {file_problem(error)}") from None


def read_aligned(source_path: StrPath, target_path: StrPath) -> list[Pair]:
    """Two line-aligned files as pairs, with empty lines in their places."""
    sources, targets = list(read_lines(source_path)), list(read_lines(target_path))
    counts = f"{source_path} has {len(sources)} lines and {target_path} has {len(targets)}"
    if len(sources) != len(targets):
        # Blank lines after the last pair misalign nothing, if that is on the same line in both.
        for lines in (sources, targets):
            while lines and not lines[-1].strip():
                lines.pop()
    if len(sources) != len(targets):
        raise InputError(f"{counts}: aligned files need the same number")
    return [Pair(source, target) for source, target in zip(sources, targets, strict=True)]


def read_parallel(source_path: StrPath, target_path: StrPath) -> Pairs:
    """Read two line-aligned files as a list of pairs, each with `.source` and `.target`.

    A pair with an empty side is left out, and counted in the list's `.dropped`.
    """
    return Pairs(read_aligned(source_path, target_path))
