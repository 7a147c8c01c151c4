"""The answer on a user's data: `09_your_data` from end to end, and the interval behind it."""

import re
import shutil
from dataclasses import replace
from types import SimpleNamespace

import nbformat
import pandas as pd
import pytest
from helpers import draw, planned_runs, run_grid, run_papermill, simor, tiny

from benchmarks.coverage import SPREADS
from benchmarks.power import measured
from simor_lib import InputError, load_run
from simor_lib.show.formats import write
from simor_lib.study.answer import Answer
from simor_lib.study.choices import Choices
from simor_lib.study.folder import read_records
from simor_lib.study.records import Score

pytestmark = pytest.mark.xdist_group("your_study")
NAME = "=a|b_c%<b>$x^$.csv"


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    out = tmp_path_factory.mktemp("your study")
    rows = [f"=say|{i} <b>_%$;{{x{i % 3}, <b>y$}};=<b>{i % 2}" for i in range(60)]
    text = "\r\n".join(["My pairs", "Source;TARGET;Kind", *rows, "empty;;", ""])
    (out / NAME).write_text(text, "utf-8-sig")
    given = {"your_pairs": str(out / NAME), "your_extra": "orders", "your_separator": ","}
    given |= {"your_by": "kind"}
    flags = [part for item in given.items() for part in ("-p", *item)]
    done = run_papermill("09_your_data", out, "-p", "profile", "tiny", *flags)
    assert done.returncode == 0, done.stderr
    params = tiny(out, **given)
    return SimpleNamespace(
        given=given, out=out, params=params, records=read_records(params.figures_dir)
    )


def test_both_arms_get_equal_steps_and_models_over_three_seeds(study):
    assert [(r.condition, r.seed) for r in study.records] == [
        (arm, seed) for arm in ("plain", "extra") for seed in (1, 2, 3)
    ]
    assert len({(r.curve[-1][0], r.counts["model_parameters"]) for r in study.records}) == 1
    assert all(record.score("test", "valid").value > 0 for record in study.records)


def test_the_users_text_stays_text(study):
    folder = study.params.figures_dir
    assert set(pd.read_csv(folder / "your_data.csv")["data"]) == {f"'{NAME}"}
    assert set(pd.read_csv(folder / "results.csv")["data"]) == {f"'{NAME}"}
    for name in ("your_data.md", "your_data_answer.md"):
        assert r"=a\|b\_c%\<b\>\$x^\$.csv" in (folder / name).read_text("utf-8")
    assert "Dropped pairs: 1 with an empty side" in (folder / "your_data.md").read_text("utf-8")
    assert r"=a\textbar{}b\_c\%\textless{}b" in (folder / "your_data.tex").read_text("utf-8")
    cells = nbformat.read(study.out / "out.ipynb", 4).cells
    shown = [out.get("data", {}) for cell in cells for out in cell.get("outputs", [])]
    html = "".join(data.get("text/html", "") for data in shown)
    assert ("&lt;b&gt;y$" in html, "<b>" in html) == (True, False)
    assert sum("image/png" in data for data in shown) == 1


def test_reports_that_hold_text_are_under_runs_and_not_beside_the_records(study):
    folder = study.out / "runs" / "items" / "your_data"
    items = pd.read_csv(folder / "test_items.csv")
    assert all(source.startswith("'=say|") for source in items["source"])
    assert items["extra_valid"].mean() == pytest.approx(
        study.records[3].score("test", "valid").value, abs=0.01
    )
    assert set(pd.read_csv(folder / "validation_by_kind.csv")["kind"]) <= {"'=<b>0", "'=<b>1"}
    assert not any(b"say|" in p.read_bytes() for p in study.params.figures_dir.rglob("*.*"))


def test_a_new_metric_trains_nothing_and_a_new_arm_only_itself(study, tmp_path):
    out = shutil.copytree(study.out, tmp_path / "out")
    (out / "mine.py").write_text("def size(source, output, target): return len(output) / 100")
    before = set(out.glob("runs/*/training.json"))
    given = {
        "your_metrics": f"ter,{out / 'mine.py'}:size",
        "your_arms": "{sorted: {targets: canonical, dropout: 0}}",
    }
    params = tiny(out, **study.given, **given)
    run_grid(params)
    new = set(out.glob("runs/*/training.json")) - before
    assert sorted(path.parent.name[:18] for path in new) == [f"yours-sorted-seed{s}" for s in "123"]
    outputs = draw(params)
    assert outputs["your_data"]["metric"].tolist() == ["valid", "exact", "ter", "size"]
    assert outputs["your_data_rivals"]["arm"].tolist() == ["plain", "sorted", "extra"]


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"your_by": "kinds"}, "no column 'kinds', only length, targets, kind"),
        ({"your_arms": "sorted"}, "'sorted' is none of plain, extra, canonical"),
        ({"your_arms": "{a: {widht: 3}}"}, "Did you mean width"),
        ({"your_arms": "{a: 3}"}, "a needs recipe fields"),
        ({"your_arms": "{plain: {layers: 3}}"}, "'plain' is there twice"),
        ({"your_metrics": "chfr"}, "Did you mean chrf"),
        ({"your_rivals": "sorted"}, "'canonical', 'random', 'aligned' or 'dropout'"),
        ({"your_most_steps": "0"}, "1 or more, or 'auto'"),
    ],
)
def test_a_preview_refuses_what_the_study_would(study, capsys, given, words):
    assert simor("preview", "tiny", out_dir=study.out, **study.given | given) == 1
    assert words in capsys.readouterr().err


