"""A function that the user names in a parameter, as `module:function` or `file.py:function`."""

import importlib
import importlib.util
import inspect
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

from simor_lib.errors import InputError, describe
from simor_lib.project import located
from simor_lib.storage import digest


@cache
def _module(name: str, folder: Path) -> ModuleType:
    if not name.endswith(".py"):
        if str(folder) not in sys.path:  # a command has no such entry, unlike a notebook
            sys.path.append(str(folder))
        return importlib.import_module(name)
    path = folder / located(name)
    spec = importlib.util.spec_from_file_location(f"simor_user_{digest([str(path)])}", path)
    assert spec and spec.loader
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@dataclass(frozen=True)
class UserFunction:
    """It holds only names, so that each worker imports the function for itself."""

    parameter: str
    name: str
    folder: Path

    def _function(self) -> Callable[..., Any]:
        module, _, function = self.name.rpartition(":")
        try:
            return getattr(_module(module, self.folder), function)
        except Exception as error:
            raise InputError(
                f"Parameter {self.parameter}: cannot import {self.name} ({describe(error)})"
            ) from error

    @property
    def id(self) -> str:
        """Changes with the function's name and with its module's file."""
        module, _, function = self.name.rpartition(":")
        self._function()
        try:
            return digest([function, inspect.getsource(_module(module, self.folder))])
        except (OSError, TypeError):  # compiled
            return digest([self.name])

    def __call__(self, *texts: str, read: Callable[[Any], Any]) -> Any:
        """`read` takes in the answer, where an error in a generator can still be caught."""
        function = self._function()
        try:
            return read(function(*texts))
        except Exception as error:
            shown = ", ".join(repr(text[:200]) for text in texts)
            raise InputError(
                f"Parameter {self.parameter}: {self.name}({shown}) failed. {describe(error)}"
            ) from error
