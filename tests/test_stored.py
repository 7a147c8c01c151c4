"""Each engine's run folder from the first release of the stored formats, made on generated data."""

import shutil
from dataclasses import replace

import pytest
import yaml
from engine_helpers import each_engine
from helpers import ROOT, tiny

from simor_lib.experiments import one_run
from simor_lib.parameters.kept import parameters_of
from simor_lib.parameters.params import RunParams

pytestmark = each_engine
MADE_WITH = {
    "condition": "generated/order/x10",
    "cfq_width": 16,
    "cfq_feed_forward": 16,
    "cfq_batch_size": 8,
    "cfq_accumulate": 2,
    "cfq_batching": "sorted",
    "cfq_steps": 300,
    "cfq_validate_every": 10,
    "cfq_beam": 3,
    "cfq_curve_size": 2,
    "cfq_test_size": 5,
    "cfq_held_out_size": 5,
}


@pytest.fixture
def stored(tmp_path, engine):
    shutil.copytree(ROOT / "tests" / "stored" / "version-1", tmp_path / "runs")
    params = tiny(tmp_path, RunParams, engine=engine, **MADE_WITH)
    return one_run(params), params.hardware


def test_its_run_is_found_finished_and_its_checkpoint_decodes_as_it_did(stored):
    run, hardware = stored
    assert run.record().engine_revision == 1
    assert run.training.is_done
    translator = run.training.translator(hardware)
    for name, outputs in run.predictions(hardware).items():
        assert translator.translate(run.tests[name].sources, run.beam) == outputs


def test_the_same_revision_trains_as_it_did(stored, tmp_path):
    """If this fails, the engine's revision has to be raised."""
    run, hardware = stored
    again = replace(run.training, runs_dir=tmp_path / "again").train(hardware)
    now, then = (
        [value for step, _, metric, value in curve if metric == "loss" and step <= 30]
        for curve in (again["curve"], run.record().curve)
    )
    assert now == pytest.approx(then, rel=1e-3)
    assert again["counts"] == run.record().counts


def test_a_stored_parameter_file_still_names_its_model(stored, tmp_path):
    run, _ = stored
    given = {"profile": "tiny", "engine": run.training.engine, "cfq_map_sizes": [100]} | MADE_WITH
    del given["cfq_batching"]
    (run.training.folder / "parameters.yaml").write_text(yaml.safe_dump(given))
    found = parameters_of(tiny(tmp_path, RunParams, trained="last"))
    assert one_run(tiny(tmp_path, RunParams, **found)).training.is_done
