"""The manual's examples run, and it names all that is public."""

import re
import subprocess
import sys

import pytest
from helpers import ROOT

import simor_lib
from simor_lib import notebook
from simor_lib.cli import main
from simor_lib.parameters.params import RunParams

REFERENCE = (ROOT / "docs" / "reference.md").read_text("utf-8")
SCRIPT = """
from simor_lib import Arm, Data, Recipe, Study
data = Data([(f"s {n}", "a b") for n in range(20)])
def constant(source, output, target): return 7
recipe = Recipe(steps=2, max_length=5)
print(Study("s", data, [Arm("a")], recipe=recipe, metrics=[constant], seeds=[1]).run().summary())
"""


def run(code, folder):
    (folder / "script.py").write_text(code, "utf-8")
    command = [sys.executable, "script.py"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_references_examples_run_and_write_nothing(tmp_path):
    blocks = re.findall(r"```python\n(.*?)```", REFERENCE, re.DOTALL)
    assert len(blocks) == 5
    run("\n".join(blocks), tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["script.py"]


def test_a_script_needs_no_main_guard(tmp_path):
    assert run(SCRIPT, tmp_path).split()[-1] == "7.0"


def test_the_reference_has_each_public_name():
    names = {*simor_lib.__all__, *notebook.__all__}
    assert {name for name in names if not re.search(rf"`{name}\b|\b{name}\(", REFERENCE)} == set()
    assert names.isdisjoint(RunParams.model_fields)  # else an import would set a parameter


def test_every_link_leads_somewhere():
    def anchors(path):
        headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE)
        return {re.sub(r"[^\w -]", "", one.lower()).replace(" ", "-") for one in headings}

    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            target = page.parent / name if name else page
            assert target.exists(), (page.name, name)
            assert not anchor or anchor in anchors(target), (page.name, name, anchor)


def test_the_command_gives_the_version_that_is_cited(capsys):
    with pytest.raises(SystemExit):
        main(["--version"])
    cited = re.search(r"^version: (.*)", (ROOT / "CITATION.cff").read_text("utf-8"), re.MULTILINE)
    assert capsys.readouterr().out.split() == ["simor", cited[1].strip('"')]
