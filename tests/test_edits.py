"""An edit to a function, a parameter or a model takes effect, or is said not to have."""

import re
import sys
from types import ModuleType

import pytest
from helpers import (
    planned_runs,
    run_cells,
    run_papermill,
    tiny,
    write_jsonl,
)

from simor_lib.datasets.linking import SQL
from simor_lib.experiments import one_run, run_one
from simor_lib.parameters.cells import given
from simor_lib.parameters.params import RunParams
from simor_lib.study.runs import Run

PARAMETERS, START = "# Parameters:", "params = start"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.path", [*sys.path])
    write_jsonl(tmp_path / "a.jsonl", [(f"s{i}", "ab") for i in range(30)])
    before = set(sys.modules)
    yield tmp_path
    for name in [name for name in sys.modules.keys() - before if name.startswith("my_")]:
        del sys.modules[name]


def planned(name):
    functions = {"your_extra": f"{name}:more", "your_match": f"{name}:same"}
    run = planned_runs(tiny(your_pairs="a.jsonl", **functions))[1]
    valid = run.scorer(["x1", "y1", "y1"], run.tests["test"]).values["valid"]
    return run, run.training.pairs[1].target, round(valid)


@pytest.mark.parametrize("name", ["my_rules", "my_rules.py"])
@pytest.mark.parametrize("lazily", [False, True])
def test_an_edit_to_a_helper_gives_new_targets_and_scores(folder, name, lazily):
    line = "from my_parts.words import word"
    inside = f"{line}; " * lazily
    code = f"def more(s, t): {inside}return [word()]\ndef same(s, o, t): {inside}return word() in o"
    (folder / "my_rules.py").write_text(f"{line}\n" * (not lazily) + code)
    (folder / "my_parts").mkdir()
    (folder / "my_parts" / "words.py").write_text("from .deep import W\ndef word(): return W")
    found = []
    for word in "xyx":
        (folder / "my_parts" / "deep.py").write_text(f"W = {word!r}")
        found.append(planned(name))
    assert [own[1:] for own in found] == [("x", 33), ("y", 67), ("x", 33)]
    first, second, third = (own[0].settings["metrics"]["valid"] for own in found)
    assert first == third != second


CELL = """
import re
class Rule:
    def holds(self, text): return bool(re.match(WORDS["first"], text))
def more(s, t): return sorted(OTHERS)
def same(s, o, t, rule=Rule()): return rule.holds(o)
"""


def test_a_cells_function_is_known_by_what_it_does_and_uses(folder, monkeypatch):
    found = []
    for number, word in enumerate("xyx"):
        monkeypatch.setitem(sys.modules, "__main__", kernel := ModuleType("__main__"))
        cell = "\n" * number + f"WORDS, OTHERS = {{'first': {word!r}}}, {{{word!r}}}" + CELL
        exec(compile(cell, f"cell{number}", "exec"), vars(kernel))
        found.append(planned("__main__"))
    assert [own[1:] for own in found] == [("x", 33), ("y", 67), ("x", 33)]
    first, second, third = (own[0].id for own in found)
    assert first == third != second


def test_an_edit_to_a_helper_that_a_cell_has_imported_counts(folder, monkeypatch):
    monkeypatch.setitem(sys.modules, "__main__", kernel := ModuleType("__main__"))
    monkeypatch.syspath_prepend(folder)
    (folder / "my_word.py").write_text("def word(): return 'x'")
    cell = "from my_word import word\ndef more(s, t): return word()\ndef same(*_): return False"
    exec(cell, vars(kernel))
    assert planned("__main__")[1] == "x"
    (folder / "my_word.py").write_text("def word(): return 'y'")
    assert planned("__main__")[1] == "y"


