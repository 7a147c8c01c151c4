"""The linking experiment: its conditions, and a run for each."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple, get_args

from simor_lib.base.errors import InputError
from simor_lib.data.dataset import Data
from simor_lib.metrics.built_in import accuracies
from simor_lib.models.recipe import ModelKind, Recipe
from simor_lib.papers.linking.real import dictionary_task, entity_task
from simor_lib.papers.linking.task import SQL, Task
from simor_lib.papers.linking.variants import read_ablation, variant_task
from simor_lib.parameters.params import Params
from simor_lib.parameters.types import Link
from simor_lib.study.arms import Arm, Augmentation
from simor_lib.study.study import Study

VARIANT_DATA = ("scan", "geo", "adv")
ENTITY_DATA = {"geography": "geo", "advising": "adv"}  # each with the data whose steps it takes


class Condition(NamedTuple):
    data: str
    model: ModelKind
    link: str
    ablation: str = ""  # of the inductive link, on SCAN; or so many orders, on GEO


def _every(params: Params) -> Iterator[Condition]:
    for data in params.linking_data:
        if data in VARIANT_DATA:
            for model in params.linking_models:
                yield from (Condition(data, model, link) for link in params.linking_links)
        elif data in ENTITY_DATA:
            for model in params.linking_further_models:
                yield from (Condition(data, model, link) for link in ("none", "rules"))
        else:
            yield from (Condition(data, params.mt_model, link) for link in ("none", "dictionary"))
        if data == "scan" and params.linking_ablations:
            for model in params.linking_further_models:
                yield Condition(data, model, "none")
                for ablation in ("", *params.linking_ablations):
                    yield Condition(data, model, "inductive", ablation)
        if data == "geo":
            orders = (f"orders{factor}" for factor in params.linking_order_factors)
            for own in product(params.linking_further_models, ("none", "inductive"), orders):
                yield Condition(data, *own)


def conditions(params: Params) -> dict[str, Condition]:
    return {"/".join(filter(None, condition)): condition for condition in _every(params)}


def task_and_recipe(params: Params, condition: Condition) -> tuple[Task, Recipe]:
    data, model, link, ablation = condition
    if data in VARIANT_DATA:
        return variant_task(params, data, link, ablation), params.linking_recipe(data, model)
    if data in ENTITY_DATA:
        return entity_task(params, data, link), params.linking_recipe(ENTITY_DATA[data], model)
    return dictionary_task(params, link), params.recipe("mt")


def main_model(params: Params) -> ModelKind:
    """The plan's claims are about the CNN."""
    return "cnn" if "cnn" in params.linking_models else params.linking_models[0]


def scan_data(params: Params) -> Data:
    """SCAN as the runs use it: no variant is in training, and every test command has one."""
    return variant_task(params, "scan", "none").data


def scan_recipe(params: Params) -> Recipe:
    return params.linking_recipe("scan", main_model(params))


def linked(params: Params, link: Link) -> Augmentation:
    """For an arm on `scan_data`: add a link of this kind for each variant."""
    if link not in get_args(Link):
        raise InputError(f"The link {link!r} is none of {get_args(Link)}")
    return Augmentation(
        lambda *given: variant_task(params, "scan", link).linked().make(*given), (link,)
    )


def studies(params: Params, names: Sequence[str]) -> Iterator[Study]:
    """One for each of these conditions, as an ablation changes the data too."""
    every = conditions(params)
    for name in names:
        condition = every[name]
        task, recipe = task_and_recipe(params, condition)
        data, (kind, factor) = task.data, read_ablation(condition.ablation)
        if kind == "orders":  # one order is the plain condition's model, scored in any order
            metrics = accuracies(SQL.canonical)
            on_curves = metrics if factor > 1 else data.curve_metrics
            data = data.replacing(metrics=metrics, curve_metrics=on_curves)
        arm = Arm(name, task.linked(factor if kind == "orders" else 1), levels=condition._asdict())
        group = "/".join(filter(None, [condition.data, condition.model, task.own_tests]))
        prefix = "mt" if condition.data == "translation" else "linking"
        own = params.study(prefix, recipe=recipe, engine=params.engine_for_linking)
        yield Study("linking", data, [arm], group=group, **own)
