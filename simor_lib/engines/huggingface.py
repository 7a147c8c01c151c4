"""Pretrained models and their tokenizers, loaded by hub name or from a folder, and checked."""

import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from itertools import groupby, product
from pathlib import Path
from typing import Any

import torch
import transformers

from simor_lib.base.errors import InputError, RunError, describe, if_memory_runs_out
from simor_lib.engines.devices import use_hardware
from simor_lib.engines.installed import require_transformers
from simor_lib.engines.search import in_batches
from simor_lib.models.recipe import Hardware, Recipe
from simor_lib.models.vocabulary import BYTES, SPECIALS

ROWS_ON_A_CPU, ROWS_ON_A_GPU = 64, 256  # in a batch: sentences times the beam
MAX_INPUT_TOKENS = 512
ANYWHERE = {"trust_remote_code": False}
ON_DISK = ANYWHERE | {"local_files_only": True}
TRUSTED = ("facebook/wmt19-en-ru", "facebook/wmt19-ru-en")  # the paper's, which are .bin files
FSMT_SINUSOIDS = ("embed_positions.weight",)  # made anew where a file leaves them out
# What the families of models call each field of a recipe.
DROPOUTS = {
    "dropout": ["dropout", "dropout_rate", "hidden_dropout_prob", "resid_pdrop", "embd_pdrop"],
    "attention_dropout": ["attention_dropout", "attention_probs_dropout_prob", "attn_pdrop"],
}
POSITIONS = [f"max_{side}position_embeddings" for side in ("", "encoder_", "decoder_")]
# A decoder-only model's prompt, if its tokenizer has no chat template.
PLAIN_TEMPLATE = "{{ bos_token or '' }}{{ messages[0]['content'] }}{{ '\\n' }}"
# Our numbers: the specials, as batches expect them, then the bytes, then the tokenizer's own.
FIRST_BYTE = len(SPECIALS)
FIRST_OWN = FIRST_BYTE + BYTES
# What is offered to the tokenizer, each where the one before fails. NUL marks what it lacks.
_STRETCHES = (re.compile("[^\0 ]+(?: [^\0 ]+)*"), re.compile("[^\0 ]+"))


