"""What a notebook's cell shows of work under way, of errors and of an interrupt."""

import os
import re
import subprocess
import sys
from base64 import b64decode
from html import unescape
from types import SimpleNamespace
from xml.etree import ElementTree

import nbformat
import psutil
import pytest
from jupyter_client.manager import start_new_kernel

from simor_lib.show import live

# ipykernel leaves descriptor 2 alone if it finds this variable, and then nothing could be red.
AS_A_USER = {name: value for name, value in os.environ.items() if name != "PYTEST_CURRENT_TEST"}
FIRST_CELL = """
import os, subprocess, sys, threading, time
from dataclasses import replace
from pathlib import Path
from simor_lib.base.errors import interruptible
from simor_lib.base.progress import Progress, log, show_progress
from simor_lib.base.progress import stderr_to_terminal
from simor_lib.running.dispatch import do_all
from simor_lib.running.setup import Setup
from simor_lib.show import live

show_progress(), show_progress()
live.SECONDS_BETWEEN_POLLS, setup, lock = 0, Setup(out_dir=".", workers=1), threading.Lock()

def task(go):
    def work():
        log.warning("mind this")
        log.info("worker %s is at work", os.getpid())
        while not Path(go).exists():
            time.sleep(0.02)
    def progress():
        with lock:  # which could not be sent to a worker
            return 5, 10, [(5, "validation", "exact", 40.0)]
    return replace(setup.task("arm seed1", work, setup.runs_dir / go), progress=progress)
"""


@pytest.fixture(scope="module")
def kernel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kernel")
    with (folder / "terminal").open("w") as terminal:
        manager, client = start_new_kernel(cwd=folder, env=AS_A_USER, stderr=terminal)

    def run(code, when="", then=None):
        """Returns the outputs as they would be saved, and all that was shown on the way."""
        outputs, shown, pending = {}, [], [then]

        def hear(message):
            kind, content = message["msg_type"], message["content"]
            if kind.endswith("display_data"):
                outputs[content["transient"]["display_id"]] = content["data"]
                shown.append(content["data"].get("text/html", content["data"]["text/plain"]))
                if then and when in shown[-1] and pending:
                    pending.pop()()
            elif kind == "stream":
                outputs[len(outputs)] = {content["name"]: content["text"]}
            elif kind == "error":
                outputs[len(outputs)] = {content["ename"]: content["traceback"]}

        client.execute_interactive(code, output_hook=hear, timeout=240, stop_on_error=False)
        return list(outputs.values()), shown

    try:
        assert run(FIRST_CELL) == ([], [])
        yield SimpleNamespace(run=run, folder=folder, interrupt=manager.interrupt_kernel)
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)


def test_runs_are_one_display_that_shrinks_and_every_line_reaches_the_terminal(kernel):
    code = "log.info('before'); do_all('runs', [task('go')], setup)"
    outputs, shown = kernel.run(code, "is at work", (kernel.folder / "go").touch)
    assert outputs == [
        {"stdout": "before\n"},
        {"text/plain": "runs: 1 of 1 finished"},
        {"stdout": "mind this\n"},
    ]
    assert '<progress value="0.500"' in shown[1]
    assert 'alt="Curves of exact on validation. arm: 40 at step 5"' in shown[1]
    assert len(shown) == 3  # at first, with the worker's line, and at the end
    lines = r"before\nmind this\nworker \d+ is at work\nruns: 1 of 1 finished, done in"
    assert re.search(lines, (kernel.folder / "terminal").read_text())


def test_an_interrupt_is_one_line_and_the_cell_can_be_run_again(kernel):
    code = "do_all('runs', [task('later')], setup)"
    stopped = {
        "KeyboardInterrupt": ["Stopped. Run the cell again to go on from the last checkpoints."]
    }
    outputs, shown = kernel.run(code, "is at work", kernel.interrupt)
    assert outputs == [{"text/plain": "runs: 0 of 1 finished"}, {"stdout": "mind this\n"}, stopped]
    assert not psutil.pid_exists(int(re.search(r"worker (\d+)", shown[-2])[1]))
    (kernel.folder / "later").touch()
    assert kernel.run(code)[0][0] == {"text/plain": "runs: 1 of 1 finished"}
    code = "@interruptible()\ndef train(): raise KeyboardInterrupt\ntrain()"
    assert kernel.run(code)[0] == [stopped]


