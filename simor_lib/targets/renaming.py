"""Targets whose variables can have any names."""

import math
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from simor_lib.base.errors import InputError
from simor_lib.base.pairs import Pair
from simor_lib.targets.forms import Use, Ways, Widened, known_meaning
from simor_lib.targets.isomorphism import same_but_for_names
from simor_lib.targets.layouts import require_within
from simor_lib.targets.sparql import MOST_VARIABLES, VARIABLE


def _nth_naming(variables: Sequence[str], offered: Sequence[str], rank: int) -> dict[str, str]:
    """One of the ways to give the variables distinct names. Way 0 takes the first on offer."""
    left, names = list(offered), {}
    for variable in variables:
        rank, choice = divmod(rank, len(left))
        names[variable] = left.pop(choice)
    return names


def _renamed(text: str, uses: Sequence[Use], names: Mapping[str, str]) -> str:
    pieces, place = [], 0
    for use in uses:
        pieces += [text[place : use.start], names[use.name]]
        place = use.end
    return "".join([*pieces, text[place:]])


def _names(uses: Sequence[Use]) -> list[str]:
    return list(dict.fromkeys(use.name for use in uses))


@dataclass(frozen=True)
class Renamed(Widened):
    """The one-to-one namings of a target of some kind. One that the source names too is kept."""

    pattern: str = VARIABLE
    names: tuple[str, ...] = ()  # on offer, after the target's own
    most: int | None = None  # on offer in all, unless the target has more

    def _in_source(self, source: str) -> set[str]:
        return {found[0] for found in re.finditer(self.pattern, source)}

    def uses(self, source: str, text: str) -> list[Use]:
        if not self.reads(text):
            return []
        kept = self._in_source(source)
        uses = [use for use in self.kind.uses(text, self.pattern) if use.name not in kept]
        require_within(MOST_VARIABLES, len(_names(uses)), "variables", text)
        return uses

    def ways(self, pair: Pair) -> Ways:
        uses = self.uses(*pair)
        own = _names(uses)
        taken = {*own, *self._in_source(pair.source)}
        offered = [*own, *(name for name in self.names if name not in taken)]
        offered = offered[: self.most and max(len(own), self.most)]

        def nth(rank: int) -> str:
            names = _nth_naming(own, offered, rank)
            return _renamed(pair.target, uses, names) if rank else pair.target

        return Ways(math.perm(len(offered), len(own)), nth)

    def in_turn(self, pair: Pair) -> str:
        """With the names on offer given out in the order in which the variables appear."""
        uses = self.uses(*pair)
        own = _names(uses)
        offered = {*own, *self.names} - self._in_source(pair.source)
        ranks = {name: rank for rank, name in enumerate(self.names)}
        in_order = sorted(offered, key=lambda name: (ranks.get(name, len(ranks)), name))
        return _renamed(pair.target, uses, dict(zip(own, in_order, strict=False)))

    def same(self, source: str, output: str, target: str) -> bool:
        if self.kind.same(source, output, target):
            return True
        given, wanted = (known_meaning(self.kind, text) for text in (output, target))
        if not given or not wanted or not self.kind.admits(output, target):
            return False
        with suppress(InputError):  # an output past the limits, which no target is
            uses = self.uses(source, output)
            ours, theirs = _names(uses), _names(self.uses(source, target))
            if not ours or len(ours) != len(theirs):
                return False
            if same_but_for_names(given, ours, wanted, theirs):
                return True
            # A name that is several tokens, such as `x _ 1`, is only found in the text.
            in_turn = _renamed(output, uses, dict(zip(ours, theirs, strict=True)))
            return self.kind.same(source, in_turn, target)
        return False
