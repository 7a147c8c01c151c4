"""Whether a predicted query is the gold one: as text, up to clause order, or up to renaming."""

from collections import Counter
from typing import Literal, get_args

from simor_lib.data.pairs import Split
from simor_lib.errors import InputError
from simor_lib.scoring import Scores
from simor_lib.sparql import Query, parse_query, split_variables

MatchLevel = Literal["text", "order", "renaming"]
MATCH_LEVELS: tuple[MatchLevel, ...] = get_args(MatchLevel)

# A clause, or the head, as its text around the variables and the variables themselves.
Atom = tuple[tuple[str, ...], tuple[str, ...]]
Colours = dict[str, int]


def _atoms(query: Query) -> set[Atom]:
    parts = map(split_variables, [query.head + " {", *query.clauses])
    return {(tuple(part[::2]), tuple(part[1::2])) for part in parts}


def _refine(atoms: list[set[Atom]], colours: list[Colours]) -> list[Colours]:
    """Recolour both queries' variables by their surroundings until no colour splits further."""
    while True:
        palette: dict[object, int] = {}
        refined = []
        for side, colour in zip(atoms, colours, strict=True):
            uses: dict[str, list[tuple[object, ...]]] = {name: [] for name in colour}
            for text, names in side:
                for place, name in enumerate(names):
                    uses[name].append((text, place, tuple(colour[other] for other in names)))
            looks = {name: (colour[name], *sorted(uses[name])) for name in colour}
            refined.append({n: palette.setdefault(look, len(palette)) for n, look in looks.items()})
        if len(palette) == len({*colours[0].values(), *colours[1].values()}):
            return refined
        colours = refined


def _same_but_for_names(atoms: list[set[Atom]], colours: list[Colours]) -> bool:
    """Graph isomorphism: only variables that refinement cannot tell apart are tried in turn."""
    ours, theirs = _refine(atoms, colours)
    sizes = Counter(ours.values())
    if sizes != Counter(theirs.values()):
        return False
    by_colour = [sorted(colour, key=colour.__getitem__) for colour in (ours, theirs)]
    renaming = dict(zip(*by_colour, strict=True))
    if {(text, tuple(renaming[n] for n in names)) for text, names in atoms[0]} == atoms[1]:
        return True
    tied = next((name for name in ours if sizes[ours[name]] > 1), None)
    return tied is not None and any(
        _same_but_for_names(atoms, [ours | {tied: -1}, theirs | {other: -1}])
        for other in theirs
        if theirs[other] == ours[tied]
    )


def queries_match(prediction: str, gold: str, up_to: MatchLevel = "order") -> bool:
    """Whether a prediction is right.

    "text" wants the same tokens in the same order. "order" wants the same head and the same set
    of clauses. "renaming" also allows a one-to-one renaming of variables. A prediction that is
    not a query is wrong; a gold that is not a query raises `InputError`.
    """
    if up_to not in MATCH_LEVELS:
        raise InputError(f"up_to must be one of {', '.join(MATCH_LEVELS)}, not {up_to!r}")
    wanted = parse_query(gold)
    if not isinstance(prediction, str):
        return False
    try:
        given = parse_query(prediction)
    except InputError:
        return False
    if up_to == "text":
        return given == wanted and prediction.split() == gold.split()
    if given.head == wanted.head and set(given.clauses) == set(wanted.clauses):
        return True
    if up_to == "order" or len(set(given.clauses)) != len(set(wanted.clauses)):
        return False
    queries = (given, wanted)
    colours = [dict.fromkeys(query.variables(), 0) for query in queries]
    return _same_but_for_names([_atoms(query) for query in queries], colours)


def score_queries(predictions: list[str], split: Split) -> Scores:
    """The percentage of predictions that are right, at each level."""
    items = {
        f"match_{level}": [
            [int(any(queries_match(prediction, gold, level) for gold in golds))]
            for prediction, golds in zip(predictions, split.references, strict=True)
        ]
        for level in MATCH_LEVELS
    }
    values = {name: 100 * sum(hit for (hit,) in hits) / len(hits) for name, hits in items.items()}
    return Scores(values, items)
