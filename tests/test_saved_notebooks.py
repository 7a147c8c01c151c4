"""The outputs that the notebooks are committed with, and looking at the committed records."""

import re
import shutil

import nbformat
import pytest
from helpers import ROOT, simor
from simor_lib.app.looking import looks
from simor_lib.app.page import write_page

from scripts.execute_notebooks import NOTEBOOKS, OF_RECORDS, PAGES, executed, made_from
from simor_lib import Arm, InputError, orders
from simor_lib.notebook import stored
from simor_lib.parameters.params import Params, load_params

LAPTOP = ROOT / "figures" / "laptop"
SAVED = {path.stem: nbformat.read(path, 4) for path in sorted(NOTEBOOKS.glob("*.ipynb"))}
# The others' numbers come from training, whose rounding differs between processors.
EXACT = [*OF_RECORDS, "01_cfq_data", "02_cfq_augment"]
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
    assert set(re.findall(r"from (simor_lib\S*)", code)) <= {"simor_lib", "simor_lib.notebook"}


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
    params = load_params({"profile": "laptop", "out_dir": tmp_path} | given, Params)
    assert looks(params) == only_looks


def test_the_committed_runs_never_stand_in_for_another_arm(tmp_path):
    params = load_params({"profile": "laptop", "out_dir": tmp_path}, Params)
    arms, recipe = [Arm(f"×{k}", orders(k)) for k in (1, 10)], params.recipe("cfq")
    assert stored(params, "cfq", arms, recipe, []).arms == ["×1", "×10"]
    others = [Arm("dropout"), Arm("×1", orders(1), dropout=0.1), Arm("×10", orders(3))]
    edits = [([arm], recipe, []) for arm in others]
    for edit in (*edits, (arms, params.recipe("cfq", steps=9), []), (arms, recipe, ["chrf"])):
        with pytest.raises(InputError, match="not the committed experiment"):
            stored(params, "cfq", *edit)


def test_the_command_draws_the_shipped_records_where_there_are_none(tmp_path, monkeypatch):
    monkeypatch.setattr("simor_lib.show.formats._write_figure", lambda *_: None)
    assert simor("figures", "laptop", out_dir=tmp_path) == 0
    own = tmp_path / "figures" / "laptop"
    assert (own / "verdicts.csv").read_bytes() == (LAPTOP / "verdicts.csv").read_bytes()
