"""No study writes over another's results, or shows them as its own."""

import shutil
import subprocess
import sys
from dataclasses import replace

import pandas as pd
import pytest
from helpers import ROOT, draw, planned_runs, run_grid, simor, tiny, write_jsonl

from simor_lib import load_run, notebook
from simor_lib.parameters.folders import finished_in, settled
from simor_lib.parameters.params import Params, load_params
from simor_lib.study.folder import add_record, read_records

LAPTOP, STORED = ROOT / "figures" / "laptop", ROOT / "tests" / "stored" / "your-data-1"
QUICK = {"your_steps": 2, "your_max_length": 20}


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def pairs_file(path, word="tea"):
    rows = [(f"s {i}", f"[{t}]") for i in range(30) for t in (f"{word}, jam", f"jam, {word}")]
    return write_jsonl(path, rows)


def answer(out, **given):
    """What `09_your_data` does, with no kernel and no workers."""
    params = settled(tiny(out, **QUICK | given), "run")
    for run in planned_runs(params):
        run.finish(params.hardware)
    run_grid(params)
    return params.figures_dir.name, draw(params)["your_data_answer"].text


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    """With a copy of the committed study. Pictures take long to write, so they are left out."""
    write = notebook.write
    monkeypatch.setattr(notebook, "write", lambda i, s: hasattr(i, "savefig") or write(i, s))
    shutil.copytree(LAPTOP, tmp_path / "figures" / "laptop")
    return tmp_path / "figures"


def test_a_trial_has_a_folder_of_its_own(checkout):
    before = contents(checkout / "laptop")
    given = {"profile": "laptop", "out_dir": checkout.parent}
    plain, trial = (
        settled(load_params(given | own, Params), "run") for own in ({}, {"cfq_steps": 9})
    )
    assert (plain.study_name, plain.records_dir) == ("laptop-trial", checkout / "laptop")
    assert (trial.study_name[:13], trial.records_from) == ("laptop-trial-", "")
    assert checkout / "laptop" in finished_in(trial)
    first = read_records(LAPTOP)[0]
    short = replace(first, run_id="new", parameters=first.parameters | {"steps": 9})
    add_record(short, trial.figures_dir, trial.runs_dir)
    assert simor("figures", "laptop", out_dir=checkout.parent, cfq_steps=9) == 0
    assert "new" in set(pd.read_csv(trial.figures_dir / "results.csv")["run_id"])
    assert contents(checkout / "laptop") == before
    asked = load_params(given | {"cfq_steps": 9, "study_name": "laptop"}, Params)
    assert settled(asked, "run").figures_dir == checkout / "laptop"


def test_no_parameter_of_a_drawing_changes_a_verdict_or_a_committed_file(checkout):
    before = contents(checkout / "laptop")
    drawing = {"cfq_factors": "[2,10,100]", "cfq_smoothing": 1}
    drawing |= {"cfq_match": "text", "mt_percents": "[50,100]", "linking_further_models": "rnn"}
    assert simor("figures", "laptop", out_dir=checkout.parent, **drawing) == 0
    assert contents(checkout / "laptop") == before
    (trial,) = checkout.glob("laptop-trial*")
    assert (trial / "verdicts.csv").read_bytes() == (LAPTOP / "verdicts.csv").read_bytes()
    assert "exact text" in (trial / "figure3_thresholds.md").read_text("utf-8")


def test_no_interval_passes_what_a_percentage_can_be():
    verdicts = pd.read_csv(LAPTOP / "verdicts.csv")
    assert verdicts.filter(regex="_low|_high").abs().max().max() == 100


def test_a_study_that_the_user_has_committed_is_left_alone(tmp_path):
    folder = shutil.copytree(STORED / "figures", tmp_path / "figures") / "example_lists"
    for command in (["init", "--quiet"], ["add", "figures"]):
        subprocess.run(["git", *command], cwd=tmp_path, check=True)
    before = contents(folder)
    assert answer(tmp_path, your_example="lists")[0].startswith("example_lists-trial")
    assert contents(folder) == before


