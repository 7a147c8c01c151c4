"""Figures and tables, from records."""

import pickle
import re
import shutil
from base64 import b64decode
from dataclasses import replace
from io import BytesIO

import pandas as pd
import pytest
from helpers import ROOT, drawn_from
from IPython.core.formatters import DisplayFormatter
from PIL import Image

from simor_lib.cli import main
from simor_lib.show.formats import Table
from simor_lib.show.style import panels
from simor_lib.show.texts import Texts
from simor_lib.study.folder import read_records
from simor_lib.study.records import Score

LAPTOP = ROOT / "figures" / "laptop"


def scoring(record, value, seed=1):
    scores = [Score.of(s.split, s.metric, value, s.signature, [[0]]) for s in record.scores]
    return replace(record, scores=scores, seed=seed)


@pytest.fixture
def cells():
    return {r.condition.removeprefix("multi30k/"): r for r in read_records(LAPTOP, "mt")}


def test_the_committed_tables_are_what_the_records_give(tmp_path):
    folder = tmp_path / "figures" / "laptop"
    shutil.copytree(LAPTOP / "records", folder / "records")
    shutil.copy(LAPTOP / "query-shapes.json", folder)
    no_data = tmp_path / "no data"
    assert (
        main(["figures", "laptop", "-p", "out_dir", str(tmp_path), "-p", "data_dir", str(no_data)])
        == 0
    )
    drawn = {path.name for path in LAPTOP.iterdir()} - {"study.html"}
    assert {path.name for path in folder.iterdir()} == drawn
    for path in LAPTOP.iterdir():
        if path.suffix in (".csv", ".md", ".tex"):
            assert (folder / path.name).read_bytes() == path.read_bytes(), path.name
    assert not no_data.exists()
    assert not (tmp_path / "runs").exists()


def test_drawing_without_records_says_so(tmp_path, capsys):
    assert main(["figures", "demo", "-p", "out_dir", str(tmp_path)]) == 1
    assert "holds no records" in capsys.readouterr().err


def test_columns_are_sources_rows_are_targets_and_gaps_are_shown(cells, tmp_path):
    records = [
        scoring(cells["20to20"], 10),
        scoring(cells["20to60"], 12),
        scoring(cells["20to60"], 14, 2),
    ]
    saved = drawn_from(records, "07_mt_results", tmp_path)["saved"]
    ours, published = saved["table3"].blocks.values()
    assert ours.iloc[:3, 1].tolist() == ["10.0", "not run", "13.0 ± 1.4"]
    assert ours.iloc[0, 2] == ""
    assert published.iloc[2].tolist() == ["6%", 9.7, 6.1, 6.6, "", ""]
    assert list(saved["table3"].blocks)[1] == "Published, on WMT16 de→en"
    assert saved["table3"]["bleu_single"].notna().sum() == 2
    assert "the original reference: 10.0 to 13.0" in saved["table3_heatmap"].alt


def test_a_threshold_is_reached_by_the_moving_average_or_not_at_all(tmp_path):
    values = [0, 60, 0, 50, 70, 80]
    curve = [(100 * i, "dev", "match_order", value) for i, value in enumerate(values, start=1)]
    run = next(r for r in read_records(LAPTOP, "cfq") if r.condition == "mcd1/order/x10")
    given = {"cfq_smoothing": 2, "cfq_thresholds": [30, 42, 76]}
    saved = drawn_from([replace(run, curve=curve)], "06_cfq_results", tmp_path, **given)["saved"]
    assert saved["figure3_thresholds"]["step"].fillna(0).tolist() == [200, 500, 0]
    assert saved["figure3"].alt.startswith("Figure 3. CFQ MCD1")
    assert saved["figure3"].alt.endswith("×10 75% on dev.")


def test_a_cells_controls_are_read_after_all_its_seeds(cells, tmp_path):
    runs = [(name, seed) for name in ("20to100", "20to100/duplicates") for seed in (1, 2)]
    for name, seed in runs:
        record = replace(cells[name], seed=seed)
        record.write(tmp_path / "records" / record.file_name)
    found = [(r.condition.removeprefix("multi30k/"), r.seed) for r in read_records(tmp_path)]
    assert found == runs


def test_text_stays_text():
    text = "a|b_c 5% <b> $x$"
    table = Table(text, {"caption": pd.DataFrame({"head": [text]})}, [], pd.DataFrame())
    assert r"| a\|b\_c 5% \<b\> \$x\$ |" in table.markdown()
    assert r"a\textbar{}b\_c 5\% \textless{}b\textgreater{} \$x\$ \\" in table.latex()
    shown = Texts(pd.DataFrame({"text": [text]}, [text]))._repr_html_()
    assert shown.count("a|b_c 5% &lt;b&gt; $x$") == 2


def shown(item):
    """What a notebook gets: the data and the metadata, by format."""
    return DisplayFormatter().format(item)


def test_a_table_is_a_frame_that_shows_as_its_blocks():
    numbers = pd.DataFrame({"data": ["a", "b"], "title": ["x", "y"], "notes": [1.5, 2.5]})
    table = Table("Scores", {"On a": pd.DataFrame({"Arm": ["one"]})}, ["A note."], numbers)
    assert (table.title, table.notes) == ("Scores", ["A note."])
    assert table["notes"].sum() == 4
    for derived in (table.query("data == 'b'"), table[["title"]], table.copy(), table.T):
        assert type(derived) is pd.DataFrame
    assert pickle.loads(pickle.dumps(table)).markdown() == table.markdown()
    assert shown(table)[0] == {
        "text/markdown": table.markdown(),
        "text/plain": "Scores\n\nOn a\nArm\none\n\nA note.",
    }


def test_long_texts_are_cut_in_the_display_alone():
    texts = Texts(pd.DataFrame({"text": ["x" * 2000, *(f"row{n}" for n in range(1, 1041))]}))
    assert (len(texts), len(texts["text"][0])) == (1041, 2000)
    assert type(texts.tail()) is pd.DataFrame
    formats, _ = shown(texts)
    assert set(formats) == {"text/html", "text/plain"}
    for text in formats.values():
        assert "x" * 800 + "… (1,200 more characters)" in text
        assert "x" * 801 not in text
        assert re.findall(r"row\d+", text)[-1] == "row39"
        assert "and 1,001 more rows" in text
    assert "more" not in repr(Texts(texts[1:41]))


def test_a_figure_shows_as_a_small_picture_with_its_alternative_text():
    figure, _ = panels("Two\nlines", 1, 2, (5, 3))
    assert shown(figure)[0]["text/plain"] == "Two lines"
    figure.alt = "It rises."
    data, metadata = shown(figure)
    assert metadata == {"image/png": {"alt": "It rises.", "width": 1000}}
    assert data["text/plain"] == "It rises."
    picture = Image.open(BytesIO(b64decode(data["image/png"])))
    assert (picture.size, picture.mode) == ((1000, 360), "P")
