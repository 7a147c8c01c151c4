"""What several test files build."""

import json
import os
import re
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import nbformat

from simor_lib import notebook
from simor_lib.batch import declared, drawn, redraw
from simor_lib.cli import main
from simor_lib.experiments import plan, run_all
from simor_lib.metrics.built_in import named
from simor_lib.metrics.metric import Scorer
from simor_lib.parameters.params import Params, load_params

ROOT = Path(__file__).parent.parent


def tiny(out_dir="", kind=Params, **changes):
    return load_params({"profile": "tiny", "out_dir": out_dir, "device": "cpu", **changes}, kind)


def selected(params):
    """The arms that the parameters ask for, by their study's name."""
    found = {}
    for study, arm, _ in plan(params):
        found.setdefault(study.name, {})[arm] = None
    return {name: list(arms) for name, arms in found.items()}


def runs_of(params, experiment, wanted):
    """The notebooks' runs of these arms and seeds."""
    homes = {arm: s for s in declared(params) if s.name == experiment for arm in s.arm_names}
    runs = {}
    for study in dict.fromkeys(homes[arm] for arm, _ in wanted):
        runs |= {(run.condition, run.training.seed): run for run in study.runs(wanted)}
    return [runs[one] for one in wanted]


def planned_runs(params, experiment=None):
    """Those that the parameters ask for, seed by seed."""
    every = sorted(plan(params), key=lambda one: one[2])
    names = dict.fromkeys(s.name for s, *_ in every if experiment in (None, s.name))
    wanted = {name: [(arm, seed) for s, arm, seed in every if s.name == name] for name in names}
    return [run for name in names for run in runs_of(params, name, wanted[name])]


def run_grid(params, experiment=None):
    return run_all([s for s in declared(params) if experiment in (None, s.name)], params)


def draw(params):
    """What the notebooks draw from the study's records, by the name of its files."""
    notebook.SAVED.clear()
    redraw(params)
    return {name: item for name, item in notebook.SAVED.items() if item is not None}


def drawn_from(records, name, out_dir, **given):
    """A notebook's variables once it has drawn these records. `saved` has what it has drawn."""
    params = tiny(out_dir, **{"draw_only": True} | given)
    for record in records:
        record.write(params.figures_dir / "records" / record.file_name)
    notebook.SAVED.clear()
    with patch.object(notebook, "write"):  # which takes seconds for a picture
        return drawn(name, params) | {"saved": dict(notebook.SAVED)}


def small_recipe(**changes):
    return replace(tiny().recipe("cfq"), **changes)


def scored(names, outputs, split):
    return Scorer(named(names))(outputs, split)


def wait_for(condition, seconds=240):
    """Poll until the condition holds. The limit is only there so that a failure ends."""
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return found


def timeless(records):
    """`seconds` is the one field that two runs never share."""
    return [replace(record, seconds=0) for record in records]


def start_grid(log, **given):
    """The tiny profile's runs, in a process of their own, with no notebook around them."""
    code = (
        "import signal; signal.signal(signal.SIGINT, signal.default_int_handler);"
        "from helpers import run_grid, tiny; from simor_lib.study import runner;"
        "from simor_lib.base.progress import show_progress; show_progress();"
        f"runner._say_time_left = lambda *_: None; run_grid(tiny(**{given!r}))"
    )
    with log.open("a") as file:
        return subprocess.Popen([sys.executable, "-c", code], cwd=ROOT / "tests", stderr=file)


def run_papermill(name, out_dir, *arguments, cwd=ROOT):
    """Execute a notebook into `out_dir`/out.ipynb, as a user would from a shell."""
    notebook = os.path.relpath(ROOT / "notebooks" / f"{name}.ipynb", cwd)
    command = [sys.executable, "-m", "papermill", notebook, out_dir / "out.ipynb"]
    command += ["-p", "out_dir", out_dir, *arguments]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False)


def write_jsonl(path, rows):
    lines = (json.dumps({"source": source, "target": target}) + "\n" for source, target in rows)
    path.write_text("".join(lines), "utf-8")
    return path


def simor(command, *arguments, **given):
    """The `simor` command, in this process. Returns its exit status."""
    flags = [part for name, value in given.items() for part in ("-p", name, str(value))]
    return main([command, *map(str, arguments), *flags])


def run_cells(name, folder, *edits):
    """Execute a notebook in `folder`, with each (text, cell) put after the cell that has the text.

    An empty cell ends it there. Returns all that it printed or showed.
    """
    book = nbformat.read(ROOT / "notebooks" / f"{name}.ipynb", 4)
    for text, source in edits:
        place = next(i for i, cell in enumerate(book.cells) if text in cell.source)
        book.cells[place + 1 : place + 1 if source else None] = [nbformat.v4.new_code_cell(source)]
    nbformat.write(book, folder / "in.ipynb")
    command = [sys.executable, "-m", "papermill", "in.ipynb", "out.ipynb", "--no-progress-bar"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    shown = (o for c in nbformat.read(folder / "out.ipynb", 4).cells for o in c.get("outputs", []))
    return done.stderr + "".join(o.get("text") or o["data"].get("text/plain", "") for o in shown)


def examples(page, language):
    """The code blocks of a page of the manual, by the heading above each."""
    found, heading = {}, ""
    for match in re.finditer(
        r"(?ms)^#+ ([^\n]*)|^```(\w+)\n(.*?)^```", (ROOT / page).read_text("utf-8")
    ):
        heading = match[1] or heading
        if match[2] == language:
            found[heading] = found.get(heading, "") + match[3]
    return found
