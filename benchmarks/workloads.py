"""The data and models that the benchmarks work on."""

from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from simor_lib import Arm, Data, Study
from simor_lib.base.pairs import Pair, TrainingPairs
from simor_lib.base.project import Profile
from simor_lib.datasets import cfq
from simor_lib.datasets import translation as mt
from simor_lib.models.recipe import Device, Hardware, Recipe
from simor_lib.parameters.params import Experiment, Params, load_params
from simor_lib.targets.draws import LazyPairs, draw_as_paper
from simor_lib.targets.sparql import SPARQL

DECODING_MODEL_STEPS = {"cfq": 300, "mt": 1000}  # enough for outputs of the right length


@dataclass(frozen=True)
class Bench:
    """What the command line says. `quick` takes `tiny` for every profile, to check the code."""

    data_dir: str
    out_dir: str
    device: Device
    threads: int
    repeats: int
    quick: bool

    @property
    def hardware(self) -> Hardware:
        return Hardware(self.device, self.threads)

    def params(self, profile: Profile = "laptop", **changes: Any) -> Params:
        given = {name: getattr(self, name) for name in ("data_dir", "out_dir", "device", "threads")}
        given["profile"] = "tiny" if self.quick else profile
        return load_params(given | changes, Params)

    def recipe(self, profile: Profile, experiment: Experiment, **changes: Any) -> Recipe:
        return replace(self.params(profile).recipe(experiment), **changes)


@cache
def data(bench: Bench, experiment: Experiment) -> tuple[list[Pair], list[Pair]]:
    """The `laptop` profile's training and test pairs: CFQ MCD1, or Multi30k."""
    params = bench.params()
    if experiment == "cfq":
        parts = cfq.load(params, params.cfq_splits[0])
        return parts.train, parts.splits["test"].pairs
    material = mt.Subsets(params)
    return material.pairs, material.held_back["test"]


def training_pairs(bench: Bench, experiment: Experiment, factor: int = 10) -> TrainingPairs:
    pairs, _ = data(bench, experiment)
    return LazyPairs(draw_as_paper, pairs, SPARQL, factor, 1) if experiment == "cfq" else pairs


def texts(bench: Bench, experiment: Experiment) -> list[str]:
    return [text for pair in data(bench, experiment)[0] for text in pair]


def trained_model(bench: Bench, experiment: Experiment) -> Path:
    """The folder of a briefly trained `laptop` model. It is kept for the next time."""
    pairs, _ = data(bench, experiment)
    recipe = bench.recipe("laptop", experiment)
    recipe = replace(recipe, steps=min(recipe.steps, DECODING_MODEL_STEPS[experiment]))
    own = Data.from_splits(experiment, pairs, {}, ["exact"])
    study = Study("benchmark", own, [Arm(experiment)], recipe=recipe, setup=bench.params())
    training = next(study.runs()).training
    training.train(bench.hardware)
    return training.folder
