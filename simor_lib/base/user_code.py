"""A user's function, as it stands at one moment, in a form that any worker can call.

It is given as itself, or named as `module:function` or `file.py:function`. One that is defined in a
notebook's cell is `__main__:function`.
"""

import importlib
import importlib.util
import inspect
import pickle
import random
import secrets
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import cache, partial
from importlib.machinery import PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle
import numpy as np
import psutil

from simor_lib.base.errors import InputError, describe
from simor_lib.base.fingerprints import changed_settings, fingerprint, is_installed, user_modules
from simor_lib.base.project import located
from simor_lib.base.storage import digest, file_sha256

CELL = "__main__"
OF_PAIR, OF_OUTPUT = "source, target", "source, output, target"  # what such functions take
_PROCESS = secrets.token_hex()  # tells the one that holds a function from the workers that copy it
_LOADED: dict[Path, str] = {}  # what each of the user's files held when it was last imported


def _reload(module: ModuleType) -> None:
    """The functions that a notebook's cells took from it become the new ones too."""
    names = {id(value): name for name, value in vars(module).items() if callable(value)}
    cells = vars(sys.modules[CELL])
    taken = {alias: names[id(value)] for alias, value in cells.items() if id(value) in names}
    importlib.reload(module)
    cells.update({alias: getattr(module, name) for alias, name in taken.items()})


def _refreshed(modules: dict[str, Path]) -> list[str]:
    """The files' digests. If one has changed, all are imported again: a kernel outlives an edit."""
    now = {path: file_sha256(path) for path in modules.values()}
    started = psutil.Process().create_time() - 1  # a file that is older was imported as it is
    for path in (path for path in now if path.stat().st_mtime < started):
        _LOADED.setdefault(path, now[path])
    if any(_LOADED.get(path) != sha256 for path, sha256 in now.items()):
        for path in now:  # Python takes an edit of the same size in the same second for none
            with suppress(OSError):
                Path(importlib.util.cache_from_source(str(path))).unlink()
        for name in filter(sys.modules.__contains__, modules):
            _reload(sys.modules[name])
        _LOADED.update(now)
    return list(now.values())


def _inner(function: Any) -> Any:
    return function.func if isinstance(function, partial) else function


def _can_be_imported(module: ModuleType) -> bool:
    """Not a script, nor a module whose import is what runs the study."""
    spec = module.__spec__ if module.__name__ != CELL else None
    if not spec or getattr(spec, "_initializing", False):
        return False
    return PathFinder.find_spec(spec.name.partition(".")[0]) is not None


def _values(module: ModuleType) -> dict[str, bytes]:
    """Those that can be copied. The import makes the others, such as a connection, anew."""
    found = {}
    for name, value in vars(module).items():
        if not name.startswith("__") and type(value) not in (ModuleType, object):
            with suppress(Exception):
                found[name] = cloudpickle.dumps(value)
    return found


def _import(name: str, attribute: str, folder: Path) -> Any:
    path = folder / located(name)
    for entry in map(str, (folder, path.parent)):  # a command has no such entry, unlike a notebook
        if entry not in sys.path:
            sys.path.append(entry)
    if not name.endswith(".py"):
        return getattr(importlib.import_module(name), attribute)
    spec = importlib.util.spec_from_file_location(f"simor_user_{digest([str(path)])}", path)
    assert spec and spec.loader
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    exec(compile(path.read_bytes(), path, "exec"), vars(module))
    return getattr(module, attribute)


def _by_name(module: str, attribute: str) -> tuple[str, bytes]:
    """The id and the loader of a function that each process imports."""
    start = Path.cwd() / located(module) if module.endswith(".py") else module
    files = _refreshed(user_modules([start], named=module if start == module else ""))
    loader = partial(_import, module, attribute, Path.cwd())
    return digest([attribute, files or module]), pickle.dumps(loader)


def _unpickle(copy: bytes, states: dict[str, Any], paths: list[str], process: str) -> Any:
    if process != _PROCESS:
        sys.path += [path for path in paths if path not in sys.path]  # a Slurm job lacks them
        for name, values in states.items():
            with suppress(ImportError):  # on a node without the file, the copy has to do
                namespace = vars(importlib.import_module(name))
                namespace.update({key: pickle.loads(value) for key, value in values.items()})
    return pickle.loads(copy)


