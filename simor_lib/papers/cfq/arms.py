"""What the controls, and the runs beyond the paper, do to CFQ's queries."""

from dataclasses import replace

from simor_lib.base.pairs import Pair
from simor_lib.base.storage import digest
from simor_lib.data.dataset import Data
from simor_lib.models.recipe import Recipe
from simor_lib.study.arms import Change, Made
from simor_lib.study.changes import orders
from simor_lib.targets import grouping
from simor_lib.targets.fresh import (
    ENTITY_NAMES,
    FreshPairs,
    Rewrite,
    in_groups,
    new_entities,
    new_order,
    new_variables,
)
from simor_lib.targets.queries import VARIABLE_NAMES
from simor_lib.targets.triples import TriplePairs, as_query

FRESH = {"fresh": new_order, "variables": new_variables, "entities": new_entities}


def _most_pairs(recipe: Recipe) -> int:
    return recipe.steps * recipe.accumulate * recipe.batch_size


def arbitrary_order() -> Change:
    """One order for each question, drawn at random and not sorted."""

    def make(data: Data, recipe: Recipe, seed: int) -> Made:
        pairs = FreshPairs(data.train, (new_order,), 1, seed)
        own = digest([data.train_digest, "arbitrary", 1])
        return replace(orders(1).make(data, recipe, seed), pairs=pairs, digest=own, method=own)

    return Change(make)


def fresh(kind: str = "fresh") -> Change:
    """A new order at every use of a pair; or new names for its "variables" or its "entities"."""

    def make(data: Data, recipe: Recipe, seed: int) -> Made:
        pairs = FreshPairs.enough(data.train, (FRESH[kind],), _most_pairs(recipe), seed)
        names = Pair("", " ".join([*VARIABLE_NAMES, *ENTITY_NAMES]))
        vocabulary = [*data.train, names] if kind == "entities" else None
        own = digest([data.train_digest, kind, 0])
        return Made(pairs, own, own, {"pairs": len(pairs)}, vocabulary=vocabulary)

    return Change(make)


def beyond(grouped: bool, fresh_orders: bool) -> Change:
    """Clauses that share their parts are written once, and may come in a new order at every use."""

    def make(data: Data, recipe: Recipe, seed: int) -> Made:
        rewrites: tuple[Rewrite, ...] = (in_groups,) if grouped else ()
        pairs = FreshPairs(data.train, rewrites, 1, seed)
        if fresh_orders:
            pairs = FreshPairs.enough(data.train, (*rewrites, new_order), _most_pairs(recipe), seed)
        own = digest([data.train_digest, {"grouped": grouped, "fresh_orders": fresh_orders}])
        vocabulary = [*data.train, Pair("", grouping.GROUPING_TOKENS)]
        return Made(pairs, own, own, {"pairs": len(pairs)}, (), vocabulary, grouping.ungrouped)

    return Change(make)


def triples() -> Change:
    """A query is a set of triples, whose entities get new names at every use."""

    def make(data: Data, recipe: Recipe, seed: int) -> Made:
        renamed = fresh("entities").make(data, recipe, seed)
        own = digest([data.train_digest, "triples"])
        vocabulary = [*(renamed.vocabulary or ()), Pair("", grouping.UNEQUAL)]
        return Made(TriplePairs(renamed.pairs), own, own, renamed.facts, (), vocabulary, as_query)

    return Change(make)
