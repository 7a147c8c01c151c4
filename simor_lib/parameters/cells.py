"""The parameters that a notebook's cells have set, read from the kernel's history."""

import ast
import difflib
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from typing import Any

from simor_lib.base.errors import InputError
from simor_lib.base.progress import log
from simor_lib.base.project import PROFILES
from simor_lib.models.recipe import FIELDS
from simor_lib.parameters.params import Params

OWN_CELL, INJECTED_CELL = "# Parameters:", "# Parameters\n"  # how each begins
_COMPUTED = object()


def _assignments(source: str) -> dict[str, Any]:
    """The names that a cell sets, each with its value if that is written out."""
    found: dict[str, Any] = {}
    nodes: list[ast.AST] = []
    with suppress(SyntaxError):
        nodes.append(ast.parse(source))
    for node in nodes:
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            found.setdefault(node.id, _COMPUTED)
        elif isinstance(node, ast.Assign) and isinstance(name := node.targets[0], ast.Name):
            found[name.id] = _COMPUTED
            with suppress(ValueError, TypeError):
                found[name.id] = ast.literal_eval(node.value)
        if not isinstance(node, ast.FunctionDef | ast.ClassDef | ast.Lambda | ast.comprehension):
            nodes.extend(ast.iter_child_nodes(node))
    return found


def _current(namespace: Mapping[str, Any]) -> list[str]:
    """Give the cells that have run since the parameters cell last did, and those above it.

    So Run All forgets what an earlier version of a cell has set.
    """
    cells = namespace.get("In", [])
    places = [place for place, cell in enumerate(cells) if cell.startswith(OWN_CELL)]
    if not places:
        raise InputError(f"Run the parameters cell first. It must begin with {OWN_CELL!r}.")
    return [*cells[: places[0]], *cells[places[-1] :]]


def given(namespace: Mapping[str, Any], known: Collection[str]) -> dict[str, Any]:
    """All that the parameters cell and papermill's set, and the `known` names that others do.

    papermill only warns of a name that the notebook lacks, so names come from the history.
    """
    values = {
        name: namespace[name]
        for cell in _current(namespace)
        for name in _assignments(cell)
        if name in namespace and (name in known or cell.startswith((OWN_CELL, INJECTED_CELL)))
    }
    for name in values.keys() & {"your_extra", "your_match"}:
        if callable(values[name]):
            own = getattr(values[name], "__qualname__", "")  # so that a later definition counts
            is_defined = getattr(values[name], "__module__", "") == "__main__" and own in namespace
            values[name] = f"__main__:{own if is_defined else name}"
    return values


def not_in_effect(namespace: Mapping[str, Any], known: Collection[str]) -> Iterator[str]:
    """A sentence for each value that the reader wrote, and that a later cell or a slip undid."""
    written: dict[str, Any] = {}
    for cell in (c for c in _current(namespace) if not c.startswith(INJECTED_CELL)):
        assigned = _assignments(cell).items()
        is_default = cell.startswith(OWN_CELL)
        written |= {n: v for n, v in assigned if not is_default or v not in (None, *PROFILES)}
    for name, value in written.items():
        if (
            name in known
            and value is not _COMPUTED
            and str(namespace.get(name, value)) != str(value)
        ):
            yield f"{name} = {value!r} is not in effect: it was then set to {namespace[name]!r}."
        elif name in FIELDS and name not in known and value is not _COMPUTED:
            near = " or ".join(one for one in known if one.partition("_")[2] == name)
            yield f"{name} is not a parameter. To change a recipe, set {near}."
        elif name not in known and name in namespace and "_" in name:
            for near in difflib.get_close_matches(name, known, n=1, cutoff=0.9):
                yield f"{name} is not a parameter, and has no effect. Did you mean {near}?"


class ParameterWatch:
    """After each cell, a parameter that it has changed takes effect, or is said not to have."""

    def __init__(
        self,
        namespace: dict[str, Any],
        kind: type[Params],
        load: Callable[[Mapping[str, Any]], Params],
    ) -> None:
        self.namespace, self.known, self.load = namespace, kind.model_fields, load
        self.given, self.said = self._as_given(), set[str]()

    def _as_given(self) -> dict[str, str]:
        values = given(self.namespace, self.known).items()
        return {name: repr(value) for name, value in values if value is not None}

    def say_what_has_no_effect(self) -> None:
        now = set(not_in_effect(self.namespace, self.known))
        for sentence in sorted(now - self.said):
            log.warning(sentence)
        self.said = now

    def __call__(self, _: object) -> None:
        before, self.given = self.given, self._as_given()
        self.say_what_has_no_effect()
        names = sorted({name for name, _ in before.items() ^ self.given.items()})
        if listed := ", ".join(f"{name} = {self.given.get(name)}" for name in names):
            try:
                self.namespace["params"] = self.load(given(self.namespace, self.known))
                print(f"From the next cell on, {listed}. Run again what should use it.")
            except InputError as error:
                print(f"{listed} is not in effect. {error}")