def _by_value(function: Callable[..., Any]) -> tuple[str, bytes]:
    """The id and the loader of a copy. The file that defines it is treated as a notebook."""
    home = sys.modules.get(getattr(_inner(function), "__module__", CELL))
    file = getattr(home, "__file__", None)
    copied = [home] if home and file and not is_installed(Path(file).resolve()) else []
    homes = {CELL, *(module.__name__ for module in copied)}
    modules = user_modules(fingerprint(function, homes)[1])
    modules = {name: path for name, path in modules.items() if name not in homes}
    files = _refreshed(modules)
    settings = {n: new for n, path in modules.items() if (new := changed_settings(n, path))}
    code, _ = fingerprint(function, homes)  # again, as it may now call functions that were reloaded
    with ExitStack() as stack:
        for module in copied:
            cloudpickle.register_pickle_by_value(module)
            stack.callback(cloudpickle.unregister_pickle_by_value, module)
        copy = cloudpickle.dumps(function)
    # A worker imports the modules afresh for what they set up, so their values have to travel.
    states: dict[str, Any] = {module.__name__: {} for module in copied if _can_be_imported(module)}
    states |= {name: _values(sys.modules[name]) for name in modules if name in sys.modules}
    loader = partial(_unpickle, copy, states, sys.path, _PROCESS)
    return digest([code, files, settings]), pickle.dumps(loader)


def name_of(function: object) -> str:
    if isinstance(function, UserFunction):
        return function.name.rpartition(":")[2]
    return getattr(_inner(function), "__name__", type(function).__name__)


@dataclass(frozen=True)
class UserFunction:
    role: str  # such as "Arm turned", for messages
    name: str
    id: str  # changes with the function's code, and with that of the user's which it uses
    loader: bytes  # a pickled call that gives the function, in any process

    @classmethod
    def named(cls, parameter: str, name: str) -> "UserFunction":
        """Resolve a parameter's `module:function`."""
        role, (module, _, attribute) = f"Parameter {parameter}", name.rpartition(":")
        importlib.invalidate_caches()
        try:
            if module == CELL:
                function = cls(role, name, *_by_value(getattr(sys.modules[CELL], attribute)))
            else:
                function = cls(role, name, *_by_name(module, attribute))
            loaded(function)
        except Exception as error:
            raise InputError(f"{role}: cannot import {name} ({describe(error)})") from error
        return function

    @classmethod
    def of(cls, role: str, function: Callable[..., Any], takes: str) -> "UserFunction":
        """Copy a function, which must accept the arguments that `takes` lists."""
        if isinstance(function, UserFunction):
            return function
        try:
            with suppress(ValueError):  # a function that is written in C may have no signature
                inspect.signature(function).bind(*takes.split(", "))
        except TypeError:
            raise InputError(f"{role}: {name_of(function)} must take ({takes})") from None
        try:
            return cls(role, name_of(function), *_by_value(function))
        except Exception as error:
            raise InputError(
                f"{role}: {name_of(function)} cannot be sent to the workers ({describe(error)}). "
                "Open files and connections inside the function."
            ) from error

    @contextmanager
    def repeatable(self, seed: int) -> Iterator[None]:
        """From a new copy and with seeded generators, so that one that draws at random repeats."""
        before = random.getstate(), np.random.get_state()
        loaded.cache_clear()
        loaded(self)
        random.seed(seed)
        np.random.seed(seed)
        try:
            yield
        finally:
            random.setstate(before[0])
            np.random.set_state(before[1])

    def __call__(self, *arguments: Any, read: Callable[[Any], Any]) -> Any:
        """`read` takes in the answer, where an error in a generator can still be caught."""
        try:
            return read(loaded(self)(*arguments))
        except Exception as error:
            shown = ", ".join(f"{argument!r:.200}" for argument in arguments)
            inside = traceback.extract_tb(error.__traceback__)[1:2]
            frames = [] if isinstance(error, InputError) else inside
            where = "".join(f" (line {frame.lineno}, in {frame.name})" for frame in frames)
            raise InputError(
                f"{self.role}: {self.name}({shown}) failed. {describe(error)}{where}"
            ) from error


@cache
def loaded(function: UserFunction) -> Callable[..., Any]:
    """The function itself, which each process loads once."""
    return pickle.loads(function.loader)()
