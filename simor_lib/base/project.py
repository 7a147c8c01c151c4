"""The notebooks, profiles and examples that come with the package, and a user's copy of them."""

import shutil
from pathlib import Path
from typing import Literal, get_args

from simor_lib.base.errors import InputError

Profile = Literal["demo", "tiny", "laptop", "paper"]
PROFILES: tuple[Profile, ...] = get_args(Profile)
FOLDERS = ("notebooks", "params", "examples")
MARK = ".simor"
MARK_TEXT = "SIMOR reads the notebooks, params and examples beside this file, before its own.\n"


def shipped(folder: str) -> Path:
    """One of `FOLDERS`, or figures: beside the package in a checkout, else installed inside it."""
    package = Path(__file__).parents[1]
    installed = package / "shipped" / folder
    return installed if installed.is_dir() else package.parent / folder


def home() -> Path:
    """The working directory, or its parent if it is notebooks/."""
    here = Path.cwd()
    return here.parent if here.name == "notebooks" else here


def editable(folder: str, name: str) -> Path:
    """The user's copy of a file, if they work in a folder that `init` made; else the package's."""
    copy = home() / folder / name
    return copy if (home() / MARK).exists() and copy.exists() else shipped(folder) / name


def located(name: str) -> Path:
    """A path that a parameter gives. `example:` before a name stands for our examples' folder."""
    if name.startswith("example:"):
        return editable("examples", name.removeprefix("example:"))
    return Path(name).expanduser()


def init(target: Path) -> list[Path]:
    """Copy the files that `target` lacks. Returns those that it had already, which stay."""
    if target.exists() and not target.is_dir():
        raise InputError(f"{target} is a file: give a folder")
    kept = []
    for folder in FOLDERS:
        (target / folder).mkdir(parents=True, exist_ok=True)
        for source in sorted(filter(Path.is_file, shipped(folder).iterdir())):
            copy = target / folder / source.name
            if copy.exists():
                kept.append(copy)
            else:
                shutil.copyfile(source, copy)
    (target / MARK).write_text(MARK_TEXT, encoding="utf-8")
    return kept
