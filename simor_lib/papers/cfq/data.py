"""A CFQ split as the runs use it, and the shapes of its queries."""

from collections import Counter
from functools import lru_cache

from simor_lib.base.errors import InputError
from simor_lib.base.pairs import Pair, Split, sample
from simor_lib.data.cfq import QueryData, load_cfq, overlap
from simor_lib.data.dataset import Data
from simor_lib.data.generated_queries import generate_queries
from simor_lib.metrics.built_in import MATCHES
from simor_lib.parameters.params import Params
from simor_lib.study.folder import QueryShapes
from simor_lib.targets.cfq import parse_query
from simor_lib.targets.draws import VARIABLE_NAMES
from simor_lib.targets.sparql import SPARQL


@lru_cache(2)
def load_data(params: Params, split: str) -> QueryData:
    return generate_queries() if split == "generated" else load_cfq(split, params.data_folder)


def count_shapes(data: QueryData) -> QueryShapes:
    """Figure 2's histograms. `pooled` repeats pairs, and each counts once."""
    shapes = {name: Counter[int]() for name in ("occurrences", "variables", "clauses")}
    pairs = {*data.train, *data.dev, *data.test}
    for target, repeats in Counter(pair.target for pair in pairs).items():
        query = parse_query(target)
        occurrences = query.occurrences()
        shapes["occurrences"][len(occurrences)] += repeats
        shapes["variables"][len(set(occurrences))] += repeats
        shapes["clauses"][len(query.clauses)] += repeats
    return QueryShapes(data.label, shapes)


@lru_cache(4)
def divide(params: Params, split: str) -> Data:
    """Hold questions out of train, with every copy of them, and cut each part to its size."""
    data, seed = load_data(params, split), params.data_seed
    questions = list({pair.source: pair for pair in data.train}.values())
    if params.cfq_held_out_size >= len(questions):
        raise InputError(
            f"cfq_held_out_size ({params.cfq_held_out_size}) leaves nothing to train on: "
            f"{data.label} has {len(questions)} training questions"
        )
    held_out = sample(questions, params.cfq_held_out_size, seed)
    taken = {pair.source for pair in held_out}
    train = sample([p for p in data.train if p.source not in taken], params.cfq_train_size, seed)
    seen = {"seen": sample(train, params.cfq_seen_size, seed)} if params.cfq_seen_size else {}
    dev, test = (sample(part, params.cfq_test_size, seed) for part in (data.dev, data.test))
    tests = seen | {"held_out": held_out, "dev": dev, "test": test}
    shares = overlap(train, test)
    return Data.from_splits(
        data.label,
        train,
        {name: Split.of(pairs) for name, pairs in tests.items()},
        MATCHES,
        curves={n: Split.of(sample(own, params.cfq_curve_size, seed)) for n, own in tests.items()},
        # Renaming may use a name that no training query has.
        vocabulary=[*train, Pair("", " ".join(VARIABLE_NAMES))],
        kind=SPARQL,
        forms=SPARQL,
        by_rule=True,
        prefix="cfq_",
        settings={"data_seed": seed, "curve_size": params.cfq_curve_size},
        facts={"questions": len(train)} | {f"test_{s}_in_train": n for s, n in shares.items()},
    )


def cfq_data(params: Params) -> Data:
    """The first of `cfq_splits`, as the runs use it."""
    return divide(params, params.cfq_splits[0])
