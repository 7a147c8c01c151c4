"""What an engine is told: the model to train and how, and the hardware to do it on."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from functools import lru_cache
from inspect import Parameter, Signature
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from pydantic import AfterValidator, BeforeValidator, ConfigDict, create_model

from simor_lib.base.checks import Count, Norm, Positive, Rate, Share, VocabularySize, explained
from simor_lib.base.errors import InputError
from simor_lib.base.storage import digest, file_sha256

ModelKind = Literal["rnn", "cnn", "transformer"]
OUR_MODELS = (*get_args(ModelKind), "triples")
VocabularyKind = Literal["word", "sentencepiece", "character"]
BatchUnit = Literal["examples", "tokens"]
Batching = Literal["mixed", "sorted"]
Schedule = Literal["wsd", "constant", "inverse_sqrt", "linear"]
Objective = Literal["each", "marginal", "best"]
Positions = Literal["absolute", "relative"]
Length = Annotated[Count, BeforeValidator(lambda value: 0 if value == "auto" else value)]
Device = Literal["auto", "cpu", "cuda", "mps"]
Precision = Literal["auto", "fp32", "bf16", "fp16"]

ADAM_BETAS = (0.9, 0.98)  # in every recipe and every engine
DECAYING = 5  # `wsd` decays in the last one of so many parts


class _Auto(int):
    """A field that is left to the data. A `Study` sets it before anything is trained."""

    def __repr__(self) -> str:
        return "auto"


AUTO = _Auto()


def _model_name(name: str) -> str:
    """A hub's models have an owner, so a misspelt kind is not looked for there."""
    if name not in OUR_MODELS and not ({*name} & {*"/\\"} or Path(name or "?").is_dir()):
        raise ValueError(
            "expected 'transformer', 'rnn', 'cnn', 'triples', a folder, or a Hugging Face model "
            "with its owner, such as 'google-t5/t5-small'"
        )
    return name


ModelName = Annotated[str, AfterValidator(_model_name)]

# Ids and stored files leave a field out at this value, so that a new field changes neither.
OMITTED_DEFAULTS: dict[str, Any] = {
    "model": "transformer",
    "max_gradient_norm": 1.0,
    "positions": "absolute",
    "lossless": False,
    "weight_decay": 0.0,
    "batching": "sorted",
    "lora_rank": 0,
    "objective": "each",
}
# A pretrained model brings its own vocabulary and architecture.
FROM_SCRATCH = {"vocabulary", "vocabulary_size", "lossless"}
FROM_SCRATCH |= {"layers", "width", "heads", "feed_forward", "positions"}


@lru_cache(64)
def _sha256(path: Path, *stamp: int) -> str:
    return file_sha256(path)


def model_identity(name: str) -> str:
    """A hub model is known by its name, a folder by its files. Each is read once per change."""
    folder = Path(name).expanduser()
    if not folder.is_dir():
        return name
    try:
        stats = {p: p.stat() for p in folder.resolve().iterdir() if p.is_file()}
        return "folder/" + digest(
            [path.name, _sha256(path, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)]
            for path, stat in sorted(stats.items())
            if not path.name.startswith(".")
        )
    except OSError as error:
        raise InputError(f"The model's folder {name!r} cannot be read: {error}") from None


def require_buildable(values: Mapping[str, Any], prefix: str = "") -> None:
    """Refuse a recipe's fields that make no model. Messages put `prefix` before their names."""
    model, width, heads = values["model"], values["width"], values["heads"]
    if width in (AUTO, "auto"):  # then it is made to fit
        width = 2 * heads
    if model == "transformer" and width % heads:
        raise InputError(f"{prefix}width ({width}) must be a multiple of {prefix}heads ({heads})")
    if model in ("rnn", "triples") and width % 2:
        raise InputError(f"{prefix}width ({width}) must be even for an RNN")
    if model == "triples" and values["vocabulary"] != "word":
        raise InputError(f"{prefix}model 'triples' needs {prefix}vocabulary 'word'")
    if values.get("lora_rank") and model in OUR_MODELS:
        raise InputError(f"{prefix}lora_rank needs a pretrained model, not {model!r}")
    if values.get("objective", "each") != "each" and model not in get_args(ModelKind):
        raise InputError(
            f"objective {values['objective']!r} needs our transformer, rnn or cnn, not {model!r}"
        )
    if values.get("positions") == "relative":
        if model != "transformer":
            raise InputError(f"{prefix}positions 'relative' needs a transformer, not {model!r}")
        if width // heads % 2:
            raise InputError(
                f"{prefix}positions 'relative' needs an even {prefix}width / {prefix}heads"
            )


