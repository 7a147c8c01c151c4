"""The compiled training step computes what the library's does."""

import shutil

import numpy as np
import pytest
import torch
from helpers import ROOT, small_recipe, tiny

from benchmarks.fused import runs
from benchmarks.fused.step import COMPILED_FOR, disagreement, fused_loss
from simor_lib import grid
from simor_lib.engines.torch_engine.batches import Batch
from simor_lib.engines.torch_engine.learner import summed_loss
from simor_lib.errors import InputError, RunError
from simor_lib.models.kinds import build_model
from simor_lib.models.packing import padded
from simor_lib.params import Params, load_params, read_parameter_file
from simor_lib.study import read_records
from simor_lib.vocabulary import END

pytestmark = pytest.mark.skipif(shutil.which("gcc") is None, reason="needs GCC")
FITTING = {f"cfq_{name}": value for name, value in COMPILED_FOR.items() if name != "positions"}
FITTING |= {
    "only": "cfq/generated/order/x10",
    "cfq_max_length": 40,
    "cfq_steps": 4,
    "device": "cpu",
}


@pytest.mark.parametrize(
    ("words", "lengths"), [(8, [0]), (64, [14, 15, 16, 31, 32]), (183, [1, 160, 7, 95, 40, 23] * 2)]
)
def test_the_loss_and_gradient_are_the_librarys(words, lengths):
    torch.manual_seed(0)
    model, rng = build_model(small_recipe(**COMPILED_FOR), words), np.random.default_rng(0)
    for weight in model.parameters():
        weight.data += 0.05 * torch.randn_like(weight)

    def block():
        return padded([[*rng.integers(4, words, n), END] for n in rng.permutation(lengths)])

    batches = [Batch(block(), block()) for _ in range(2)]
    usual = summed_loss(model, batches, 0.0).item()
    assert fused_loss(model, batches).item() == pytest.approx(usual, rel=1e-5)
    assert disagreement(model, batches) < 1e-3


def test_a_run_has_the_librarys_identity_and_losses(tmp_path):
    params = tiny(tmp_path / "fused", **FITTING)
    runs.run_missing(params)
    (fused,), (run,) = read_records(params.figures_dir), grid.plan(tiny(tmp_path, **FITTING))
    usual = run.finish(params.hardware)
    assert (fused.run_id, fused.counts) == (usual.run_id, usual.counts)
    losses = [[value for *_, name, value in r.curve if name == "loss"] for r in (fused, usual)]
    assert losses[0] == pytest.approx(losses[1], rel=1e-3)


def test_a_wrong_gradient_or_another_model_stops_it(tmp_path, monkeypatch):
    params = tiny(tmp_path, **FITTING)
    monkeypatch.setattr(runs, "disagreement", lambda *_: float("nan"))
    with pytest.raises(RunError, match="gradient is off"):
        runs.finish(grid.plan(params)[0], params.hardware)
    with pytest.raises(InputError, match="needs heads to be 8"):
        runs.run_missing(tiny(tmp_path, **FITTING | {"cfq_heads": 4}))


def test_the_maps_file_names_nine_conditions():
    params = load_params(read_parameter_file(ROOT / "benchmarks/fused/map.yaml"), Params)
    assert len(grid.select(params)["cfq"]) == 9
