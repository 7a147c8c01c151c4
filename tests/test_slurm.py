"""Runs on a real one-node Slurm: `.ci/slurm make test` starts one."""

import os
import re
import signal
import subprocess
import threading
import time
from dataclasses import replace
from functools import cache
from types import SimpleNamespace

import pytest
from helpers import (
    planned_runs,
    run_grid,
    start_grid,
    timeless,
    tiny,
    wait_for,
)

from simor_lib import InputError
from simor_lib.engines import CHECKPOINT
from simor_lib.running import slurm
from simor_lib.running.dispatch import do_all
from simor_lib.running.status import statuses
from simor_lib.show import live
from simor_lib.study.folder import read_records

pytestmark = [
    pytest.mark.skipif(
        not os.environ.get("SIMOR_TEST_SLURM"), reason="needs the Slurm that .ci/slurm starts"
    ),
    pytest.mark.xdist_group("slurm"),
]
ON_SLURM = {"cluster": "slurm", "slurm_partition": "main", "slurm_minutes": 30}


def says(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def test_an_array_outlives_its_study_and_a_requeued_job_resumes(tmp_path):
    piece = {"only": "cfq/*/x1,cfq/*/x10", "cfq_steps": 900}
    params, log = tiny(tmp_path, **piece), tmp_path / "log"
    first, second = planned_runs(params)
    study = start_grid(log, out_dir=str(tmp_path), **piece, **ON_SLURM)
    wait_for((first.training.folder / CHECKPOINT).exists)
    job = params.task(first.name, print, first.record_path).status.job
    described = says("scontrol", "show", "job", job)
    says("scontrol", "requeue", job)
    assert all(f in described for f in ("ArrayTaskId=0", "Partition=main", "TimeLimit=00:30:00"))

    study.kill()
    study.wait()
    again = start_grid(log, out_dir=str(tmp_path), **piece, **ON_SLURM)
    assert again.wait() == 0, log.read_text()
    assert sum(map(int, re.findall(r"(\d+) jobs sent", log.read_text()))) == 2
    assert "resuming from step" in (params.runs_dir / "slurm" / f"{job}_0_log.out").read_text()
    alone = planned_runs(tiny(tmp_path / "alone", **piece))[0].finish(params.hardware)
    records = read_records(params.figures_dir)
    assert [record.name for record in records] == [first.name, second.name]
    assert timeless(records[:1]) == timeless([alone])


def test_a_killed_job_fails_alone_and_an_interrupt_cancels_the_rest(tmp_path):
    def states():
        return statuses(tmp_path, "tiny", (), ())["state"].tolist()

    piece = {"only": "cfq/*/x1,cfq/*/x10", "cfq_steps": 10**6}
    study = start_grid(tmp_path / "log", out_dir=str(tmp_path), **piece, **ON_SLURM)
    try:
        wait_for(lambda: states() == ["running", "running"])
        says("scancel", "--signal=KILL", min(slurm.queue()))
        wait_for(lambda: sorted(states()) == ["failed", "running"])
    finally:
        study.send_signal(signal.SIGINT)
    assert study.wait(120) != 0
    wait_for(lambda: slurm.queue() == set())
    assert "was cancelled or killed" in (tmp_path / "log").read_text()


def test_a_job_runs_a_closure_and_is_watched_from_here(tmp_path, monkeypatch):
    params, shown, lock = tiny(tmp_path, **ON_SLURM), [], threading.Lock()
    output, polls = params.runs_dir / "backend", []
    display = SimpleNamespace(show=lambda text, html="": shown.append(text))
    monkeypatch.setattr(live, "kernel_shell", lambda: True)
    monkeypatch.setattr(live, "Display", lambda: display)
    monkeypatch.setenv("MPLBACKEND", "module://matplotlib_inline.backend_inline")

    @cache
    def work():
        while not output.with_name("seen").exists():
            time.sleep(0.1)
        output.write_text(f"{os.environ['MPLBACKEND']} {os.environ['SRUN_CPUS_PER_TASK']}")

    def progress():
        with lock:  # which could not be sent to the job
            polls.append(None)
        if len(polls) == 2:
            output.with_name("seen").touch()
        return len(polls), 100, []

    do_all("runs", [replace(params.task("one", work, output), progress=progress)], params)
    assert output.read_text() == "agg 1"
    assert shown[1].startswith("runs: 0 of 1 finished, about ")
    assert shown[-1] == "runs: 1 of 1 finished"


@pytest.mark.parametrize(
    ("change", "cause"), [({"slurm_partition": "none"}, "partition"), ({"slurm_gpus": 1}, "gres")]
)
def test_what_slurm_refuses_is_reported(tmp_path, change, cause):
    with pytest.raises(InputError, match=f"(?s)Slurm refused the jobs.*{cause}"):
        run_grid(tiny(tmp_path, only="cfq", **ON_SLURM | change))
