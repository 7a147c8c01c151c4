"""Write the manual's reference from the library's signatures and docstrings.

python scripts/write_reference.py
"""

import inspect
from collections.abc import Iterator
from functools import reduce
from pathlib import Path
from typing import Any

import simor_lib
from simor_lib import notebook
from simor_lib.engines.trained import TrainedRun

REFERENCE = Path(__file__).resolve().parents[1] / "docs" / "reference.md"
OPENING = """# Reference

This page is generated from the docstrings, so `help()` says the same. These names keep working in
later releases, as do the [parameters](parameters.md), the `simor` command and the
[stored formats](architecture.md#stored-files). Other submodules are internal.
"""
NAMES = {name: getattr(simor_lib, name) for name in simor_lib.__all__} | {"model": TrainedRun}
NAMES |= {name: getattr(notebook, name) for name in notebook.__all__}
# Under each heading, its names. One that begins with a dot is a member of the first.
SECTIONS = {
    "Data": "Data .frame .from_splits .replacing Forms",
    "Arm": "Arm .renamed first_target many_targets fresh_targets canonical_target random_target "
    "aligned_target orders renamings",
    "Recipe": "Recipe",
    "Metric": "Metric",
    "Study": "Study .preview .run .time_left .choose .choices .is_settled .runs .first_runs",
    "Results": "Results .arms .scores .curves .overview .summary .compare .table .answer .judge "
    ".verdicts .plot_curves .only .of_study .choices .model .outputs .items .differences "
    ".breakdown .errors load_results score_systems",
    "Claim": "Claim Family Term",
    "Trained models": "model .predict .sample .n_best .log_probability .export load_run",
    "Files": "read_pairs read_parallel InputError",
    "Queries and translations": "permute_clauses rename_variables queries_match score_translations",
    "Links": "Concept link_inductively link_deductively",
    "In simor_lib.notebook": "start run_all run_one one_run save show picture table with_spread "
    "declared plan drawn executing is_rising published kept_models Prose markdown_text Sentence "
    "Texts",
}
WITHOUT_ARGUMENTS = {"Recipe", "Results", "model", "InputError", "Texts"}


def signature(name: str, item: Any) -> str:
    """Write a call with its defaults, and without annotations."""
    if name in WITHOUT_ARGUMENTS or not callable(item):
        return name
    taken = (one for one in inspect.signature(item).parameters.values() if one.name != "self")
    return f"{name}{inspect.Signature([one.replace(annotation=one.empty) for one in taken])}"


def entry(name: str) -> str:
    owner, *members = name.split(".")
    item = reduce(getattr, members, NAMES[owner])
    if not (text := inspect.cleandoc(item.__doc__ or "")):
        raise SystemExit(f"{name} needs a docstring")
    return f"**`{signature(name, item)}`**\\\n{text}\n"


def parts() -> Iterator[str]:
    yield OPENING
    for heading, listed in SECTIONS.items():
        yield f"## {heading}\n"
        names = listed.split()
        yield from (entry(names[0] * name.startswith(".") + name) for name in names)


if __name__ == "__main__":
    REFERENCE.write_text("\n".join(parts()), "utf-8", newline="\n")
