"""The OpenNMT-py engine: each thing that OpenNMT-py would do in silence, and its run folder."""

import os
import shutil
import subprocess
import sys
from collections import Counter
from itertools import islice

import pytest
import torch
import yaml
from engine_helpers import CPU, MOLECULES, SENTENCES, kept_weights, train
from helpers import small_recipe

from simor_lib import InputError
from simor_lib.base.errors import RunError
from simor_lib.base.pairs import Pair
from simor_lib.datasets.generated_queries import generate_queries
from simor_lib.engines.batches import Pools
from simor_lib.models.vocabulary import learn_vocabulary
from simor_lib.targets.draws import LazyPairs, draw_as_paper
from simor_lib.targets.sparql import SPARQL

opennmt = pytest.importorskip(
    "simor_lib.engines.opennmt_engine",
    reason="needs OpenNMT-py, which `make setup` adds",
    exc_type=ModuleNotFoundError,
)

from onmt.models.model import NMTModel
from onmt.translate import Translator

from simor_lib.engines.opennmt_engine import engine, files
from simor_lib.engines.opennmt_engine.engine import OpenNMTSetup
from simor_lib.engines.opennmt_engine.files import prepare

MANY_TARGETS = LazyPairs(draw_as_paper, generate_queries().train[:50], SPARQL, 8, seed=1)


def prepared(folder, pairs=MANY_TARGETS, **changes):
    recipe = small_recipe(**changes)
    texts = (text for i in range(len(pairs)) for text in pairs[i])
    pools = Pools(pairs, learn_vocabulary(texts, "word", recipe.vocabulary_size), recipe, 1)
    return OpenNMTSetup(prepare(pools, folder, CPU)[0], recipe, folder)


def first_batches(setup, count, kind=engine.EveryPair):
    stream = setup.batches(kind)
    return [batch for batch, _ in islice(stream, count)]


