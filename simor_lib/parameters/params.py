"""The study's parameters as a whole: where they come from, and what must fit together."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, Self, TypeVar, get_args

import platformdirs
import yaml
from pydantic import model_validator

from simor_lib.base.checks import Seed, explained
from simor_lib.base.errors import InputError
from simor_lib.base.project import PROFILES, editable
from simor_lib.data.download import DataFolder
from simor_lib.engines import EngineName, require_supported
from simor_lib.models.recipe import FIELDS, ModelKind, Recipe, require_buildable
from simor_lib.parameters.fields import Example, Fields
from simor_lib.parameters.recipes import RecipeFields
from simor_lib.study.claims import FEWEST_SEEDS

Experiment = Literal["cfq", "mt", "linking", "yours"]
EXAMPLES: tuple[Example, ...] = get_args(Example)
EXAMPLE_STEPS = 1500  # their cap, unless another is set, so that a first try takes minutes
TARGETS, ESTIMATOR = "-targets", "-estimator"  # end the folders' names of notebooks 10 and 11
# Where and on what the work is done, which is no part of any result.
PLACES = ("study_name", "data_dir", "out_dir", "mirror", "reproduce", "draw_only", "records_from")
MACHINES = ("device", "precision", "workers", "threads", "cluster", "slurm_")


class Params(RecipeFields, Fields):
    @model_validator(mode="after")
    def _models_can_be_built(self) -> Self:
        linking = self.engine_for_linking
        self._check_model("cfq", "cfq_model", self.cfq_model, self.engine)
        self._check_model("mt", "mt_model", self.mt_model, self.engine)
        if self.your_pairs:
            self._check_model("your", "your_model", self.your_model, self.engine)
        require_buildable(self.recipe_fields("beyond") | {"model": "transformer"}, "beyond_")
        if self.paraphraser == "trained":
            self._check_model("mt", "paraphraser", "transformer", "torch")
        if "translation" in self.linking_data:
            self._check_model("mt", "mt_model", self.mt_model, linking)
        for name in ("linking_models", "linking_further_models"):
            for model in getattr(self, name):
                self._check_model("linking", name, model, linking)
        return self

    def _check_model(self, prefix: str, name: str, model: ModelKind, engine: EngineName) -> None:
        """`name` is the parameter that chose the model."""
        require_buildable(self.recipe_fields(prefix) | {"model": model}, f"{prefix}_")
        recipe = self.recipe(prefix, model=model)
        require_supported(recipe, engine, self.precision, prefix=f"{prefix}_", chosen_by=name)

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

    @model_validator(mode="after")
    def _your_data_fits_together(self) -> Self:
        for part in ("validation", "test"):
            if getattr(self, f"your_{part}_targets") and not getattr(self, f"your_{part}"):
                raise ValueError(f"your_{part}_targets needs its sources, in your_{part}")
        given = [n for n in ("your_pairs", "target_data", "estimator_data") if getattr(self, n)]
        if len(given) > 1:
            raise ValueError(f"give {given[0]} or {given[1]}, not both: each is its own study")
        if not self.your_pairs and (self.your_targets or self.your_validation or self.your_test):
            raise ValueError("your_pairs must name the training file")
        if self.your_metric not in ("auto", "match") and self.your_kind in ("orders", "renamings"):
            raise ValueError(
                f"your_metric cannot be {self.your_metric!r}: {self.your_kind} are too many to list"
            )
        toy = (self.paraphraser, self.mt_data) == ("trained", "generated")
        if toy and self.your_kind == "paraphrases" and not self.your_pairs.startswith("example:"):
            raise ValueError(
                "your_extra is 'paraphrases', but this profile's paraphraser knows only generated "
                "sentences. Set paraphraser to 'pretrained', or use the laptop profile."
            )
        return self

    @property
    def your_kind(self) -> str:
        return "function" if ":" in self.your_extra else self.your_extra

    def recipe(self, prefix: str, **given: Any) -> Recipe:
        """From the parameters with this prefix, but for the fields that are given."""
        return Recipe(**{"lossless": prefix == "your"} | self.recipe_fields(prefix) | given)

    def study(self, prefix: str, **given: Any) -> dict[str, Any]:
        """A `Study`'s arguments, from the parameters with this prefix, but for those given."""
        usual = {
            "seeds": self.seeds,
            "beam": getattr(self, f"{prefix}_beam"),
            "engine": self.engine,
        }
        usual |= {"most_steps": self.your_most_steps} if prefix == "your" else {}
        return usual | {"recipe": given.get("recipe") or self.recipe(prefix), "setup": self} | given

    @property
    def machine(self) -> dict[str, Any]:
        return super().machine | {"engine": self.engine}

    def recipe_fields(self, prefix: str) -> dict[str, Any]:
        """Give the parameters with this prefix that are fields of a `Recipe`, without it."""
        names = {field: f"{prefix}_{field}" for field in FIELDS}
        return {field: getattr(self, name) for field, name in names.items() if hasattr(self, name)}

    @property
    def engine_for_linking(self) -> EngineName:
        return self.linking_engine or self.engine

    @property
    def data_folder(self) -> DataFolder:
        path = self.data_dir or os.environ.get("SIMOR_DATA") or platformdirs.user_cache_dir("simor")
        return DataFolder(Path(path).expanduser().resolve(), self.mirror)

    @property
    def figures_dir(self) -> Path:
        name = f"example_{self.your_example}" if self.your_example else "your_data"
        default = name if self.your_pairs else self.profile + TARGETS * bool(self.target_data)
        default += ESTIMATOR * bool(self.estimator_data)
        return self.out_path / "figures" / (self.study_name or default)

    @property
    def records_dir(self) -> Path:
        return Path(self.records_from or self.figures_dir)


