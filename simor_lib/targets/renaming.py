"""Targets whose variables can have any names. To match two is to test graphs for isomorphism."""

import math
import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from typing import Annotated, NamedTuple

from pydantic import AfterValidator

from simor_lib.base.errors import InputError
from simor_lib.base.pairs import Pair
from simor_lib.targets.forms import Meaning, Text, Use, Ways, known_meaning
from simor_lib.targets.layouts import require_within
from simor_lib.targets.sparql import MOST_VARIABLES, VARIABLE

# The whole, or a member of one of its sets: its tokens with gaps, and the variables that fill them.
Atom = tuple[tuple[str, ...], tuple[str, ...]]


class Graph(NamedTuple):
    atoms: set[Atom]
    colours: dict[str, int]  # a variable can be renamed only to one of its colour

    def marking(self, name: str) -> "Graph":
        return Graph(self.atoms, self.colours | {name: -1})


def _graph(meaning: Meaning, variables: Collection[str]) -> Graph:
    """Each set gets a variable of its own, which its members name first."""
    atoms, sets = set[Atom](), count()

    def flattened(said: Meaning, names: list[str]) -> Iterator[str]:
        for item in said:
            if isinstance(item, tuple):
                yield from ("\0(", *flattened(item, names), "\0)")
            elif isinstance(item, frozenset):
                names.append(name := f"\0{next(sets)}")
                for member in item:
                    add(member, [name])
                yield "\0set"
            elif item in variables:
                names.append(item)
                yield "\0"
            else:
                yield item

    def add(said: Meaning, names: list[str]) -> None:
        atoms.add((("\0member",) * len(names) + tuple(flattened(said, names)), tuple(names)))

    add(meaning, [])
    return Graph(atoms, {name: 0 for _, names in atoms for name in names})


def _refine(*graphs: Graph) -> tuple[Graph, ...]:
    """Recolour the variables by their surroundings until no colour splits further."""
    while True:
        palette: dict[object, int] = {}
        refined = []
        for atoms, colour in graphs:
            uses: dict[str, list[tuple[object, ...]]] = {name: [] for name in colour}
            for text, names in atoms:
                around = (text, tuple(colour[name] for name in names))
                for place, name in enumerate(names):
                    uses[name].append((place, around))
            looks = {name: (colour[name], *sorted(uses[name])) for name in colour}
            numbers = {name: palette.setdefault(look, len(palette)) for name, look in looks.items()}
            refined.append(Graph(atoms, numbers))
        if len(palette) == len({number for graph in graphs for number in graph.colours.values()}):
            return tuple(refined)
        graphs = tuple(refined)


def _pieces(graph: Graph) -> list[Graph]:
    """Give the parts that are joined only through variables that have a colour to themselves."""
    sizes = Counter(graph.colours.values())
    groups: list[tuple[set[str], set[Atom]]] = []
    for atom in graph.atoms:
        tied, atoms = {name for name in atom[1] if sizes[graph.colours[name]] > 1}, {atom}
        for group in [group for group in groups if group[0] & tied]:
            groups.remove(group)
            tied, atoms = tied | group[0], atoms | group[1]
        if tied:
            groups.append((tied, atoms))
    return [
        Graph(atoms, {name: graph.colours[name] for _, names in atoms for name in names})
        for _, atoms in groups
    ]


def _coloured(graph: Graph) -> Counter[object]:
    return Counter((text, *map(graph.colours.get, names)) for text, names in graph.atoms)


def _isomorphic(ours: Graph, theirs: Graph) -> bool:
    """Variables that refinement cannot tell apart are tried in turn.

    Two cuts keep that fast on symmetric queries. Separate pieces are matched one by one, and a
    variable is not tried if a symmetry maps it onto one that has failed.
    """
    ours, theirs = _refine(ours, theirs)
    sizes = Counter(ours.colours.values())
    if sizes != Counter(theirs.colours.values()) or _coloured(ours) != _coloured(theirs):
        return False
    pieces, others = _pieces(ours), _pieces(theirs)
    if len(pieces) != len(others):
        return False
    if len(pieces) != 1:
        for piece in pieces:
            partner = next((other for other in others if _isomorphic(piece, other)), None)
            if partner is None:
                return False
            others.remove(partner)
        return True
    tied = next(name for name, colour in ours.colours.items() if sizes[colour] > 1)
    failed: list[Graph] = []
    for name, colour in theirs.colours.items():
        candidate = theirs.marking(name)
        if colour == ours.colours[tied] and not any(_isomorphic(f, candidate) for f in failed):
            if _isomorphic(ours.marking(tied), candidate):
                return True
            failed.append(candidate)
    return False


def _pattern(text: str) -> str:
    try:
        re.compile(text)
    except re.error as error:
        raise ValueError(f"not a regular expression ({error})") from None
    return text


Pattern = Annotated[str, AfterValidator(_pattern)]  # of a variable


def _nth_naming(variables: Sequence[str], offered: Sequence[str], rank: int) -> dict[str, str]:
    """Give the variables distinct names in one of the ways. Way 0 takes the first on offer."""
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
class Renamed(Text):
    """A target's forms are its one-to-one namings. A variable that the source names too is kept."""

    kind: Text
    pattern: str = VARIABLE
    names: tuple[str, ...] = ()  # on offer, after the target's own
    most: int | None = None  # on offer in all, unless the target has more

    def reads(self, text: str) -> bool:
        return self.kind.reads(text)

    def canonical(self, text: str) -> str:
        return self.kind.canonical(text)

    def _in_source(self, source: str) -> set[str]:
        return {found[0] for found in re.finditer(self.pattern, source)}

    def uses(self, source: str, text: str) -> list[Use]:
        if not self.reads(text):
            return []
        kept = self._in_source(source)
        uses = [use for use in self.kind.find_variables(text, self.pattern) if use.name not in kept]
        require_within(MOST_VARIABLES, len(_names(uses)), "variables", text)
        return uses

    def ways(self, pair: Pair) -> Ways:
        uses = self.uses(*pair)
        variables = _names(uses)
        taken = {*variables, *self._in_source(pair.source)}
        offered = [*variables, *(name for name in self.names if name not in taken)]
        offered = offered[: self.most and max(len(variables), self.most)]

        def nth(rank: int) -> str:
            names = _nth_naming(variables, offered, rank)
            return _renamed(pair.target, uses, names) if rank else pair.target

        return Ways(math.perm(len(offered), len(variables)), nth)

    def in_turn(self, pair: Pair) -> str:
        """Give out the names on offer in the order in which the variables appear."""
        uses = self.uses(*pair)
        variables = _names(uses)
        offered = {*variables, *self.names} - self._in_source(pair.source)
        ranks = {name: rank for rank, name in enumerate(self.names)}
        in_order = sorted(offered, key=lambda name: (ranks.get(name, len(ranks)), name))
        return _renamed(pair.target, uses, dict(zip(variables, in_order, strict=False)))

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
            graphs = _graph(given, ours), _graph(wanted, theirs)
            if _coloured(graphs[0]) == _coloured(graphs[1]) and _isomorphic(*graphs):
                return True
            # A name that is several tokens, such as `x _ 1`, is only found in the text.
            in_turn = _renamed(output, uses, dict(zip(ours, theirs, strict=True)))
            return self.kind.same(source, in_turn, target)
        return False
