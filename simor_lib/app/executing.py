"""Running the project's notebooks by papermill."""

import logging
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import pandas as pd
from traitlets.config import Config

from simor_lib.app.cells import INJECTED_CELL
from simor_lib.app.looking import looks
from simor_lib.app.selection import EXPERIMENTS, select
from simor_lib.base.errors import RunError, interruptible
from simor_lib.base.progress import TICK, duration, log, stderr_to_terminal
from simor_lib.base.project import editable
from simor_lib.base.storage import scratch_path
from simor_lib.parameters.params import Params

KERNEL_STARTS = 3
# For notebooks that take seconds, saving after each cell and a kernel's tidy exit are much of that.
BRIEF = {"request_save_on_cell_execute": False, "shutdown_kernel": "immediate"}
IMPORT_ERRORS = ("ImportError", "ModuleNotFoundError")
RENEW = "move the folder notebooks/ aside, and run `simor init .` for new ones."
START_UP_FAILURES = ("Kernel died before replying", "Kernel didn't respond")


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
    source, own = editable("notebooks", f"{name}.ipynb"), scratch_path(copy)
    for starts_left in reversed(range(KERNEL_STARTS)):
        try:
            papermill.execute_notebook(
                _literal(source),
                _literal(own),
                values,
                progress_bar=False,
                config=config,
                **options,
            )
            _fold_injected_cell(own)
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
            if own.exists():
                own.replace(copy)
    return copy


@interruptible()
def execute_all(
    names: Iterable[str], params: Params, meanwhile: Callable[[], object] = lambda: None
) -> pd.DataFrame:
    """Run notebooks, `workers` at a time, while this process does `meanwhile`.

    One whose name has an experiment that `only` leaves out is skipped.
    """
    left_out = EXPERIMENTS.keys() - select(params).keys()
    if params.only == ("*",):  # so that each shows the study's runs, and starts none of its own
        params = params.model_copy(update={"only": tuple(select(params))})
    wanted = [name for name in names if left_out.isdisjoint(name.split("_"))]

    def timed(name: str) -> tuple[str, str]:
        started = time.monotonic()
        log.info("Notebook %s", name, extra=TICK)
        copy = execute(name, params, **BRIEF).relative_to(params.out_path)
        return copy.as_posix(), duration(time.monotonic() - started)

    threads = ThreadPoolExecutor(params.slots)  # each waits for a kernel
    try:
        with stderr_to_terminal():
            begun = threads.map(timed, () if looks(params) else wanted)
            meanwhile()
            rows = list(begun)
    finally:
        threads.shutdown(wait=False, cancel_futures=True)
    return pd.DataFrame(rows, columns=["executed copy, under out_dir", "took"])
