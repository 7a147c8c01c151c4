"""Fine-tuning, on tiny T5 and BART models that are made here."""

import json
import shutil
import string

import pytest
import safetensors.torch
import torch
import transformers
from engine_helpers import CPU, kept_weights
from hypothesis import example, given
from hypothesis import strategies as st
from test_pretrained import SIZES, make_fsmt, make_marian, write_vocabulary
from test_resuming import kill_at
from tokenizers import SentencePieceUnigramTokenizer
from tokenizers.models import Unigram
from tokenizers.pre_tokenizers import ByteLevel

from simor_lib import Arm, Data, InputError, Recipe, Study, load_run
from simor_lib.batch import declared
from simor_lib.engines import CHECKPOINT, get_engine, installed, pretrained_vocabulary
from simor_lib.engines.huggingface import FIRST_OWN, grow, original
from simor_lib.parameters.params import Params, load_params
from simor_lib.study.fitting import fitted

PAIRS = [("one", "{a}"), ("two", "a  < é"), ("six", "b\n  ab"), ("ten", "no no no no")]
DATA = Data(PAIRS, [("on", "a"), ("to", "b")], [("sit", "{ř}"), ("net", "ab")])
FIELDS = {"width": 8, "feed_forward": 8, "batch_size": 2, "steps": 6, "learning_rate": 0.01}
FIELDS |= {"validate_every": 2, "warmup_steps": 2, "max_length": 14}


def make_t5(folder, **changes):
    pieces = ["<pad>", "</s>", "<unk>", "▁", "▁a", "▁no", *string.ascii_lowercase]
    backend = SentencePieceUnigramTokenizer()
    backend.model = Unigram([(piece, -1.0) for piece in pieces], unk_id=2)
    backend.save(str(folder / "tokenizer.json"))
    tokenizer = transformers.T5TokenizerFast.from_pretrained(folder, extra_ids=2)
    sizes = {"d_model": 32, "d_kv": 8, "d_ff": 32, "num_layers": 1, "num_heads": 2}
    config = transformers.T5Config(
        vocab_size=len(tokenizer) + 3, decoder_start_token_id=0, **sizes | changes
    )
    return tokenizer, transformers.T5ForConditionalGeneration(config)


def make_flan(folder):
    """Its output layer is not its embeddings."""
    tokenizer, model = make_t5(folder, tie_word_embeddings=False)
    model.lm_head.weight = torch.nn.Parameter(0.2 * torch.randn_like(model.lm_head.weight))
    return tokenizer, model


def make_bart(folder):
    """With a summariser's settings, and as in bart-large-cnn, no row for its last token."""
    tokens = ["<s>", "<pad>", "</s>", "<unk>", *sorted(ByteLevel.alphabet()), "<mask>"]
    write_vocabulary(folder / "vocab.json", tokens)
    (folder / "merges.txt").write_text("#version: 0.2\n")
    sizes = SIZES | {"d_model": 32, "init_std": 0.1}
    config = transformers.BartConfig(vocab_size=len(tokens) - 1, **sizes)
    model = transformers.BartForConditionalGeneration(config)
    model.generation_config.update(min_length=12, no_repeat_ngram_size=2, forced_bos_token_id=0)
    return transformers.BartTokenizer.from_pretrained(folder), model


def byte_level(folder):
    write_vocabulary(folder / "vocab.json", ["<|endoftext|>", *sorted(ByteLevel.alphabet()), "Ġa"])
    (folder / "merges.txt").write_text("#version: 0.2\nĠ a\n", "utf-8")
    return transformers.GPT2TokenizerFast.from_pretrained(folder)


def make_gpt2(folder):
    """With learnt positions, no chat template, and no token for padding."""
    tokenizer, sizes = byte_level(folder), {"n_embd": 32, "n_layer": 1, "n_head": 2}
    ends = {"bos_token_id": 0, "eos_token_id": 0, "initializer_range": 0.2}
    config = transformers.GPT2Config(vocab_size=len(tokenizer), n_positions=48, **sizes, **ends)
    return tokenizer, transformers.GPT2LMHeadModel(config)


