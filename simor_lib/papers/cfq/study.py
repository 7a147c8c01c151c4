"""The CFQ experiment: the same questions and steps, with one target for each or with many."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from simor_lib.models.recipe import Recipe
from simor_lib.papers.cfq import tenfold
from simor_lib.papers.cfq.data import divide
from simor_lib.parameters.params import Params
from simor_lib.study import augment
from simor_lib.study.arms import Arm, Augmentation
from simor_lib.study.augment import orders, renamings
from simor_lib.study.study import Study

BY_FACTOR: dict[str, Callable[[int], Augmentation]] = {
    "order": orders,
    "renaming": renamings,
    "arbitrary": lambda _: augment.arbitrary_order(),
    "tenfold": orders,
}


class Condition(NamedTuple):
    split: str
    augmentation: str  # `order` or `renaming`; a control; `tenfold`, `beyond`, or `triples`
    factor: int = 0  # none, where each use of a pair is a new draw

    @property
    def name(self) -> str:
        return f"{self.split}/{self.augmentation}" + f"/x{self.factor}" * bool(self.factor)


def _every(params: Params) -> Iterator[Condition]:
    """Controls are about clause orders, so a study of renamings has none."""
    for split in params.cfq_splits:
        yield from (Condition(split, params.cfq_augmentation, k) for k in params.cfq_factors)
        if params.cfq_augmentation == "order":
            for control in params.cfq_controls:
                yield Condition(split, control, int(control == "arbitrary"))
        if params.cfq_tenfold_steps:
            yield from (Condition(split, "tenfold", k) for k in tenfold.FACTORS)
        if params.beyond_steps:
            yield Condition(split, "beyond")
        if params.beyond_triples_steps:
            yield Condition(split, "triples")


def conditions(params: Params) -> dict[str, Condition]:
    return {condition.name: condition for condition in _every(params)}


def _arm(condition: Condition) -> Arm:
    _, kind, factor = condition
    change = BY_FACTOR[kind](factor) if factor else augment.fresh(kind)
    return Arm(condition.name, change, levels=condition._asdict())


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
        targets, change, recipe = (
            {},
            augment.triples(),
            _triples_recipe(params.beyond_triples_steps),
        )
    else:
        targets = {"grouped": params.beyond_grouped, "fresh_orders": params.beyond_fresh_orders}
        change, recipe = augment.beyond(**targets), params.beyond_recipe
    arm = Arm(condition.name, change, levels=condition._asdict())
    own = params.study("cfq", recipe=recipe, engine="torch")
    return Study("cfq", data, [arm], group=condition.name, settings=targets, **own)


def _tenfold(params: Params, condition: Condition) -> Study:
    data, group = tenfold.data(params, condition.split), condition._replace(factor=0).name
    own = params.study("cfq", recipe=tenfold.recipe(params))
    return Study("cfq", data, [_arm(condition)], group=group, **own)


def studies(params: Params, names: Sequence[str]) -> Iterator[Study]:
    """Of these conditions: one for each split."""
    every, alike = conditions(params), dict[str, list[Arm]]()
    for condition in map(every.__getitem__, names):
        if condition.augmentation in ("beyond", "triples"):
            yield _beyond(params, condition)
        elif condition.augmentation == "tenfold":
            yield _tenfold(params, condition)
        else:
            alike.setdefault(condition.split, []).append(_arm(condition))
    for split, own in alike.items():
        group = Condition(split, params.cfq_augmentation).name
        yield Study("cfq", divide(params, split), own, group=group, **params.study("cfq"))
