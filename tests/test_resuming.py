"""Trainings and downloads that are cut off, and files that are damaged or hostile."""

import hashlib
import pickle
import resource
import shutil
import threading
import zipfile
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from engine_helpers import CPU, each_engine, kept_weights, needs_opennmt
from helpers import ROOT, tiny

from simor_lib import InputError, load_run
from simor_lib.base.errors import RunError
from simor_lib.data.download import DataFolder
from simor_lib.engines import CHECKPOINT, checkpoints
from simor_lib.experiments import one_run
from simor_lib.parameters.params import RunParams


class Killed(BaseException):
    pass


def training(out_dir, **changes):
    """Several passes, with dropout, pairs that are too long, and a kept model before the last."""
    sizes = {"cfq_steps": 24, "cfq_validate_every": 8, "cfq_train_size": 130, "cfq_batch_size": 2}
    sizes |= {"cfq_accumulate": 4, "cfq_dropout": 0.1, "cfq_max_length": 24, "cfq_curve_size": 2}
    run = one_run(tiny(out_dir, RunParams, **sizes | changes))
    return replace(run.training, keep_best=("dev", "match_text"))


def kill_at(step, one, monkeypatch, hardware=CPU):
    """Just after that step's checkpoint, and so before the model that it keeps is written."""
    save = checkpoints.Checkpoints.save

    def save_and_die(self, state):
        if state["step"] == step:
            self.save_model = lambda _: None
        save(self, state)
        if state["step"] == step:
            raise Killed

    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(checkpoints, "SECONDS_BETWEEN", 0)
        patch.setattr(checkpoints.Checkpoints, "save", save_and_die)
        one.train(hardware)
    assert one.so_far()[0] == step


@pytest.mark.parametrize(
    ("engine", "model", "steps"),
    [
        ("torch", "transformer", [3, 8, 13, 24]),
        ("torch", "rnn", [11]),
        ("torch", "cnn", [11]),
        pytest.param("opennmt", "transformer", [8, 16], marks=needs_opennmt),
    ],
)
def test_a_resumed_training_equals_an_unbroken_one(tmp_path, monkeypatch, engine, model, steps):
    whole, broken = (training(tmp_path / name, engine=engine, cfq_model=model) for name in "ab")
    expected = whole.train(CPU)
    assert expected["counts"]["pairs_too_long"] > 0
    for step in steps:
        kill_at(step, broken, monkeypatch)
    assert broken.train(CPU) | {"seconds": 0} == expected | {"seconds": 0}
    assert torch.equal(kept_weights(whole.folder, engine), kept_weights(broken.folder, engine))
    assert not (broken.folder / CHECKPOINT).exists()


@each_engine
@pytest.mark.parametrize("keep_best", [None, ("dev", "match_text")])
def test_more_steps_go_on_from_a_shorter_training(tmp_path, monkeypatch, said, engine, keep_best):
    def lasting(name, steps):
        one = training(tmp_path / name, engine=engine)
        recipe = replace(one.recipe, schedule="wsd", steps=steps, warmup_steps=2, validate_every=4)
        return replace(one, recipe=recipe, keep_best=keep_best)

    monkeypatch.setattr("simor_lib.study.training.KEPT_OUTPUTS", 20)
    whole, short, longer = lasting("a", 30), lasting("b", 16), lasting("b", 30)
    short.train(CPU)
    assert longer.so_far()[0] == 12
    assert longer.train(CPU) | {"seconds": 0} == whole.train(CPU) | {"seconds": 0}
    assert any("resuming from step 12" in line for line in said)
    assert torch.equal(kept_weights(whole.folder, engine), kept_weights(longer.folder, engine))
    assert longer.translator(CPU).recipe == longer.recipe
    names = [sorted(path.name for path in one.folder.iterdir()) for one in (whole, longer)]
    assert names[0] == names[1]


@each_engine
def test_a_training_ends_once_it_is_past_its_goal_even_if_it_was_killed_there(
    tmp_path, monkeypatch, engine
):
    whole = training(tmp_path, engine=engine, cfq_validate_every=4)
    stopped, unreached = (replace(whole, stop_at=("dev", "match_text", n)) for n in (0, 101))
    assert len({whole.id, stopped.id, unreached.id}) == 3
    curve = unreached.train(CPU)["curve"]
    kill_at(12, stopped, monkeypatch)
    assert stopped.train(CPU)["curve"] == [point for point in curve if point[0] <= 12] != curve
    assert len(stopped.translator(CPU).translate(["a"], 1)) == 1


