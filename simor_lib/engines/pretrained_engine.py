"""This engine fine-tunes a Hugging Face model in our training loop. A recipe's model chooses it."""

import inspect
import json
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import takewhile
from pathlib import Path
from typing import Any

import torch
import transformers
from packaging.version import Version
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from simor_lib.base.storage import read_stored, replacing
from simor_lib.engines import FORMATS, huggingface
from simor_lib.engines.batches import Batch
from simor_lib.engines.checkpoints import (
    RETRAIN,
    WEIGHTS,
    read_tensors,
    write_description,
    write_tensors,
)
from simor_lib.engines.devices import use_hardware
from simor_lib.engines.distribution import Autoregressive, ForeignDecoder
from simor_lib.engines.huggingface import Tokens, explaining, original
from simor_lib.engines.search import in_batches
from simor_lib.engines.train import Trainer, run_training
from simor_lib.models.packing import Block
from simor_lib.models.recipe import OMITTED_DEFAULTS, Hardware, Recipe
from simor_lib.models.vocabulary import END, SPECIALS

# Under its usual name, transformers would load the run, and drop what the model spells in bytes.
CONFIG = "run-config.json"
UNSCORED = -100  # the gold token that cross_entropy passes over


def opening_of(model: Any, tokens: Tokens) -> list[int]:
    """Find what the decoder starts from: its start token, and any forced BOS or language token."""
    config, (before, after) = model.generation_config, tokens.frames["text_target"]
    starts = [config.decoder_start_token_id, *after[1:], config.bos_token_id]  # mBART's: a language
    forced = before if config.forced_bos_token_id is None else [config.forced_bos_token_id]
    return [next(token for token in starts if token is not None), *forced]


class _Decoder(ForeignDecoder):
    def __init__(self, translator: "FineTuned", sources: Sequence[Sequence[int]]) -> None:
        self.model, (self.numbers, self.unwritten) = translator.model, translator.numbering
        inputs = translator.inputs(sources)
        self.cache: Any = None
        accepted = inspect.signature(self.model.forward).parameters
        self.cache_name = "cache" if "cache" in accepted else "past_key_values"  # its older name
        self.encoded: Any = self.model.get_encoder()(**inputs)[0]
        self.mask: Any = inputs["attention_mask"]
        self.opening: Any = translator.padded([translator.opening] * len(sources))

    def forward(self, tokens: Tensor) -> Tensor:
        """The model's opening stands in for the first token, START."""
        given = tokens if self.opening is None else torch.cat([self.opening, tokens[:, 1:]], 1)
        found = self.model(
            encoder_outputs=(self.encoded,),
            decoder_input_ids=given,
            attention_mask=self.mask,
            use_cache=True,
            **{self.cache_name: self.cache},
        )
        self.opening, self.cache = None, found[self.cache_name]
        return found.logits[:, -tokens.shape[1] :]

    def select(self, rows: Tensor) -> None:
        tensors = self.encoded, self.mask, self.opening
        self.encoded, self.mask, self.opening = (x if x is None else x[rows] for x in tensors)
        if isinstance(self.cache, tuple):  # as transformers 4 has it for some models
            self.cache = tuple(tuple(x[rows] for x in layer) for layer in self.cache)
        elif self.cache is not None:
            self.cache.reorder_cache(rows)


