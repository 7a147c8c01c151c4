"""A score is of the model's own output, by the user's metric as it is now."""

import json
import pickle
import re
import subprocess
import sys
import tracemalloc
from pathlib import Path

import pytest
from helpers import simor

from simor_lib import Arm, Data, InputError, Metric, Recipe, Study, score_systems
from simor_lib.base.user_code import UserFunction

DATA = Data([(f"q {n}", str(n)) for n in range(60)])
TEST = DATA.splits["test"].pairs
RECIPE = Recipe(steps=4, width=16, layers=1, max_length=6)


def run(folder, data=DATA, **options):
    where = {"seeds": [1], "workers": 1, "out_dir": folder}
    return Study("s", data, [Arm("a")], **{"recipe": RECIPE} | where | options).run()


def outputs_file(folder, keys):
    rows = (dict(zip(keys, (*pair, "rubbish"), strict=True)) for pair in TEST)
    (folder / "out.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return folder / "out.jsonl"


@pytest.mark.parametrize(
    "keys",
    [
        "source target pred",
        "source target generated_text",
        "input output prediction",
        "source target output",
    ],
)
def test_the_gold_in_a_file_of_outputs_is_not_scored(tmp_path, keys):
    assert score_systems(DATA, {"x": outputs_file(tmp_path, keys.split())}).value[0] == 0


@pytest.mark.parametrize(
    "keys", ["prompt completion response", "source target mine", "source output answer"]
)
def test_a_file_whose_output_could_be_either_key_is_refused(tmp_path, keys):
    with pytest.raises(InputError, match="Name that one `prediction`"):
        score_systems(DATA, {"x": outputs_file(tmp_path, keys.split())})


def test_a_line_without_its_output_does_not_fall_back_on_the_gold(tmp_path):
    path = outputs_file(tmp_path, ["source", "target", "pred"])
    path.write_text(path.read_text().replace(', "pred": "rubbish"', "", 1))
    with pytest.raises(InputError, match="line 1: expected a string, under pred"):
        score_systems(DATA, {"x": path})


def test_an_error_rate_takes_the_best_reference(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("mine.py").write_text(
        "from simor_lib import Metric\n"
        "def errors(source, output, target): return 100.0 * (output != target)\n"
        "declared = Metric(errors, 'named', lower_is_better=True)\n"
    )
    Path("train.tsv").write_text("".join(f"w{n}\tA B\nw{n}\tC D\n" for n in range(30)))
    Path("test.tsv").write_text("q\tA B\nq\tC D\n")
    Path("out.txt").write_text("A B\n")
    files = {"your_pairs": "train.tsv", "your_test": "test.tsv"}
    assert (
        simor("score", "tiny", "out.txt", your_metrics="mine.py:errors,mine.py:declared", **files)
        == 0
    )
    assert re.findall(r"(errors|named) +(\S+)", capsys.readouterr().out) == [
        ("errors", "0.0"),
        ("named", "0.0"),
    ]
    with pytest.raises(InputError, match="A match must rise"):
        Data("train.tsv", match=lambda source, output, target: float(output != target))


def test_a_metric_of_the_output_alone_keeps_its_direction():
    def length(source, output, target):
        return len(output)

    assert not DATA.metric(length).lower_is_better


def test_a_metric_can_take_all_of_a_sources_targets(tmp_path, monkeypatch):
    def votes(source, output, targets):
        return sum(output in target.split() for target in targets)

    def in_all(source, output, targets):
        return all(output in target.split() for target in targets)

    test = [("q", "a b"), ("q", "a c"), ("r", "a b"), ("r", "d")]
    data, outputs = Data(DATA.train, test=test), {"x": ["a", "a"]}
    metrics = [Metric(function, all_targets=True) for function in (votes, in_all)]
    assert list(score_systems(data, outputs, metrics=metrics).value[-2:]) == [1.5, 50]
    assert data.metric(metrics[0]).id != data.metric(Metric(votes, lower_is_better=False)).id
    matched = Data(DATA.train, test=test, match=metrics[1])
    assert score_systems(matched, outputs).value[0] == 50

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.path", [*sys.path])
    Path("mine.py").write_text(
        "from simor_lib import Metric\n"
        "count = Metric(lambda source, output, targets: len(targets), 'n', all_targets=True)\n"
    )
    named = Metric(UserFunction.named("your_metrics", "mine.py:count"))
    assert score_systems(data, outputs, metrics=[named]).value.iloc[-1] == 2


def test_a_named_functions_ids_are_those_of_stored_studies(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.path", [*sys.path])
    Path("mine.py").write_bytes(b"def same(s, o, t): return o == t\ndef far(s, o, t): return 9\n")
    same, far = (UserFunction.named("your_match", f"mine.py:{name}") for name in ("same", "far"))
    found = [same.id, DATA.metric(Metric(same)).id, Data(DATA.train, match=far).metrics[-1].id]
    assert found == ["dc31523e99ef6982", "784a27832fae9c4a", "97550769e3bb466b"]


def test_none_is_no_number():
    def error(source, output, target):
        return abs(int(output) - int(target)) if output.isdigit() else None

    def is_number(source, output, target):
        return re.fullmatch(r"\d+", output)

    rubbish = {"x": ["?"] * len(TEST)}
    for metric in (
        error,
        Metric(error, lower_is_better=True),
        Metric(is_number, lower_is_better=True),
    ):
        with pytest.raises(InputError, match="gave None"):
            Study("s", DATA, [Arm("a")], metrics=[metric]).first_runs()
    assert score_systems(DATA, rubbish, metrics=[is_number]).value.iloc[-1] == 0


def test_a_metric_sees_an_edit_to_the_file_that_it_reads(tmp_path):
    path = str(tmp_path / "weight.txt")

    def weight(source, output, target):
        return float(Path(path).read_text())

    for value in (1, 2):
        Path(path).write_text(str(value))
        results = run(tmp_path, metrics=[weight])
        assert results.summary().loc["a", "weight"] == value
        assert set(results.curves.query("metric == 'weight'")["value"]) == {value}


def test_a_worker_has_what_the_modules_set_up_and_what_was_set_on_them(tmp_path, monkeypatch):
    """The curve that picks the checkpoint is scored there."""
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "their_table.py").write_text(
        "BONUS = {'all': 0}\ndef bonus(): return BONUS['all']\n"
    )
    (tmp_path / "their_metric.py").write_text(
        "import sys, their_table\nsys.set_up_here = 30\n"
        "def total(source, output, target): return sys.set_up_here + their_table.bonus()\n"
    )
    monkeypatch.setattr(sys, "set_up_here", 0, raising=False)
    total = __import__("their_metric").total
    data = Data(DATA.train, metric=total)  # which imports a file again if it is newer than Python
    sys.modules["their_table"].BONUS["all"] = 5
    results = run(tmp_path, Data(data.train, metric=sys.modules["their_metric"].total))
    assert set(results.curves.query("metric == 'total'")["value"]) == {35}


def test_the_latest_of_tied_checkpoints_is_kept(tmp_path):
    results = run(tmp_path, Data([(f"q {n}", f"{n} a b c d") for n in range(60)]))
    assert set(results.curves.query("metric == 'valid'")["value"]) == {0}
    assert results.records[0].kept_step == RECIPE.steps


def test_the_command_notices_an_outdated_export_and_an_edited_file(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    rows = [f"q {n}\t[a{n}, b]\n" for n in range(300)]
    Path("train.tsv").write_text("".join(rows))
    own = {"your_pairs": "train.tsv", "your_extra": "orders", "your_steps": 2, "seeds": "1,2"}
    assert simor("export", "tiny", "pairs", **own) == 0
    first = Path("pairs/test.src").read_text().partition("\n")[0]
    Path("train.tsv").write_text("".join(sorted(rows)))
    assert simor("score", "tiny", "pairs/test.tgt", **own) == 0
    assert re.search(r"valid +100", capsys.readouterr().out)
    assert simor("run", "tiny", **own) == simor("figures", "tiny", **own) == 0
    assert "earlier data" not in capsys.readouterr().out
    Path("train.tsv").write_text("".join(rows).replace(f"{first}\t", "another\t"))
    assert simor("score", "tiny", "pairs/test.tgt", **own) != 0
    assert "since the last export" in capsys.readouterr().err
    for command in ("figures", "status"):
        assert simor(command, "tiny", **own) == 0
        assert "These results are of earlier data" in capsys.readouterr().out


def test_the_bootstrap_holds_no_matrix_of_all_resamples():
    items = 70_000
    data = Data([("a", "y")], [("c", "y")], [(f"s{n}", "y") for n in range(items)])
    data = data.replacing(metrics=data.metrics[:1])
    tracemalloc.start()
    score_systems(data, {"a": ["y", "n"] * (items // 2), "b": ["n", "y"] * (items // 2)})
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1000 * items


@pytest.mark.parametrize("is_there", [True, False])
def test_a_metric_reaches_a_job_that_cannot_import_its_module(tmp_path, monkeypatch, is_there):
    name = f"far_away_{is_there}"
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / f"{name}.py").write_text("def seven(source, output, target): return 7\n")
    sent = pickle.dumps(DATA.metric(__import__(name).seven).function)
    if not is_there:
        (tmp_path / f"{name}.py").unlink()
    code = "import pickle, sys; print(pickle.load(sys.stdin.buffer)('', '', '', read=int))"
    assert subprocess.check_output([sys.executable, "-c", code], input=sent) == b"7\n"