def test_one_dip_puts_the_end_off(tmp_path):
    one = replace(training(tmp_path), stop_at=("dev", "m", 42))
    curve = [(step, "dev", "m", v) for step, v in enumerate([50, 50, 41, 42, 43, 44])]
    others = [(9, "test", "m", 0), (9, "dev", "other", 0)]
    assert [one._is_past_goal(curve[:n] + others) for n in range(7)] == [False] * 6 + [True]


@pytest.mark.parametrize("damage", [lambda data: data[:-9], lambda data: data[:-9] + b"123456789"])
def test_a_damaged_checkpoint_is_named(tmp_path, monkeypatch, damage):
    one = training(tmp_path)
    kill_at(3, one, monkeypatch)
    path = one.folder / CHECKPOINT
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(InputError, match=r"checkpoint\.safetensors: damaged.*Delete it"):
        one.train(CPU)


def test_a_write_that_fails_is_named_and_spoils_no_checkpoint(tmp_path, monkeypatch):
    one = training(tmp_path)
    kill_at(3, one, monkeypatch)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with pytest.raises(RunError, match=r"Could not write .*checkpoint.*File too large"):
        try:
            resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, limits[1]))
            one.train(CPU)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (one.so_far()[0], list(one.folder.glob(".*"))) == (3, [])
    assert one.train(CPU)["curve"][-1][0] == 24


def test_a_loss_that_turns_nan_is_named_and_never_stored(tmp_path, monkeypatch):
    one = training(tmp_path)
    monkeypatch.setattr(type(one.recipe), "learning_rate_at", lambda *_: 1e30)
    with pytest.raises(RunError, match="the loss is nan by step 8"):
        one.train(CPU)
    assert one.so_far()[0] == 0


@each_engine
def test_a_checkpoint_of_format_version_1_resumes(tmp_path, engine):
    one = training(tmp_path, engine=engine, cfq_width=8, cfq_feed_forward=8)
    one.folder.mkdir(parents=True)
    stored = ROOT / "tests" / "stored" / "checkpoint-1" / f"{engine}.safetensors"
    shutil.copy(stored, one.folder / CHECKPOINT)
    assert one.so_far()[0] == 8
    assert sorted({step for step, *_ in one.train(CPU)["curve"]}) == [8, 16, 24]


@needs_opennmt
def test_loading_a_run_executes_nothing_from_it(tmp_path, monkeypatch):
    class Payload:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    monkeypatch.setenv("TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD", "1")
    (stored,) = (ROOT / "tests" / "stored" / "version-1").glob("*/model.pt")
    folder = shutil.copytree(stored.parent, tmp_path / "run")
    assert load_run(folder).predict(["Did M0 hire M1"])[0].startswith("SELECT")
    with zipfile.ZipFile(folder / "model.pt", "w") as archive:
        archive.writestr("model/data.pkl", pickle.dumps(Payload()))
    with pytest.raises(InputError, match="asks to run pathlib"):
        load_run(folder)
    assert not (tmp_path / "ran").exists()


@pytest.fixture
def flaky(monkeypatch):
    """A server on loopback that honours ranges, and hangs up halfway through its first reply."""
    served = SimpleNamespace(content=bytes(range(256)) * 2000, tag='"one"', starts=[])

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            same = self.headers["If-Range"] == served.tag
            start = int(self.headers["Range"].strip("bytes=-")) if same else 0
            body = served.content[start:]
            self.send_response(206 if same else 200)
            self.send_header("ETag", served.tag)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            served.starts.append(start)
            self.wfile.write(body if len(served.starts) > 1 else body[: len(body) // 2])

        def log_message(self, *_):
            pass

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        served.url = f"http://127.0.0.1:{server.server_port}/file"
        yield served
        server.shutdown()


@pytest.mark.parametrize("changed", [False, True])
def test_a_download_resumes_unless_the_file_has_changed(tmp_path, flaky, changed):
    with pytest.raises(InputError, match="Could not download"):
        DataFolder(tmp_path).fetch("file", flaky.url)
    if changed:
        flaky.content, flaky.tag = flaky.content[::-1], '"two"'
    path = DataFolder(tmp_path).fetch("file", flaky.url, hashlib.sha256(flaky.content).hexdigest())
    assert path.read_bytes() == flaky.content
    assert (flaky.starts[1] > 0) != changed