def test_a_failure_is_short_and_a_task_with_no_progress_has_only_the_bar(kernel):
    code = "do_all('runs', [setup.task('bad', lambda: int('x'), setup.runs_dir / 'bad')], setup)"
    outputs, shown = kernel.run(code)
    cause = "ValueError: invalid literal for int() with base 10: 'x'"
    assert outputs == [
        {"text/plain": "runs: 0 of 1 finished, 1 failed"},
        {"stdout": f"bad failed: {cause}\n"},
        {"RunError": [f"RunError: runs: 1 of 1 failed\nbad: {cause}"]},
    ]
    assert "<progress" in shown[0] and "<img" not in shown[0]


def test_another_kernels_lines_reach_the_terminal_and_not_the_cell(kernel):
    assert kernel.run("with stderr_to_terminal(): os.system('echo inner >&2');") == ([], [])
    assert "inner" in (kernel.folder / "terminal").read_text()


def test_ticks_share_a_line_that_is_erased(kernel):
    code = "ticks = Progress('file', 3, 'bytes', every=0)\nfor _ in range(3): ticks.advance()"
    (terminal := kernel.folder / "terminal").write_text("")
    outputs, shown = kernel.run(code + ";")
    assert outputs == [{"text/plain": ""}]
    assert [line[:12] for line in shown] == ["file: 1 of 3", "file: 2 of 3", "file: 3 of 3", ""]
    assert terminal.read_text().count("file: ") == 3


def test_papermill_fails_with_the_errors_name_and_message(tmp_path):
    cells = ["from simor_lib import InputError; raise InputError('no such arm')", "print('on')"]
    book = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell) for cell in cells])
    nbformat.write(book, tmp_path / "in.ipynb")
    command = [sys.executable, "-m", "papermill", "in.ipynb", "out.ipynb", "-k", "python3"]
    done = subprocess.run(
        [*command, "-l", "python"], cwd=tmp_path, capture_output=True, check=False
    )
    cells = nbformat.read(tmp_path / "out.ipynb", 4).cells
    (error,) = (output for cell in cells for output in cell.get("outputs", []))
    assert (done.returncode, error.ename, error.evalue) == (1, "InputError", "no such arm")
    assert error.traceback == ["InputError: no such arm"]


def lines_of(html):
    image = ElementTree.fromstring(b64decode(re.search(r'base64,([^"]*)', html)[1]))
    return [(line.get("stroke"), line.get("points")) for line in image.findall("{*}polyline")]


def test_the_plot_has_the_score_and_a_colour_for_each_arm():
    def curve(*values):
        points = [(50 * (i + 1), "dev", "exact", value) for i, value in enumerate(values)]
        return [(50, "train", "loss", 900.0), *points]

    curves = {"a seed1": curve(10, 20), "b seed1": curve(0, float("nan")), "a seed2": curve(5)}
    blue, orange = live.COLOURS[:2]
    expected = [(blue, "230,115"), (blue, "410,10 230,80"), (orange, "230,150")]
    assert lines_of(live.plot(curves, 100)) == expected


def test_the_loss_is_plotted_after_the_score():
    curve = [(50, "dev", "exact", 10.0), (50, "train", "loss", 2.5)]
    assert re.findall('alt="(.*?)"', live.plot({"a seed1": curve}, 100)) == [
        "Curves of exact on dev. a: 10 at step 50",
        "Curves of loss on train. a: 2.5 at step 50",
    ]
    assert live.plot({}, 0) == ""


def test_the_plot_keeps_the_latest_arms_and_their_names_as_text():
    names = [f'<b>"$x${i}' for i in range(30)]
    curve = [(step, "dev", "exact", 0.0) for step in range(5000)]
    html = live.plot({f"{name} seed1": curve for name in names}, 5000)
    legend = re.findall(r'●</span> <span class="mathjax_ignore[^>]*>([^<"]*)<', html)
    assert list(map(unescape, legend)) == names[-8:]
    assert "<b>" not in html and len(html) < 15_000


def test_time_left_counts_only_the_steps_since_it_began(monkeypatch):
    world = SimpleNamespace(now=0, done=600, polls=0, shown=[])
    display = SimpleNamespace(show=lambda text, html: world.shown.append(text))
    monkeypatch.setattr(live, "time", SimpleNamespace(monotonic=lambda: world.now))
    monkeypatch.setattr(live, "kernel_shell", lambda: True)
    monkeypatch.setattr(live, "Display", lambda: display)

    def poll():
        world.polls += 1
        return world.done, 1000, []

    watch = live.Watch("runs", {"resumed": poll, "unreadable": lambda: 1 / 0})
    for world.now, world.done in [(0, 600), (1, 650), (30, 600), (60, 700)]:
        watch.look()
    assert world.shown == ["runs: 0 of 2 finished", "runs: 0 of 2 finished, about 13 min left"]
    assert world.polls == 3