def make_llama(folder):
    """Its template has a special token, and a space that joins a source's first token."""
    tokenizer, sizes = byte_level(folder), {"hidden_size": 32, "intermediate_size": 32}
    tokenizer.chat_template = (
        "Q: {{ messages[0].content }}{{ eos_token }}{% if add_generation_prompt %}A:{% endif %}"
    )
    sizes |= {"num_hidden_layers": 1, "num_attention_heads": 2, "initializer_range": 0.2}
    config = transformers.LlamaConfig(vocab_size=len(tokenizer), **sizes)
    return tokenizer, transformers.LlamaForCausalLM(config)


MAKERS = {"t5": make_t5, "flan": make_flan, "bart": make_bart, "marian": make_marian}
DECODERS = {"gpt2": make_gpt2, "llama": make_llama}


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folders = {}
    for name, make in (MAKERS | DECODERS | {"fsmt": make_fsmt}).items():
        torch.manual_seed(0)
        folders[name] = tmp_path_factory.mktemp(name)
        for part in make(folders[name]):
            part.save_pretrained(folders[name])
    return folders


@pytest.fixture(scope="module")
def vocabularies(models):
    return [pretrained_vocabulary(str(models[name])) for name in MAKERS]


@pytest.fixture
def t5(models, tmp_path):
    """A copy that a test may change."""
    return shutil.copytree(models["t5"], tmp_path / "t5")


def recipe(model, **changes):
    return Recipe(model=model, **FIELDS | changes)


def study(model, out_dir, arms=(), **changes):
    given = {"recipe": recipe(model, **changes), "seeds": [1], "out_dir": out_dir, "device": "cpu"}
    return Study("s", DATA, [Arm("plain"), *arms], workers=1, **given)


def training(model, out_dir, **changes):
    return next(study(model, out_dir, **changes).runs()).training


def assert_same(one, other):
    assert one.train(CPU) | {"seconds": 0} == other.train(CPU) | {"seconds": 0}
    assert torch.equal(*(kept_weights(own.folder, "pretrained") for own in (one, other)))


@given(text=st.text() | st.text("ab {}\n\t<é▁"))
@example(text=" a  b </s> <extra_id_0> <mask> m² ▁a\n    c . ")
def test_any_text_comes_back_as_it_was(vocabularies, text):
    for tokens in vocabularies:
        own = tokens.for_model(tokens.encode(text))
        assert tokens.specials.isdisjoint(token for token in own if token < tokens.rows)
        assert tokens.decode(tokens.from_model(own)) == text


def test_what_the_tokenizer_can_write_keeps_its_tokens(vocabularies):
    for tokens in vocabularies:
        own = tokens.tokenizer("a dog runs", add_special_tokens=False).input_ids
        assert tokens.for_model(tokens.encode("a dog runs")) == own
        assert tokens.encode("a dog runs{")[: len(own)] == [FIRST_OWN + token for token in own]


@pytest.mark.parametrize("name", MAKERS)
def test_new_rows_leave_the_models_logits_as_they_were(models, name):
    model, tokens = original(str(models[name]))
    inputs = dict.fromkeys(["input_ids", "decoder_input_ids"], torch.tensor([[5, 6, 7]]))
    before = model(**inputs).logits
    grow(model, len(tokens))
    assert torch.allclose(model(**inputs).logits[..., : tokens.rows], before, atol=1e-5)


@pytest.mark.parametrize("name", MAKERS)
def test_a_model_learns_its_targets_and_loads_without_its_origin(models, tmp_path, name):
    origin, folder = shutil.copytree(models[name], tmp_path / "origin"), tmp_path / "run"
    own = recipe(origin, steps=250, validate_every=250, batch_size=4, dropout=0)
    trained = []

    def validate(step, loss, translator):
        trained.append(translator.model)
        return True

    get_engine("pretrained").train(PAIRS, [], own, 1, validate, folder, CPU)
    shutil.rmtree(origin)
    sources, targets = zip(*PAIRS, strict=True)
    for beam in (1, 3):
        assert load_run(folder).predict(["", *sources], beam) == ["", *targets]
    assert len(load_run(folder).predict(["a " * 100])) == 1  # beyond BART's positions
    inputs = dict.fromkeys(["input_ids", "decoder_input_ids"], torch.tensor([[5, 6, 7]]))
    loaded = get_engine("pretrained").load(folder, CPU).model
    assert torch.equal(loaded(**inputs).logits, trained[0].eval()(**inputs).logits)
    stored = safetensors.torch.load_file(folder / "model.safetensors")
    assert sum(
        one.shape == (loaded.config.vocab_size, loaded.config.d_model) for one in stored.values()
    ) == 1 + (name == "flan")
    assert all(p.is_file() and str(origin).encode() not in p.read_bytes() for p in folder.iterdir())


