"""A CFQ split as the runs use it, and the shapes of its queries."""

from collections import Counter
from functools import lru_cache

import pandas as pd

from simor_lib.base.errors import InputError
from simor_lib.base.pairs import Pair, Split, sample
from simor_lib.data.dataset import Data
from simor_lib.datasets.cfq_files import QueryData, load_cfq
from simor_lib.datasets.generated_queries import generate_queries
from simor_lib.metrics.built_in import MATCHES
from simor_lib.parameters.params import Params
from simor_lib.study.augment import arbitrary_order, beyond, fresh, triples, ways_to_write
from simor_lib.study.folder import NoRuns, QueryShapes, read_shapes
from simor_lib.targets.cfq import parse_query
from simor_lib.targets.draws import REWRITINGS, VARIABLE_NAMES
from simor_lib.targets.sparql import SPARQL

__all__ = ["arbitrary_order", "beyond", "fresh", "triples"]  # what arms do to CFQ's queries alone


@lru_cache(2)
def official(params: Params, split: str) -> QueryData:
    """Read a split as it is published."""
    return generate_queries() if split == "generated" else load_cfq(split, params.data_folder)


def overlap(train: list[Pair], other: list[Pair]) -> dict[str, float]:
    """Give the percentages of `other` whose question, and whose query, is also in `train`."""
    questions, queries = {pair.source for pair in train}, {pair.target for pair in train}
    return {
        "questions": 100 * sum(pair.source in questions for pair in other) / len(other),
        "queries": 100 * sum(pair.target in queries for pair in other) / len(other),
    }


@lru_cache(4)
def load(params: Params, split: str) -> Data:
    """Hold questions out of train, with every copy of them, and cut each part to its size."""
    data, seed = official(params, split), params.data_seed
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
        curves={
            n: Split.of(sample(part, params.cfq_curve_size, seed)) for n, part in tests.items()
        },
        # Renaming may use a name that no training query has.
        vocabulary=[*train, Pair("", " ".join(VARIABLE_NAMES))],
        kind=SPARQL,
        forms=SPARQL,
        by_rule=True,
        prefix="cfq_",
        settings={"data_seed": seed, "curve_size": params.cfq_curve_size},
        facts={"questions": len(train)} | {f"test_{s}_in_train": n for s, n in shares.items()},
    )


def until_seen(params: Params, split: str, percent: float) -> Data:
    """Give data on which training stops once it gets this share of its own questions right.

    Runs then end at different steps, so no score on other questions would be comparable.
    """
    whole = load(params, split)
    seen = {"seen": Split.of(sample(whole.train, params.cfq_curve_size, params.data_seed))}
    return whole.replacing(splits=seen, curves=seen, stop_at=("seen", "match_order", percent))


def without_test_curve(params: Params, split: str) -> Data:
    """Give data for models that are tuned on dev. It adds the score `match_sorted`."""
    whole = load(params, split)
    metrics = [*whole.metrics, whole.metric("match_sorted")]
    return whole.replacing(
        splits={name: whole.splits[name] for name in ("held_out", "dev", "test")},
        curves={name: whole.curves[name] for name in ("held_out", "dev")},
        metrics=metrics,
        curve_metrics=metrics,
    )


def ways(data: Data, params: Params) -> "pd.Series[float]":
    """Count the orders, or the renamings, of each training query."""
    counts = ways_to_write(data.train, REWRITINGS[params.cfq_augmentation])
    return pd.Series(map(float, counts.elements()), name="ways")


def count_shapes(data: QueryData) -> QueryShapes:
    """Count variables and clauses, in each distinct pair of all three parts."""
    shapes = {name: Counter[int]() for name in ("occurrences", "variables", "clauses")}
    pairs = {*data.train, *data.dev, *data.test}
    for target, repeats in Counter(pair.target for pair in pairs).items():
        query = parse_query(target)
        occurrences = query.occurrences()
        shapes["occurrences"][len(occurrences)] += repeats
        shapes["variables"][len(set(occurrences))] += repeats
        shapes["clauses"][len(query.clauses)] += repeats
    return QueryShapes(data.label, shapes)


def stored_shapes(params: Params) -> pd.DataFrame:
    """Read the study's counts: how many `queries` of the `data` have each `size` of a `measure`."""
    shapes = read_shapes(params.figures_dir) or read_shapes(params.records_dir)
    if not shapes:
        raise NoRuns(f"{params.records_dir} holds no counts of queries")
    rows = [
        (shapes.data, measure, size, queries)
        for measure, counts in shapes.counts.items()
        for size, queries in (+counts).items()
    ]
    return pd.DataFrame(rows, columns=["data", "measure", "size", "queries"])