def batch_size(device: torch.device, beam: int) -> int:
    return max((ROWS_ON_A_CPU if device.type == "cpu" else ROWS_ON_A_GPU) // beam, 1)


@contextmanager
def explaining(what: str, advice: str) -> Iterator[None]:
    """transformers and its libraries report a bad file with errors of any class."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        with if_memory_runs_out("choose a smaller model"):
            yield
    except (InputError, RunError):
        raise
    except Exception as error:
        raise InputError(f"{what}. {advice} The cause: {describe(error)}") from None


def load_whole(name: str, causal: bool = False, **options: Any) -> Any:
    """transformers would fill a missing weight at random, and guess a missing first token."""
    if torch.__version__ < "2.6" and (name not in TRUSTED or Path(name).exists()):
        options["use_safetensors"] = True  # on such a torch, a .bin file can run code
    kind: Any = transformers.AutoModelForCausalLM if causal else transformers.AutoModelForSeq2SeqLM
    model, report = kind.from_pretrained(name, output_loading_info=True, **options)
    computed = FSMT_SINUSOIDS if model.config.model_type == "fsmt" else ()
    if missing := sorted(key for key in report["missing_keys"] if not key.endswith(computed)):
        raise InputError(
            f"The model {name!r} lacks {len(missing)} of its weights, such as {missing[0]}"
        )
    if model.generation_config.decoder_start_token_id is None:
        first = getattr(model.config, "decoder_start_token_id", None)
        model.generation_config.decoder_start_token_id = first
    return model


class PretrainedTranslator:
    """A paraphraser translates with a model as it comes, with its own generation settings."""

    def __init__(self, name: str, prompt: str, hardware: Hardware) -> None:
        self.prompt, self.device = prompt, use_hardware(hardware)
        require_transformers()
        advice = "Download it from huggingface.co, and give its folder in place of its name."
        with explaining(f"Could not load the translator {name!r}", advice):
            self.tokenizer: Any = transformers.AutoTokenizer.from_pretrained(name, **ANYWHERE)
            model = load_whole(name, **ANYWHERE)
        self.model = model.to(self.device, torch.bfloat16 if hardware.precision == "bf16" else None)
        self.model.eval()

    def translate(self, texts: Sequence[str], beam: int, seed: int | None = None) -> list[str]:
        if seed is not None:
            torch.manual_seed(seed)
        generate = partial(self._generate, beam=beam, sample=seed is not None)
        return in_batches(texts, str, generate, batch_size(self.device, beam), "translating")

    def _generate(self, texts: list[str], beam: int, sample: bool) -> list[str]:
        positions = getattr(self.model.config, "max_position_embeddings", MAX_INPUT_TOKENS)
        limit = min(positions, MAX_INPUT_TOKENS)
        prompted = [f"{self.prompt} {text}".strip() for text in texts]
        inputs = self.tokenizer(
            prompted, return_tensors="pt", padding=True, truncation=True, max_length=limit
        ).to(self.device)
        tokens = self.model.generate(
            input_ids=inputs.input_ids,
            attention_mask=inputs.attention_mask,
            num_beams=beam,
            do_sample=sample,
            max_length=min(2 * inputs.input_ids.shape[1] + 10, limit),
        )
        return self.tokenizer.batch_decode(tokens, skip_special_tokens=True)


def _in_bytes(text: str) -> list[int]:
    return [FIRST_BYTE + byte for byte in text.encode(errors="replace")]


class Tokens:
    """A tokenizer is made able to write any text: only what it would change is spelt in bytes."""

    def __init__(self, tokenizer: Any, rows: int, positions: int) -> None:
        """The model has `rows` embeddings before those of the bytes, and `positions` on a side."""
        self.tokenizer, self.rows = tokenizer, rows
        self.specials = frozenset(tokenizer.all_special_ids)
        self.frames = {side: self._frame(side) for side in ("text", "text_target")}
        # A target also takes a position for the decoder's start.
        self.room = positions - 1 - max(len(a + b) for a, b in self.frames.values())
        self._known: dict[str, bool] = {" ": True}

    def __len__(self) -> int:
        return self.rows + BYTES

    def _frame(self, side: str) -> tuple[list[int], list[int]]:
        """Find the special tokens that go before a text, and after it."""
        found = self.tokenizer(**{side: "a"}, return_special_tokens_mask=True)
        tokens, marks = found["input_ids"], found["special_tokens_mask"]
        return tokens[: marks.index(0)], tokens[len(marks) - marks[::-1].index(0) :]

    def _text(self, ids: list[int]) -> str:
        return self.tokenizer.decode(ids, clean_up_tokenization_spaces=False)

    def _as_it_is(self, text: str, side: str) -> list[int]:
        """Return the tokenizer's tokens; or none, unless they give the text back."""
        ids = self.tokenizer(**{side: text}, add_special_tokens=False)["input_ids"]
        is_faithful = self.specials.isdisjoint(ids) and self._text(ids) == text
        return [FIRST_OWN + token for token in ids] if is_faithful else []

    def knows(self, character: str) -> bool:
        if character not in self._known:
            self._known[character] = bool(self._as_it_is(character, "text_target"))
        return self._known[character]

    def _encode(self, text: str, side: str, depth: int = 0) -> list[int]:
        """Bytes stand between any two stretches, so that each is decoded as it was checked."""
        if whole := self._as_it_is(text, side):
            return whole
        tokens, done = [], 0
        if depth < len(_STRETCHES):
            marked = "".join(one if self.knows(one) else "\0" for one in text)
            for found in _STRETCHES[depth].finditer(marked):
                tokens += _in_bytes(text[done : found.start()])
                tokens += self._encode(found[0], side, depth + 1)
                done = found.end()
        return tokens + _in_bytes(text[done:])

    def encode(self, text: str) -> list[int]:
        return self._encode(text, "text_target")

    def encode_source(self, text: str) -> list[int]:
        """Some tokenizers, such as Marian's, cut the two languages differently."""
        return self._encode(text, "text")

    def decode(self, tokens: list[int]) -> str:
        return "".join(
            self._text([token - FIRST_OWN for token in run])
            if is_own
            else bytes(token - FIRST_BYTE for token in run).decode(errors="replace")
            for is_own, run in groupby(tokens, lambda token: token >= FIRST_OWN)
        )

    def for_model(self, tokens: Sequence[int]) -> list[int]:
        """Turn our numbers into the model's, in which the bytes come last."""
        return [(token - FIRST_OWN) % len(self) for token in tokens]

    def from_model(self, tokens: list[int]) -> list[int]:
        return [(token + BYTES) % len(self) + FIRST_BYTE for token in tokens]


def _parts(config: Any) -> list[Any]:
    """Some models keep a config for each side."""
    sides = (getattr(config, side, None) for side in ("encoder", "decoder"))
    return [config, *(side for side in sides if hasattr(side, "to_dict"))]


def prompt(tokenizer: Any, text: str) -> list[int]:
    """Return the model's tokens for a chat in which a user has said this text."""
    messages = [{"role": "user", "content": text}]
    chat = tokenizer.apply_chat_template(messages, add_generation_prompt=True, tokenize=False)
    return tokenizer(chat, add_special_tokens=False)["input_ids"]


def read_tokens(name: str, config: Any, rows: int, options: dict[str, bool] = ON_DISK) -> Tokens:
    tokenizer = transformers.AutoTokenizer.from_pretrained(name, config=config, **options)
    if getattr(tokenizer, "tgt_lang", "") is None:  # a multilingual one must have a language
        tokenizer.tgt_lang = tokenizer.src_lang
    if len(tokenizer) - len(tokenizer.all_special_ids) < rows / 2:  # made up, for want of files
        raise InputError(f"The model {name!r} lacks its tokenizer's files")
    limits = (getattr(part, one, None) for part in _parts(config) for one in POSITIONS)
    positions = min(filter(None, limits), default=sys.maxsize)
    if not config.is_encoder_decoder:  # the template, the source and the target share the positions
        tokenizer.chat_template = tokenizer.chat_template or PLAIN_TEMPLATE
        positions = (positions - len(prompt(tokenizer, ""))) // 2
    return Tokens(tokenizer, rows, positions)


def _has_one_table(model: Any) -> bool:
    sides = model.get_encoder(), model.get_decoder()
    if not all(hasattr(side, "get_input_embeddings") for side in sides):
        return False
    # Before transformers 4.54, some encoders have that method but raise NotImplementedError.
    tables = (getattr(side, "embed_tokens", None) or side.get_input_embeddings() for side in sides)
    return torch.equal(*(table.weight for table in tables))


def _read(name: str, recipe: Recipe | None, options: dict[str, Any]) -> tuple[Any, Tokens]:
    config = transformers.AutoConfig.from_pretrained(name, **options)
    causal, kind = not config.is_encoder_decoder, type(config)
    writes = kind in transformers.MODEL_FOR_CAUSAL_LM_MAPPING
    if causal and (not writes or kind in transformers.MODEL_FOR_MASKED_LM_MAPPING):
        raise InputError(
            f"The model {name!r} is a {config.model_type}, not an encoder-decoder such as T5 or a "
            "decoder such as GPT-2"
        )
    for part, field in product(_parts(config), DROPOUTS if recipe else ()):
        for setting in filter(partial(hasattr, part), DROPOUTS[field]):
            setattr(part, setting, getattr(recipe, field))
    model = load_whole(name, causal, config=config, **options)
    if not causal and not _has_one_table(model):
        raise InputError(
            f"The model {name!r} cannot be fine-tuned: its encoder and decoder have separate "
            "embeddings"
        )
    rows = len(model.get_input_embeddings().weight)
    return model.float(), read_tokens(name, config, rows, options)


def original(name: str, recipe: Recipe | None = None) -> tuple[Any, Tokens]:
    """Load a model to fine-tune, with the recipe's dropout. A download is used again, offline."""
    advice = "Give a model's name on huggingface.co, or a folder with its files."
    with explaining(f"Could not load the model {name!r}", advice):
        if (folder := Path(name).expanduser()).is_dir():
            return _read(str(folder), recipe, ON_DISK)
        with suppress(Exception):
            return _read(name, recipe, ON_DISK)
        return _read(name, recipe, ANYWHERE)


@torch.no_grad()
def grow(model: Any, size: int) -> None:
    """New rows are drawn like the old ones. Rows near their mean would be slow to tell apart."""

    def grown(table: torch.Tensor) -> torch.Tensor:
        noise = torch.randn(size - len(table), table.shape[1])
        return torch.cat([table, table.mean(0) + table.std(0) * noise])

    inputs, outputs = model.get_input_embeddings().weight, model.get_output_embeddings().weight
    new_inputs, new_outputs = grown(inputs), None if outputs is inputs else grown(outputs)
    model.resize_token_embeddings(size, mean_resizing=False)
    model.get_input_embeddings().weight.copy_(new_inputs)
    if new_outputs is not None:  # resizing ties the two, even in Flan-T5, where they differ
        model.get_output_embeddings().weight = torch.nn.Parameter(new_outputs)
