"""The notebooks, executed by papermill."""

import re
import shutil

import nbformat
import pandas as pd
import papermill
import pytest
from engine_helpers import needs_opennmt
from helpers import ROOT, run_papermill, simor, tiny

from simor_lib import batch
from simor_lib.base.errors import RunError
from simor_lib.base.project import init
from simor_lib.cli import main
from simor_lib.study.folder import read_records

NAMES = sorted(path.stem for path in (ROOT / "notebooks").glob("*.ipynb"))
STEPS = NAMES[1:-3]  # that the study executes. The last three have test files of their own.


def code_cells(path):
    return [cell for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"]


def test_the_study_executes_each_of_its_notebooks_and_changes_none(tiny_study):
    copies = sorted((tiny_study.out / "runs" / "notebooks" / "tiny").glob("*.ipynb"))
    assert [path.stem for path in copies] == STEPS
    for path in [tiny_study.out / "out.ipynb", *copies]:
        assert all(cell.execution_count for cell in code_cells(path))
    assert all(code_cells(path)[1].metadata.jupyter.source_hidden for path in copies)
    for path, before in tiny_study.notebooks_before.items():
        assert path.read_bytes() == before
    assert [path.name for path in (tiny_study.out / "figures").iterdir()] == ["tiny"]


def test_the_study_writes_and_shows_every_figure_and_table(tiny_study):
    expected = [f"figure{n}.{suffix}" for n in (2, 3) for suffix in ("png", "pdf")]
    for n in range(1, 5):
        expected += [f"table{n}{end}" for end in (".csv", ".md", ".tex", "_heatmap.png")]
    expected += [f"linking_variants{end}" for end in (".csv", ".md", ".tex", "_heatmap.png")]
    expected += ["verdicts.md", "translation_controls.md"]
    starts = {
        "png": b"\x89PNG",
        "pdf": b"%PDF",
        "md": b"### ",
        "tex": rb"\begin{table}",
        "csv": b"",
    }
    for name in expected:
        assert (tiny_study.figures / name).read_bytes().startswith(starts[name.partition(".")[2]])
    records = read_records(tiny_study.figures, "mt")
    for n, metric in enumerate(["bleu_best", "ter_best", "bleu_single", "ter_single"], start=1):
        table = pd.read_csv(tiny_study.figures / f"table{n}.csv")
        cells = table.set_index(["source_percent", "target_percent"])[metric].to_dict()
        wanted = {tuple(r.levels.values()): r.score("test", metric).value for r in records}
        assert cells == pytest.approx(wanted, abs=0.01)
    assert "generated" in (tiny_study.figures / "table1.md").read_text("utf-8")
    outputs = [out for cell in code_cells(tiny_study.out / "out.ipynb") for out in cell.outputs]
    assert sum("image/png" in out.get("data", {}) for out in outputs) == 8
    assert sum("text/markdown" in out.get("data", {}) for out in outputs) == 11


def test_results_and_curves_have_a_row_for_each_run_and_metric(tiny_study):
    run = ["experiment", "condition", "seed"]
    for name, more in {"results.csv": [], "curves.csv": ["step"]}.items():
        frame = pd.read_csv(tiny_study.figures / name)
        assert len(frame.groupby(run)) == 21
        assert not frame.duplicated([*run, "split", "metric", *more]).any()
        assert frame["value"].notna().all()


def test_progress_and_time_left_reach_the_terminal(tiny_study):
    # papermill may redraw its own bar between the two lines.
    words = r"(?s)21 runs, 0 of them finished\n.*The rest.* about \d+ (s|min) on"
    assert re.search(words, tiny_study.log)
    assert "runs: 1 of 21 finished, about" in tiny_study.log
    assert "Notebook 03_mt_augment" in tiny_study.log


@pytest.mark.parametrize("name", STEPS)
def test_a_notebook_runs_alone_in_an_empty_folder(name, tmp_path):
    quick = "profile: tiny\ncfq_steps: 5\nmt_steps: 5\nparaphraser_steps: 5\nmt_percents: [50, 100]"
    quick += "\nlinking_scan_steps: 5"
    cwd = ROOT / "notebooks" if NAMES.index(name) % 2 else ROOT
    done = run_papermill(name, tmp_path, "-y", quick, cwd=cwd)
    assert done.returncode == 0, done.stderr
    assert sum(bool(cell.outputs) for cell in code_cells(tmp_path / "out.ipynb")) >= 3


def test_a_translation_run_is_evaluated_by_its_name(tiny_study, tmp_path):
    shutil.copytree(tiny_study.out / "runs", tmp_path / "runs")
    chosen = "profile: tiny\nexperiment: mt\ncondition: generated/20to60"
    done = run_papermill("05_evaluate", tmp_path, "-y", chosen)
    assert done.returncode == 0, done.stderr
    shown = (tmp_path / "out.ipynb").read_text("utf-8")
    assert "mt/generated/20to60 seed1" in shown
    assert "% of the validation outputs" in shown


@needs_opennmt
def test_opennmt_runs_the_study_into_the_same_records(tiny_study, tmp_path):
    shutil.copytree(tiny_study.out / "runs", tmp_path / "runs")
    chosen = "profile: tiny\nengine: opennmt\nonly: [cfq, mt/*/20to100]"
    done = run_papermill("00_study", tmp_path, "-y", chosen)
    assert done.returncode == 0, done.stderr
    assert "Warning" not in done.stderr
    assert (tmp_path / "figures" / "tiny" / "figure3.png").exists()
    others = {record.name: record for record in read_records(tiny_study.figures)}
    records = read_records(tmp_path / "figures" / "tiny")
    assert len(records) == len(list(tmp_path.glob("runs/*/train.yaml"))) == 4
    for record in records:
        other = others[record.name]
        assert record.differences(other) == ["engine"]  # so the paraphrases are the same too
        assert record.versions["OpenNMT-py"] == "3.5.1"
        assert record.counts.keys() == other.counts.keys()
        assert [point[:3] for point in record.curve] == [point[:3] for point in other.curve]
        bleu = {step: value for step, _, metric, value in record.curve if metric == "bleu_best"}
        assert record.kept_step == (max(bleu, key=bleu.get) if bleu else record.parameters["steps"])


@pytest.mark.parametrize(
    ("name", "parameter", "message"),
    [
        ("00_study", ["sed", "9"], "Unknown parameter 'sed'"),
        ("04_train", ["cfq_dropout", "1.5"], "Parameter cfq_dropout cannot be 1.5"),
    ],
)
def test_a_bad_parameter_stops_a_notebook_before_any_work(name, parameter, message, tmp_path):
    done = run_papermill(name, tmp_path, "-p", *parameter)
    assert done.returncode != 0
    assert f"InputError: {message}" in done.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["out.ipynb"]


def test_the_command_runs_a_piece_from_a_parameter_file(tmp_path, capsys):
    (tmp_path / "mine.yaml").write_text("profile: tiny\nonly: cfq/*/x10\ncfq_learning_rate: 1e-2\n")
    assert main(["run", str(tmp_path / "mine.yaml"), "-p", "out_dir", str(tmp_path)]) == 0
    results = pd.read_csv(tmp_path / "figures" / "tiny" / "results.csv")
    assert set(results["condition"]) == {"generated/order/x10"}
    page = (tmp_path / "figures" / "tiny" / "study.html").read_text("utf-8")
    assert page.count('src="data:image/png;base64,') == page.count("<img") == 2
    assert "<table>" in page
    assert not re.search(rf"<script|<link|https?:|run_grid|{re.escape(str(tmp_path))}", page)
    assert main(["run", "tiny", "-p", "sed", "9"]) == 1
    assert "Unknown parameter 'sed'" in capsys.readouterr().err


def test_a_copy_from_an_earlier_release_says_how_to_renew_it(monkeypatch, tmp_path):
    cause = ("ModuleNotFoundError", "No module named 'simor_lib.grid'")
    failing(monkeypatch, papermill.PapermillExecutionError(1, 1, "", *cause, []))
    with pytest.raises(RunError, match="simor init"):
        batch.execute("01_cfq_data", tiny(tmp_path))


def failing(monkeypatch, *errors):
    """Make papermill raise these errors in turn and then succeed. Returns the list of calls."""
    calls = []

    def execute_notebook(*arguments, **_):
        calls.append(arguments)
        if len(calls) <= len(errors):
            raise errors[len(calls) - 1]
        shutil.copy(*arguments[:2])

    monkeypatch.setattr(papermill, "execute_notebook", execute_notebook)
    return calls


def test_a_kernel_that_does_not_start_is_tried_again(monkeypatch, tmp_path):
    calls = failing(monkeypatch, RuntimeError("Kernel died before replying to kernel_info"))
    batch.execute("01_cfq_data", tiny(tmp_path))
    assert len(calls) == 2


def test_an_error_in_a_cell_is_not_tried_again(monkeypatch, tmp_path):
    error = papermill.PapermillExecutionError(1, 1, "", "ValueError", "the cause", [])
    calls = failing(monkeypatch, error)
    with pytest.raises(RunError, match="ValueError: the cause"):
        batch.execute("01_cfq_data", tiny(tmp_path))
    assert len(calls) == 1


@pytest.mark.parametrize(
    ("name", "asked", "table", "picture"),
    [
        ("06_cfq_results", {"only": "cfq/*/x1,cfq/*/mine"}, "figure3_scores", "figure3"),
        ("07_mt_results", {"only": "mt/*/20to20,mt/*/mine"}, "translation_controls", ""),
        ("08_linking", {"only": "linking/*none,linking/mine"}, "linking_variants", ""),
        (
            "10_which_target",
            {"target_data": "queries", "only": "*/sorted,*/mine"},
            "scores",
            "which_target",
        ),
    ],
)
def test_an_arm_that_a_reader_appends_is_trained_by_the_command_and_drawn(
    tmp_path, monkeypatch, name, asked, table, picture
):
    init(tmp_path)
    monkeypatch.chdir(tmp_path)
    book = nbformat.read(path := tmp_path / "notebooks" / f"{name}.ipynb", 4)
    place = next(n for n, c in enumerate(book.cells) if "experiment" in c.metadata.get("tags", []))
    arms = 'arms["queries"]' if "target_data" in asked else "arms"
    source = f"{arms}.append(Arm('mine', pairs=lambda pairs, seed: pairs[::2]))"
    book.cells.insert(place, nbformat.v4.new_code_cell(source))
    nbformat.write(book, path)
    quick = {"cfq_steps": 4, "mt_steps": 4, "paraphraser_steps": 4, "linking_scan_steps": 4}
    assert simor("run", "tiny", **quick, **asked, mt_percents="20,40", target_steps=4) == 0
    (folder,) = (tmp_path / "figures").iterdir()
    assert "mine" in (folder / f"{table}.csv").read_text("utf-8")
    if picture:
        assert re.search('<img alt="[^"]*mine', (folder / "study.html").read_text("utf-8"))
