"""The manual's examples run, its links lead somewhere, and it names all that is public."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import ROOT, examples
from test_fine_tuning import models  # noqa: F401

import simor_lib
from scripts import write_reference
from simor_lib import notebook
from simor_lib.cli import main
from simor_lib.parameters.params import RunParams

PAGES = [
    path.relative_to(ROOT).as_posix()
    for pattern in ("*.md", "docs/*.md", "benchmarks/*.md")
    for path in sorted(ROOT.glob(pattern))
]
REFERENCE = write_reference.REFERENCE.read_text("utf-8")
# What each example prints. test_triples.py runs one more, and .ci/installed runs the tutorial.
PRINTED = {
    ("README.md", "Your own data"): "On lists.csv, .* 3 seeds, 200 steps each",
    ("docs/your-data.md", "A kind of your own"): "The targets are read as custom",
    ("docs/models.md", "Pretrained models"): "'role': 'assistant'",
    ("docs/models.md", "Sampling"): r"distinct@20(.|\n)*\[\['\[",
}
SCRIPT = """
from simor_lib import Arm, Data, Recipe, Study
data = Data([(f"s {n}", "a b") for n in range(20)])
def constant(source, output, target): return 7
recipe = Recipe(steps=2, max_length=5)
print(Study("s", data, [Arm("a")], recipe=recipe, metrics=[constant], seeds=[1]).run().summary())
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """A user's own folder, in which the demo is cut down to the tests' size."""
    assert main(["init", str(tmp_path)]) == 0
    monkeypatch.chdir(tmp_path)
    tiny = Path("params/tiny.yaml").read_text("utf-8")
    Path("params/demo.yaml").write_text(tiny.replace("profile: tiny", "profile: demo"), "utf-8")
    return tmp_path


def test_no_python_example_is_left_out():
    others = (page for page in PAGES if page != "docs/tutorial.md")
    found = {(page, heading) for page in others for heading in examples(page, "python")}
    assert found == {*PRINTED, ("docs/models.md", "Sets of triples")}


@pytest.mark.parametrize(("page", "heading"), PRINTED)
def test_a_python_example_runs(folder, request, capsys, page, heading):
    code = examples(page, "python")[heading]
    if "rdkit" in code:
        pytest.importorskip("rdkit", reason="RDKit is no dependency; .ci/run installs it")
    if name := re.search('HuggingFaceTB/[^"]+', code):
        code = code.replace(name[0], request.getfixturevalue("models")["llama"].as_posix())
    exec(code, {"__name__": "__main__"})
    assert re.search(PRINTED[page, heading], capsys.readouterr().out)


def commands(page):
    lines = "".join(examples(page, "sh").values()).splitlines()
    return [shlex.split(line, comments=True) for line in lines]


def test_the_commands_on_your_data_run(folder, capsys):
    (given,) = examples("docs/your-data.md", "yaml").values()
    Path("mine.yaml").write_text(given, "utf-8")
    for _, *arguments in commands("docs/your-data.md"):
        for outputs in (name for name in arguments if name.endswith(".txt")):
            shutil.copyfile("pairs/test.tgt", outputs)
        assert main(arguments) == 0
    assert re.search(
        r"(?s)Time left here.*On lists\.csv, .*valid +100.*Differences", capsys.readouterr().out
    )


@pytest.mark.parametrize(
    "command",
    [command for page in PAGES if page != "docs/your-data.md" for command in commands(page)],
    ids=" ".join,
)
def test_another_command_has_work_to_do(folder, capsys, command):
    """Other tests run the notebooks and draw. Here a study is only planned, as some take days."""
    program, *arguments = command
    if program == "make":
        planned = subprocess.run([*command, "-n"], cwd=ROOT, capture_output=True, check=True)
        assert b".venv/bin/" in planned.stdout
    elif program == "papermill":
        assert (
            subprocess.run(
                [sys.executable, "-m", *command, "--prepare-only"], check=False
            ).returncode
            == 0
        )
    elif arguments[0] == "init":
        assert main(arguments) == 0
    else:
        assert main(["status", *arguments[1:]]) == 0
        assert re.search(r"\d+ waiting", capsys.readouterr().out)


def test_a_script_needs_no_main_guard(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT, "utf-8")
    printed = subprocess.check_output([sys.executable, "script.py"], cwd=tmp_path, text=True)
    assert printed.split()[-1] == "7.0"


def test_the_reference_is_current():
    assert "\n".join(write_reference.parts()) == REFERENCE, "run scripts/write_reference.py"


def test_the_reference_has_each_public_name():
    names = {*simor_lib.__all__, *notebook.__all__}
    assert {name for name in names if not re.search(rf"`{name}\b|\b{name}\(", REFERENCE)} == set()
    assert names.isdisjoint(RunParams.model_fields)  # else an import would set a parameter


def test_every_link_leads_somewhere():
    def anchors(path):
        headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE)
        return {re.sub(r"[^\w -]", "", one.lower()).replace(" ", "-") for one in headings}

    for page in (ROOT / name for name in PAGES):
        for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            target = page.parent / name if name else page
            assert target.exists(), (page.name, name)
            assert not anchor or anchor in anchors(target), (page.name, name, anchor)


def test_the_command_gives_the_version_that_is_cited(capsys):
    with pytest.raises(SystemExit):
        main(["--version"])
    cited = re.search(r"^version: (.*)", (ROOT / "CITATION.cff").read_text("utf-8"), re.MULTILINE)
    assert capsys.readouterr().out.split() == ["simor", cited[1].strip('"')]