@dataclass(frozen=True)
class FineTuned(Autoregressive):
    model: Any
    vocabulary: Tokens
    recipe: Recipe
    opening: list[int]

    def __post_init__(self) -> None:
        """None of the model's own settings stay, such as a least length or a ban on repeats."""
        tokens, end = self.vocabulary, self.end
        unwritten = {*tokens.specials, *range(len(tokens.tokenizer), tokens.rows)} - {end}
        self.model.generation_config = transformers.GenerationConfig(
            decoder_start_token_id=self.opening[0],
            eos_token_id=end,
            pad_token_id=end,
            suppress_tokens=sorted(token for token in unwritten if token < tokens.rows),
        )

    @property
    def end(self) -> int:
        return self.vocabulary.tokenizer.eos_token_id

    def padded(self, rows: Sequence[list[int]], blank: int | None = None) -> Tensor:
        blank = self.vocabulary.tokenizer.pad_token_id if blank is None else blank
        block = pad_sequence(list(map(torch.tensor, rows)), batch_first=True, padding_value=blank)
        return block.to(self.model.device)

    def inputs(self, sources: Sequence[Sequence[int]]) -> dict[str, Tensor]:
        """A source that the model has too few positions for is cut."""
        tokens, (before, after) = self.vocabulary, self.vocabulary.frames["text"]
        rows = [[*before, *tokens.for_model(row[: tokens.room]), *after] for row in sources]
        mask = self.padded([[1] * len(row) for row in rows], 0)
        return {"input_ids": self.padded(rows), "attention_mask": mask}

    def translate(self, texts: Sequence[str], beam: int) -> list[str]:
        write = partial(self._write, beam)
        return in_batches(texts, self.vocabulary.encode_source, write, self.batch_size(beam))

    def batch_size(self, beam: int) -> int:
        return huggingface.batch_size(self.device, beam)

    def start(self, sources: Sequence[Sequence[int]], beam: int) -> _Decoder:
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
        found = self.model.generate(
            **self.inputs(sources),
            decoder_input_ids=self.padded([self.opening] * len(sources)),
            num_beams=beam,
            max_new_tokens=self.max_length,
        )
        for row in found[:, len(self.opening) :].tolist():
            written = list(takewhile(self.end.__ne__, row))
            yield self.vocabulary.decode(self.vocabulary.from_model(written))

    def describe(self, folder: Path) -> None:
        with tempfile.TemporaryDirectory() as made:
            self.vocabulary.tokenizer.save_pretrained(made)
            self.model.config.to_json_file(Path(made, CONFIG))
            for path in filter(Path.is_file, Path(made).iterdir()):
                with replacing(folder / path.name) as scratch:
                    shutil.copyfile(path, scratch)
        rows = self.vocabulary.rows
        write_description(folder, "pretrained", self.recipe, rows=rows, opening=self.opening)

    def save(self, folder: Path) -> None:
        self.describe(folder)
        # These name a tied table only once.
        once = dict(self.model.named_parameters()) | dict(self.model.named_buffers())
        write_tensors(folder / WEIGHTS, {n: once[n] for n in self.model.state_dict() if n in once})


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
        targets = list(map(translator.vocabulary.for_model, _rows(batch.target)))
        given = translator.padded([[*translator.opening, *target] for target in targets])
        gold = translator.padded([[*target, translator.end] for target in targets], UNSCORED)
        inputs = translator.inputs(_rows(batch.source))
        logits = self.model(**inputs, decoder_input_ids=given, use_cache=False).logits
        return torch.nn.functional.cross_entropy(
            logits[:, len(translator.opening) - 1 :].flatten(0, 1).float(),
            gold.flatten(),
            ignore_index=UNSCORED,
            reduction="sum",
            label_smoothing=self.recipe.label_smoothing,
        )


def _start(
    _texts: object, recipe: Recipe, seed: int, _folder: Path, device: torch.device, precision: str
) -> tuple[FineTuned, Trainer]:
    model, tokens = original(recipe.model, recipe)
    torch.manual_seed(seed)
    huggingface.grow(model, len(tokens))
    translator = FineTuned(model.to(device).train(), tokens, recipe, opening_of(model, tokens))
    return translator, FineTuner(translator, precision)


train = partial(run_training, _start)


def load(folder: Path, hardware: Hardware) -> FineTuned:
    stored = read_stored(folder / f"{FORMATS['pretrained']}.json", FORMATS["pretrained"])
    weights = read_tensors(folder / WEIGHTS)[0]
    path = folder / (CONFIG if (folder / CONFIG).exists() else transformers.CONFIG_NAME)
    fault = f"{folder}: damaged", RETRAIN
    with explaining(*fault):
        saved_by = json.loads(path.read_bytes()).get("transformers_version") or "0"
    if Version(saved_by) > Version(transformers.__version__):
        advice = "Install that release, or a later one."
        fault = f"{folder} was saved by transformers {saved_by}", advice
    with explaining(*fault):
        config = transformers.AutoConfig.from_pretrained(path, **huggingface.ON_DISK)
        kind: Any = transformers.MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING[type(config)]
        model = kind.from_pretrained(None, config=config, state_dict=weights)
        tokens = huggingface.read_tokens(str(folder), config, stored["rows"])
        recipe, opening = Recipe(**OMITTED_DEFAULTS | stored["recipe"]), stored["opening"]
    return FineTuned(model.to(use_hardware(hardware)).eval(), tokens, recipe, opening)
