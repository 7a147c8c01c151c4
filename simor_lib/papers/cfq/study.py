"""The CFQ experiment: the same questions and steps, with one target for each or with many."""

from collections.abc import Iterator, Sequence
from math import inf
from typing import Any, NamedTuple

from simor_lib.models.recipe import Recipe
from simor_lib.papers.cfq import arms, tenfold
from simor_lib.papers.cfq.data import divide
from simor_lib.parameters.params import Params
from simor_lib.study.arms import Arm
from simor_lib.study.changes import orders, renamings
from simor_lib.study.study import Study

BY_FACTOR = {
    "order": orders,
    "renaming": renamings,
    "arbitrary": arms.arbitrary_orders,
    "tenfold": orders,
}


class Condition(NamedTuple):
    split: str
    augmentation: str  # `order` or `renaming`; a control; `tenfold`, `beyond`, or `triples`
    factor: int = 0  # none, where each use of a pair is a new draw
    size: int = 0  # of the training set, if the map cuts it

    @property
    def name(self) -> str:
        parts = [self.split, self.augmentation, self.factor and f"x{self.factor}", self.size]
        return "/".join(str(part) for part in parts if part)

    @property
    def levels(self) -> dict[str, Any]:
        return {name: value for name, value in self._asdict().items() if value or name != "size"}

    @property
    def is_map_only(self) -> bool:
        """Neither Figure 3 nor the controls have it."""
        return self.size > 0 or (self.augmentation == "arbitrary" and self.factor > 1)


def map_factors(params: Params) -> tuple[int, int]:
    return min(params.cfq_factors), max(params.cfq_factors)


def map_sizes(params: Params) -> list[int]:
    """Those that `cfq_train_size` leaves room for."""
    return [size for size in params.cfq_map_sizes if size < (params.cfq_train_size or inf)]


def _every(params: Params) -> Iterator[Condition]:
    """Controls and the map are about clause orders, so a study of renamings has none."""
    for split in params.cfq_splits:
        yield from (Condition(split, params.cfq_augmentation, k) for k in params.cfq_factors)
        if params.cfq_augmentation == "order":
            for control in params.cfq_controls:
                yield Condition(split, control, int(control == "arbitrary"))
            for size in map_sizes(params):
                for gold in ("order", "arbitrary"):
                    yield from (Condition(split, gold, k, size) for k in map_factors(params))
        if params.cfq_tenfold_steps:
            yield from (Condition(split, "tenfold", k) for k in tenfold.FACTORS)
        if params.beyond_steps:
            yield Condition(split, "beyond")
        if params.beyond_triples_steps:
            yield Condition(split, "triples")


def conditions(params: Params) -> dict[str, Condition]:
    return {condition.name: condition for condition in _every(params)}


def _arm(condition: Condition) -> Arm:
    _, kind, factor, _ = condition
    change = BY_FACTOR[kind](factor) if factor else arms.fresh(kind)
    return Arm(condition.name, change, levels=condition.levels)


def _triples_recipe(steps: int) -> Recipe:
    """As chosen on MCD1's dev set."""
    return Recipe(
        model="triples",
        vocabulary="word",
        lossless=False,
        max_length=160,
        width=128,
        feed_forward=128,
        dropout=0.25,
        batch_size=32,
        batching="sorted",
        accumulate=2,
        steps=steps,
        learning_rate=0.005,
        schedule="linear",
        max_gradient_norm=0.05,
        weight_decay=0.1,
        validate_every=max(steps // 10, 1),
    )


def _beyond(params: Params, condition: Condition) -> Study:
    """Free of the paper's protocol, it aims only at a high score. No curve is of the test set."""
    whole = divide(params, condition.split)
    metrics = [*whole.metrics, whole.metric("match_sorted")]
    data = whole.replacing(
        splits={name: whole.splits[name] for name in ("held_out", "dev", "test")},
        curves={name: whole.curves[name] for name in ("held_out", "dev")},
        metrics=metrics,
        curve_metrics=metrics,
    )
    if condition.augmentation == "triples":
        targets, change, recipe = {}, arms.triples(), _triples_recipe(params.beyond_triples_steps)
    else:
        targets = {"grouped": params.beyond_grouped, "fresh_orders": params.beyond_fresh_orders}
        change, recipe = arms.beyond(**targets), params.beyond_recipe
    arm = Arm(condition.name, change, levels=condition.levels)
    own = params.study("cfq", recipe=recipe, engine="torch")
    return Study("cfq", data, [arm], group=condition.name, settings=targets, **own)


def _tenfold(params: Params, condition: Condition) -> Study:
    data, group = tenfold.data(params, condition.split), condition._replace(factor=0).name
    own = params.study("cfq", recipe=tenfold.recipe(params))
    return Study("cfq", data, [_arm(condition)], group=group, **own)


def studies(params: Params, names: Sequence[str]) -> Iterator[Study]:
    """Of these conditions: one for each split and size."""
    every, alike = conditions(params), dict[tuple[str, int], list[Arm]]()
    for condition in map(every.__getitem__, names):
        if condition.augmentation in ("beyond", "triples"):
            yield _beyond(params, condition)
        elif condition.augmentation == "tenfold":
            yield _tenfold(params, condition)
        else:
            alike.setdefault((condition.split, condition.size), []).append(_arm(condition))
    for (split, size), own in alike.items():
        group = Condition(split, params.cfq_augmentation, 0, size).name
        yield Study("cfq", divide(params, split, size), own, group=group, **params.study("cfq"))
