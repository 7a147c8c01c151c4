"""What a study says before it starts. No test here depends on a clock."""

import shutil
from contextlib import suppress
from types import SimpleNamespace

import pytest
import torch
from helpers import run_grid, tiny

from simor_lib import Arm, Data, InputError, Recipe, Study
from simor_lib.base.pairs import Pair, by_source
from simor_lib.models.recipe import Hardware
from simor_lib.running import estimate
from simor_lib.running.estimate import Job, Pace, TrainingTrial, side_by_side
from simor_lib.study import runner


def at_pace(monkeypatch, pace):
    monkeypatch.setattr(estimate, "outcomes", lambda tasks, _: ((name, pace) for name in tasks))


class Stopped(Exception):
    pass


def stop(*_):
    raise Stopped


def announce(params):
    """Go as far as the first run."""
    with suppress(Stopped):
        run_grid(params)


@pytest.fixture
def lines(monkeypatch):
    said = []

    def say(text, *values):
        said.append(text % values)

    monkeypatch.setattr(runner, "log", SimpleNamespace(info=say, warning=say))
    monkeypatch.setattr(runner, "each_done", stop)
    monkeypatch.setattr(estimate, "_PACES", {})
    return said


@pytest.fixture
def a_second_a_step(monkeypatch):
    at_pace(monkeypatch, Pace(1, 0))


def test_jobs_go_to_the_first_free_worker():
    assert [side_by_side([5, 1, 1, 1, 4], workers) for workers in (1, 2, 9)] == [12, 7, 5]


@pytest.mark.usefixtures("a_second_a_step")
def test_a_new_study_counts_its_runs(lines, tmp_path):
    announce(tiny(tmp_path, workers=1, seeds=[1, 2], only="cfq, linking"))
    # Twice 3 × 120 and 3 × 60 steps: 1,080 s.
    assert lines == [
        "12 runs, 0 of them finished",
        "The rest will take about 18 min on this machine",
    ]


def test_decoding_counts_by_its_sentences_and_its_beam(lines, tmp_path, monkeypatch):
    at_pace(monkeypatch, Pace(0.5, 0.1))
    for beam in (1, 3):
        announce(tiny(tmp_path, only="cfq/*/x1", cfq_beam=beam))
    # 120 steps take 60 s, and three validations of 60 sentences count as 108 pairs. The 90 test
    # sentences count as 54 pairs, or as 117 with the wider beam.
    assert [line.split(" about ")[1][:4] for line in lines[1::2]] == ["76 s", "82 s"]


def test_samples_count_once_for_all_the_metrics_that_share_them(tmp_path):
    rows = [(f"s {n}", f"t {n}") for n in range(40)]
    data = Data(rows[:30], validation=rows[30:34], test=rows[34:])

    def pairs(*metrics):
        given = {"recipe": Recipe(steps=10), "metrics": metrics, "out_dir": tmp_path}
        (job,) = runner.jobs_for(Study("a", data, [Arm("a")], **given).first_runs(), {})
        return job.pairs

    # Each of ten sources gets 20 samples at two temperatures, and a list of five.
    more = pairs("pass@5", "coverage@20", "sample_valid_t2", "top@3", "nll") - pairs()
    assert more == pytest.approx(estimate.decoding_in_pairs(10 * 45, 1))


@pytest.mark.usefixtures("a_second_a_step")
def test_finished_work_is_not_counted(lines, tiny_study, tmp_path):
    shutil.copytree(tiny_study.out / "runs", tmp_path / "runs")
    announce(tiny(tmp_path, workers=1))
    announce(tiny(tmp_path, workers=1, seeds=[1, 2]))
    announce(tiny(tmp_path, workers=1, cfq_beam=2))  # the models are there already
    assert lines == [
        "21 runs, 21 of them finished",
        "42 runs, 21 of them finished",
        "The rest will take about 24 min on this machine",
        "21 runs, 18 of them finished, and 3 only to be scored",
        "The rest will take about 0 s on this machine",
    ]


@pytest.mark.usefixtures("a_second_a_step", "lines")
def test_more_workers_than_cores_gain_nothing():
    stage = [Job(print, 1, 0)] * 10_000
    many, more = (estimate.seconds_for([stage], "torch", tiny(workers=n)) for n in (5000, 10_000))
    assert many == more > 2


def test_a_trial_that_fails_does_not_stop_the_study(lines, tmp_path):
    announce(tiny(tmp_path, only="cfq", cfq_max_length=1))
    assert "unknown, as a trial failed" in lines[1]
    assert "max_length" in lines[1]


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a card")
@pytest.mark.usefixtures("lines")
def test_a_missing_device_stops_the_study_at_once(tmp_path):
    with pytest.raises(InputError, match="no CUDA device"):
        announce(tiny(tmp_path, only="cfq", device="cuda"))


@pytest.mark.parametrize(("steps", "timed"), [(100, 2), (8000, 8), (10**6, 10)])
def test_a_longer_run_gets_a_longer_trial_of_at_most_ten_seconds(monkeypatch, steps, timed):
    asked = []

    def half_a_second_a_step(_trial, count, _hardware):
        asked.append(count)
        return Pace(0.5, 0)

    monkeypatch.setattr(TrainingTrial, "pace", half_a_second_a_step)
    TrainingTrial("torch", Recipe(steps=steps), "", ())(Hardware())
    assert asked[-1] == timed


@pytest.mark.parametrize(("objective", "together"), [("each", 1), ("marginal", 4), ("best", 4)])
def test_a_trial_holds_the_targets_that_a_step_scores_together(objective, together):
    pairs = [Pair(f"source {i}", f"target {j}") for i in range(2000) for j in range(4)]
    recipe = Recipe(objective=objective, vocabulary_size=200, batch_size=8)
    trial = TrainingTrial.on("torch", recipe, "", pairs)
    assert len(trial.pairs) == 400
    assert {*map(len, by_source(trial.pairs).values())} == {together}


@pytest.mark.parametrize(("objective", "in_a_step"), [("each", 8), ("marginal", 32)])
def test_a_pair_costs_its_share_of_the_targets_that_a_step_scores(objective, in_a_step):
    pairs = tuple(Pair(f"source {i}", f"target {j}") for i in range(64) for j in range(4))
    size = {"width": 16, "feed_forward": 16, "layers": 1, "max_length": 8, "batch_size": 8}
    recipe = Recipe(objective=objective, vocabulary="word", accumulate=1, **size)
    pace = TrainingTrial("torch", recipe, "", pairs).pace(2, Hardware())
    assert pace.step / pace.pair == pytest.approx(in_a_step)
