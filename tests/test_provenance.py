"""A record says where it came from."""

import shutil
import subprocess

import pandas as pd
import pytest
from helpers import ROOT

from simor_lib import Arm, Data, Recipe, Study
from simor_lib.base.machine import commit_of, provenance


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_the_commit_is_the_librarys_own_and_says_if_it_is_edited(tmp_path):
    def git(*arguments):
        command = ["git", "-c", "user.name=a", "-c", "user.email=a@example.org", *arguments]
        return subprocess.check_output(command, cwd=tmp_path, text=True).strip()

    package, installed = tmp_path / "simor_lib", tmp_path / "venv" / "simor_lib"
    for folder in (package, installed):
        folder.mkdir(parents=True)
        (folder / "a.py").write_text("")
    git("init", "--quiet")
    assert commit_of(package) == ""
    git("add", ".")
    git("commit", "--quiet", "--message", "a")
    (tmp_path / "record.json").write_text("")
    assert commit_of(package) == git("rev-parse", "HEAD")
    assert commit_of(installed) == ""
    (package / "a.py").write_text("edited")
    assert commit_of(package) == git("rev-parse", "HEAD") + "-dirty"


def test_a_record_and_its_table_name_the_commit_and_the_processor(tmp_path):
    data = Data([(f"s {n}", "t") for n in range(20)])
    (record,) = (
        Study("s", data, [Arm("a")], recipe=Recipe(steps=1), seeds=[1], out_dir=tmp_path)
        .run()
        .records
    )
    assert record.processor == provenance()["processor"] != ""
    assert len(record.commit) >= 40 or not (ROOT / ".git").exists()
    table = pd.read_csv(tmp_path / "figures" / "s" / "results.csv", dtype=str, na_filter=False)
    assert set(zip(table.commit, table.processor, strict=True)) == {
        (record.commit, record.processor)
    }
