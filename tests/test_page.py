"""The study as one page."""

import re

import nbformat
import pandas as pd
import pytest
from helpers import ROOT
from IPython.core.formatters import DisplayFormatter
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output

from simor_lib.page import write_page
from simor_lib.show.formats import Sentence, Table
from simor_lib.show.style import panels


def code(*items, tags=()):
    shown = (DisplayFormatter().format(item) for item in items)
    outputs = [new_output("display_data", data, metadata=about) for data, about in shown]
    outputs += [new_output("stream", text="A log line")] * bool(items)
    return new_code_cell("the_code()", outputs=outputs, metadata={"tags": list(tags)})


def table(title, **columns):
    return Table(title, {"A caption": pd.DataFrame(columns)}, [], pd.DataFrame())


@pytest.fixture
def page(tmp_path):
    def made_of(*cells):
        own = [new_markdown_cell(cell) if isinstance(cell, str) else cell for cell in cells]
        nbformat.write(new_notebook(cells=own), tmp_path / "study.ipynb")
        write_page(tmp_path / "study.ipynb", tmp_path / "study.html")
        return (tmp_path / "study.html").read_text("utf-8")

    return made_of


def test_a_page_has_the_notebooks_title_and_each_figures_words(page):
    figure, _ = panels("", 1, 1, (2, 1))
    figure.alt = 'A "rise" of <5'
    html = page("# Does it?", code(Sentence("It fails."), figure), "## The runs")
    marks = ["<title>Does it?</title>", "It fails.", '<img alt="A &quot;rise&quot; of &lt;5"']
    assert sorted(marks, key=html.index) == marks


def test_work_code_logs_and_empty_sections_are_left_out(page):
    work = code(Sentence("/home/someone"), tags=["work"])
    html = page("# T", work, "## Unrun", "Its prose", code(), "## Run", code(Sentence("Kept")))
    assert "Kept" in html
    assert not re.search("someone|the_code|A log line|Unrun|Its prose|<script|<link|https?:", html)


def test_only_bulky_tables_are_folded(page):
    html = page("# T", code(table("Short", a=range(3)), table("Long <b>", a=range(20))))
    assert re.findall("<summary>(.*?)</summary>", html) == ["Long &lt;b&gt;"]
    assert "<h3>Short</h3>" in html
    assert html.count("<td") == 23


def test_the_study_opens_with_its_findings_after_one_cell_of_work():
    cells = nbformat.read(ROOT / "notebooks" / "00_study.ipynb", 4).cells
    opening = [cell for cell in cells if cell.cell_type == "code"][:3]
    assert [cell.metadata.jupyter.source_hidden for cell in opening] == [True] * 3
    sentences, picture = (output.data for output in opening[-1].outputs)
    assert (
        "**0.86** times as fast. The true figure is probably 0.78 to" in sentences["text/markdown"]
    )
    assert picture["text/plain"].startswith("Figure 3")