def test_a_run_loads_from_a_copy_of_its_folder_and_predicts_as_it_did(study, tmp_path):
    run = planned_runs(study.params)[1]
    loaded = load_run(shutil.copytree(run.training.folder, tmp_path / "sent"))
    outputs = run.predictions(study.params.hardware)["test"]
    assert loaded.predict([*run.tests["test"].sources, ""]) == [*outputs, ""]
    with pytest.raises(InputError, match="a list of strings"):
        loaded.predict("one text")
    with pytest.raises(InputError, match="holds no trained model"):
        load_run(tmp_path)


def scoring(record, right, items=100):
    rows = [[int(item < right * items // 100 + record.seed)] for item in range(items)]
    scores = [
        Score.of("test", name, 100 * rows.count([1]) / items, "", rows)
        for name in ("valid", "exact")
    ]
    return replace(record, scores=scores)


@pytest.mark.parametrize(
    ("right", "words"),
    [
        (70, "is better than training without: 72.0% .* 52.0% without, a difference of .20.0 "),
        (30, "is worse than"),
        (51, "is not distinguishable from"),
    ],
)
def test_the_sentence_follows_the_interval(study, right, words):
    records = [scoring(r, right if r.condition == "extra" else 50) for r in study.records]
    assert re.search(words, Answer(records, [1, 2, 3]).text)


@pytest.mark.parametrize(
    ("kept", "words"),
    [(3, "There is no answer yet"), (4, "there is no verdict, as one"), (5, "2 seeds")],
)
def test_a_missing_run_is_named_and_its_seed_left_out(study, tmp_path, kept, words):
    found = Answer(study.records[:kept], [1, 2, 3])
    assert words in found.text
    assert found.table.notes[-1].endswith("extra seed3.")
    write(found.figure, tmp_path / "figure")


def test_a_difference_stays_within_what_percentages_allow(study):
    rights = {("extra", 1): 99, ("extra", 2): 10}
    records = [
        scoring(r, rights.get((r.condition, r.seed), 0)) for r in study.records if r.seed < 3
    ]
    assert "interval: -100.0 to +100.0" in Answer(records, [1, 2]).text


def test_more_steps_are_not_advised_for_targets_that_cannot_be_written(study):
    for unwritable, advised in ((0, True), (100, False)):
        own = (replace(r, facts=r.facts | {"unwritable": unwritable}) for r in study.records)
        text = Answer([scoring(r, -r.seed) for r in own], [1]).text
        assert ("raise your_steps" in text, "that the model can write" in text) == (
            advised,
            not advised,
        )


def test_an_undecided_answer_says_what_would_settle_it(study):
    def text(items, **given):
        rights = {"plain": 50, "extra": 50}
        own = [scoring(r, rights[r.condition], items) for r in study.records]
        return Answer(own, **given).text

    assert re.search(r"difference of 2.0 points would take about .*\d+ test sources", text(100))
    assert re.search(r"would find one of \d\.\d points four times in five", text(100))
    assert "Any difference is under 2 points" in text(2000)
    assert "To find a difference of 0.1 points" in text(2000, matters=0.1)


@pytest.mark.parametrize(
    ("right", "items", "words"),
    [
        (70, 2000, "does as well as training with extra targets, to within 2 points"),
        (69, 100, "may do as well as"),
        (90, 100, "is better than training with extra targets"),
        (50, 100, "is worse than training with extra targets"),
    ],
)
def test_the_answer_says_when_a_cheaper_arm_does_as_well(study, right, items, words):
    rival = [replace(r, condition="dropout") for r in study.records if r.condition == "plain"]
    rights = {"plain": 40, "extra": 70, "dropout": right}
    records = [scoring(r, rights[r.condition], items) for r in (*study.records, *rival)]
    choices = Choices("", {}, 0, [60], scores={"plain": 1, "dropout": 2}, best="dropout")
    text = Answer(records, choices=choices).text
    assert re.search(f"The best rival on validation, dropout, scores .*, and {words}", text)


@pytest.mark.parametrize(
    ("slope", "words"),
    [(1, "had not levelled off.* Set your_steps to 120 next"), (0, "had levelled off")],
)
def test_an_answer_from_unfinished_curves_says_so(study, slope, words):
    curve = [(step, "validation", "valid", 20 + slope * step) for step in range(6, 61, 6)]
    curve += [(step, "train", "loss", 1) for step in range(6, 61, 6)]
    records = [replace(scoring(record, 50), curve=curve) for record in study.records]
    assert re.search(words, Answer(records).text)


@pytest.mark.parametrize("spread", SPREADS)
def test_the_interval_covers_a_known_difference_and_its_power_is_as_stated(spread):
    covered, _, _, at_stated, with_advice = measured(SPREADS[spread], 3, 300, 200)
    assert covered >= 90
    assert min(at_stated, with_advice) >= 70
