"""`precision: auto` on a CPU. A study keeps the precision that it began in."""

import shutil
from dataclasses import replace

import pytest
import torch

from simor_lib import Arm, Data, Recipe, Study
from simor_lib.engines.devices import training_precision
from simor_lib.models.recipe import Hardware
from simor_lib.study import precision

DATA = Data([(f"s {n}", f"t {n % 3}") for n in range(20)])
WIDE = Recipe(width=128, layers=1, steps=2, batch_size=2, max_length=4, vocabulary="word")


def study(out, **given):
    usual = {"arms": [Arm("a")], "recipe": WIDE, "seeds": [1], "device": "cpu"}
    return Study("s", DATA, out_dir=out, **usual | given)


@pytest.fixture
def processor(monkeypatch):
    """Call it to say whether the processor has instructions for bf16."""
    return lambda has: monkeypatch.setattr(precision, "computes_bf16", lambda: has)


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
    precision.settle_precision(list(own.runs()), own.setup)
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