@pytest.mark.parametrize(
    ("name", "rank"),
    [("flan", 0), ("bart", 0), ("marian", 0), ("gpt2", 0), ("llama", 2), ("t5", 2)],
)
def test_a_resumed_training_equals_an_unbroken_one(models, tmp_path, monkeypatch, name, rank):
    whole, broken = (training(models[name], tmp_path / own, lora_rank=rank) for own in "ab")
    for step in (1, 4):
        kill_at(step, broken, monkeypatch)
    assert_same(broken, whole)
    assert not (broken.folder / CHECKPOINT).exists()


def test_more_steps_go_on_from_a_shorter_training(t5, tmp_path, said):
    training(t5, tmp_path / "a").train(CPU)
    assert_same(*(training(t5, tmp_path / own, steps=10) for own in "ab"))
    assert sum("resuming from step 4" in line for line in said) == 1


@pytest.mark.parametrize("name", ["t5", "bart"])
def test_only_the_fields_that_apply_change_the_result(models, tmp_path, name):
    def losses(**changes):
        found, own = [], recipe(models[name], **changes)
        validate = lambda _, loss, __: found.append(loss)  # noqa: E731
        get_engine("pretrained").train(PAIRS, [], own, 1, validate, tmp_path, CPU)
        return found

    ours = {"width": 64, "layers": 5, "heads": 2, "feed_forward": 4}
    ours |= {"vocabulary": "word", "vocabulary_size": 50, "lossless": False}
    usual = losses()
    assert losses(**ours) == usual
    assert training(models[name], tmp_path, **ours).id == training(models[name], tmp_path).id
    for changes in ({"dropout": 0.3}, {"label_smoothing": 0.1}, {"max_length": 5}):
        assert losses(**changes) != usual
    assert losses(dropout=0, accumulate=2) == pytest.approx(losses(dropout=0, batch_size=4), 1e-3)


def test_an_id_follows_a_folders_contents_and_not_its_place(models, t5, tmp_path):
    planned = training(t5, tmp_path)
    assert planned.id == training(models["t5"], tmp_path).id
    with (t5 / "config.json").open("a") as file:
        file.write("\n")
    assert training(t5, tmp_path).id != planned.id
    with pytest.raises(InputError, match="has changed since the study began"):
        planned.train(CPU)


def test_data_is_fitted_to_the_models_tokens_and_positions(models):
    data = Data([*PAIRS, ("long", "a" * 46)], [("on", "a")], [("sit", "{ř}"), ("net", "b" * 46)])
    for name, asked, limit, over in [("t5", 0, 200, 0), ("bart", 0, 45, 1), ("bart", 99, 45, 1)]:
        found, reach = fitted(data, recipe(models[name], max_length=asked))
        assert reach.max_length == limit
        assert (found.facts["dropped_long"], found.facts["unwritable"]) == (over, over)


def test_the_longest_pair_that_fits_is_trained_on_and_written(models, tmp_path):
    pairs, own = [("a" * 45, "b" * 45), ("a" * 46, "b")], recipe(models["bart"], max_length=99)
    log = get_engine("pretrained").train(pairs, [], own, 1, lambda *_: True, tmp_path, CPU)
    assert log.counts["pairs_too_long"] == 1
    assert load_run(tmp_path).predict(["a" * 45]) == ["b" * 45]


