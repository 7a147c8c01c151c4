"""A fine-tuned model with its tokenizer: text in, text out, and the files that hold both."""

import json
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import Any

import torch
import transformers
from packaging.version import Version
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from simor_lib.base.storage import read_stored, replacing, write_stored
from simor_lib.engines.decoding import in_batches
from simor_lib.engines.described import FORMATS, RETRAIN, WEIGHTS, description_path
from simor_lib.engines.devices import use_hardware
from simor_lib.engines.identity import stated
from simor_lib.engines.pretrained import batch_size
from simor_lib.engines.pretrained_engine.loading import ON_DISK, explaining, read_tokens
from simor_lib.engines.pretrained_engine.tokens import Tokens
from simor_lib.engines.tensors import read_tensors, write_tensors
from simor_lib.models.recipe import UNSTATED, Hardware, Recipe

# Under its usual name, transformers would load the run, and drop what the model spells in bytes.
CONFIG = "run-config.json"


def opening_of(model: Any, tokens: Tokens) -> list[int]:
    """What the decoder starts from: its start token, and any forced BOS or language token."""
    own, (before, after) = model.generation_config, tokens.frames["text_target"]
    starts = [own.decoder_start_token_id, *after[1:], own.bos_token_id]  # mBART's is its language
    forced = before if own.forced_bos_token_id is None else [own.forced_bos_token_id]
    return [next(token for token in starts if token is not None), *forced]


@dataclass(frozen=True)
class FineTuned:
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

    def inputs(self, sources: Sequence[list[int]]) -> dict[str, Tensor]:
        """A source that the model has too few positions for is cut."""
        tokens, (before, after) = self.vocabulary, self.vocabulary.frames["text"]
        rows = [[*before, *tokens.for_model(own[: tokens.room]), *after] for own in sources]
        mask = self.padded([[1] * len(row) for row in rows], 0)
        return {"input_ids": self.padded(rows), "attention_mask": mask}

    def translate(self, texts: Sequence[str], beam: int) -> list[str]:
        size = batch_size(self.model.device, beam)
        return in_batches(texts, self.vocabulary.encode_source, partial(self._write, beam), size)

    def _write(self, beam: int, sources: list[list[int]]) -> Iterator[str]:
        found = self.model.generate(
            **self.inputs(sources),
            decoder_input_ids=self.padded([self.opening] * len(sources)),
            num_beams=beam,
            max_new_tokens=min(self.recipe.max_length, self.vocabulary.room),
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
        fields: dict[str, Any] = {"rows": self.vocabulary.rows, "opening": self.opening}
        fields |= {"recipe": stated(self.recipe)}
        write_stored(description_path(folder, "pretrained"), FORMATS["pretrained"], fields)

    def save(self, folder: Path) -> None:
        self.describe(folder)
        # These name a tied table once.
        own = dict(self.model.named_parameters()) | dict(self.model.named_buffers())
        write_tensors(folder / WEIGHTS, {n: own[n] for n in self.model.state_dict() if n in own})


def load(folder: Path, hardware: Hardware) -> FineTuned:
    stored = read_stored(description_path(folder, "pretrained"), FORMATS["pretrained"])
    weights = read_tensors(folder / WEIGHTS, RETRAIN)[0]
    path = folder / (CONFIG if (folder / CONFIG).exists() else transformers.CONFIG_NAME)
    with explaining(f"{folder}: damaged", RETRAIN):
        saved_by = json.loads(path.read_bytes()).get("transformers_version") or "0"
    fault = f"{folder}: damaged", RETRAIN
    if Version(saved_by) > Version(transformers.__version__):
        fault = (
            f"{folder} was saved by transformers {saved_by}",
            "Install that release, or a later one.",
        )
    with explaining(*fault):
        config = transformers.AutoConfig.from_pretrained(path, **ON_DISK)
        kind: Any = transformers.MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING[type(config)]
        model = kind.from_pretrained(None, config=config, state_dict=weights)
        tokens = read_tokens(str(folder), config, stored["rows"])
        recipe, opening = Recipe(**UNSTATED | stored["recipe"]), stored["opening"]
    return FineTuned(model.to(use_hardware(hardware)).eval(), tokens, recipe, opening)
