"""Pretrained paraphrasers, on tiny FSMT and Marian models made here; the paper profile."""

import json
import shutil
import string

import pandas as pd
import pytest
import sentencepiece
import torch
import transformers
from engine_helpers import needs_opennmt
from helpers import ROOT, planned_runs, run_grid, run_papermill, tiny
from safetensors.torch import load_file, save_file
from torch.torch_version import TorchVersion

from simor_lib import InputError
from simor_lib.datasets.paraphrase import Paraphraser, Pretrained
from simor_lib.engines import installed
from simor_lib.engines.huggingface import PretrainedTranslator
from simor_lib.models.recipe import Hardware

TEXTS = ["a dog runs over the green field", "", "two men sit"]
SIZES = {"d_model": 16, "max_position_embeddings": 48, "init_std": 0.5} | {
    f"{side}_{name}": value
    for side in ("encoder", "decoder")
    for name, value in {"layers": 1, "attention_heads": 2, "ffn_dim": 16}.items()
}


def write_vocabulary(path, tokens):
    path.write_text(json.dumps({token: i for i, token in enumerate(tokens)}))
    return str(path)


def make_fsmt(folder):
    letters = [letter + end for letter in string.ascii_lowercase for end in ("", "</w>")]
    tokens = ["<s>", "<pad>", "</s>", "<unk>", *letters]
    vocabulary = write_vocabulary(folder / "letters.json", tokens)
    (folder / "no-merges.txt").write_text("")
    tokenizer = transformers.FSMTTokenizer(
        ["en", "ru"], vocabulary, vocabulary, str(folder / "no-merges.txt")
    )
    config = transformers.FSMTConfig(
        langs=["en", "ru"], src_vocab_size=len(tokens), tgt_vocab_size=len(tokens), **SIZES
    )
    return tokenizer, transformers.FSMTForConditionalGeneration(config)


def make_marian(folder):
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter([string.ascii_lowercase, *TEXTS]),
        model_prefix=folder / "pieces",
        model_type="char",
        minloglevel=2,
    )
    tokens = ["</s>", "<unk>", "▁", *string.ascii_lowercase, "<pad>"]
    pieces, pad = str(folder / "pieces.model"), len(tokens) - 1
    vocabulary = write_vocabulary(folder / "letters.json", tokens)
    config = transformers.MarianConfig(
        vocab_size=len(tokens), pad_token_id=pad, decoder_start_token_id=pad, **SIZES
    )
    return transformers.MarianTokenizer(pieces, pieces, vocabulary), transformers.MarianMTModel(
        config
    )


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folders = {}
    for name, make in {"fsmt": make_fsmt, "marian": make_marian}.items():
        torch.manual_seed(0)
        folders[name] = tmp_path_factory.mktemp(name)
        for part in make(folders[name]):
            part.save_pretrained(folders[name])
    return folders


@pytest.mark.parametrize("name", ["fsmt", "marian"])
def test_a_model_translates_and_samples_by_its_seed(models, name):
    translator = PretrainedTranslator(str(models[name]), "", Hardware())
    found = translator.translate(TEXTS, beam=2)
    assert [bool(text) for text in found] == [True, False, True]
    assert translator.translate(TEXTS[::-1], beam=2) == found[::-1]
    samples = translator.translate(TEXTS[:1] * 6, beam=2, seed=1)
    assert len(set(samples)) > 2  # more than the beam holds
    assert samples == translator.translate(TEXTS[:1] * 6, beam=2, seed=1)
    assert translator.translate(["word " * 500], beam=1)[0]


def test_round_trips_through_two_folders_are_cached(models, tmp_path):
    params = tiny(
        tmp_path,
        paraphraser="pretrained",
        paraphraser_there=models["marian"],
        paraphraser_back=models["fsmt"],
        paraphraser_max_length_ratio=100,
    )
    found = Paraphraser(params).paraphrase(TEXTS[:1], count=4, beam=2)
    assert len(found[0].distinct) > 1
    (cache,) = (tmp_path / "runs" / "paraphrases").glob("*.json")
    written = cache.stat().st_mtime_ns
    assert Paraphraser(params).paraphrase(TEXTS[:1], count=4, beam=2) == found
    assert cache.stat().st_mtime_ns == written
    assert str(models["fsmt"].parent) not in Paraphraser(params).description


def test_another_paraphraser_writes_a_second_set_of_references_and_nothing_else(models, tmp_path):
    given = {"paraphraser": "pretrained", "mt_test_size": 2, "mt_references": 1, "mt_percents": 100}
    given |= {"precision": "bf16", "paraphraser_max_length_ratio": 100}
    params = tiny(tmp_path, other_paraphraser=models["marian"], **given)
    (run,), (plain,) = (planned_runs(one, "mt") for one in (params, tiny(tmp_path, **given)))
    assert run.training.id == plain.training.id
    assert run.tests["test_other"].sources == run.tests["test"].sources
    for others, own in zip(*(run.tests[s].references for s in ("test_other", "test")), strict=True):
        assert (others[:1], len(others) > 1) == (own, True)


