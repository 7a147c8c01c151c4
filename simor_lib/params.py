"""The study's parameters: their types and limits. Their defaults are in params/demo.yaml."""

import difflib
import os
from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar, get_args

import platformdirs
import yaml
from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from simor_lib.augment.queries import Rewriting
from simor_lib.data.cfq import SplitName
from simor_lib.data.corpus import CorpusName
from simor_lib.data.download import DataFolder
from simor_lib.engines import NO_CONVS2S, EngineName
from simor_lib.errors import InputError
from simor_lib.param_types import (
    Ablation,
    Count,
    Factor,
    Link,
    LinkingData,
    NoneOrSeveral,
    Norm,
    Percent,
    Positive,
    Rate,
    Seed,
    Several,
    Share,
    VocabularySize,
)
from simor_lib.recipe import (
    BatchUnit,
    Device,
    Hardware,
    ModelKind,
    Precision,
    Recipe,
    Schedule,
    VocabularyKind,
)
from simor_lib.scoring.queries import MatchLevel

Profile = Literal["demo", "tiny", "laptop", "paper"]
Experiment = Literal["cfq", "mt", "linking"]
PROFILES: tuple[Profile, ...] = get_args(Profile)


class Params(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, coerce_numbers_to_str=True, allow_inf_nan=False
    )

    profile: Profile
    study_name: Annotated[str, Field(pattern=r"^(\w[\w.-]*)?$")]
    data_dir: str
    out_dir: str
    mirror: Annotated[str, Field(pattern=r"^(https?://\S+)?$")]
    seeds: Several[Seed]
    data_seed: Seed
    only: Several[str]
    engine: EngineName
    device: Device
    precision: Precision
    workers: Positive
    threads: Positive

    cfq_splits: Several[SplitName]
    cfq_augmentation: Rewriting
    cfq_factors: Several[Factor]
    cfq_train_size: Count
    cfq_held_out_size: Positive
    cfq_test_size: Count
    cfq_curve_size: Positive
    cfq_match: MatchLevel
    cfq_thresholds: Several[Percent]
    cfq_smoothing: Positive
    cfq_beam: Positive
    cfq_model: ModelKind
    cfq_vocabulary: VocabularyKind
    cfq_vocabulary_size: VocabularySize
    cfq_max_length: Positive
    cfq_layers: Positive
    cfq_width: Positive
    cfq_heads: Positive
    cfq_feed_forward: Positive
    cfq_dropout: Share
    cfq_attention_dropout: Share
    cfq_label_smoothing: Share
    cfq_batch_size: Positive
    cfq_batch_unit: BatchUnit
    cfq_accumulate: Positive
    cfq_steps: Positive
    cfq_warmup_steps: Count
    cfq_initial_learning_rate: Share
    cfq_learning_rate: Rate
    cfq_schedule: Schedule
    cfq_max_gradient_norm: Norm
    cfq_validate_every: Positive

    mt_data: CorpusName
    mt_percents: Several[Percent]
    mt_train_size: Count
    mt_test_size: Count
    mt_paraphrases: Positive
    mt_paraphrase_beam: Positive
    mt_references: Positive
    mt_validation_references: Positive
    mt_reference_trips: Positive
    mt_reference_beam: Positive
    mt_beam: Positive
    mt_model: ModelKind
    mt_vocabulary: VocabularyKind
    mt_vocabulary_size: VocabularySize
    mt_max_length: Positive
    mt_layers: Positive
    mt_width: Positive
    mt_heads: Positive
    mt_feed_forward: Positive
    mt_dropout: Share
    mt_attention_dropout: Share
    mt_label_smoothing: Share
    mt_batch_size: Positive
    mt_batch_unit: BatchUnit
    mt_accumulate: Positive
    mt_steps: Positive
    mt_warmup_steps: Count
    mt_initial_learning_rate: Share
    mt_learning_rate: Rate
    mt_schedule: Schedule
    mt_max_gradient_norm: Norm
    mt_validate_every: Positive

    paraphraser: Literal["trained", "pretrained"]
    paraphraser_steps: Positive
    paraphraser_there: Annotated[str, Field(min_length=1)]
    paraphraser_back: Annotated[str, Field(min_length=1)]
    paraphraser_there_prompt: str
    paraphraser_back_prompt: str
    paraphraser_max_length_ratio: Annotated[float, Field(gt=1)]

    linking_data: Several[LinkingData]
    linking_models: Several[ModelKind]
    linking_links: Several[Link]
    linking_ablations: NoneOrSeveral[Ablation]
    linking_further_models: Several[ModelKind]
    linking_dictionary: str
    linking_engine: Literal["", "torch", "opennmt"]
    linking_link_percent: Annotated[float, Field(ge=0, le=100)]
    linking_held_out_percent: Annotated[float, Field(gt=0, le=50)]
    linking_test_size: Count
    linking_curve_size: Positive
    linking_beam: Positive
    linking_scan_steps: Positive
    linking_geo_steps: Positive
    linking_adv_steps: Positive
    linking_rnn_layers: Positive
    linking_cnn_layers: Positive
    linking_transformer_layers: Positive
    linking_rnn_learning_rate: Rate
    linking_cnn_learning_rate: Rate
    linking_transformer_learning_rate: Rate
    linking_vocabulary: VocabularyKind
    linking_vocabulary_size: VocabularySize
    linking_max_length: Positive
    linking_width: Positive
    linking_heads: Positive
    linking_feed_forward: Positive
    linking_dropout: Share
    linking_attention_dropout: Share
    linking_label_smoothing: Share
    linking_batch_size: Positive
    linking_batch_unit: BatchUnit
    linking_accumulate: Positive
    linking_warmup_steps: Count
    linking_initial_learning_rate: Share
    linking_schedule: Schedule
    linking_max_gradient_norm: Norm
    linking_validate_every: Positive

    @model_validator(mode="after")
    def _models_can_be_built(self) -> Self:
        linking = self.engine_for_linking
        self._check_model("cfq", "cfq_model", self.cfq_model, self.engine)
        self._check_model("mt", "mt_model", self.mt_model, self.engine)
        if self.paraphraser == "trained":
            self._check_model("mt", "paraphraser", "transformer", "torch")
        if "translation" in self.linking_data:
            self._check_model("mt", "mt_model", self.mt_model, linking)
        for name in ("linking_models", "linking_further_models"):
            for model in getattr(self, name):
                self._check_model("linking", name, model, linking)
        if "opennmt" in (self.engine, linking) and self.precision == "bf16":
            raise ValueError("precision cannot be 'bf16': OpenNMT-py has fp32 and, on CUDA, fp16")
        return self

    def _check_model(self, prefix: str, name: str, model: ModelKind, engine: EngineName) -> None:
        width, heads = getattr(self, f"{prefix}_width"), getattr(self, f"{prefix}_heads")
        if (model, engine) == ("cnn", "opennmt"):
            raise ValueError(f"{name}: 'cnn' needs the torch engine. {NO_CONVS2S}.")
        if model == "transformer" and width % heads:
            raise ValueError(
                f"{prefix}_width ({width}) must be a multiple of {prefix}_heads ({heads})"
            )
        if width % 2 and (engine == "opennmt" or model == "rnn"):
            user = "an RNN" if model == "rnn" else "OpenNMT-py"
            raise ValueError(f"{prefix}_width ({width}) must be even for {user}")

    @model_validator(mode="after")
    def _translation_fits_together(self) -> Self:
        smallest, largest = min(self.mt_percents), max(self.mt_percents)
        if largest > smallest * (1 + self.mt_paraphrases) + 1e-9:
            raise ValueError(
                f"mt_percents: {self.mt_paraphrases} paraphrases a pair (mt_paraphrases) cannot "
                f"grow {smallest:g}% to {largest:g}%"
            )
        for name in ("mt_references", "mt_validation_references"):
            if getattr(self, name) - 1 > self.mt_reference_trips:
                raise ValueError(f"{name} can be at most mt_reference_trips + 1")
        if self.paraphraser == "trained" and self.mt_data.startswith("wmt"):
            raise ValueError(
                f"paraphraser must be 'pretrained': mt_data {self.mt_data!r} has no third language"
            )
        return self

    def recipe(self, prefix: str, **given: Any) -> Recipe:
        """From the parameters with this prefix, but for the fields that are given."""
        names = (field.name for field in fields(Recipe) if field.name not in given)
        return Recipe(**{name: getattr(self, f"{prefix}_{name}") for name in names}, **given)

    def linking_recipe(self, data: str, model: ModelKind) -> Recipe:
        """Steps go by the data, `scan`, `geo` or `adv`; layers and the rate go by the model."""
        own = {
            name: getattr(self, f"linking_{model}_{name}") for name in ("layers", "learning_rate")
        }
        return self.recipe(
            "linking", model=model, steps=getattr(self, f"linking_{data}_steps"), **own
        )

    @property
    def engine_for_linking(self) -> EngineName:
        return self.linking_engine or self.engine

    @property
    def hardware(self) -> Hardware:
        return Hardware(self.device, self.threads, self.precision)

    @property
    def data_folder(self) -> DataFolder:
        path = self.data_dir or os.environ.get("SIMOR_DATA") or platformdirs.user_cache_dir("simor")
        return DataFolder(Path(path).expanduser().resolve(), self.mirror)

    @property
    def out_path(self) -> Path:
        """`out_dir`; else the working directory, or its parent if it is notebooks/."""
        here = Path.cwd()
        default = here.parent if here.name == "notebooks" else here
        return Path(self.out_dir).expanduser().resolve() if self.out_dir else default

    @property
    def runs_dir(self) -> Path:
        return self.out_path / "runs"

    @property
    def figures_dir(self) -> Path:
        return self.out_path / "figures" / (self.study_name or self.profile)


