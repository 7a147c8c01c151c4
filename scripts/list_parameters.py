"""Rewrite the manual's tables from the parameters' declarations.

python scripts/list_parameters.py
"""

import ast
import inspect
import re
from collections.abc import Iterable
from itertools import pairwise
from pathlib import Path

import yaml

from simor_lib.models.recipe import Recipe
from simor_lib.parameters.fields import Fields
from simor_lib.parameters.params import RunParams
from simor_lib.running.setup import Setup

ROOT = Path(__file__).resolve().parents[1]
MANUAL = ROOT / "docs" / "parameters.md"
PREFIXES = ("cfq", "beyond", "mt", "linking", "your")
SECTIONS = ("cfq", "mt", "linking", "your", "target")
# A table follows its mark, as in <!-- table: cfq -->, after an empty line.
MARKED_TABLE = re.compile(r"^(<!-- table: (\w+) -->\n)(?:\n(?:\|.*\n)+)?", re.MULTILINE)


def helps(kind: type) -> dict[str, str]:
    """Each field that a class declares, with the docstring under it."""
    (definition,) = ast.parse(inspect.getsource(kind)).body
    assert isinstance(definition, ast.ClassDef)
    found = {}
    for statement, after in pairwise([*definition.body, None]):
        match statement, after:
            case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                found[name] = " ".join(text.split())
            case ast.AnnAssign(ast.Name(name)), _:
                raise SystemExit(f"{kind.__name__}.{name} needs a docstring under it, as its help")
    return found


def section(name: str) -> str:
    prefix = "mt" if "paraphraser" in name else name.partition("_")[0]
    prefix = {"beyond": "cfq", "estimator": "target"}.get(prefix, prefix)
    return prefix if prefix in SECTIONS else "study"


def default(name: str) -> str:
    """As a parameter file would give it."""
    if name not in RunParams.model_fields:
        return "–"
    in_a_list = yaml.safe_dump(
        [RunParams.model_fields[name].default], default_flow_style=True, width=1000
    )
    return f"`{in_a_list.strip()[1:-1]}`"


def markdown(header: list[str], rows: Iterable[list[str]]) -> str:
    first, *rest = (f"| {' | '.join(row)} |\n" for row in (header, *rows))
    return first + "|---" * len(header) + "|\n" + "".join(rest)


def table_of(own: dict[str, str]) -> str:
    rows = ([f"`{name}`", default(name), text] for name, text in own.items())
    return markdown(["Name", "Default", "Meaning"], rows)


def recipe_table() -> str:
    rows = []
    for name, text in helps(Recipe).items():
        defaults = [default(f"{prefix}_{name}") for prefix in PREFIXES]
        rows.append([f"`{name}`", *defaults, text])
    return markdown(["Name", *(f"`{prefix}_`" for prefix in PREFIXES), "Meaning"], rows)


def with_tables(manual: str) -> str:
    declared = helps(Fields) | helps(Setup)
    tables = {"run": table_of(helps(RunParams)), "recipe": recipe_table()}
    for part in ("study", *SECTIONS):
        tables[part] = table_of({n: text for n, text in declared.items() if section(n) == part})
    if sorted(mark[2] for mark in MARKED_TABLE.finditer(manual)) != sorted(tables):
        raise SystemExit(f"{MANUAL} needs one <!-- table: NAME --> for each of {', '.join(tables)}")
    return MARKED_TABLE.sub(lambda mark: f"{mark[1]}\n{tables[mark[2]]}", manual)


def main() -> None:
    MANUAL.write_text(with_tables(MANUAL.read_text("utf-8")), "utf-8", newline="\n")


if __name__ == "__main__":
    main()
