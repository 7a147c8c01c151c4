"""What other machines and libraries do, as far as it can be shown without them."""

import os
import subprocess
import sys

import submitit
import torch
from engine_helpers import random_model
from helpers import small_recipe, tiny

from simor_lib.engines import graphs
from simor_lib.engines.huggingface import batch_size
from simor_lib.running import slurm


def test_apples_gpu_has_a_batch_size():
    assert batch_size(torch.device("mps"), 4) == batch_size(torch.device("cuda"), 4) == 64


def test_cuda_11_records_no_graph(monkeypatch):
    model, chosen = random_model(), []
    monkeypatch.setattr(torch.Tensor, "is_cuda", True)
    for name in ("Trainer", "CudaGraphTrainer"):
        monkeypatch.setattr(graphs, name, lambda *_, name=name: name)
    for release in ("11.8", "12.1"):
        monkeypatch.setattr(torch.version, "cuda", release)
        chosen.append(graphs.trainer_for(model, small_recipe(), "fp32"))
    assert chosen == ["Trainer", "CudaGraphTrainer"]


def test_jobs_do_not_inherit_the_job_that_sends_them(monkeypatch, tmp_path):
    inherited, seen = {"SLURM_JOB_ID": "1", "SLURM_CPU_BIND": "mask", "SLURM_MEM_PER_CPU": "1"}, []
    for name, value in inherited.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(submitit.SlurmExecutor, "affinity", lambda _: 2)
    monkeypatch.setattr(
        submitit.SlurmExecutor, "submit_array", lambda *_: seen.extend(os.environ) or []
    )
    slurm._submit([], tiny(tmp_path))
    assert seen
    assert inherited.keys().isdisjoint(seen)
    assert inherited.items() <= os.environ.items()


def test_workers_start_under_a_long_temporary_folder(tmp_path):
    (folder := tmp_path / ("x" * 100)).mkdir()
    code = "from simor_lib.running.workers import in_worker; print(in_worker(lambda: 7))"
    command, environment = [sys.executable, "-c", code], os.environ | {"TMPDIR": str(folder)}
    assert subprocess.check_output(command, env=environment, text=True) == "7\n"