def test_a_folder_is_known_by_its_contents_and_prompt(tmp_path):
    (tmp_path / "weights").write_text("one")
    first = Pretrained(str(tmp_path), "").id
    assert Pretrained(str(tmp_path), "Translate:").id != first
    (tmp_path / "weights").write_text("two")
    assert Pretrained(str(tmp_path), "").id != first


def test_a_model_that_does_not_load_says_what_to_do(tmp_path):
    with pytest.raises(InputError, match="give its folder"):
        PretrainedTranslator(str(tmp_path), "", Hardware())


def without(folder, copy, weights):
    shutil.copytree(folder, copy)
    kept = {k: v for k, v in load_file(copy / "model.safetensors").items() if weights not in k}
    save_file(kept, copy / "model.safetensors", {"format": "pt"})
    return copy


def test_a_folder_as_old_as_wmt19s_translates_the_same(models, tmp_path, monkeypatch):
    old = without(models["fsmt"], tmp_path / "old", "embed_positions")
    (old / "generation_config.json").unlink()
    config = json.loads((old / "config.json").read_text())
    del config["decoder_start_token_id"]
    (old / "config.json").write_text(json.dumps(config))
    torch.save(load_file(old / "model.safetensors"), old / "pytorch_model.bin")
    (old / "model.safetensors").unlink()
    first, second = (PretrainedTranslator(str(f), "", Hardware()) for f in (models["fsmt"], old))
    assert second.model.generation_config.decoder_start_token_id == 2
    assert second.translate(TEXTS, beam=2) == first.translate(TEXTS, beam=2)
    monkeypatch.setattr(torch, "__version__", TorchVersion("2.5.1"))  # which unpickles unsafely
    with pytest.raises(InputError, match=r"no file named model\.safetensors"):
        PretrainedTranslator(str(old), "", Hardware())


@pytest.mark.parametrize("cluster", ["local", "slurm"])
def test_a_model_that_lacks_weights_stops_the_study_before_any_work(models, tmp_path, cluster):
    broken = without(models["marian"], tmp_path / "broken", "decoder.layers.0.fc1")
    params = tiny(tmp_path / "out", other_paraphraser=broken, cluster=cluster)
    with pytest.raises(InputError, match=r"lacks 2 of its weights, such as model\.decoder"):
        run_grid(params)
    assert not (tmp_path / "out").exists()


def test_a_torch_too_old_for_transformers_is_named(monkeypatch):
    monkeypatch.setattr(installed, "_version", {"transformers": "5.0", "torch": "1.0"}.get)
    with pytest.raises(InputError, match=r"(?s)this is torch 1\.0.*transformers\[torch\]"):
        installed.require_transformers()


@needs_opennmt
def test_the_paper_profile_runs_when_cut_down(models, real_data, mirror, tmp_path):
    small = {"steps": 4, "validate_every": 2, "layers": 1, "width": 32, "feed_forward": 32}
    changes = {f"{prefix}_{name}": v for prefix in ("cfq", "mt") for name, v in small.items()} | {
        "data_dir": real_data,
        "mirror": mirror.url,
        "workers": 2,
        "cfq_splits": "mcd1",
        "cfq_train_size": 200,
        "cfq_held_out_size": 5,
        "cfq_test_size": 5,
        "cfq_batch_size": 16,
        "mt_data": "wmt-sample",
        "mt_train_size": 1000,
        "mt_percents": "2,4",
        "mt_test_size": 3,
        "mt_max_length": 40,
        "paraphraser_there": models["fsmt"],
        "paraphraser_back": models["fsmt"],
        "linking_data": "geo",
        "linking_links": "inductive",
        "linking_geo_steps": 2,
        "linking_width": 32,
        "linking_feed_forward": 32,
        "linking_test_size": 5,
        "linking_curve_size": 5,
    }
    arguments = [part for name, value in changes.items() for part in ("-p", name, str(value))]
    done = run_papermill("00_study", tmp_path, "-f", ROOT / "params" / "paper.yaml", *arguments)
    assert done.returncode == 0, done.stderr
    table = pd.read_csv(tmp_path / "figures" / "paper" / "table1.csv")
    assert table["seeds"].tolist() == [1] * 3
    assert set(table["data"]) == {"WMT sample de→en, cut to 1,000 pairs"}
    assert (tmp_path / "figures" / "paper" / "figure3.pdf").exists()
    assert mirror.requests == []
