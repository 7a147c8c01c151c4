"""The code that a user's function depends on, so that an edit to any of it is noticed."""

import ast
import dis
import inspect
import site
import sys
import sysconfig
from collections.abc import Collection, Iterable, Iterator
from importlib.machinery import PathFinder
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

import cloudpickle

from simor_lib.base.storage import digest

_INSTALLED = [
    Path(str(folder)).resolve()
    for folder in (
        *site.getsitepackages(),
        site.getusersitepackages(),
        sysconfig.get_path("stdlib"),
        Path(__file__).parents[1],
    )
]


def is_installed(path: Path) -> bool:
    return any(map(path.is_relative_to, _INSTALLED))


def _files(name: str, folders: list[str]) -> Iterator[tuple[str, Path]]:
    """A module's file, after those of its packages. Nothing is imported to find them."""
    parts = name.split(".")
    for depth, part in enumerate(parts, start=1):
        module = ".".join(parts[:depth])
        imported = getattr(sys.modules.get(module), "__spec__", None)
        if not (spec := PathFinder.find_spec(part, folders) or imported):
            return
        if spec.origin and spec.origin.endswith(".py"):
            yield module, Path(spec.origin).resolve()
        folders = list(spec.submodule_search_locations or ())


def _imports(path: Path, name: str) -> Iterator[str]:
    """Wherever in the file they stand."""
    package = name.split(".") + [""] * (path.name == "__init__.py")
    for node in ast.walk(ast.parse(path.read_bytes(), path)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            above = package[: -node.level] if node.level else []
            base = ".".join(filter(None, [*above, node.module]))
            yield from (f"{base}.{alias.name}" for alias in node.names)


def user_modules(starts: Iterable[str | Path], named: str = "") -> dict[str, Path]:
    """The user's modules that these modules or files lead to, each after those that it imports.

    Installed packages are left out, but for the module that is `named`.
    """
    found, seen, searched = {}, set[Path](), [*sys.path, str(Path.cwd())]

    def visit(modules: Iterable[tuple[str, Path]]) -> None:
        for name, path in modules:
            if path not in seen and (name == named or not is_installed(path)):
                seen.add(path)
                for imported in _imports(path, name):
                    visit(_files(imported, searched))
                found[name] = path

    for start in starts:
        if isinstance(start, Path):
            searched.append(str(start.parent))
        visit([(str(start), start)] if isinstance(start, Path) else _files(start, searched))
    return found


def changed_settings(name: str, path: Path) -> dict[str, Any]:
    """The numbers and texts that an imported module has, where its file gives them other values."""
    now, written = getattr(sys.modules.get(name), "__dict__", {}), {}
    for node in ast.parse(path.read_bytes(), path).body:
        if isinstance(node, ast.Assign | ast.AnnAssign) and node.value:
            variable = ast.unparse(node.targets[0] if isinstance(node, ast.Assign) else node.target)
            is_constant = isinstance(node.value, ast.Constant)
            written[variable] = ast.literal_eval(node.value) if is_constant else now.get(variable)
    plain = (variable for variable in written if isinstance(now.get(variable), str | int | float))
    return {variable: now[variable] for variable in plain if now[variable] != written[variable]}


class _Describer:
    """Describes a value by what it does, and not by the kernel or the cell that made it."""

    def __init__(self, homes: Collection[str]) -> None:
        self.homes = homes  # the modules whose code counts as the notebook's
        self.imported: list[str] = []
        self.seen: dict[int, tuple[int, object]] = {}  # each is held, so that no id is reused

    def _code(self, code: CodeType, names: dict[str, Any]) -> list[Any]:
        steps = list(dis.get_instructions(code))
        self.imported += [step.argval for step in steps if step.opname == "IMPORT_NAME"]
        used = [s.argval for s in steps if s.opname in ("LOAD_GLOBAL", "LOAD_NAME")]
        constants = [
            self._code(one, names) if isinstance(one, CodeType) else self.described(one)
            for one in code.co_consts
        ]
        values = [self.described(names[name]) for name in used if name in names]
        return [code.co_code.hex(), code.co_names, code.co_varnames, constants, values]

    def described(self, value: Any) -> Any:
        if value is None or isinstance(value, str | bytes | int | float | complex):
            return repr(value)
        if isinstance(value, set | frozenset):
            return sorted(digest([self.described(one)]) for one in value)
        if isinstance(value, tuple):
            return list(map(self.described, value))
        if isinstance(value, ModuleType):
            self.imported.append(value.__name__)
            return value.__name__
        if id(value) in self.seen:
            return ["again", self.seen[id(value)][0]]
        self.seen[id(value)] = len(self.seen), value
        if type(value) in (list, dict):
            return self.described(tuple(value.items() if isinstance(value, dict) else value))
        module = getattr(value, "__module__", None) or type(value).__module__
        self.imported.append(module)
        if inspect.isfunction(value):
            names = value.__globals__ if module in self.homes else {}
            is_made = names or "<locals>" in value.__qualname__  # so it may hold arguments
            cells = tuple(cell.cell_contents for cell in value.__closure__ or () if is_made)
            given = value.__defaults__, value.__kwdefaults__, cells, vars(value)
            return [self._code(value.__code__, names), self.described(given if is_made else ())]
        if inspect.isclass(value):
            return self._class(value) if module in self.homes else [module, value.__qualname__]
        try:
            rebuilt = value.__reduce_ex__(4)
        except TypeError:  # such as a property
            return cloudpickle.dumps(value).hex()
        if isinstance(rebuilt, str):
            return [module, rebuilt, self.described(getattr(value, "__wrapped__", None))]
        return self.described(tuple(tuple(p) if isinstance(p, Iterator) else p for p in rebuilt))

    def _class(self, kind: type) -> list[Any]:
        members = [
            (name, getattr(one, "__func__", getattr(one, "fget", one)))
            for name, one in vars(kind).items()
            if not name.startswith("__") or inspect.isfunction(one)
            if not inspect.ismemberdescriptor(one) and not name.startswith("_abc")
        ]
        return self.described((kind.__bases__, *members))


def fingerprint(function: object, homes: Collection[str]) -> tuple[str, list[str]]:
    """A digest of the function and of all in the notebook that it uses, and their modules."""
    describer = _Describer(homes)
    found = digest([describer.described(function)])
    return found, [name for name in dict.fromkeys(describer.imported) if name not in homes]