def test_functions_from_cells_reach_the_workers_and_the_listed_folders_load(folder):
    (folder / "notebooks").mkdir()
    settings = (
        'profile, your_pairs, your_steps, seeds = "tiny", "../a.jsonl", 2, [1, 2]\n'
        "def your_extra(source, target): return ['cd']\n"
        "def share(source, output, target): return 0.25\n"
        "your_extra, your_match = your_extra, share"
    )
    load = (
        "from simor_lib import load_run\n"
        "folder = params.out_path / folders['yours/plain seed1']\n"
        "print('loaded', len(load_run(folder).predict(['s1'])))"
    )
    shown = run_cells(
        "09_your_data", folder / "notebooks", (PARAMETERS, settings), ("folders = ", load)
    )
    assert "25.0% of test outputs are valid with them" in shown
    assert re.search(r"partly valid +100.0 +100.0", shown)
    assert "loaded 1" in shown


def test_a_parameter_set_in_any_cell_takes_effect_or_is_said_not_to(tmp_path):
    later = ["print('steps', params.cfq_steps)", "cfq_steps = 60", "cfq_width = -1"]
    later += ["print('steps', params.cfq_steps)", "cfq_layer = 3", "steps = 300", ""]
    edits = [(PARAMETERS, "cfq_steps = 50"), ("# Train one model", "seed = 4")]
    edits += [(START, cell) for cell in reversed(later)]
    shown = run_cells("04_train", tmp_path, *edits)
    assert re.findall(r"steps (\d+)", shown) == ["50", "60"]
    assert "cfq_width = -1 is not in effect. Parameter cfq_width cannot be -1" in shown
    assert "seed = 4 is not in effect: it was then set to None" in shown
    assert "Did you mean cfq_layers?" in shown
    assert "steps is not a parameter. To change a recipe, set " in shown


def test_run_all_forgets_what_a_cell_no_longer_sets():
    first_pass = [f"{PARAMETERS}\nseed = None", "cfq_width = 50"]
    namespace = {
        "In": ["cfq_steps = 9", *first_pass],
        "cfq_steps": 9,
        "cfq_width": 50,
        "seed": None,
    }
    assert given(namespace, RunParams.model_fields)["cfq_width"] == 50
    namespace["In"] += ["cfq_steps = 9", first_pass[0]]
    assert given(namespace, RunParams.model_fields) == {"cfq_steps": 9, "seed": None}


def test_05_names_its_model_and_finds_the_one_that_04_trained(tmp_path):
    trial = ("-y", "profile: tiny\ncfq_steps: 2\ncfq_width: 16")
    assert run_papermill("04_train", tmp_path, *trial).returncode == 0
    settings = f"profile, out_dir = 'tiny', {str(tmp_path)!r}"
    width = "print('This one: again; width', one_run(params).training.recipe.width)"
    again = [("trained_by_04 =", cell) for cell in ("", width, "trained = 'last'")]
    shown = run_cells("05_evaluate", tmp_path, (PARAMETERS, settings), *again)
    assert re.findall(r"This one: .*?; (width \d+)", shown) == ["width 32", "width 16"]
    assert "This is not the model that 04 trained last" in shown


def test_the_list_of_errors_agrees_with_the_score(real_data, tmp_path, monkeypatch):
    chosen = {"linking_data": "geo", "linking_order_factors": [10], "linking_geo_steps": 1}
    chosen |= {"experiment": "linking", "condition": "geo/rnn/inductive/orders10"}
    params = tiny(tmp_path, RunParams, data_dir=real_data, linking_max_length=60, **chosen)
    run = one_run(params)
    golds = {name: [texts[0] for texts in split.references] for name, split in run.tests.items()}
    turned = {
        name: [SQL.arranged(t, lambda parts: [*reversed(range(len(parts)))]) for t in texts]
        for name, texts in golds.items()
    }
    monkeypatch.setattr(Run, "predictions", lambda *_: turned)
    assert turned["dev"] != golds["dev"]
    run.finish(params.hardware)
    assert run_one(params).errors("dev").loc["valid"].tolist() == [100]
