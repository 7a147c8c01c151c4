"""The linking experiment's runs, tables and notebook."""

from dataclasses import replace

import pandas as pd
import pytest
from engine_helpers import needs_opennmt
from helpers import draw, run_papermill, tiny

from simor_lib.experiments import one_run
from simor_lib.parameters.params import RunParams
from simor_lib.study.folder import add_record, read_records
from simor_lib.study.records import Score

EVERY_PART = """
profile: tiny
linking_data: [scan, translation]
linking_models: [cnn, transformer]
linking_further_models: [cnn]
linking_links: [deductive_variants]
linking_ablations: [samples2, primitives1, contexts10, unprompted]
linking_scan_steps: 5
linking_max_length: 50
mt_steps: 5
"""


def test_the_notebook_runs_ablations_and_a_dictionary(tmp_path):
    done = run_papermill("08_linking", tmp_path, "-y", EVERY_PART)
    assert done.returncode == 0, done.stderr
    folder = tmp_path / "figures" / "tiny"
    assert len(read_records(folder)) == 10
    for name in ("variants", "ablations", "real"):
        assert (pd.read_csv(folder / f"linking_{name}.csv")["seeds"] == 1).all()
        assert "not run" not in (folder / f"linking_{name}.tex").read_text("utf-8")
    assert (folder / "linking_ablations_curves.pdf").stat().st_size
    assert "BLEU on IWSLT14" in (folder / "linking_real.md").read_text("utf-8")
    shown = (tmp_path / "out.ipynb").read_text("utf-8")
    assert all(row in shown for row in ("inductive link", "test sample"))
    assert not (tmp_path / "runs" / "paraphrases").exists()


def test_the_notebook_runs_on_the_text2sql_files(real_data, tmp_path):
    chosen = "profile: tiny\nlinking_data: [geo, adv, geography, advising]\nlinking_max_length: 30"
    chosen += "\nlinking_geo_steps: 2\nlinking_adv_steps: 2\nlinking_links: inductive"
    done = run_papermill("08_linking", tmp_path, "-y", chosen, "-p", "data_dir", real_data)
    assert done.returncode == 0, done.stderr
    assert len(read_records(tmp_path / "figures" / "tiny")) == 6
    assert "4570" in (tmp_path / "out.ipynb").read_text("utf-8")


def test_a_table_has_the_spread_of_seeds_the_samples_interval_and_gaps(tiny_study, tmp_path):
    (record,) = (r for r in read_records(tiny_study.figures) if r.condition == "scan/rnn/inductive")
    params = tiny(tmp_path)
    for seed, value in enumerate((40, 60), start=1):
        scores = [Score.of(s.split, s.metric, value, "", [[0]] * 100) for s in record.scores]
        add_record(replace(record, scores=scores, seed=seed), params.figures_dir, params.runs_dir)
    table = draw(params)["linking_variants"]
    ours, *_, published = table.blocks.values()
    assert ours.iloc[0].tolist() == ["scan", "rnn", "not run", "50.0 ± 14.1 (40.4–59.6)", "not run"]
    assert published.iloc[0].tolist() == ["scan", "rnn", "99.9"]
    assert table["test_sequence_accuracy"].notna().tolist() == [False, True, False]


@pytest.mark.parametrize(
    ("experiment", "model", "engine"),
    [
        ("cfq", "rnn", "torch"),
        ("cfq", "cnn", "torch"),
        ("mt", "rnn", "torch"),
        ("mt", "cnn", "torch"),
        pytest.param("linking", "rnn", "opennmt", marks=needs_opennmt),
    ],
)
def test_a_parameter_picks_the_model_in_every_experiment(tmp_path, experiment, model, engine):
    chosen = {"cfq_model": model, "mt_model": model, "paraphraser_steps": 2, "engine": engine}
    params = tiny(tmp_path, RunParams, experiment=experiment, **chosen)
    run = one_run(params)
    record = run.finish(params.hardware)
    assert (record.parameters["model"], record.engine) == (model, engine)
    assert run.training.translator(params.hardware).recipe.model == model
    losses = [value for _, _, metric, value in record.curve if metric == "loss"]
    assert losses[-1] < losses[0]