def test_two_files_at_once_get_their_own_answers(tmp_path):
    out = tmp_path / "out{a}"
    flags = [str(part) for own in (QUICK | {"out_dir": out}).items() for part in ("-p", *own)]
    command = [
        sys.executable,
        "-c",
        "from simor_lib.cli import main; exit(main())",
        "run",
        "tiny",
    ]
    studies = {
        name: subprocess.Popen(
            [*command, *flags, "-p", "workers", "1", "-p", "your_pairs", path],
            stdout=subprocess.PIPE,
            text=True,
        )
        for name in "ab"
        for path in [pairs_file(tmp_path / f"{name}.jsonl", name)]
    }
    folders = []
    for name, study in studies.items():
        printed = study.communicate()[0]
        assert (study.returncode, f"On {name}.jsonl, " in printed) == (0, True)
        folders.append(out / "figures" / printed.rpartition("/")[2].strip())
        assert [record.data for record in read_records(folders[-1])] == [f"{name}.jsonl"] * 6
    assert min(folders).name == "your_data"


def test_a_renamed_or_edited_file_keeps_its_study_and_another_gets_its_own(tmp_path):
    first = pairs_file(tmp_path / "a.jsonl")
    assert answer(tmp_path, your_pairs=first, seeds=[1, 2])[0] == "your_data"
    renamed = first.rename(tmp_path / "b.jsonl")
    for _ in range(2):
        folder, said = answer(tmp_path, your_pairs=renamed, seeds=[1, 2, 3])
        assert (folder, said[:10], "3 seeds" in said) == ("your_data", "On b.jsonl", True)
    assert len(list(tmp_path.glob("runs/yours-*"))) == 6
    other = tiny(tmp_path, your_pairs=pairs_file(tmp_path / "c.jsonl", "oil"))
    assert settled(other, "run").study_name == "your_data-c.jsonl"
    edited = tiny(tmp_path, your_pairs=pairs_file(renamed, "rice"))
    assert settled(edited, "run").study_name == "your_data"
    renamed.unlink()
    assert simor("figures", "tiny", out_dir=tmp_path, your_pairs="elsewhere/b.jsonl") == 0


def test_a_file_that_gave_no_study_keeps_no_folder(tmp_path):
    for name in "ab":
        params = tiny(tmp_path, your_pairs=pairs_file(tmp_path / f"{name}.jsonl", name))
        assert settled(params, "run").study_name == "your_data"


def test_figures_gives_the_metric_that_is_asked_for(tmp_path, capsys):
    given = {"out_dir": tmp_path, "your_pairs": pairs_file(tmp_path / "a.jsonl")}
    assert "are valid" in answer(tmp_path, your_pairs=given["your_pairs"], seeds=[1, 2])[1]
    assert simor("figures", "tiny", **given, your_metric="bleu") == 0
    assert "test BLEU is" in capsys.readouterr().out
    table = (tmp_path / "figures" / "your_data" / "your_data.md").read_text("utf-8")
    assert "but valid picked the checkpoints" in table
    assert "tok:13a" in table


def test_the_first_releases_studies_and_models_open(tmp_path, capsys):
    shutil.copytree(STORED / "figures", tmp_path / "figures")
    assert simor("figures", "tiny", out_dir=tmp_path, your_example="lists") == 0
    assert simor("figures", "tiny", out_dir=tmp_path, your_example="paraphrases") == 0
    table = pd.read_csv(tmp_path / "figures" / "example_paraphrases" / "your_data.csv")
    found = table[["metric", "difference", "low"]].to_numpy().tolist()
    assert found == [["bleu_single", 0.1034, -2.5769], ["bleu_best", 16.0293, -18.382]]
    assert "a difference of +0.1 points" in capsys.readouterr().out
    model = load_run(STORED / "model")
    assert model.predict(["ruti ak mure un\nkuke romo om tite"]) == ["the big dog sees the big dog"]


def test_runs_with_different_dictionaries_are_never_averaged(tmp_path):
    for seed, word in enumerate(("one", "two"), start=1):
        dictionary = write_jsonl(tmp_path / "words.jsonl", [("ak", word)])
        given = {"linking_data": "translation", "linking_dictionary": dictionary, "mt_steps": 2}
        params = tiny(tmp_path, only="linking", seeds=seed, **given)
        for run in planned_runs(params):
            add_record(run.finish(params.hardware), params.figures_dir, params.runs_dir)
    assert [record.seed for record in read_records(params.figures_dir)] == [2, 2]
