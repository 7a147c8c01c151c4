"""The benchmarks run, on tiny models. What they time is not looked at."""

import re
import subprocess
import sys

import pytest
import torch
from engine_helpers import needs_opennmt
from helpers import ROOT
from test_fine_tuning import models  # noqa: F401

from benchmarks import calls, fine_tuning, reading, waiting
from benchmarks.timing import Row, in_turn
from simor_lib import Recipe, read_pairs
from simor_lib.cli import PURPOSES, main
from simor_lib.study.folder import read_records


def run(module, *arguments):
    command = [sys.executable, "-m", f"benchmarks.{module}", *arguments]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


def bench(out_dir, *arguments):
    return run("speed", "--quick", "--repeats", "1", "--out-dir", out_dir, *arguments)


def test_the_sides_take_turns_and_a_row_gives_the_median_and_range():
    order = iter([4, 1, 2, 4, 9, 3])
    ours, theirs = in_turn(order.__next__, order.__next__, 3)
    assert (ours, theirs) == ([4, 4, 9], [1, 2, 3])
    assert str(Row("work", "x", ours, theirs)).startswith("| work | 3.00 | 2.00–4.00 | 4.0 | 2.0 |")


@needs_opennmt
def test_the_comparisons_run_and_both_sides_give_the_same_answers(tmp_path):
    printed = bench(tmp_path, "training", "decoding", "ctranslate2", "scoring")
    assert printed.count("target tokens/s") >= 4
    greedy = [line for line in printed.splitlines() if "greedy" in line]
    assert ["100.0% the same output" in line for line in greedy] == [True] * 4
    assert printed.count("the same scores") == 2


@needs_opennmt
def test_the_rivals_sample_and_score_from_our_distribution(tmp_path):
    printed = bench(tmp_path, "sampling", "sampling-ctranslate2")
    notes = re.findall(r"([\d.]+) and ([\d.]+) (words|nats) each", printed)
    assert [unit for *_, unit in notes] == ["words", "nats"] * 4
    for ours, theirs, _ in notes:  # OpenNMT-py leaves some probability on the special tokens
        assert float(ours) == pytest.approx(float(theirs), rel=0.1)


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a card")
def test_the_gpu_benchmark_skips_without_a_card(tmp_path):
    assert bench(tmp_path, "--device", "cuda").startswith("Skipped")


@needs_opennmt
def test_the_engines_and_the_control_are_set_side_by_side(tmp_path):
    file = tmp_path / "few.yaml"
    file.write_text("{profile: tiny, cfq_factors: [10], mt_percents: [100], mt_references: 1}")
    printed = run("agreement", "--params", file, "--out-dir", tmp_path)
    assert [line.count("(") for line in printed.splitlines()[2:]] == [3] * 5
    usual, control = (
        read_records(tmp_path / "figures" / f"agreement-{name}") for name in ("torch", "control")
    )
    for one, other in zip(usual, control, strict=True):
        assert one.counts["model_parameters"] == other.counts["model_parameters"]
        assert one.run_id != other.run_id
        assert one.curve != other.curve


def test_the_readers_memory_is_set_beside_that_of_pandas(tmp_path, monkeypatch):
    reading.simulate(tmp_path, 50)
    peaks, read = iter([2, 1, 3, 5]), []

    def in_worker(task):
        read.append(task.args[0]())
        return next(peaks)

    monkeypatch.setattr(reading, "in_worker", in_worker)
    rows = [line.split("|")[2:4] for line in list(reading.table(tmp_path))[1:]]
    assert [list(map(float, row)) for row in rows] == [[2, 1], [1, 0.5], [3, 1.5], [5, 2.5]]
    frame, aligned, pairs, divided = read
    assert list(frame.itertuples(index=False)) == aligned == pairs
    assert (len(pairs), len(divided[0])) == (50, 40)
    assert 0.1 < reading._peak_gigabytes(lambda: b"x" * 10**8) < 100


def test_a_wait_is_compared_only_with_a_release_that_gives_the_same_pairs(tmp_path):
    ours, other = (waiting.copied(ROOT, tmp_path / name) for name in ("ours", "other"))
    work = "read", ROOT / "examples" / "queries.tsv"
    assert str(waiting.measure("Data", [ours, other], *work)).startswith("| Data | ")
    with (other / "simor_lib" / "data" / "dataset.py").open("a", encoding="utf-8") as file:
        file.write("VOCABULARY_PAIRS = 5")
    with pytest.raises(SystemExit, match=r"differ in the vocabulary's pairs$"):
        waiting.measure("Data", [ours, other], *work)


def test_each_call_and_command_has_its_row(tmp_path, monkeypatch):
    monkeypatch.setattr(calls, "TINY", calls.TINY | {"steps": 2, "max_length": 30})
    monkeypatch.setattr(calls, "command", main)  # which spares each command its imports
    texts, queries = (read_pairs(ROOT / "examples" / n) for n in ("wordings.jsonl", "queries.tsv"))
    small = calls.Input(texts[:200], queries[:5], "laptop-long", "long.yaml")
    rows = list(calls.table([small], tmp_path))[2:]
    assert all(re.fullmatch(r"\| `.+` \| \d+\.\d\d \|", row) for row in rows)
    names = {row.split("`")[1] for row in rows}
    assert names >= {
        "sample",
        "Results.table",
        *(f"simor {name}" for name in {*PURPOSES} - {"run"}),
    }


@needs_opennmt
def test_dropped_pairs_are_counted():
    rows = [line.split("|")[1:-1] for line in run("dropped_pairs", "--quick").splitlines()[2:]]
    assert {row[3].strip() for row in rows} == {"100.0%"}
    assert all(float(row[1].strip(" %")) < 50 for row in rows if "factor 100" in row[0])


@pytest.mark.parametrize(("name", "rank"), [("t5", 0), ("llama", 4)])
def test_fine_tuning_and_trainer_compute_the_same_loss(models, name, rank):  # noqa: F811
    sizes = {"batch_size": 4, "steps": 2, "learning_rate": 0.0005, "max_length": 200}
    recipe = Recipe(model=models[name], lora_rank=rank, dropout=0, **sizes)
    row = fine_tuning.compare(ROOT / "examples" / "lists.csv", recipe, 1)
    ours, theirs = map(float, re.findall(r"\d+\.\d+", row.note))
    assert ours == pytest.approx(theirs, abs=0.02)
