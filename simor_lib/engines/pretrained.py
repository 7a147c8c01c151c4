"""A pretrained translator, by hub name or folder, run by transformers."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import torch
import transformers

from simor_lib.base.errors import InputError, RunError, describe, if_memory_runs_out
from simor_lib.engines.decoding import in_batches
from simor_lib.engines.devices import use_hardware
from simor_lib.engines.installed import require_transformers
from simor_lib.models.recipe import Hardware

ROWS_ON_A_CPU, ROWS_ON_A_GPU = 64, 256  # in a batch: sentences times the beam
MAX_INPUT_TOKENS = 512
ANYWHERE = {"trust_remote_code": False}
TRUSTED = ("facebook/wmt19-en-ru", "facebook/wmt19-ru-en")  # the paper's, which are .bin files
FSMT_SINUSOIDS = ("embed_positions.weight",)  # made anew where a file leaves them out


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


def load_whole(name: str, **options: Any) -> Any:
    """transformers would fill a missing weight at random, and guess a missing first token."""
    if torch.__version__ < "2.6" and (name not in TRUSTED or Path(name).exists()):
        options["use_safetensors"] = True  # on such a torch, a .bin file can run code
    model: Any
    model, report = transformers.AutoModelForSeq2SeqLM.from_pretrained(
        name, output_loading_info=True, **options
    )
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
