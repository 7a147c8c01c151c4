"""Choosing hardware, and as much of the GPU path as can be checked without a card."""

import multiprocessing
import os
import signal
from itertools import islice
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from engine_helpers import SENTENCES, each_model, train
from helpers import small_recipe, tiny

from simor_lib import InputError
from simor_lib.base.errors import RunError
from simor_lib.base.machine import JOB_GPUS
from simor_lib.engines import devices, installed, torch_engine
from simor_lib.engines.batches import Batches, Pools
from simor_lib.engines.devices import training_precision, use_hardware
from simor_lib.engines.torch_engine import build_model
from simor_lib.engines.train import Trainer
from simor_lib.experiments import one_run
from simor_lib.models.recipe import Hardware
from simor_lib.models.transformer import Transformer
from simor_lib.models.vocabulary import learn_vocabulary
from simor_lib.parameters.params import RunParams

VOCABULARY = learn_vocabulary((text for pair in SENTENCES for text in pair), "word", 1000)


@pytest.fixture
def machine(monkeypatch):
    """Gives torch a GPU of some kind, which computes or raises an error."""
    ones = torch.ones

    def forget():
        devices._fault.cache_clear()
        devices._working_kind.cache_clear()

    def having(kind, error=None):
        def compute(*size, device):
            if error:
                raise RuntimeError(error)
            return ones(*size)

        forget()
        monkeypatch.setattr(torch.cuda, "is_available", lambda: kind == "cuda")
        monkeypatch.setattr(torch.backends.mps, "is_available", lambda: kind == "mps")
        monkeypatch.setattr(torch, "ones", compute)

    for name in JOB_GPUS:
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    yield having
    forget()


def test_cuda_without_a_card_is_a_clear_error(machine, said):
    machine(None)
    assert (use_hardware(Hardware("auto")).type, said) == ("cpu", [])
    with pytest.raises(InputError, match="no CUDA device"):
        use_hardware(Hardware("cuda"))


@pytest.mark.parametrize("kind", ["cuda", "mps"])
def test_auto_takes_a_gpu_only_if_it_computes(machine, said, kind):
    machine(kind)
    assert (use_hardware(Hardware("auto")).type, said) == (kind, [])
    machine(kind, "no kernel image is available\nmore advice")
    assert [use_hardware(Hardware("auto")).type for _ in range(2)] == ["cpu", "cpu"]
    assert ["device (no kernel image is available)" in line for line in said] == [True]
    with pytest.raises(InputError, match="no kernel image"):
        use_hardware(Hardware(kind))


def test_a_gpu_that_torch_does_not_see_is_named_and_stops_a_job(machine, said, monkeypatch):
    machine(None)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    assert use_hardware(Hardware("auto")).type == "cpu"
    assert "there is a GPU, but" in said[0]
    machine(None)
    monkeypatch.setenv("SLURM_JOB_GPUS", "0")
    with pytest.raises(InputError, match="This Slurm job has a GPU"):
        use_hardware(Hardware("auto"))
    assert use_hardware(Hardware("cpu")).type == "cpu"


def test_opennmt_leaves_apples_gpu_alone(machine):
    machine("mps")
    assert use_hardware(Hardware("auto"), knows_mps=False).type == "cpu"
    with pytest.raises(InputError, match="OpenNMT-py lacks"):
        use_hardware(Hardware("mps"), knows_mps=False)


@pytest.mark.parametrize(
    ("device", "capability", "asked", "knows_bf16", "expected"),
    [
        ("cpu", 0, "auto", True, "fp32"),
        ("cpu", 0, "fp16", True, None),
        ("mps", 0, "auto", True, "fp32"),
        ("mps", 0, "bf16", True, None),
        ("cuda", 7, "auto", True, "fp16"),
        ("cuda", 7, "bf16", True, None),
        ("cuda", 8, "auto", True, "bf16"),
        ("cuda", 8, "auto", False, "fp16"),
        ("cuda", 9, "fp32", True, "fp32"),
    ],
)
def test_precision_follows_the_card(monkeypatch, device, capability, asked, knows_bf16, expected):
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: (capability, 0))
    arguments = Hardware(device, precision=asked), torch.device(device), knows_bf16
    if expected:
        assert training_precision(*arguments) == expected
    else:
        with pytest.raises(InputError, match=f"precision is '{asked}'"):
            training_precision(*arguments)