def command(name, folder, *arguments, **environment):
    done = subprocess.run(
        [sys.executable, "-m", f"onmt.bin.{name}", *arguments],
        cwd=folder,
        env=os.environ | environment,
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(("unit", "size"), [("examples", 32), ("tokens", 800)])
def test_every_pair_reaches_the_model(tmp_path, monkeypatch, unit, size):
    seen, forward = [], NMTModel.forward

    def watched(model, source, target, *arguments, **options):
        seen.extend(zip(source[..., 0].tolist(), target[..., 0].tolist(), strict=True))
        return forward(model, source, target, *arguments, **options)

    monkeypatch.setattr(NMTModel, "forward", watched)
    sizes = {"steps": 10, "accumulate": 2, "batch_unit": unit, "batch_size": size}
    counts = train(tmp_path, MANY_TARGETS, engine="opennmt", **sizes).counts
    decode = opennmt.load(tmp_path, CPU).vocabulary.decode
    first_pass = Counter((decode(source), decode(target)) for source, target in seen[:400])
    assert first_pass == Counter(MANY_TARGETS[i] for i in range(400))
    assert counts["pairs_seen"] == len(seen)


def test_left_alone_it_would_drop_those_pairs(tmp_path):
    found = first_batches(prepared(tmp_path), 20, engine.StockBatches)
    assert len({line for batch in found for line in batch["cid_line_number"]}) < 300


def test_batches_that_are_made_ahead_are_the_same(tmp_path):
    found = []
    for workers in (0, 1):
        setup = prepared(tmp_path)
        setup.options.num_workers = workers
        found.append([list(b["cid_line_number"]) for b in first_batches(setup, 30)])
    assert found[0] == found[1]


def test_output_is_not_cut_to_the_length_of_its_source(tmp_path):
    pair = Pair("count", " ".join(map(str, range(30))))
    train(tmp_path, [pair], engine="opennmt", steps=100)
    for beam in (1, 3):
        assert opennmt.load(tmp_path, CPU).translate(["count"], beam) == [pair.target]


def test_the_file_is_shuffled_and_the_vocabulary_is_of_all_the_text(tmp_path):
    pairs = [Pair(f"s{i}", f"t{i}") for i in range(20_000)]
    setup = prepared(tmp_path, pairs, vocabulary_size=50_000, steps=1)
    assert len(setup.vocabs["tgt"]) == 40_004
    sources, targets = ((tmp_path / n).read_text().split() for n in (files.SOURCES, files.TARGETS))
    assert [source[1:] for source in sources] == [target[1:] for target in targets]
    bucket = [int(source[1:]) for source in sources[: setup.options.bucket_size]]
    assert sum(bucket) / len(bucket) == pytest.approx(10_000, rel=0.1)
    assert len(sources) < len(pairs)  # one step cannot reach the rest


def test_a_misspelt_key_is_refused(tmp_path):
    settings = files.training_config(small_recipe(), 1, 10, 10, False, "fp32")
    for key in ("train_stepz", "train_step"):
        with pytest.raises(RunError, match=f"no such option: --{key}="):
            engine.training_options(settings | {key: 5})


def test_files_of_unequal_length_and_empty_sides_are_refused(tmp_path):
    with pytest.raises(InputError, match=r"train\.src, line 1: a training pair has an empty side"):
        prepared(tmp_path, [Pair(" ", "a")])
    prepared(tmp_path)
    (tmp_path / files.TARGETS).write_text("one line\n")
    with pytest.raises(RunError, match=r"train\.tgt has 1 lines for 400 pairs"):
        files.check_pairs(tmp_path, 400)


@pytest.mark.parametrize("vocabulary", ["word", "sentencepiece"])
def test_text_that_means_something_to_opennmt_stays_text(tmp_path, vocabulary):
    odd = ["a\uffe8b", "x </s> y", "<blank>", "\uff5fnewline\uff60", "\uff5fFFE8\uff60", "5 m² …"]
    if vocabulary == "sentencepiece":
        odd = [*odd[:1], *odd[3:], "a\u00a0", "\u2028b", "c\rd"]
    pairs = [Pair(text, text) for text in odd]
    train(tmp_path, pairs, engine="opennmt", vocabulary=vocabulary, steps=100, schedule="linear")
    assert opennmt.load(tmp_path, CPU).translate(odd, 1) == odd


def test_an_interrupted_run_starts_again_and_equals_an_unbroken_one(tmp_path):
    def interrupt(step, *_):
        if step == 4:
            raise KeyboardInterrupt
        return True

    same = {"pairs": MANY_TARGETS, "engine": "opennmt", "steps": 6, "validate_every": 2}
    with pytest.raises(KeyboardInterrupt):
        train(tmp_path / "broken", validate=interrupt, **same)
    for name in ("broken", "whole"):
        train(tmp_path / name, **same)
    assert torch.equal(*(kept_weights(tmp_path / name, "opennmt") for name in ("broken", "whole")))


def test_it_builds_its_own_transformer_and_bilstm_and_never_its_convs2s(tmp_path):
    transformer, rnn = (prepared(tmp_path, model=kind).model for kind in ("transformer", "rnn"))
    parts = transformer.encoder, transformer.decoder, rnn.encoder, rnn.decoder
    names = ["TransformerEncoder", "TransformerDecoder", "RNNEncoder", "StdRNNDecoder"]
    assert [type(part).__name__ for part in parts] == names
    assert rnn.encoder.rnn.bidirectional
    with pytest.raises(InputError, match="ConvS2S"):
        prepared(tmp_path, model="cnn")


def test_a_batch_that_it_skips_for_want_of_memory_is_an_error(tmp_path, monkeypatch):
    def no_room(*_, **__):
        raise torch.cuda.OutOfMemoryError("CUDA out of memory.")

    monkeypatch.setattr(NMTModel, "forward", no_room)
    with pytest.raises(MemoryError, match="skipped"):
        train(tmp_path, engine="opennmt")


@pytest.mark.parametrize("schedule", ["constant", "inverse_sqrt", "linear"])
def test_the_optimiser_follows_the_recipes_schedule(tmp_path, schedule):
    changes = {"steps": 6, "warmup_steps": 3, "schedule": schedule}
    setup = prepared(tmp_path, **changes)
    stream = ((batch, 0) for batch in first_batches(setup, 6))
    for step in range(1, 7):
        setup.advance(stream, step)
        (group,) = setup.optimiser.state_dict()["optimizer"]["param_groups"]
        assert group["lr"] == small_recipe(**changes).learning_rate_at(step)


def test_it_is_opennmt_that_decodes(tmp_path, monkeypatch):
    train(tmp_path, engine="opennmt", steps=1)
    monkeypatch.setattr(
        Translator, "translate_batch", lambda *_, **__: {"predictions": [[torch.tensor([4, 3])]]}
    )
    translator = opennmt.load(tmp_path, CPU)
    assert translator.translate(["a"], 1) == translator.vocabulary.ordinary_tokens()[:1]


@pytest.mark.parametrize("vocabulary", ["word", "sentencepiece", "character"])
def test_its_own_commands_take_a_run_folder_that_was_moved(tmp_path, vocabulary):
    made, moved = tmp_path / "made", tmp_path / "moved here"
    pairs = MOLECULES if vocabulary == "character" else SENTENCES
    train(made, pairs, engine="opennmt", vocabulary=vocabulary, steps=150, schedule="linear")
    shutil.move(made, moved)
    assert not any(str(made).encode() in path.read_bytes() for path in moved.iterdir())
    sources, targets = zip(*pairs, strict=True)
    (moved / "in").write_text("\n".join(sources) + "\n", "utf-8")
    arguments = "-config", "translate.yaml", "-src", "in", "-output", "out"
    command("translate", moved, *arguments, TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD="1")
    assert tuple((moved / "out").read_text("utf-8").splitlines()) == targets
    command("train", moved, "-config", "train.yaml", "-train_steps", "2")
    assert (moved / "model_step_2.pt").exists()
    assert yaml.safe_load((moved / "train.yaml").read_text())["train_steps"] == 150


@pytest.mark.skipif(torch.__version__ < "2.6", reason="older torch unpickles whatever it is given")
def test_loading_allows_opennmts_options_and_no_other_object(tmp_path):
    train(tmp_path, engine="opennmt", steps=1)
    assert opennmt.load(tmp_path, CPU).model_options.train_steps == 1
    torch.save({"opt": Pair("not", "allowed")}, tmp_path / files.CHECKPOINT)
    with pytest.raises(InputError, match="damaged"):
        opennmt.load(tmp_path, CPU)
