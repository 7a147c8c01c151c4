"""The study's parameters: their types and limits. Their defaults are in params/demo.yaml."""

import difflib
import os
from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar, get_args

import platformdirs
import yaml
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)

from simor_lib.augment.queries import Rewriting
from simor_lib.data.cfq import SplitName
from simor_lib.data.corpus import CorpusName
from simor_lib.data.download import DataFolder
from simor_lib.engines import EngineName
from simor_lib.errors import InputError
from simor_lib.recipe import (
    BatchUnit,
    Device,
    Hardware,
    Precision,
    Recipe,
    Schedule,
    VocabularyKind,
)
from simor_lib.scoring.queries import MatchLevel

Profile = Literal["demo", "tiny", "laptop", "paper"]
Experiment = Literal["cfq", "mt"]
PROFILES: tuple[Profile, ...] = get_args(Profile)


def _as_list(value: Any) -> Any:
    """`papermill -p` hands over '[1, 2]' as a string, and a list of one as its only item."""
    if isinstance(value, str):
        items = value.strip().removeprefix("[").removesuffix("]").split(",")
        return [item.strip().strip("'\"") for item in items if item.strip()]
    return [value] if isinstance(value, int | float) else value


def _distinct(items: tuple[Any, ...]) -> tuple[Any, ...]:
    if not items or len(set(items)) < len(items):
        raise ValueError("give one value or more, none of them twice")
    return items


def _not_bool(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("Input should be a number")
    return value


Item = TypeVar("Item")
Several = Annotated[tuple[Item, ...], BeforeValidator(_as_list), AfterValidator(_distinct)]
Count = Annotated[int, Field(ge=0), BeforeValidator(_not_bool)]
Positive = Annotated[int, Field(ge=1), BeforeValidator(_not_bool)]
Seed = Annotated[int, Field(ge=0, lt=2**31), BeforeValidator(_not_bool)]
Factor = Annotated[int, Field(ge=1, le=10_000), BeforeValidator(_not_bool)]
Share = Annotated[float, Field(ge=0, lt=1)]
Rate = Annotated[float, Field(gt=0, le=1)]
Percent = Annotated[float, Field(gt=0, le=100)]
VocabularySize = Annotated[int, Field(ge=8)]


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
    mt_validate_every: Positive

    paraphraser: Literal["trained", "pretrained"]
    paraphraser_steps: Positive
    paraphraser_there: Annotated[str, Field(min_length=1)]
    paraphraser_back: Annotated[str, Field(min_length=1)]
    paraphraser_there_prompt: str
    paraphraser_back_prompt: str
    paraphraser_max_length_ratio: Annotated[float, Field(gt=1)]

    @model_validator(mode="after")
    def _fit_together(self) -> Self:
        for prefix in get_args(Experiment):
            recipe = self.recipe(prefix)
            if recipe.width % recipe.heads:
                raise ValueError(
                    f"{prefix}_width ({recipe.width}) must be a multiple of "
                    f"{prefix}_heads ({recipe.heads})"
                )
            if self.engine == "opennmt" and recipe.width % 2:
                raise ValueError(f"{prefix}_width ({recipe.width}) must be even for OpenNMT-py")
        if self.engine == "opennmt" and self.precision == "bf16":
            raise ValueError("precision cannot be 'bf16': OpenNMT-py has fp32 and, on CUDA, fp16")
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

    def recipe(self, prefix: Experiment) -> Recipe:
        return Recipe(**{f.name: getattr(self, f"{prefix}_{f.name}") for f in fields(Recipe)})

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