@each_model
def test_bf16_on_a_cpu_follows_fp32_closely(tmp_path, kind):
    losses, same = [], {"model": kind, "steps": 8, "dropout": 0.1, "attention_dropout": 0.1}
    for precision in ("fp32", "bf16"):
        hardware = Hardware(precision=precision)
        log = train(tmp_path, validate=lambda _, x, __: losses.append(x), hardware=hardware, **same)
    assert log.device == "cpu, bf16"
    assert losses[0] != losses[1] == pytest.approx(losses[0], rel=0.02)


@each_model
def test_a_step_reads_nothing_back_from_the_device(kind):
    """The meta device holds no values, so waiting for one is an error there."""
    noise = dict.fromkeys(["dropout", "attention_dropout", "label_smoothing"], 0.1)
    recipe = small_recipe(model=kind, batch_size=8, **noise)
    model = build_model(recipe, len(VOCABULARY)).to("meta")
    batches = list(islice(Batches(Pools(SENTENCES, VOCABULARY, recipe, 1)), 2))
    assert Trainer(model, recipe, "fp32").update(batches, 1).is_meta


def test_batches_that_are_made_ahead_are_the_same_and_outlast_slurms_warning():
    pools = Pools(SENTENCES * 5, VOCABULARY, small_recipe(batch_size=1, max_length=9), 1)
    streams = Batches(pools), Batches(pools, helpers=2)
    others, both = set(multiprocessing.active_children()), zip(*streams, strict=True)
    first = next(both)
    helpers = set(multiprocessing.active_children()) - others
    for helper in helpers:
        os.kill(helper.pid, signal.SIGUSR2)
    for ours, ahead in [first, *islice(both, 199)]:
        assert all(map(np.array_equal, ours, ahead))
    assert [helper.is_alive() for helper in helpers] == [True, True]
    assert streams[0].place.too_long == streams[1].place.too_long > 0


def no_room(*_, **__):
    raise torch.cuda.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB")


@pytest.mark.parametrize(
    "failure", [no_room, lambda *_: torch.empty(2**60, dtype=torch.uint8)], ids=["card", "cpu"]
)
def test_running_out_of_memory_names_the_parameter_to_lower(tmp_path, monkeypatch, failure):
    params = tiny(tmp_path, RunParams, cfq_steps=1)
    run = one_run(params)
    with monkeypatch.context() as patch:
        patch.setattr(Transformer, "forward", failure)
        with pytest.raises(RunError, match="lower cfq_batch_size, and raise cfq_accumulate"):
            run.training.train(params.hardware)
    run.training.train(params.hardware)
    monkeypatch.setattr(torch_engine, "search", failure)
    with pytest.raises(RunError, match="lower cfq_beam"):
        run.finish(params.hardware)
    assert torch_engine.load(run.training.folder, Hardware()).recipe == run.training.recipe


def test_asking_for_opennmt_without_it_prints_the_command_that_adds_it(monkeypatch, tmp_path):
    def version(package):
        if package in ("OpenNMT-py", "pyonmttok"):
            raise installed.metadata.PackageNotFoundError(package)
        return "1"

    kept = {
        name: getattr(installed.metadata, name) for name in ("requires", "PackageNotFoundError")
    }
    monkeypatch.setattr(installed, "metadata", SimpleNamespace(version=version, **kept))
    params = tiny(tmp_path, RunParams, engine="opennmt")
    command = r"pip install 'pyonmttok\S+' && .* pip install --no-deps OpenNMT-py==3\.5\.1"
    with pytest.raises(InputError, match=command):
        one_run(params).training.train(params.hardware)