class RunParams(Params):
    """Notebooks 04 and 05 also say which run they are about."""

    experiment: Experiment | None = None
    """`cfq`, `mt` or `linking`."""
    condition: str = ""
    """An arm of that experiment."""
    seed: Seed | None = None
    """The run's seed."""
    trained: str = ""
    """The folder of a model that 04 has trained, or `last`."""


def read_parameter_file(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            values = yaml.safe_load(file)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise InputError(f"{path}: not valid YAML: {error}") from None
    if not isinstance(values, dict):
        raise InputError(f"{path}: expected lines of the form 'name: value'")
    return {str(name): value for name, value in values.items()}


Kind = TypeVar("Kind", bound=Params)


def load_params(given: Mapping[str, Any], kind: type[Kind]) -> Kind:
    """The defaults, then demo.yaml, the profile's file, and those `given` that are not None."""
    profile = given["profile"] if given.get("profile") in PROFILES else "demo"
    values: dict[str, Any] = {}
    for name in dict.fromkeys(["demo", profile]):
        values |= read_parameter_file(editable("params", f"{name}.yaml"))
    for name, value in given.items():
        if value is not None or name not in kind.model_fields:
            values[name] = str(value) if isinstance(value, Path) else value
    if values.get("your_example") in EXAMPLES:
        example = read_parameter_file(editable("examples", f"{values['your_example']}.yaml"))
        if values.get("your_pairs", "") not in ("", example["your_pairs"]):
            raise InputError("Give your_pairs or your_example, not both")
        values = {"your_most_steps": EXAMPLE_STEPS} | values | example
    if values.get("your_forms") == "arithmetic":
        values.setdefault("your_extra", "orders")
    with explained(kind.model_fields):
        params = kind(**values)
    if params.your_pairs and len(params.seeds) == 1:  # one seed gives no interval
        seeds = tuple((params.seeds[0] + i) % 2**31 for i in range(FEWEST_SEEDS))
        return params.model_copy(update={"seeds": seeds})
    return params


def changed_from_profile(params: Params) -> dict[str, Any]:
    """The values that differ from the profile's, but for those of places and machines."""
    usual = load_params({"profile": params.profile}, Params).model_dump(mode="json")
    values = params.model_dump(mode="json")
    names = (name for name in usual if not name.startswith(PLACES + MACHINES))
    return {name: values[name] for name in names if values[name] != usual[name]}
