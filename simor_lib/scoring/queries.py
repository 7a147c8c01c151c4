"""Whether a predicted query is the gold one: as text, up to clause order, or up to renaming."""

from typing import Literal, get_args

from simor_lib.data.pairs import Split
from simor_lib.errors import InputError
from simor_lib.scoring import Scores
from simor_lib.scoring.renaming import same_but_for_names
from simor_lib.sparql import Query, parse_query

MatchLevel = Literal["text", "order", "renaming"]
MATCH_LEVELS: tuple[MatchLevel, ...] = get_args(MatchLevel)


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
    return same_but_for_names(given, wanted)


def _with_clauses_sorted(text: str) -> str:
    """As CFQ writes its queries. What is not a query is left as it is."""
    try:
        head, clauses = parse_query(text)
    except InputError:
        return text
    return str(Query(head, tuple(sorted(clauses))))


def _hits(predictions: list[str], split: Split, level: MatchLevel) -> list[list[int]]:
    return [
        [int(any(one == gold or queries_match(one, gold, level) for gold in golds))]
        for one, golds in zip(predictions, split.references, strict=True)
    ]


def score_queries(predictions: list[str], split: Split, also_sorted: bool = False) -> Scores:
    """The percentage of predictions that are right, at each level.

    `match_sorted` is exact text, after the prediction's clauses are sorted.
    """
    items = {f"match_{level}": _hits(predictions, split, level) for level in MATCH_LEVELS}
    if also_sorted:
        items["match_sorted"] = _hits(list(map(_with_clauses_sorted, predictions)), split, "text")
    values = {name: 100 * sum(hit for (hit,) in hits) / len(hits) for name, hits in items.items()}
    return Scores(values, items)
