"""A notebook's side of papermill: reading its own parameters, and running other notebooks."""

import ast
import logging
import time
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
from traitlets.config import Config

from simor_lib.errors import InputError, RunError
from simor_lib.grid import EXPERIMENTS, select
from simor_lib.params import EXAMPLES, Kind, Params, RunParams, load_params
from simor_lib.progress import duration, log, show_progress
from simor_lib.project import editable
from simor_lib.storage import scratch_path

OWN_CELL, INJECTED_CELL = "# Parameters:", "# Parameters\n"  # how each begins
KERNEL_STARTS = 3
START_UP_FAILURES = ("Kernel died before replying", "Kernel didn't respond")


def _assigned(cells: Sequence[str]) -> list[str]:
    """The names set by the last run of the parameters cell, and by papermill's cell after it."""
    own = [place for place, cell in enumerate(cells) if cell.startswith(OWN_CELL)]
    if not own:
        raise InputError(f"Run the parameters cell first. It must begin with {OWN_CELL!r}.")
    sources = [cells[own[-1]], *(c for c in cells[own[-1] :] if c.startswith(INJECTED_CELL))]
    return [
        node.id
        for source in sources
        for node in ast.walk(ast.parse(source))
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)
    ]


def _given(namespace: Mapping[str, Any]) -> dict[str, Any]:
    """papermill only warns of a name that the notebook lacks, so names come from the history."""
    return {name: namespace[name] for name in _assigned(namespace["In"])}


def _start(given: Mapping[str, Any], kind: type[Kind], yours: bool = False) -> Kind:
    params = load_params(given, kind)
    if params.your_pairs and not yours:
        raise InputError("your_pairs and your_example are for the notebook 09_your_data")
    select(params)
    show_progress()
    pd.set_option("display.max_colwidth", None)
    pd.set_option("display.html.use_mathjax", False)
    return params


def start(namespace: Mapping[str, Any]) -> Params:
    """Check a notebook's parameters, given its `globals()`, and switch progress lines on."""
    return _start(_given(namespace), Params)


def start_one_run(namespace: Mapping[str, Any]) -> RunParams:
    """As `start`, for the notebooks that also take `experiment`, `condition` and `seed`."""
    return _start(_given(namespace), RunParams)


def start_yours(namespace: Mapping[str, Any]) -> Params:
    """As `start`, for the notebook on a user's data. Given none, it takes the first example."""
    given = _given(namespace)
    if not load_params(given, Params).your_pairs:
        given["your_example"] = EXAMPLES[0]
    return _start(given, Params, yours=True)


def _fold_injected_cell(copy: Path) -> None:
    """It lists every parameter, and would fill the reader's first two screens."""
    import nbformat  # noqa: PLC0415

    notebook = nbformat.read(copy, as_version=4)
    for cell in notebook.cells:
        if cell.source.startswith(INJECTED_CELL):
            cell.metadata["jupyter"] = {"source_hidden": True}
    nbformat.write(notebook, copy)


def execute(name: str, params: Params) -> Path:
    """Run one of the project's notebooks, and return the executed copy, under runs/."""
    import papermill  # noqa: PLC0415  # it takes seconds, and most notebooks run no other

    copy = params.runs_dir / "notebooks" / params.figures_dir.name / f"{name}.ipynb"
    copy.parent.mkdir(parents=True, exist_ok=True)
    values = params.model_dump(mode="json") | {"out_dir": str(params.out_path)}
    logging.getLogger("papermill").setLevel(logging.ERROR)  # a notebook lists only its main ones
    logging.getLogger("asyncio").setLevel(logging.CRITICAL)  # it prints pages on an interrupt
    config = Config({"KernelManager": {"transport_encryption": "auto"}})
    # Two studies may share the folder, so each writes its own copy until it has ended.
    source, own = editable("notebooks", f"{name}.ipynb"), scratch_path(copy)
    for starts_left in reversed(range(KERNEL_STARTS)):
        try:
            papermill.execute_notebook(source, own, values, progress_bar=False, config=config)
            _fold_injected_cell(own)
            break
        except papermill.PapermillExecutionError as error:
            raise RunError(f"{copy} stopped with {error.ename}: {error.evalue}") from None
        except RuntimeError as error:  # kernels that start together can pick the same port
            if not str(error).startswith(START_UP_FAILURES) or not starts_left:
                raise RunError(f"{copy} stopped: {error}") from None
            log.warning("%s: its kernel did not start; trying again", name)
        finally:
            if own.exists():
                own.replace(copy)
    return copy


def execute_all(names: Iterable[str], params: Params) -> pd.DataFrame:
    """Run notebooks in turn. One whose name has an experiment that `only` leaves out is skipped."""
    left_out = EXPERIMENTS.keys() - select(params).keys()
    rows = []
    for name in names:
        if left_out.isdisjoint(name.split("_")):
            log.info("Notebook %s", name)
            started = time.monotonic()
            copy = execute(name, params).relative_to(params.out_path)
            rows.append((copy.as_posix(), duration(time.monotonic() - started)))
    return pd.DataFrame(rows, columns=["executed copy, under out_dir", "took"])