def test_a_study_is_estimated_and_run(t5, tmp_path):
    one = study(t5, tmp_path, [Arm("dropout", dropout=0.3)])
    assert min(next(one.runs()).training.trial()(CPU)) > 0
    results = one.run()
    plain, other = results.records
    assert plain.curve != other.curve
    assert plain.versions["transformers"] == transformers.__version__
    shutil.rmtree(t5)
    run = results.runs[0]
    outputs = load_run(run.training.folder).predict(run.tests["test"].sources)
    assert outputs == run.predictions(CPU)["test"]


def without_a_weight(folder):
    weights = safetensors.torch.load_file(folder / "model.safetensors")
    del weights["decoder.final_layer_norm.weight"]
    safetensors.torch.save_file(weights, folder / "model.safetensors", {"format": "pt"})


def without_a_tokenizer(folder):
    for path in folder.glob("*token*"):
        path.unlink()


def with_its_own_code(folder):
    (folder / "own.py").write_text(f"open({str(folder / 'ran')!r}, 'w')")
    config = {"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}}
    (folder / "config.json").write_text(json.dumps(config))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (without_a_weight, "lacks 1 of its weights, such as decoder.final_layer_norm"),
        (without_a_tokenizer, "tokenizer"),
        (with_its_own_code, "Could not load.*custom code"),
        (transformers.BertConfig().save_pretrained, "is a bert, not an encoder-decoder"),
        (transformers.ViTConfig().save_pretrained, "is a vit, not an encoder-decoder"),
        (lambda folder: (folder / "model.safetensors").write_text("cut"), "Could not load"),
        (shutil.rmtree, "Could not load"),
    ],
)
def test_a_bad_model_is_refused_before_any_training(t5, tmp_path, spoil, message):
    spoil(t5)
    with pytest.raises(InputError, match=message):
        study(t5, tmp_path).run()
    assert not (t5 / "ran").exists()
    assert not list(tmp_path.glob("runs/*seed*"))


def test_what_cannot_be_fine_tuned_is_named(models, tmp_path, monkeypatch):
    with pytest.raises(InputError, match="a pretrained model needs engine 'torch'"):
        Study("s", DATA, [Arm("a")], recipe=recipe(models["t5"]), engine="opennmt")
    with pytest.raises(InputError, match="separate embeddings"):
        study(models["fsmt"], tmp_path).run()
    monkeypatch.setattr(installed, "_version", lambda _: None)
    with pytest.raises(InputError, match="pip install transformers"):
        pretrained_vocabulary(str(models["t5"]))


def test_your_model_needs_no_other_setting_and_its_folder_is_in_no_record(t5):
    params = load_params({"your_example": "lists", "your_model": t5}, Params)
    runs = declared(params)[0].first_runs()
    assert [run.condition for run in runs][-1] == "dropout"
    assert {(r.parameters["learning_rate"], r.parameters["batch_size"]) for r in runs} == {
        (5e-4, 16)
    }
    assert str(t5.parent) not in repr(runs[0].parameters)


def test_transformers_does_not_load_a_run_and_we_load_one_with_either_config(models, tmp_path):
    own = training(models["t5"], tmp_path)
    own.train(CPU)
    with pytest.raises((OSError, ValueError)):
        transformers.AutoModelForSeq2SeqLM.from_pretrained(own.folder)
    texts = load_run(own.folder).predict(["one", "two"])
    (own.folder / "run-config.json").rename(own.folder / "config.json")  # as b83ac25 stored it
    assert load_run(own.folder).predict(["one", "two"]) == texts


def test_a_run_of_a_later_transformers_is_not_called_damaged(models, tmp_path):
    own = training(models["t5"], tmp_path)
    own.train(CPU)
    config = json.loads((path := own.folder / "run-config.json").read_text())
    path.write_text(json.dumps(config | {"transformers_version": "99.0", "model_type": "t6"}))
    with pytest.raises(InputError, match=r"saved by transformers 99\.0\. Install that release"):
        load_run(own.folder)


def test_an_encoder_that_cannot_name_its_embeddings_is_loaded(models, monkeypatch):
    def refuse(_):
        raise NotImplementedError

    encoder = transformers.models.bart.modeling_bart.BartEncoder
    monkeypatch.setattr(encoder, "get_input_embeddings", refuse)
    assert original(str(models["bart"]))[1].rows > 256
