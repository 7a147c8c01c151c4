"""The outputs that the notebooks are committed with, and looking at the committed records."""

import re
import shutil
from contextlib import suppress
from dataclasses import replace
from unittest.mock import patch

import nbformat
import pytest
from helpers import ROOT, simor

from scripts.execute_notebooks import NOTEBOOKS, OF_RECORDS, PAGES, executed, made_from
from simor_lib import Arm, experiments, orders
from simor_lib.batch import declared
from simor_lib.page import write_page
from simor_lib.parameters.folders import settled
from simor_lib.parameters.params import Params, load_params

LAPTOP = ROOT / "figures" / "laptop"
SAVED = {path.stem: nbformat.read(path, 4) for path in sorted(NOTEBOOKS.glob("*.ipynb"))}
# The others' numbers come from training, whose rounding differs between processors.
EXACT = sorted({*OF_RECORDS, "01_cfq_data", "02_cfq_augment"} - {"11_estimator"})
PUBLIC = {"simor_lib", "simor_lib.notebook", "simor_lib.datasets"}
STALE = "run `make notebooks`"


def outputs(book):
    return [output for cell in book.cells for output in cell.get("outputs", [])]


def words(book):
    """Of each output. A picture's are its alternative text, which gives its values."""
    texts = (own.get("text") or own.data["text/plain"] for own in outputs(book))
    return " ".join(texts).split()


@pytest.mark.parametrize("name", SAVED)
def test_a_notebook_is_saved_with_clean_outputs_of_its_own_code(name):
    book = SAVED[name]
    assert book.metadata.simor.outputs_made_from == made_from(name, book), STALE
    assert len(outputs(book)) >= 3
    assert [own for own in outputs(book) if "ename" in own or own.get("name") == "stderr"] == []
    assert not re.search(r"(?<![\w>])/(tmp|home|root|work|Users)/", " ".join(words(book)))
    code = "\n".join(cell.source for cell in book.cells if cell.cell_type == "code")
    assert set(re.findall(r"from (simor_lib\S*)", code)) <= PUBLIC


@pytest.mark.parametrize("name", EXACT)
def test_it_shows_the_same_again_with_no_data_and_no_training(name, tmp_path, monkeypatch):
    monkeypatch.setenv("SIMOR_DATA", str(tmp_path / "data"))
    if name in OF_RECORDS:  # as in a checkout, where nothing may be written
        drawn = shutil.ignore_patterns("*.csv", "*.html", "*.md", "*.pdf", "*.png", "*.tex")
        shutil.copytree(
            OF_RECORDS[name], tmp_path / "figures" / OF_RECORDS[name].name, ignore=drawn
        )
    before = set(tmp_path.rglob("*"))
    assert words(executed(name, tmp_path)) == words(SAVED[name]), STALE
    assert set(tmp_path.rglob("*")) == before or name == "01_cfq_data"


@pytest.mark.parametrize("name", PAGES)
def test_the_committed_page_is_the_saved_study(tmp_path, name):
    write_page(NOTEBOOKS / f"{name}.ipynb", tmp_path / "study.html")

    def text(folder):
        return re.sub(r"<[^>]*>", " ", (folder / "study.html").read_text("utf-8")).split()

    assert text(tmp_path) == text(OF_RECORDS[name]), STALE


@pytest.mark.parametrize(
    ("given", "only_looks"),
    [
        ({}, True),
        ({"cfq_smoothing": 1, "cfq_controls": "fresh", "workers": 1}, True),
        ({"only": "cfq/*/order/*", "seeds": [1, 5]}, True),
        ({"only": "cfq/*/order/*", "seeds": [1, 6]}, False),
        ({"cfq_factors": [1, 3]}, False),
        ({"cfq_steps": 9}, False),
        ({"reproduce": True}, False),
        ({"study_name": "laptop"}, False),
        ({"profile": "demo"}, False),
    ],
)
def test_only_what_is_committed_is_looked_at(tmp_path, given, only_looks):
    params = looking(tmp_path, **given)
    assert (would_train(declared(params), params) == set()) == only_looks


def looking(out_dir, **given):
    return settled(load_params({"profile": "laptop", "out_dir": out_dir} | given, Params), "run")


def would_train(studies, params):
    """The names of the studies that are not just drawn."""
    with patch.object(experiments, "_train", side_effect=StopIteration) as train:
        with suppress(StopIteration):
            experiments.run_all(studies, params)
        return {study.name for call in train.call_args_list for study in call.args[0]}


@pytest.mark.parametrize(
    "edit",
    [
        lambda study: study.arms.append(Arm("mine")),
        lambda study: study.arms[0].recipe.update(layers=1),
        lambda study: setattr(study.arms[0], "targets", orders(3)),
        lambda study: setattr(study.arms[0], "targets", lambda source, target: []),
        lambda study: setattr(study, "recipe", replace(study.recipe, steps=9)),
        lambda study: study.metrics.append("chrf"),
    ],
)
@pytest.mark.parametrize("given", [{}, {"target_data": "cfq-1000"}])
def test_the_committed_runs_never_stand_in_for_an_edited_arm(tmp_path, given, edit):
    params = looking(tmp_path, **given)
    studies = declared(params)
    edit(studies[0])
    assert would_train(studies, params) == {studies[0].name}


def test_an_arm_that_a_reader_deletes_leaves_the_results(tmp_path):
    first, *_ = declared(params := looking(tmp_path))
    del first.arms[1:]
    assert experiments.run_all([first], params).arms == ["mcd1/order/x1"]


def test_the_command_draws_the_shipped_records_where_there_are_none(tmp_path, monkeypatch):
    monkeypatch.setattr("simor_lib.show.formats._write_figure", lambda *_: None)
    assert simor("figures", "laptop", out_dir=tmp_path) == 0
    own = tmp_path / "figures" / "laptop"
    assert (own / "verdicts.csv").read_bytes() == (LAPTOP / "verdicts.csv").read_bytes()
