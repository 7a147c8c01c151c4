"""Studies as processes: workers, signals, failures, two at once, and `simor status`."""

import os
import random
import signal
import subprocess
import sys
import threading
import time
from functools import partial
from pathlib import Path

import psutil
import pytest
from helpers import (
    start_grid,
    timeless,
    tiny,
    wait_for,
)

from simor_lib.base.errors import InputError, RunError
from simor_lib.cli import main
from simor_lib.engines import CHECKPOINT
from simor_lib.experiments import one_run
from simor_lib.parameters.params import RunParams
from simor_lib.running import workers
from simor_lib.running.dispatch import do_all
from simor_lib.running.status import statuses
from simor_lib.study.folder import read_records

PIECE = {"only": "cfq/*/x10,cfq/*/x100", "workers": 1}


def states(out_dir, study="tiny"):
    return dict(statuses(out_dir, study, (), ())[["run", "state"]].to_numpy())


def require_gone(processes):
    def is_gone(process):
        try:
            return process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    assert processes
    wait_for(lambda: all(map(is_gone, processes)), seconds=60)


def expected(tiny_study):
    return timeless(read_records(tiny_study.figures, "cfq")[1:])


def test_after_kills_the_records_equal_an_unbroken_studys(tiny_study, tmp_path):
    def checkpoints():
        return {path.parent for path in tmp_path.glob(f"runs/*/{CHECKPOINT}")}

    rng, log, seen = random.Random(0), tmp_path / "log", set()
    for _ in range(2):
        study = start_grid(log, out_dir=str(tmp_path), **PIECE)
        seen |= wait_for(lambda seen=seen: checkpoints() - seen)
        time.sleep(rng.uniform(0, 0.1))
        children = psutil.Process(study.pid).children(recursive=True)
        study.kill()
        study.wait()
        require_gone(children)
    assert start_grid(log, out_dir=str(tmp_path), **PIECE).wait() == 0
    assert "resuming from step " in log.read_text()
    assert timeless(read_records(tmp_path / "figures" / "tiny")) == expected(tiny_study)


def test_two_studies_on_one_folder_train_each_run_once(tmp_path):
    piece = {"out_dir": str(tmp_path), "cfq_vocabulary": "sentencepiece", **PIECE}
    studies = [start_grid(tmp_path / "log", **piece) for _ in range(2)]
    assert [study.wait() for study in studies] == [0, 0]
    assert (tmp_path / "log").read_text().count("pieces asked for") == 2  # once in each training
    assert list(states(tmp_path).values()) == ["done", "done"]


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_no_process(tmp_path, sent):
    command = [Path(sys.executable).with_name("simor"), "run", "tiny", "-p", "out_dir", tmp_path]
    command += ["-p", "your_example", "lists", "-p", "your_steps", "1000000", "-p", "workers", "1"]
    study = subprocess.Popen(
        command,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=partial(signal.signal, signal.SIGINT, signal.SIG_DFL),  # noqa: PLW1509
    )
    try:
        wait_for(lambda: any(tmp_path.glob(f"runs/*/{CHECKPOINT}")))
        assert "running" in states(tmp_path, "example_lists").values()
        children = psutil.Process(study.pid).children(recursive=True)
        study.send_signal(sent)
        _, said = study.communicate(timeout=120)
    finally:
        study.kill()
    assert (study.returncode, "simor: stopped." in said) == (130, True), said
    require_gone(children)
    assert set(states(tmp_path, "example_lists").values()) == {"stopped", "waiting"}


def test_a_task_that_fails_or_is_killed_stops_no_other(tmp_path):
    params = tiny(tmp_path, workers=1)
    good = params.runs_dir / "good"
    work = {"bad": partial(int, "x"), "killed": partial(os._exit, 9), "good": good.touch}
    tasks = [params.task(name, one, params.runs_dir / name) for name, one in work.items()]
    with pytest.raises(RunError, match=r"2 of 3 failed\nbad: ValueError.*\nkilled: its process"):
        do_all("runs", tasks, params)
    assert good.exists()
    assert states(tmp_path) == {"bad": "failed", "killed": "failed"}


def test_a_failed_run_is_named_by_the_study_its_tables_and_its_status(tmp_path, capsys):
    folder = one_run(tiny(tmp_path, RunParams, **PIECE)).training.folder
    folder.mkdir(parents=True)
    (folder / CHECKPOINT).write_text("not a checkpoint")
    assert start_grid(tmp_path / "log", out_dir=str(tmp_path), **PIECE).wait() == 1
    assert "1 of 2 failed\ncfq/generated/order/x10 seed1: " in (tmp_path / "log").read_text()
    assert "2 of 2 ended, 1 failed, done in" in (tmp_path / "log").read_text()
    table = (tmp_path / "figures" / "tiny" / "figure3_scores.md").read_text("utf-8")
    assert "Not run: generated/order/x1, generated/order/x10." in table
    assert main(["status", "tiny", "-p", "out_dir", str(tmp_path)]) == 0
    said = capsys.readouterr().out
    assert "tiny: 19 waiting, 1 failed, 1 done" in said
    assert "failed  cfq/generated/order/x10 seed1: " in said


def test_each_slot_gets_a_card_of_its_own(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3,5")
    assert tiny(workers="auto", device="auto").slots == 2
    assert tiny(workers="auto", threads=10_000).slots == 1
    ask = partial(os.getenv, "CUDA_VISIBLE_DEVICES")
    assert dict(workers.outcomes({"a": ask, "b": ask}, 2)) == {"a": "3", "b": "5"}


UNGUARDED = """
import os
from functools import cache
from simor_lib.running.workers import outcomes

class Mine(Exception):
    pass

@cache
def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)

def fail():
    raise Mine("no")

print("once")
tasks = {"sum": lambda: fibonacci(90), "error": fail, "plots": lambda: os.environ["MPLBACKEND"]}
found = dict(outcomes(tasks, 1))
print(found["sum"], type(found["error"]) is Mine, found["plots"])
"""


@pytest.mark.parametrize("arguments", [["script.py"], ["-m", "script"], ["-c", UNGUARDED], ["-"]])
def test_a_script_with_no_guard_sends_its_own_functions_to_workers(tmp_path, arguments):
    (tmp_path / "script.py").write_text(UNGUARDED)
    done = subprocess.run(
        [sys.executable, *arguments],
        input=UNGUARDED,
        cwd=tmp_path,
        env=os.environ | {"MPLBACKEND": "module://matplotlib_inline.backend_inline"},
        capture_output=True,
        text=True,
        check=False,
    )
    assert (done.stdout, done.stderr) == ("once\n2880067194370816120 True agg\n", "")


def test_errors_come_back_with_their_traceback_even_if_they_cannot_be_copied():
    class Odd(Exception):
        def __init__(self, one, other):
            super().__init__(f"{one} and {other}")

    def odd():
        raise Odd(1, 2)

    def divide():
        return 1 / 0

    lock = threading.Lock()
    found = dict(workers.outcomes({"lock": lambda: lock, "odd": odd, "plain": divide}, 1))
    assert [type(error) for error in found.values()] == [InputError, RunError, ZeroDivisionError]
    assert "cannot be copied to a worker (TypeError: cannot pickle" in str(found["lock"])
    assert str(found["odd"]) == "Odd: 1 and 2"
    assert "in divide" in str(found["plain"].__cause__)
