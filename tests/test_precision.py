"""`precision: auto` on a CPU. A study keeps the precision that it began in."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from archspec.cpu.detect import partial_uarch

from simor_lib import Arm, Data, Recipe, Study
from simor_lib.base import machine
from simor_lib.engines.batches import Batch
from simor_lib.engines.devices import training_precision
from simor_lib.engines.torch_engine import build_model
from simor_lib.engines.train import summed_loss
from simor_lib.models.recipe import Hardware
from simor_lib.study import runner

DATA = Data([(f"s {n}", f"t {n % 3}") for n in range(20)])
WIDE = Recipe(width=128, layers=1, steps=2, batch_size=2, max_length=4, vocabulary="word")


def study(out, **given):
    usual = {"arms": [Arm("a")], "recipe": WIDE, "seeds": [1], "device": "cpu"}
    return Study("s", DATA, out_dir=out, **usual | given)


@pytest.fixture
def processor(monkeypatch):
    """Call it to say whether the processor has instructions for bf16."""
    return lambda has: monkeypatch.setattr(runner, "computes_bf16", lambda: has)


@pytest.mark.parametrize(("at_first", "device"), [(True, "cpu, bf16"), (False, "cpu")])
def test_a_study_keeps_its_precision_on_another_processor(
    tmp_path, processor, said, at_first, device
):
    processor(at_first)
    study(tmp_path / "here").run()
    shutil.copytree(tmp_path / "here" / "figures", tmp_path / "there" / "figures")
    processor(not at_first)
    records = study(tmp_path / "there", seeds=[1, 2]).run().records
    assert [record.device for record in records] == [device] * 2
    assert any("ten times slower" in line for line in said) == at_first


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({}, "bf16"),
        ({"precision": "fp32"}, "fp32"),
        ({"cluster": "slurm"}, "fp32"),
        ({"arms": [Arm("a"), Arm("narrow", width=64)]}, "fp32"),
        ({"recipe": replace(WIDE, model="cnn")}, "fp32"),
        ({"precision": "bf16", "recipe": replace(WIDE, width=16)}, "bf16"),
    ],
)
def test_auto_is_bf16_only_where_it_is_known_to_pay(tmp_path, processor, given, expected):
    processor(True)
    own = study(tmp_path, **given)
    runner.settle_precision(list(own.runs()), own.setup)
    later = study(tmp_path).setup.hardware
    assert training_precision(later, torch.device("cpu")) == expected


def test_a_run_that_has_a_checkpoint_goes_on_in_fp32(tmp_path, processor):
    processor(True)
    (shorter,) = study(tmp_path, recipe=replace(WIDE, steps=5, validate_every=1)).runs()
    shorter.training.train(Hardware())
    longer = study(tmp_path, recipe=replace(WIDE, steps=10, validate_every=1))
    assert longer.run().records[0].device == "cpu"


def test_opennmt_and_a_named_precision_ignore_the_studys():
    settled, cpu = Hardware(auto_on_cpu="bf16"), torch.device("cpu")
    assert training_precision(settled, cpu, knows_bf16=False) == "fp32"
    assert training_precision(replace(settled, precision="fp32"), cpu) == "fp32"


@pytest.mark.parametrize(("flags", "has"), [({"avx512_bf16"}, True), ({"avx512f"}, False)])
def test_a_virtual_machine_that_hides_other_flags_still_has_bf16(monkeypatch, flags, has):
    monkeypatch.setattr(machine, "detected_info", lambda: partial_uarch(features=flags))
    monkeypatch.setattr(machine.sys, "platform", "linux")
    assert machine.computes_bf16() == has


def step_on(length, in_bf16):
    """Its loss, its gradient, and the shapes of its products of two matrices."""
    torch.manual_seed(0)
    model = build_model(replace(WIDE, width=16, feed_forward=24, dropout=0), 30)
    batch = Batch(*np.random.default_rng(0).integers(4, 30, (2, 3, length)))
    with torch.profiler.profile(record_shapes=True) as profile:
        with torch.autocast("cpu", enabled=in_bf16):
            loss = summed_loss(model, [batch], 0.1)
        loss.backward()
    shapes = {
        str(e.input_shapes) for e in profile.events() if e.name in ("aten::mm", "aten::addmm")
    }
    return loss.item(), torch.cat([one.grad.flatten() for one in model.parameters()]), shapes


@pytest.mark.skipif(torch.__version__ < "2.4", reason="older ones cannot say if they are in bf16")
def test_batches_of_like_size_share_their_bf16_kernels_and_keep_their_gradient():
    loss, gradient, shapes = step_on(5, True)
    assert shapes and shapes == step_on(7, True)[2]
    exact_loss, exact, _ = step_on(5, False)
    assert loss == pytest.approx(exact_loss, rel=0.01)
    assert (gradient - exact).norm() < 0.05 * exact.norm()
