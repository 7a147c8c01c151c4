"""This engine fine-tunes a Hugging Face model in our training loop. A recipe's model chooses it."""

import inspect
import json
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cached_property, partial
from importlib import import_module
from itertools import takewhile
from pathlib import Path
from typing import Any

import torch
import transformers
from packaging.version import Version
from torch import Tensor

from simor_lib.base.errors import InputError
from simor_lib.base.storage import read_stored, replacing
from simor_lib.engines import FORMATS, huggingface
from simor_lib.engines.batches import Batch
from simor_lib.engines.checkpoints import (
    RETRAIN,
    WEIGHTS,
    read_tensors,
    trainable,
    write_description,
    write_tensors,
)
from simor_lib.engines.devices import use_hardware
from simor_lib.engines.distribution import Autoregressive, ForeignDecoder
from simor_lib.engines.export import export
from simor_lib.engines.huggingface import Tokens, explaining, original
from simor_lib.engines.search import in_batches
from simor_lib.engines.train import Trainer, run_training
from simor_lib.models.packing import Block
from simor_lib.models.recipe import OMITTED_DEFAULTS, Hardware, Recipe, model_identity
from simor_lib.models.vocabulary import END, SPECIALS

# Under its usual name, transformers would load the run, and drop what the model spells in bytes.
CONFIG = "run-config.json"
UNSCORED = -100  # the gold token that cross_entropy passes over
Sources = Sequence[Sequence[int]]


def opening_of(model: Any, tokens: Tokens) -> list[int]:
    """Find what the decoder starts from: its start token, and any forced BOS or language token."""
    config, (before, after) = model.generation_config, tokens.frames["text_target"]
    starts = [config.decoder_start_token_id, *after[1:], config.bos_token_id]  # mBART's: a language
    forced = before if config.forced_bos_token_id is None else [config.forced_bos_token_id]
    return [next(token for token in starts if token is not None), *forced]


class _Decoder(ForeignDecoder):
    """It has read each source's prompt or opening, which stands in for our first token, START."""

    def __init__(self, translator: "FineTuned", sources: Sources) -> None:
        self.model, (self.numbers, self.unwritten) = translator.model, translator.numbering
        self.accepted = inspect.signature(self.model.forward).parameters
        inputs, causal = translator.inputs(sources), translator.is_causal
        self.mask: Any = inputs["attention_mask"]
        self.encoded: Any = None if causal else self.model.get_encoder()(**inputs)[0]
        self.cache: Any = None
        self.first: Any = self._run(translator.openings(inputs), 1)

    def _run(self, tokens: Tensor, last: int) -> Tensor:
        """Return the logits after the last so many tokens. The cache's name varies by release."""
        name = "cache" if "cache" in self.accepted else "past_key_values"
        given = {"encoder_outputs": (self.encoded,), "decoder_input_ids": tokens}
        if self.encoded is None:
            places = (self.mask.cumsum(1) - 1).clamp(min=0)[:, -tokens.shape[1] :]
            offered = {"input_ids": tokens, "position_ids": places, "logits_to_keep": last}
            given = {key: value for key, value in offered.items() if key in self.accepted}
        found = self.model(attention_mask=self.mask, use_cache=True, **{name: self.cache}, **given)
        self.cache = found[name]
        return found.logits[:, -last:]

    def forward(self, tokens: Tensor) -> Tensor:
        parts, self.first = [] if self.first is None else [self.first], None
        if (tokens := tokens[:, len(parts) :]).numel():
            if self.encoded is None:
                self.mask = torch.cat([self.mask, torch.ones_like(tokens)], dim=1)
            parts.append(self._run(tokens, tokens.shape[1]))
        return torch.cat(parts, dim=1)

    def select(self, rows: Tensor) -> None:
        tensors = self.encoded, self.mask, self.first
        self.encoded, self.mask, self.first = (x if x is None else x[rows] for x in tensors)
        if isinstance(self.cache, tuple):  # as transformers 4 has it for some models
            self.cache = tuple(tuple(x[rows] for x in layer) for layer in self.cache)
        else:
            self.cache.reorder_cache(rows)


