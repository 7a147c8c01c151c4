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
from dataclasses import dataclass, replace
from functools import cache, partial
from importlib.machinery import PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any, Self

import cloudpickle
import numpy as np
import psutil

from simor_lib.base.errors import InputError, describe
from simor_lib.base.fingerprints import (
    cell_fingerprint,
    changed_settings,
    is_installed,
    own_modules,
)
from simor_lib.base.project import located
from simor_lib.base.storage import digest, file_sha256

CELL = "__main__"
OF_PAIR, OF_OUTPUT = "source, target", "source, output, target"  # what such functions take
_PROCESS = secrets.token_hex()  # tells the one that holds a function from the workers that copy it
_LOADED: dict[Path, str] = {}  # what each of the user's files held when it was last imported


def _module(name: str, folder: Path) -> ModuleType:
    path = folder / located(name)
    for own in (folder, path.parent):  # a command has no such entry, unlike a notebook
        if str(own) not in sys.path:
            sys.path.append(str(own))
    if not name.endswith(".py"):
        return importlib.import_module(name)
    spec = importlib.util.spec_from_file_location(f"simor_user_{digest([str(path)])}", path)
    assert spec and spec.loader
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    exec(compile(path.read_bytes(), path, "exec"), vars(module))
    return module


def _reload(module: ModuleType) -> None:
    """The functions that a notebook's cells took from it become the new ones too."""
    names = {id(value): name for name, value in vars(module).items() if callable(value)}
    cells = vars(sys.modules[CELL])
    taken = {own: names[id(value)] for own, value in cells.items() if id(value) in names}
    importlib.reload(module)
    cells.update({own: getattr(module, name) for own, name in taken.items()})


def _refreshed(modules: dict[str, Path]) -> list[str]:
    """The files' digests. If one has changed, all are imported again: a kernel outlives an edit."""
    now = {path: file_sha256(path) for path in modules.values()}
    started = psutil.Process().create_time() - 1  # a file that is older was imported as it is
    for path in (path for path in now if path.stat().st_mtime < started):
        _LOADED.setdefault(path, now[path])
    if any(_LOADED.get(path) != own for path, own in now.items()):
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


def name_of(function: object) -> str:
    return getattr(_inner(function), "__name__", type(function).__name__)


@dataclass(frozen=True)
class UserFunction:
    """It holds names, so that each worker imports the function; or else a copy of the cell's."""

    role: str  # such as "Arm turned", for messages
    name: str
    folder: Path
    id: str = ""  # changes with the function's code, and with that of the user's which it uses
    pickled: bytes = b""

    @classmethod
    def named(cls, parameter: str, name: str) -> Self:
        function = cls(f"Parameter {parameter}", name, Path.cwd())
        try:
            function = function._as_it_stands()
            _loaded(function)
        except Exception as error:
            raise InputError(
                f"Parameter {parameter}: cannot import {name} ({describe(error)})"
            ) from error
        return function

    @classmethod
    def of(cls, role: str, function: Callable[..., Any], takes: str) -> "UserFunction":
        if isinstance(function, UserFunction):
            return function
        try:
            with suppress(ValueError):  # a function that is written in C may have no signature
                inspect.signature(function).bind(*takes.split(", "))
        except TypeError:
            raise InputError(f"{role}: {name_of(function)} must take ({takes})") from None
        try:
            return cls(role, name_of(function), Path.cwd())._copied(lambda: function)
        except Exception as error:
            raise InputError(
                f"{role}: {name_of(function)} cannot be sent to the workers ({describe(error)}). "
                "Open files and connections inside the function."
            ) from error

    def _copied(self, find: Callable[[], Any]) -> Self:
        """The file that defines it is treated as a notebook, and copied from."""
        module = sys.modules.get(getattr(_inner(find()), "__module__", CELL))
        file = getattr(module, "__file__", None)
        own = [module] if module and file and not is_installed(Path(file).resolve()) else []
        homes = {CELL, *(module.__name__ for module in own)}
        modules = own_modules(cell_fingerprint(find(), homes)[1], [self.folder])
        modules = {name: path for name, path in modules.items() if name not in homes}
        files = _refreshed(modules)
        settings = {n: new for n, path in modules.items() if (new := changed_settings(n, path))}
        code, _ = cell_fingerprint(find(), homes)
        with ExitStack() as stack:
            for one in own:
                cloudpickle.register_pickle_by_value(one)
                stack.callback(cloudpickle.unregister_pickle_by_value, one)
            pickled = cloudpickle.dumps(find())
        # A worker imports the modules afresh for what they set up, so their values have to travel.
        states: dict[str, dict[str, bytes]] = {
            one.__name__: {} for one in own if _can_be_imported(one)
        }
        states |= {name: _values(sys.modules[name]) for name in modules if name in sys.modules}
        pickled = pickle.dumps((pickled, states, sys.path, _PROCESS))
        return replace(self, id=digest([code, files, settings]), pickled=pickled)

    def _as_it_stands(self) -> Self:
        module, _, function = self.name.rpartition(":")
        importlib.invalidate_caches()
        if module == CELL:
            return self._copied(lambda: getattr(sys.modules[CELL], function))
        if module.endswith(".py"):
            path = self.folder / located(module)
            files = _refreshed(own_modules([path], [self.folder, path.parent]))
        else:
            files = _refreshed(own_modules([module], [self.folder], named=module))
        return replace(self, id=digest([function, files or module]))

    @property
    def loaded(self) -> Callable[..., Any]:
        return _loaded(self)

    @contextmanager
    def repeatable(self, seed: int) -> Iterator[None]:
        """From a new copy and with seeded generators, so that one that draws at random repeats."""
        before = random.getstate(), np.random.get_state()
        _loaded.cache_clear()
        _loaded(self)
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
            return read(_loaded(self)(*arguments))
        except Exception as error:
            shown = ", ".join(f"{argument!r:.200}" for argument in arguments)
            inside = traceback.extract_tb(error.__traceback__)[1:2]
            own = (f for f in inside if not isinstance(error, InputError))
            where = "".join(f" (line {frame.lineno}, in {frame.name})" for frame in own)
            raise InputError(
                f"{self.role}: {self.name}({shown}) failed. {describe(error)}{where}"
            ) from error


@cache
def _loaded(function: UserFunction) -> Callable[..., Any]:
    module, _, name = function.name.rpartition(":")
    if function.pickled:
        pickled, states, paths, process = pickle.loads(function.pickled)
        if process != _PROCESS:
            sys.path += [path for path in paths if path not in sys.path]  # a Slurm job lacks them
            for name, values in states.items():
                with suppress(ImportError):  # on a node without the file, the copy has to do
                    own = vars(importlib.import_module(name))
                    own.update({key: pickle.loads(value) for key, value in values.items()})
        return pickle.loads(pickled)
    return getattr(_module(module, function.folder), name)