@dataclass(frozen=True, init=False)
class Recipe:
    """A model, and how to train it. Its [fields](parameters.md#the-recipe) are given by name."""

    vocabulary: VocabularyKind = "sentencepiece"
    """`word`, `sentencepiece` or `character`, shared by source and target."""
    vocabulary_size: VocabularySize = 4000
    """An upper limit. With `lossless`, SentencePiece gets 256 more, one for each byte."""
    max_length: Length = 0
    """The most tokens of an output, and of each side of a training pair. `auto`, or 0, fits the
    longest text."""
    layers: Positive = 2
    """In the encoder, and as many in the decoder."""
    width: Positive = AUTO
    """Of embeddings and layers. Even for an RNN; a multiple of the heads for a Transformer."""
    heads: Positive = 4
    """The Transformer's attention heads."""
    feed_forward: Positive = AUTO
    """The width of the Transformer's feed-forward layers."""
    dropout: Share = 0.1
    """The share of activations dropped."""
    attention_dropout: Share = 0.0
    """The share of attention weights dropped."""
    label_smoothing: Share = 0.0
    """The probability that is spread over the vocabulary."""
    batch_size: Positive = AUTO
    """The size of a batch, in `batch_unit`."""
    batch_unit: BatchUnit = "examples"
    """`examples`, or `tokens`, for which a pair counts as its longer side."""
    accumulate: Positive = 1
    """Batches in a step."""
    steps: Positive = AUTO
    """Updates of the weights. `auto` [follows the curves](method.md#model-size-and-steps)."""
    warmup_steps: Count = 100
    """Steps of linear warm-up."""
    initial_learning_rate: Share = 0.0
    """The rate that warm-up starts from."""
    learning_rate: Rate = AUTO
    """The rate at the end of warm-up."""
    schedule: Schedule = "wsd"
    """After warm-up: `constant`, `inverse_sqrt`, `linear`, or `wsd` (warmup-stable-decay), which
    falls in the last fifth."""
    validate_every: Positive = AUTO
    """Steps between points of the curve. Each also writes a checkpoint."""
    model: ModelName = "transformer"
    """`transformer`, `rnn` or `cnn`. `your_model` also takes [a pretrained one, or
    `triples`](models.md)."""
    max_gradient_norm: Norm = 1.0
    """The gradient is clipped to this norm."""
    positions: Positions = "absolute"
    """`absolute`, or `relative` (rotary), which needs our Transformer and an even `width` /
    `heads`."""
    lossless: bool = True
    """Whether any text comes back from SentencePiece as it was."""
    weight_decay: Share = 0.0
    """AdamW's weight decay. It needs our engine."""
    batching: Batching = "mixed"
    """[`mixed` or `sorted`](method.md#batches) lengths."""
    lora_rank: Count = 0
    """Above 0, only [LoRA adapters](models.md#pretrained-models) are trained."""
    objective: Objective = "each"
    """[`each`, `marginal` or `best`](models.md#objectives)."""

    def __init__(self, /, *unnamed: object, **given: Any) -> None:
        if unnamed:
            raise InputError("Recipe takes its fields by name, as in Recipe(steps=300)")
        for name in given.keys() & AUTO_FIELDS:
            if str(given[name]) == "auto":
                del given[name]
        if isinstance(given.get("model"), Path):
            given["model"] = str(given["model"].absolute())
        with explained(_Checked.model_fields):
            vars(self).update(_Checked.model_validate(given))
        require_buildable(vars(self))

    @property
    def is_pretrained(self) -> bool:
        return self.model not in OUR_MODELS

    @property
    def stable_steps(self) -> int:
        """The steps before the final decay of `wsd`; with another schedule, all."""
        return self.steps - (self.steps // DECAYING if self.schedule == "wsd" else 0)

    @property
    def branch_step(self) -> int:
        """The last validation that a longer training would pass through just so; or 0."""
        is_wsd = self.schedule == "wsd"
        return self.stable_steps // self.validate_every * self.validate_every * is_wsd

    def stated(self) -> dict[str, Any]:
        """Return the fields, without those that have their omitted default."""
        return {name: v for name, v in asdict(self).items() if v != OMITTED_DEFAULTS.get(name)}

    def identity(self) -> dict[str, Any]:
        """Return what ids and stored files hold: the fields that apply, and no local path."""
        if not self.is_pretrained:
            return self.stated()
        applying = {name: v for name, v in self.stated().items() if name not in FROM_SCRATCH}
        return applying | {"model": model_identity(self.model)}

    def learning_rate_at(self, step: int) -> float:
        """The rate of step 1 … `steps`."""
        if step <= self.warmup_steps:
            rise = self.learning_rate - self.initial_learning_rate
            return self.initial_learning_rate + rise * step / self.warmup_steps
        if self.schedule == "inverse_sqrt":
            return self.learning_rate * (max(self.warmup_steps, 1) / step) ** 0.5
        if self.schedule == "linear":
            return self.learning_rate * (self.steps + 1 - step) / (self.steps - self.warmup_steps)
        if step > self.stable_steps:
            decaying = self.steps - self.stable_steps
            return self.learning_rate * (self.steps + 1 - step) / (decaying + 1)
        return self.learning_rate

    def decoding_batch(self, beam: int, on_gpu: bool) -> int:
        """Sentences that are decoded together. On a CPU, a larger model takes fewer."""
        rows = 4096 if on_gpu else min(max(2**18 // (self.layers * self.width), 256), 1024)
        return max(rows // beam, 1)

    def validates_at(self, step: int) -> bool:
        return step % self.validate_every == 0 or step == self.steps


FIELDS: dict[str, Any] = {field.name: (field.type, field.default) for field in fields(Recipe)}
AUTO_FIELDS = [name for name, (_, default) in FIELDS.items() if default is AUTO]
_Checked = create_model(
    "Recipe", __config__=ConfigDict(extra="forbid", allow_inf_nan=False), **FIELDS
)
Recipe.__signature__ = Signature(  # type: ignore[attr-defined]  # for help, and for Tab
    [Parameter(name, Parameter.KEYWORD_ONLY, default=v) for name, (_, v) in FIELDS.items()]
)


@dataclass(frozen=True)
class Hardware:
    """Where work is done. It is recorded, but is no part of a run's identity."""

    device: Device = "cpu"
    threads: int = 1
    precision: Precision = "auto"
    auto_on_cpu: Literal["fp32", "bf16"] = "fp32"  # as the study has settled it
