"""The study of the model as an estimator: its notebook, its plan and its data."""

from itertools import chain

import pandas as pd
import pytest
from helpers import ROOT, simor, tiny

from simor_lib import InputError
from simor_lib.batch import declared
from simor_lib.datasets import extra
from simor_lib.experiments import plan
from simor_lib.models.vocabulary import LengthLimit, learn_vocabulary
from simor_lib.notebook import _load
from simor_lib.parameters.params import Params, load_params
from simor_lib.study.folder import read_records
from simor_lib.study.records import run_name

ARMS = ["one", "many", "marginal", "best"]
COMMITTED = ROOT / "figures" / "laptop-estimator"


def real(names, **given):
    return declared(load_params({"profile": "laptop", "estimator_data": names} | given, Params))


def test_the_command_runs_the_notebook_into_a_folder_of_its_own(tmp_path):
    assert simor("run", "tiny", estimator_data="lists", out_dir=tmp_path) == 0
    (folder,) = (tmp_path / "figures").iterdir()
    assert folder.name == "tiny-estimator"
    assert (folder / "study.html").read_text("utf-8").count("<img") == 2
    scores = pd.read_csv(folder / "scores.csv", index_col="condition")
    assert list(scores.index) == ARMS
    assert (scores["test_kl_uniform"] > 0).all()
    assert len(pd.read_csv(folder / "verdicts.csv")) == 7
    (folder / "validity_variety.png").unlink()
    assert simor("figures", "tiny", estimator_data="lists", out_dir=tmp_path) == 0
    assert (folder / "validity_variety.png").exists()


def test_it_is_a_study_of_its_own():
    with pytest.raises(InputError, match="give target_data or estimator_data, not both"):
        tiny(estimator_data="lists", target_data="queries")


def test_the_plan_states_what_runs():
    text = (ROOT / "docs" / "plan.md").read_text("utf-8").partition("## The estimator")[2]
    for study in real("cfq,cmudict,tatoeba,e2e"):
        (row,) = (line for line in text.splitlines() if line.startswith(f"| `{study.name}`"))
        recipe, sources = study.recipe, study.recipe.batch_size * study.recipe.accumulate
        assert f"| {recipe.width} | {recipe.steps:,} × {sources} | {len(study.seeds)} |" in row
        assert (study.arm_names, study.trial_steps, recipe.label_smoothing) == (ARMS, 0, 0)
        assert all(arm.tuned == {"dropout": [0, 0.1, 0.3]} for arm in study.arms)


@pytest.mark.parametrize("name", sorted(path.stem for path in COMMITTED.glob("choices/*.json")))
def test_the_committed_runs_keep_their_ids(real_data, name):
    (study,) = real(name, data_dir=real_data, out_dir=ROOT, study_name=COMMITTED.name)
    records = read_records(COMMITTED, name)
    runs = study.runs((record.condition, record.seed) for record in records)
    assert [run.id for run in runs] == [record.run_id for record in records]


def test_the_notebook_opens_on_the_stored_runs_and_asks_for_no_other(tmp_path):
    params = _load("estimator", {"profile": "laptop", "out_dir": tmp_path, "estimator_data": None})
    asked = {run_name(study.name, arm, seed) for study, arm, seed in plan(params)}
    assert asked == {record.name for record in read_records(params.records_dir)}
    assert params.records_dir == COMMITTED
    assert _load("estimator", {"profile": "demo"}).estimator_data == ("lists",)


def test_the_committed_verdicts_are_drawn_from_the_records(tmp_path):
    assert simor("figures", ROOT / "params" / "estimator.yaml", out_dir=tmp_path) == 0
    for name in ("verdicts.csv", "scores.csv", "answer.md"):
        drawn = tmp_path / "figures" / COMMITTED.name / name
        assert drawn.read_bytes() == (COMMITTED / name).read_bytes()


def test_cmudict_is_downloaded_and_holds_out_words_with_several_pronunciations(tmp_path, mirror):
    lines = [f"w{i} A{i} B # a note\nw{i}(2) A{i} C\nx{i} D{i}\n" for i in range(8)]
    mirror.serve(f"{extra.SOURCES['cmudict']}/cmudict.dict", "".join(lines).encode())
    data = extra.load(tiny(data_dir=tmp_path, mirror=mirror.url), "cmudict")
    assert (len(data.train), ("x 3", "D3") in data.train) == (16, True)
    for split in data.splits.values():
        assert split.references == [
            [f"A{word[-1]} {end}" for end in "BC"] for word in split.sources
        ]
        assert len(split.sources) == 2


@pytest.mark.parametrize("name", ["cfq", "cmudict"])
def test_a_model_of_words_can_write_every_real_reference(real_data, name):
    """Else `nll` would end each run with an error, after its training."""
    (study,) = real(name, data_dir=real_data)
    run, *_ = study.first_runs()
    recipe, texts = run.training.recipe, chain.from_iterable(run.training.vocabulary_pairs)
    limit = LengthLimit(learn_vocabulary(texts, "word", recipe.vocabulary_size), recipe.max_length)
    for split in run.tests.values():
        assert len(split.sources) == 1000
        assert all(limit.can_write(pair.target) for pair in split.pairs)
