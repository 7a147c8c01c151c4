"""Running notebooks from outside: whole by papermill, or some of their cells in this process."""

import json
import logging
import re
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from IPython.utils.capture import capture_output
from traitlets.config import Config

from simor_lib.base.errors import InputError, RunError, describe, interruptible
from simor_lib.base.progress import TICK, log, quietly, stderr_to_terminal
from simor_lib.base.project import editable
from simor_lib.base.storage import scratch_path
from simor_lib.parameters.cells import INJECTED_CELL
from simor_lib.parameters.params import Params
from simor_lib.study.folder import NoRuns
from simor_lib.study.study import Study

EXPERIMENTS = ("06_cfq_results", "07_mt_results", "08_linking")
KERNEL_STARTS = 3
# For notebooks that take seconds, saving after each cell and a kernel's tidy exit are much of that.
BRIEF = {"request_save_on_cell_execute": False, "shutdown_kernel": "immediate"}
IMPORT_ERRORS = ("ImportError", "ModuleNotFoundError")
RENEW = "move the folder notebooks/ aside, and run `simor init .` for new ones."
START_UP_FAILURES = ("Kernel died before replying", "Kernel didn't respond")
MAGIC = re.compile(r"^[%!].*", re.MULTILINE)  # IPython's own lines


def main_notebook(params: Params) -> str:
    if params.your_pairs:
        return "09_your_data"
    if params.estimator_data:
        return "11_estimator"
    return "10_which_target" if params.target_data else "00_study"


def _run_cells(name: str, params: Params, only_experiment: bool) -> dict[str, Any]:
    path = editable("notebooks", f"{name}.ipynb")
    cells = [
        (cell["metadata"].get("tags", []), "".join(cell["source"]))
        for cell in json.loads(path.read_bytes())["cells"]
        if cell["cell_type"] == "code"
    ]
    ends = [place + 1 for place, (tags, _) in enumerate(cells) if "experiment" in tags]
    if only_experiment and not ends:
        raise InputError(f"{path} has no cell with the tag 'experiment': {RENEW}")
    namespace: dict[str, Any] = {"__name__": "__main__", "params": params}
    for number, (tags, source) in enumerate(cells[: ends[-1] if only_experiment else None], 1):
        if {"parameters", "injected-parameters", "data"}.isdisjoint(tags):
            try:
                with capture_output(stderr=False), quietly():
                    exec(compile(MAGIC.sub("", source), name, "exec"), namespace)
            except (InputError, RunError):
                raise
            except Exception as error:
                advice = f". If it is from an earlier release, {RENEW}"
                advice *= isinstance(error, ImportError)
                raise RunError(f"{path}, code cell {number}: {describe(error)}{advice}") from error
    return namespace


def declared(params: Params, *names: str) -> list[Study]:
    """Give the `studies` of these notebooks; by default, of those that the parameters are for.

    Their cells are run up to the one tagged `experiment`, and read no data.
    """
    main = main_notebook(params)
    names = names or (EXPERIMENTS if main == "00_study" else (main,))
    return [study for name in names for study in _run_cells(name, params, True)["studies"]]


def drawn(name: str, params: Params) -> dict[str, Any]:
    """Run a notebook's cells, but for those tagged `data`, and give its variables.

    There are none if it has no runs to draw.
    """
    try:
        return _run_cells(name, params, False)
    except NoRuns:
        return {}


def redraw(params: Params) -> dict[str, Any]:
    """Write the study's figures and tables from all its records, with no data and no training."""
    return drawn(main_notebook(params), params.model_copy(update={"draw_only": True}))


def _literal(path: Path) -> str:
    """papermill fills in braces in a path."""
    return str(path).replace("{", "{{").replace("}", "}}")


def _fold_injected_cell(copy: Path) -> None:
    """It lists every parameter, and would fill the reader's first two screens."""
    import nbformat  # noqa: PLC0415

    notebook = nbformat.read(copy, as_version=4)
    for cell in notebook.cells:
        if cell.source.startswith(INJECTED_CELL):
            cell.metadata["jupyter"] = {"source_hidden": True}
    nbformat.write(notebook, copy)


def execute(name: str, params: Params, **options: Any) -> Path:
    """Run one of the project's notebooks, and return the executed copy, under runs/."""
    import papermill  # noqa: PLC0415  # it takes seconds, and most notebooks run no other

    copy = params.runs_dir / "notebooks" / params.figures_dir.name / f"{name}.ipynb"
    copy.parent.mkdir(parents=True, exist_ok=True)
    values = params.model_dump(mode="json") | {"out_dir": str(params.out_path)}
    logging.getLogger("papermill").setLevel(logging.ERROR)  # a notebook lists only its main ones
    logging.getLogger("asyncio").setLevel(logging.CRITICAL)  # it prints pages on an interrupt
    config = Config({"KernelManager": {"transport_encryption": "auto"}})
    # Two studies may share the folder, so each writes its own copy until it has ended.
    source, scratch = editable("notebooks", f"{name}.ipynb"), scratch_path(copy)
    for starts_left in reversed(range(KERNEL_STARTS)):
        try:
            papermill.execute_notebook(
                _literal(source),
                _literal(scratch),
                values,
                progress_bar=False,
                config=config,
                **options,
            )
            _fold_injected_cell(scratch)
            break
        except papermill.PapermillExecutionError as error:
            is_old = "simor_lib" in error.evalue and error.ename in IMPORT_ERRORS
            advice = f". If {source} is from an earlier release, {RENEW}" * is_old
            raise RunError(f"{copy} stopped with {error.ename}: {error.evalue}{advice}") from None
        except RuntimeError as error:  # kernels that start together can pick the same port
            if not str(error).startswith(START_UP_FAILURES) or not starts_left:
                raise RunError(f"{copy} stopped: {error}") from None
            log.warning("%s: its kernel did not start; trying again", name)
        finally:
            if scratch.exists():
                scratch.replace(copy)
    return copy


@contextmanager
def executing(names: Iterable[str], params: Params) -> Iterator[None]:
    """Run notebooks by papermill, `workers` at a time, while this process does the block."""

    def run(name: str) -> None:
        log.info("Notebook %s", name, extra=TICK)
        execute(name, params, **BRIEF)

    threads = ThreadPoolExecutor(params.slots)  # each waits for a kernel
    try:
        with interruptible(), stderr_to_terminal():
            begun = threads.map(run, () if params.records_from or params.draw_only else names)
            yield
            list(begun)
    finally:
        threads.shutdown(wait=False, cancel_futures=True)
