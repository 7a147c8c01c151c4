"""Usage: python scripts/execute_notebooks.py [NAME …]. Save the notebooks with their outputs.

Results are drawn from `laptop`'s committed records, and all text is of generated data.
"""

import sys
import tempfile
from pathlib import Path

import nbformat
import papermill
from nbformat import NotebookNode

from simor_lib.base.storage import digest
from simor_lib.page import write_page
from simor_lib.study.folder import read_records

ROOT = Path(__file__).parent.parent
NOTEBOOKS, LAPTOP = ROOT / "notebooks", ROOT / "figures" / "laptop"
TARGETS, ESTIMATOR = (ROOT / "figures" / f"laptop-{name}" for name in ("targets", "estimator"))
# The notebooks that draw committed records, each with their folder.
OF_RECORDS = dict.fromkeys(("00_study", "06_cfq_results", "07_mt_results", "08_linking"), LAPTOP)
OF_RECORDS |= {"10_which_target": TARGETS, "11_estimator": ESTIMATOR}
PAGES = ("00_study", "10_which_target", "11_estimator")


def made_from(name: str, book: NotebookNode) -> str:
    """A digest of the notebook's code, and of the records that it draws."""
    records = read_records(OF_RECORDS[name]) if name in OF_RECORDS else []
    code = [cell.source for cell in book.cells if cell.cell_type == "code"]
    return digest([code, [record.run_id for record in records]])


def _kept(outputs: list[NotebookNode]) -> list[NotebookNode]:
    """Without the progress lines that were erased."""
    return [one for one in outputs if one.get("data") != {"text/plain": ""}]


def executed(name: str, folder: Path) -> NotebookNode:
    """The notebook as it is committed, with the outputs of a run in `folder`."""
    path = NOTEBOOKS / f"{name}.ipynb"
    ran = papermill.execute_notebook(path, None, cwd=folder, progress_bar=False).cells
    book = nbformat.read(path, as_version=4)
    code = [pair for pair in zip(book.cells, ran, strict=True) if pair[0].cell_type == "code"]
    for number, (cell, own) in enumerate(code, start=1):
        cell.outputs, cell.execution_count = _kept(own.outputs), number
        for result in (one for one in cell.outputs if "execution_count" in one):
            result.execution_count = number
    book.metadata["simor"] = {"outputs_made_from": made_from(name, book)}
    return book


def main(names: list[str]) -> None:
    for name in names or sorted(path.stem for path in NOTEBOOKS.glob("*.ipynb")):
        with tempfile.TemporaryDirectory() as folder:
            nbformat.write(executed(name, Path(folder)), NOTEBOOKS / f"{name}.ipynb")
        print(f"Saved notebooks/{name}.ipynb")
    for name in PAGES:
        write_page(NOTEBOOKS / f"{name}.ipynb", OF_RECORDS[name] / "study.html")


if __name__ == "__main__":
    main(sys.argv[1:])
