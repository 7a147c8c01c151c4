"""Run the tutorial's cells as a fresh notebook, in the working directory."""

import re
import sys
from pathlib import Path

import nbformat
import papermill

from simor_lib import load_results


def check(tutorial: Path) -> None:
    blocks = re.findall(r"```python\n(.*?)```", tutorial.read_text("utf-8"), re.DOTALL)
    book = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, blocks)))
    nbformat.write(book, "tutorial.ipynb")
    given = {"kernel_name": "python3", "language": "python", "progress_bar": False}
    papermill.execute_notebook("tutorial.ipynb", None, **given)
    means = load_results("digits", "out").summary()
    print(means)
    assert len(load_results("usual", "out").arms) >= 2, "the usual question has no answer"
    trained = Path("out/runs").glob("digits-both-ways-*/training.json")
    assert len(list(trained)) == 3, "a new metric trained again"
    assert (means["valid"] > 50).all(), "the task is not learnt"
    assert means["is_sorted"]["both ways"] < means["is_sorted"]["sorted"], "the arms are alike"


if __name__ == "__main__":
    check(Path(sys.argv[1]))
