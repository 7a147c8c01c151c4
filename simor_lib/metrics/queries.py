"""Whether a predicted query is the gold one: as text, up to clause order, or up to renaming."""

from typing import Literal, get_args

from simor_lib.base.errors import InputError
from simor_lib.targets.draws import REWRITINGS, require_query
from simor_lib.targets.sparql import SPARQL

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
    require_query(gold)
    if not isinstance(prediction, str):
        return False
    if up_to == "text":
        return prediction.split() == gold.split() and SPARQL.same("", prediction, gold)
    return REWRITINGS[up_to].same("", prediction, gold)
