"""Questions and queries shaped like CFQ's, from a small grammar.

As in CFQ's MCD splits, dev and test combine known words in new ways: each of their questions gives
some verb a kind of object that it never has in training.
"""

import random
from itertools import count

from simor_lib.base.pairs import Pair
from simor_lib.datasets.cfq_files import QueryData
from simor_lib.targets.cfq import Query

VERBS = ("teach", "visit", "hire", "follow", "paint", "thank")
TRADES = ("baker", "pilot", "judge", "nurse")
RELATIVES = ("cousin", "neighbour", "rival")
OBJECTS = ("entity", "two entities", "trade", "relative")
UNSEEN = {("teach", "two entities"), ("hire", "trade"), ("paint", "relative")}
SIZES = {"train": 4000, "dev": 400, "test": 400}


def _question(rng: random.Random) -> tuple[Pair, bool]:
    """A pair, and whether it holds a combination that training must not see."""
    entities = (f"M{i}" for i in count())
    variables = (f"?x{i}" for i in count())
    if rng.random() < 0.5:
        subject = next(entities)
        opening, head, clauses = f"Did {subject}", "SELECT count(*) WHERE", []
    else:
        subject = next(variables)
        opening, head = "Who did", f"SELECT DISTINCT {subject} WHERE"
        clauses = [f"{subject} a ns:person"]
    phrases, unseen = [], False
    for verb in rng.sample(VERBS, rng.choice((1, 2, 2, 3))):
        kind = rng.choice(OBJECTS)
        unseen |= (verb, kind) in UNSEEN
        if kind == "trade":
            objects, trade = [next(variables)], rng.choice(TRADES)
            words = f"a {trade}"
            clauses.append(f"{objects[0]} a ns:{trade}")
        elif kind == "relative":
            objects, relative, owner = [next(variables)], rng.choice(RELATIVES), next(entities)
            words = f"{owner} 's {relative}"
            clauses.append(f"{objects[0]} ns:{relative}_of {owner}")
        else:
            objects = [next(entities) for _ in range(1 if kind == "entity" else 2)]
            words = " and ".join(objects)
        phrases.append(f"{verb} {words}")
        clauses += [f"{subject} ns:{verb} {one}" for one in objects]
    query = Query(head, tuple(sorted(clauses)))
    return Pair(f"{opening} {' , '.join(phrases)}", str(query)), unseen


def generate_queries() -> QueryData:
    rng = random.Random(0)
    seen: dict[Pair, None] = {}
    new: dict[Pair, None] = {}
    while len(seen) < SIZES["train"] or len(new) < SIZES["dev"] + SIZES["test"]:
        pair, unseen = _question(rng)
        (new if unseen else seen)[pair] = None
    train, later = list(seen)[: SIZES["train"]], list(new)[: SIZES["dev"] + SIZES["test"]]
    return QueryData("generated questions", train, later[::2], later[1::2])