@dataclass(frozen=True)
class FineTuned(Autoregressive):
    model: Any
    vocabulary: Tokens
    recipe: Recipe
    opening: list[int]  # a decoder-only model has none, as it starts from a prompt
    peft_model: Any = None  # with LoRA, peft's wrapper of `model`

    def __post_init__(self) -> None:
        """None of the model's own settings stay, such as a least length or a ban on repeats."""
        tokens, end = self.vocabulary, self.end
        unwritten = {*tokens.specials, *range(len(tokens.tokenizer), tokens.rows)} - {end}
        self.model.generation_config = transformers.GenerationConfig(
            decoder_start_token_id=next(iter(self.opening), None),
            eos_token_id=end,
            pad_token_id=end,
            suppress_tokens=sorted(token for token in unwritten if token < tokens.rows),
        )

    @property
    def end(self) -> int:
        return self.vocabulary.tokenizer.eos_token_id

    @property
    def is_causal(self) -> bool:
        return not self.model.config.is_encoder_decoder

    def padded(
        self, rows: Sequence[list[int]], blank: int | None = None, left: bool = False
    ) -> Tensor:
        choices = blank, self.vocabulary.tokenizer.pad_token_id, self.end
        blanks, width = [next(x for x in choices if x is not None)], max(map(len, rows))
        parts = ((row, blanks * (width - len(row))) for row in rows)
        return torch.tensor([b + a if left else a + b for a, b in parts], device=self.device)

    def framed(self, source: Sequence[int]) -> list[int]:
        """Return a source as the model reads it. One that it has too few positions for is cut."""
        tokens, (before, after) = self.vocabulary, self.vocabulary.frames["text"]
        if self.is_causal:  # a template's text and the source may share a token
            return huggingface.prompt(tokens.tokenizer, tokens.decode([*source[: tokens.room]]))
        return [*before, *tokens.for_model(source[: tokens.room]), *after]

    def inputs(self, sources: Sources) -> dict[str, Tensor]:
        rows, left = list(map(self.framed, sources)), self.is_causal
        mask = self.padded([[1] * len(row) for row in rows], 0, left)
        return {"input_ids": self.padded(rows, left=left), "attention_mask": mask}

    def openings(self, inputs: dict[str, Tensor]) -> Tensor:
        """Return what the decoder reads before each output."""
        sources = inputs["input_ids"]
        return sources if self.is_causal else self.padded([self.opening] * len(sources))

    def translate(self, texts: Sequence[str], beam: int) -> list[str]:
        write = partial(self._write, beam)
        return in_batches(texts, self.vocabulary.encode_source, write, self.batch_size(beam))

    def batch_size(self, beam: int) -> int:
        return huggingface.batch_size(self.device, beam)

    def start(self, sources: Sources, beam: int) -> _Decoder:
        return _Decoder(self, sources)

    @cached_property
    def numbering(self) -> tuple[Tensor, Tensor]:
        """This holds a `ForeignDecoder`'s `numbers` and `unwritten`."""
        tokens, suppressed = self.vocabulary, self.model.generation_config.suppress_tokens
        ordinary = tokens.for_model(range(len(SPECIALS), len(SPECIALS) + len(tokens)))
        numbers = torch.tensor([self.end] * len(SPECIALS) + ordinary, device=self.device)
        unwritten = [*range(END), *tokens.from_model([self.end, *suppressed])]
        return numbers, numbers.new_tensor(unwritten)

    def _write(self, beam: int, sources: list[list[int]]) -> Iterator[str]:
        openings = self.openings(inputs := self.inputs(sources))
        inputs |= {} if self.is_causal else {"decoder_input_ids": openings}
        found = self.model.generate(**inputs, num_beams=beam, max_new_tokens=self.max_length)
        for row in found[:, openings.shape[1] :].tolist():
            written = list(takewhile(self.end.__ne__, row))
            yield self.vocabulary.decode(self.vocabulary.from_model(written))

    def describe(self, folder: Path) -> None:
        fields: dict[str, Any] = {"rows": self.vocabulary.rows, "opening": self.opening}
        if self.peft_model:
            base = Path(self.recipe.model).expanduser()
            fields["base"] = str(base.resolve()) if base.is_dir() else self.recipe.model
        else:
            with tempfile.TemporaryDirectory() as made:
                self.vocabulary.tokenizer.save_pretrained(made)
                self.model.config.to_json_file(Path(made, CONFIG))
                for path in filter(Path.is_file, Path(made).iterdir()):
                    with replacing(folder / path.name) as scratch:
                        shutil.copyfile(path, scratch)
        write_description(folder, "pretrained", self.recipe, **fields)

    def weights(self) -> dict[str, Tensor]:
        """Return what a run stores: all weights, or the adapters and the rows of the bytes."""
        if self.peft_model:
            tables = self.model.get_input_embeddings(), self.model.get_output_embeddings()
            rows = {f"bytes/{i}": x.weight[self.vocabulary.rows :] for i, x in enumerate(tables)}
            return trainable(self.model) | rows
        # These name a tied table only once.
        once = dict(self.model.named_parameters()) | dict(self.model.named_buffers())
        return {name: once[name] for name in self.model.state_dict() if name in once}

    def save(self, folder: Path) -> None:
        self.describe(folder)
        write_tensors(folder / WEIGHTS, self.weights())

    def export(self, folder: Path) -> None:
        with explaining(f"Could not export the model to {folder}", "Is there room to write there?"):
            model = deepcopy(self.peft_model).merge_and_unload() if self.peft_model else self.model
            export(model, self.vocabulary, self.opening, self.max_length, folder)