class RunParams(Params):
    """Notebooks 04 and 05 also say which run they are about."""

    experiment: Experiment | None = None  # each is the study's first unless given
    condition: str = ""
    seed: Seed | None = None


def shipped(folder: str) -> Path:
    """params/ or notebooks/: beside the package in a checkout, else installed inside it."""
    package = Path(__file__).parent
    installed = package / "shipped" / folder
    return installed if installed.is_dir() else package.parent / folder


def read_parameter_file(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            values = yaml.safe_load(file)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except yaml.YAMLError as error:
        raise InputError(f"{path}: not valid YAML: {error}") from None
    if not isinstance(values, dict):
        raise InputError(f"{path}: expected lines of the form 'name: value'")
    return {str(name): value for name, value in values.items()}


Kind = TypeVar("Kind", bound=Params)


def load_params(given: Mapping[str, Any], kind: type[Kind]) -> Kind:
    """The defaults, then the profile's values, then those `given` that are not None."""
    values = read_parameter_file(shipped("params") / "demo.yaml")
    if given.get("profile") in PROFILES:
        values |= read_parameter_file(shipped("params") / f"{given['profile']}.yaml")
    for name, value in given.items():
        if value is not None or name not in kind.model_fields:
            values[name] = str(value) if isinstance(value, Path) else value
    try:
        return kind(**values)
    except ValidationError as error:
        raise InputError("\n".join(_explain(one, kind) for one in error.errors())) from None


def _explain(error: Mapping[str, Any], kind: type[Params]) -> str:
    message = error["msg"].removeprefix("Value error, ")
    if not error["loc"]:
        return message
    name = error["loc"][0]
    if error["type"] == "extra_forbidden":
        near = difflib.get_close_matches(name, kind.model_fields, n=2)
        hint = f" Did you mean {' or '.join(near)}?" if near else ""
        return f"Unknown parameter {name!r}.{hint}"
    return f"Parameter {name} cannot be {error['input']!r}: {message}"
