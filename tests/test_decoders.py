"""Decoder-only models, LoRA and `export`, on tiny models that are made here."""
# ruff: noqa: F811

import json
import shutil

import pytest
import safetensors.torch
import torch
import transformers
from engine_helpers import CPU, train
from hypothesis import example, given
from hypothesis import strategies as st
from test_fine_tuning import PAIRS, models, recipe, study, training  # noqa: F401

from simor_lib import Arm, InputError, Recipe, load_run
from simor_lib.engines import CHECKPOINT, get_engine, pretrained_vocabulary
from simor_lib.engines.export import _with_bytes
from simor_lib.engines.huggingface import original

MORE_PAIRS = [*PAIRS, ("a {b} é", "a .")]
SOURCES, TARGETS = map(list, zip(*MORE_PAIRS, strict=True))


def tuned(origin, folder, pairs=MORE_PAIRS, validate=lambda *_: True, **changes):
    get_engine("pretrained").train(
        pairs, [], recipe(origin, **changes), 1, validate, folder, CPU, {}
    )
    return load_run(folder)


def by_transformers(folder, source, causal):
    """As the manual shows it."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    if causal:
        model = transformers.AutoModelForCausalLM.from_pretrained(folder)
        chat = [{"role": "user", "content": source}]
        inputs = tokenizer.apply_chat_template(
            chat, add_generation_prompt=True, return_dict=True, return_tensors="pt"
        )
    else:
        model = transformers.AutoModelForSeq2SeqLM.from_pretrained(folder)
        inputs = tokenizer(source, return_tensors="pt")
    written = model.generate(**inputs)[0, inputs["input_ids"].shape[1] * causal :]
    return tokenizer.decode(written, skip_special_tokens=True)


@pytest.mark.parametrize(
    ("name", "rank"),
    [("gpt2", 0), ("gpt2", 8), ("llama", 0), ("llama", 8), ("t5", 8), ("flan", 0), ("bart", 0)],
)
def test_targets_are_learnt_and_transformers_writes_them_too(models, tmp_path, said, name, rank):
    sizes = {"steps": 250, "validate_every": 250, "batch_size": 5, "dropout": 0, "lora_rank": rank}
    model = tuned(models[name], tmp_path / "run", **sizes)
    model.export(tmp_path / "plain")
    for beam in (1, 3):
        assert model.predict(["", *SOURCES], beam) == ["", *TARGETS]
    assert len(model.predict(["a " * 100])) == len(model.sample(["b" * 100], 1)) == 1
    causal = name in ("gpt2", "llama")
    assert [by_transformers(tmp_path / "plain", x, causal) for x in SOURCES] == TARGETS
    assert not any("lacks some characters" in line for line in said)


@pytest.fixture(scope="module")
def unigram(models):
    tokens = pretrained_vocabulary(str(models["t5"]))
    return tokens, _with_bytes(tokens)


@given(text=st.text("ab no{}<é\n").map(str.strip).filter(bool))
@example(text="a  {b} é.no a\n")
def test_an_exported_unigram_tokenizer_has_our_tokens_and_text(unigram, text):
    tokens, plain = unigram
    ours = tokens.for_model(tokens.encode(text))
    assert plain(text)["input_ids"] == ours + tokens.frames["text"][1]
    assert plain.decode(ours, clean_up_tokenization_spaces=False) == text


@pytest.mark.parametrize(("name", "prompt"), [("gpt2", "{end}{}\n"), ("llama", "Q: {}{end}A:")])
def test_the_loss_is_of_the_target_after_the_templates_prompt(models, tmp_path, name, prompt):
    """It is compared with transformers' own loss, on the model as it stands after one step."""
    pairs, losses, first = [("a cat", "b"), ("b", "a dog a")], [], []

    def validate(step, loss, translator):
        losses.append(loss)
        tokenizer, total, count = translator.vocabulary.tokenizer, 0, 0
        for source, target in pairs:
            before = tokenizer(prompt.format(source, end=tokenizer.eos_token)).input_ids
            after = [*tokenizer(target).input_ids, tokenizer.eos_token_id]
            labels = torch.tensor([[-100] * len(before) + after])
            found = translator.model(torch.tensor([before + after]), labels=labels)
            total, count = total + found.loss.item() * len(after), count + len(after)
        first.append(total / count)
        return True

    tuned(models[name], tmp_path, pairs, validate, steps=2, validate_every=1, dropout=0)
    assert losses[1] == pytest.approx(first[0], rel=1e-4)


def test_lora_stores_only_its_adapter_and_needs_its_model(models, tmp_path):
    origin, folder = shutil.copytree(models["llama"], tmp_path / "origin"), tmp_path / "run"
    trained = []
    model = tuned(origin, folder, validate=lambda *x: trained.append(x[2]) or True, lora_rank=2)
    files = {path.name for path in folder.iterdir() if path.is_file()}
    assert files == {CHECKPOINT, "model.safetensors", "pretrained-model.json"}
    for file in (CHECKPOINT, "model.safetensors"):
        names = safetensors.torch.load_file(folder / file)
        assert all("lora_" in x or x.startswith(("bytes/", "adam/", "random")) for x in names)
    before, after = original(str(origin))[0].model.layers[0], trained[-1].model.model.layers[0]
    assert torch.equal(before.mlp.up_proj.weight, after.mlp.up_proj.base_layer.weight)
    trained[-1].model.eval()
    scores = model.log_probability(["one"], ["ab"])
    assert scores == trained[-1].log_probability(["one"], ["ab"])

    moved = origin.rename(tmp_path / "moved")
    with pytest.raises(InputError, match="holds only an adapter, and its model"):
        load_run(folder)
    stored = json.loads((path := folder / "pretrained-model.json").read_text())
    path.write_text(json.dumps(stored | {"base": str(moved)}))
    assert load_run(folder).log_probability(["one"], ["ab"]) == scores


def test_a_rank_is_part_of_an_id_only_if_it_is_given(models, tmp_path):
    assert "lora_rank" not in Recipe().identity() | recipe(models["gpt2"]).identity()
    assert len({training(models["gpt2"], tmp_path, lora_rank=rank).id for rank in range(3)}) == 3
    with pytest.raises(InputError, match="lora_rank needs a pretrained model, not 'transformer'"):
        Recipe(lora_rank=8)


def test_a_study_runs_a_decoder_with_lora(models, tmp_path):
    results = study(models["llama"], tmp_path, [Arm("dropout", dropout=0.3)], lora_rank=2).run()
    plain, other = results.records
    assert plain.curve != other.curve
    assert str(models["llama"]) not in repr(plain)
    assert [len(x) for x in results.model("plain").sample(["one"], 3)] == [3]


def test_export_says_what_it_cannot_do(models, tmp_path, said):
    model = tuned(models["marian"], tmp_path / "run")
    with pytest.raises(InputError, match="needs a new or empty folder"):
        model.export(tmp_path / "run")
    model.export(tmp_path / "plain")
    assert "lacks some characters" in said[-1]
    assert isinstance(by_transformers(tmp_path / "plain", "one", False), str)
    train(tmp_path / "ours", steps=1)
    with pytest.raises(InputError, match="export needs a fine-tuned model"):
        load_run(tmp_path / "ours").export(tmp_path / "other")