def _untrained(recipe: Recipe, seed: int | None = None) -> FineTuned:
    model, tokens = original(recipe.model, recipe)
    if seed is not None:
        torch.manual_seed(seed)
    huggingface.grow(model, len(tokens))
    peft_model, rank = None, recipe.lora_rank
    if rank:  # peft puts the adapters into the model itself, and freezes the rest of it
        peft = import_module("peft")
        settings = {"r": rank, "lora_alpha": 2 * rank, "lora_dropout": recipe.dropout}
        config = peft.LoraConfig(target_modules="all-linear", **settings)
        peft_model = peft.get_peft_model(model, config)
    opening = opening_of(model, tokens) if model.config.is_encoder_decoder else []
    return FineTuned(model, tokens, recipe, opening, peft_model)


def _rows(block: Block) -> list[list[int]]:
    return [row[: row.index(END)] for row in block.tolist()]


class FineTuner(Trainer):
    def __init__(self, translator: FineTuned, precision: str) -> None:
        super().__init__(translator.model, translator.recipe, precision)
        self.translator = translator

    def _groups(self, batches: Sequence[Batch]) -> Iterator[list[Batch]]:
        """Batches go one at a time, so that `accumulate` always saves memory."""
        return ([batch] for batch in batches)

    def _summed_loss(self, batches: Sequence[Batch]) -> Tensor:
        (batch,), translator = batches, self.translator
        sources, targets = (
            _rows(batch.source),
            map(translator.vocabulary.for_model, _rows(batch.target)),
        )
        openings = [
            translator.framed(x) if translator.is_causal else translator.opening for x in sources
        ]
        pairs, skipped = list(zip(openings, targets, strict=True)), min(map(len, openings)) - 1
        given = translator.padded([opening + target for opening, target in pairs])
        scored = [
            [UNSCORED] * (len(opening) - 1) + [*target, translator.end] for opening, target in pairs
        ]
        if translator.is_causal:  # no token sees the padding, which follows it
            inputs = {"input_ids": given, "attention_mask": torch.ones_like(given)}
        else:
            inputs = translator.inputs(sources) | {"decoder_input_ids": given}
        return torch.nn.functional.cross_entropy(
            self.model(**inputs, use_cache=False).logits[:, skipped:].flatten(0, 1).float(),
            translator.padded(scored, UNSCORED)[:, skipped:].flatten(),
            ignore_index=UNSCORED,
            reduction="sum",
            label_smoothing=self.recipe.label_smoothing,
        )


def _start(
    _texts: object, recipe: Recipe, seed: int, _folder: Path, device: torch.device, precision: str
) -> tuple[FineTuned, Trainer]:
    translator = _untrained(recipe, seed)
    translator.model.to(device).train()
    return translator, FineTuner(translator, precision)


train = partial(run_training, _start)


def _with_adapter(folder: Path, stored: dict[str, Any], weights: dict[str, Tensor]) -> FineTuned:
    recipe, base = Recipe(**OMITTED_DEFAULTS | stored["recipe"]), stored["base"]
    if model_identity(base) != recipe.model:
        raise InputError(
            f"{folder} holds only an adapter, and its model, {base}, has changed or is gone. If it "
            f'has moved, correct "base" in {FORMATS["pretrained"]}.json.'
        )
    translator = _untrained(replace(recipe, model=base))
    for name, weight in translator.weights().items():
        weight.data.copy_(weights[name])
    return translator


def load(folder: Path, hardware: Hardware) -> FineTuned:
    stored = read_stored(folder / f"{FORMATS['pretrained']}.json", FORMATS["pretrained"])
    weights = read_tensors(folder / WEIGHTS)[0]
    path = folder / (CONFIG if (folder / CONFIG).exists() else transformers.CONFIG_NAME)
    fault = f"{folder}: damaged", RETRAIN
    with explaining(*fault):
        if "base" in stored:
            translator = _with_adapter(folder, stored, weights)
            translator.model.to(use_hardware(hardware)).eval()
            return translator
        saved_by = json.loads(path.read_bytes()).get("transformers_version") or "0"
    if Version(saved_by) > Version(transformers.__version__):
        advice = "Install that release, or a later one."
        fault = f"{folder} was saved by transformers {saved_by}", advice
    with explaining(*fault):
        config = transformers.AutoConfig.from_pretrained(path, **huggingface.ON_DISK)
        kinds: Any = transformers.MODEL_FOR_CAUSAL_LM_MAPPING
        if config.is_encoder_decoder:
            kinds = transformers.MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING
        model = kinds[type(config)].from_pretrained(None, config=config, state_dict=weights)
        tokens = huggingface.read_tokens(str(folder), config, stored["rows"])
        recipe, opening = Recipe(**OMITTED_DEFAULTS | stored["recipe"]), stored["opening"]
    return FineTuned(model.to(use_hardware(hardware)).eval(), tokens, recipe, opening)
