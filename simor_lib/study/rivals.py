"""Cheaper rivals of many targets: one well-chosen target for each source, or more dropout."""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Literal, get_args

from simor_lib.base.errors import InputError
from simor_lib.base.pairs import Pair, spread
from simor_lib.base.storage import digest
from simor_lib.data.dataset import Data
from simor_lib.models.recipe import Recipe
from simor_lib.study.arms import Arm, Change, Made
from simor_lib.study.changes import Lister, Material, first_target, many_targets, material
from simor_lib.study.comparison import EXTRA, PLAIN
from simor_lib.study.fitting import about
from simor_lib.targets.alignment import Alignment
from simor_lib.targets.forms import Forms, Text
from simor_lib.targets.renaming import Renamed

RivalName = Literal["canonical", "random", "aligned", "dropout"]
RIVALS: tuple[RivalName, ...] = get_args(RivalName)
MORE_DROPOUT = 0.2
TRIED = 2000  # pairs, to see whether a rival changes any

Chooser = Callable[[Pair], str]


@dataclass(frozen=True)
class ChosenPairs:
    """Each pair with one chosen target, made when it is asked for."""

    pairs: Sequence[Pair]
    choose: Chooser

    def __len__(self) -> int:
        return len(self.pairs)

    def __getitem__(self, index: int) -> Pair:
        return Pair(self.pairs[index].source, self.choose(self.pairs[index]))

    def changes_any(self) -> bool:
        return any(self.choose(pair) != pair.target for pair in spread(self.pairs, TRIED))


def _canonical(forms: Forms, pair: Pair) -> str:
    if isinstance(forms, Text):
        return forms.canonical(pair.target)
    if isinstance(forms, Renamed):
        return forms.in_turn(pair)
    size, nth = forms.ways(pair)
    return min(map(nth, range(size)))


def _random(forms: Forms, seed: int, pair: Pair) -> str:
    size, nth = forms.ways(pair)
    return nth(random.Random(f"{seed} {pair.source}\n{pair.target}").randrange(size))


@lru_cache(2)
def _alignment(data: Data) -> Alignment:
    return Alignment.learn(data.kind, data.train)


def _chooser(name: str, data: Data, own: Material, seed: int) -> Chooser:
    if name == "canonical":
        return partial(_canonical, own.forms)
    if name == "random":
        return partial(_random, own.forms, seed)
    if data.kind.name == "text":
        advice = f"set {data.prefix}forms to the kind of target"
        raise InputError(about(data, f"only a target with parts can be aligned: {advice}"))
    return _alignment(data)


@lru_cache(8)
def _method(name: str, data: Data, listed: Lister | None) -> str:
    return digest([name, *material(data, listed).identity])


def _one_target(name: str, listed: Lister | None = None) -> Change:
    def make(data: Data, _: Recipe, seed: int) -> Made:
        own, method = material(data, listed), _method(name, data, listed)
        pairs = ChosenPairs(own.train, _chooser(name, data, own, seed))
        facts = {"pairs": len(pairs)}
        return Made(pairs, digest([data.train_digest, method]), method, facts, own.new_texts)

    return Change(make, (name, listed))


def canonical_target() -> Change:
    """One target by a fixed rule: sorted parts, variables named in turn, or the first in a sort."""
    return _one_target("canonical")


def random_target() -> Change:
    """One of each pair's right targets, drawn by the seed and then kept."""
    return _one_target("random")


def aligned_target() -> Change:
    """The target with its parts in the order of the source's words that they go with."""
    return _one_target("aligned")


def one_and_many(data: Data, most: int = 10, listed: Lister | None = None) -> list[Arm]:
    """The two arms of the usual question."""
    is_of_rows = not (data.by_rule or listed) and data.others is None
    one = first_target() if is_of_rows else None
    return [Arm(PLAIN, one), Arm(EXTRA, many_targets(most, listed))]


def rival(name: RivalName, arms: Sequence[Arm], recipe: Recipe) -> Arm:
    """A change of the first arm, with the targets that the other arms draw from."""
    baseline = arms[0]
    if name != "dropout":
        return Arm(name, _one_target(name, _lister(arms)), **baseline.recipe)
    usual = baseline.recipe.get("dropout", recipe.dropout)
    own = baseline.recipe | {"dropout": round(min(usual + MORE_DROPOUT, (1 + usual) / 2), 6)}
    return Arm(name, baseline.targets, pairs=baseline.pairs, **own)


def _lister(arms: Sequence[Arm]) -> Lister | None:
    changes = (arm.targets for arm in arms if isinstance(arm.targets, Change))
    return next((change.listed for change in changes if change.listed), None)


@lru_cache(8)
def _applies(name: RivalName, data: Data, listed: Lister | None) -> bool:
    """Whether the kind of target allows it, and it is not simply the target as given."""
    if name == "dropout":
        return True
    own = material(data, listed)
    if name == "aligned" and (data.kind.name == "text" or not isinstance(own.forms, Text)):
        return False
    return ChosenPairs(own.train, _chooser(name, data, own, 0)).changes_any()


def rivals_of(
    asked: Sequence[RivalName | Arm], arms: Sequence[Arm], data: Data, recipe: Recipe
) -> list[Arm]:
    """A built-in one is left out if it does not apply, or if an arm has its name."""
    own = [one for one in asked if isinstance(one, Arm)]
    taken = {arm.name.casefold() for arm in (*arms, *own)}
    names = (one for one in dict.fromkeys(asked) if not isinstance(one, Arm) and one not in taken)
    return [rival(n, arms, recipe) for n in names if _applies(n, data, _lister(arms))] + own
