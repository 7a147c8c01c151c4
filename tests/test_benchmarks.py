"""The benchmarks run, on tiny models. What they time is not looked at."""

import subprocess
import sys

import pytest
import torch
from engine_helpers import needs_opennmt
from helpers import ROOT

from benchmarks.timing import Row, in_turn


def bench(out_dir, *arguments):
    command = [sys.executable, "-m", "benchmarks.speed", "--quick", "--repeats", "1"]
    command += ["--out-dir", out_dir, *arguments]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_sides_take_turns_and_a_row_gives_the_median_and_range():
    order = iter([4, 1, 2, 4, 9, 3])
    ours, theirs = in_turn(order.__next__, order.__next__, 3)
    assert (ours, theirs) == ([4, 4, 9], [1, 2, 3])
    assert str(Row("work", "x", ours, theirs)).startswith("| work | 3.00 | 2.00–4.00 | 4.0 | 2.0 |")


@needs_opennmt
def test_the_comparisons_run_and_both_sides_give_the_same_answers(tmp_path):
    printed = bench(tmp_path, "training", "decoding", "scoring")
    assert printed.count("target tokens/s") >= 4
    greedy = [line for line in printed.splitlines() if "greedy" in line]
    assert ["100.0% the same output" in line for line in greedy] == [True, True]
    assert "the same scores" in printed


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a card")
def test_the_gpu_benchmark_skips_without_a_card(tmp_path):
    assert bench(tmp_path, "--device", "cuda").startswith("Skipped")
