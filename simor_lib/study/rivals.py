"""Cheaper rivals of many targets: one well-chosen target for each source, or more dropout."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Literal, get_args

from simor_lib.data.dataset import Data
from simor_lib.models.recipe import Recipe
from simor_lib.study.arms import Arm, Augmentation
from simor_lib.study.augment import Lister, first_target, many_targets, one_target, target_pool
from simor_lib.study.comparison import EXTRA, PLAIN

RivalName = Literal["canonical", "random", "aligned", "dropout"]
RIVALS: tuple[RivalName, ...] = get_args(RivalName)
MORE_DROPOUT = 0.2
TRIED = 2000  # pairs, to see whether a rival changes any


def one_and_many(data: Data, most: int = 10, listed: Lister | None = None) -> list[Arm]:
    """Give the two arms of the usual question."""
    is_of_rows = not (data.by_rule or listed) and data.others is None
    one = first_target() if is_of_rows else None
    return [Arm(PLAIN, one), Arm(EXTRA, many_targets(most, listed))]


def rival(name: RivalName, arms: Sequence[Arm], recipe: Recipe) -> Arm:
    """Change one thing in the first arm. Its targets are those that the other arms draw from."""
    baseline = arms[0]
    if name != "dropout":
        return Arm(name, one_target(name, _lister(arms)), **baseline.recipe)
    usual = baseline.recipe.get("dropout", recipe.dropout)
    fields = baseline.recipe | {"dropout": round(min(usual + MORE_DROPOUT, (1 + usual) / 2), 6)}
    return Arm(name, baseline.targets, pairs=baseline.pairs, **fields)


def _lister(arms: Sequence[Arm]) -> Lister | None:
    listers = (arm.targets.listed for arm in arms if isinstance(arm.targets, Augmentation))
    return next(filter(None, listers), None)


@lru_cache(8)
def _applies(name: RivalName, data: Data, listed: Lister | None) -> bool:
    """Tell whether the kind of target allows a rival, and it is not simply the target as given."""
    if name == "dropout":
        return True
    pool = target_pool(data, listed)
    if name == "aligned" and not pool.forms.has_parts:
        return False
    chosen, size = one_target(name, listed).make(data, Recipe(), 0).pairs, len(pool.train)
    return any(chosen[i] != pool.train[i] for i in range(0, size, size // TRIED + 1))


def rivals_of(
    asked: Sequence[RivalName | Arm], arms: Sequence[Arm], data: Data, recipe: Recipe
) -> list[Arm]:
    """A built-in one is left out if it does not apply, or if an arm has its name."""
    given = [one for one in asked if isinstance(one, Arm)]
    taken = {arm.name.casefold() for arm in (*arms, *given)}
    names = (one for one in dict.fromkeys(asked) if not isinstance(one, Arm) and one not in taken)
    return [rival(n, arms, recipe) for n in names if _applies(n, data, _lister(arms))] + given
