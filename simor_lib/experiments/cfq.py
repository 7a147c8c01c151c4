"""The CFQ experiment: the same questions and steps, with 1, 10 or 100 targets for each."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from simor_lib.augment.queries import VARIABLE_NAMES, RewrittenPairs, original_share, ways_to_write
from simor_lib.data.cfq import QueryData, load_cfq, overlap
from simor_lib.data.generated_queries import generate_queries
from simor_lib.data.pairs import Pair, Split, sample
from simor_lib.errors import InputError
from simor_lib.params import Params
from simor_lib.runs import Run
from simor_lib.scoring.queries import score_queries
from simor_lib.sparql import parse_query
from simor_lib.storage import digest
from simor_lib.study import QueryShapes
from simor_lib.training import Training


def conditions(params: Params) -> dict[str, tuple[str, int]]:
    """Each condition's split and factor, by its name."""
    return {
        f"{split}/{params.cfq_augmentation}/x{factor}": (split, factor)
        for split in params.cfq_splits
        for factor in params.cfq_factors
    }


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


@dataclass(frozen=True)
class Parts:
    """A split as the runs use it."""

    label: str
    train: list[Pair]
    tests: dict[str, list[Pair]]  # held_out, dev and test


def divide(params: Params, split: str) -> Parts:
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
    dev, test = (sample(part, params.cfq_test_size, seed) for part in (data.dev, data.test))
    return Parts(data.label, train, {"held_out": held_out, "dev": dev, "test": test})


def plan(params: Params, wanted: list[tuple[str, int]]) -> Iterator[Run]:
    """The runs for these conditions and seeds."""
    levels = conditions(params)
    for split in params.cfq_splits:
        own = [(name, levels[name][1], seed) for name, seed in wanted if levels[name][0] == split]
        if own:
            yield from _plan_split(params, split, own)


def _plan_split(params: Params, split: str, wanted: list[tuple[str, int, int]]) -> Iterator[Run]:
    parts, rewriting = divide(params, split), params.cfq_augmentation
    tests = {name: Split.of(pairs) for name, pairs in parts.tests.items()}
    monitors = {
        name: Split.of(sample(pairs, params.cfq_curve_size, params.data_seed))
        for name, pairs in parts.tests.items()
    }
    train_digest, ways = digest(parts.train), ways_to_write(parts.train, rewriting)
    overlaps = {
        f"test_{side}_in_train": share
        for side, share in overlap(parts.train, parts.tests["test"]).items()
    }
    # Renaming may use a name that no training query has.
    vocabulary_pairs = [*parts.train, Pair("", " ".join(VARIABLE_NAMES))]
    for condition, factor, seed in wanted:
        pairs = RewrittenPairs(parts.train, rewriting, factor, seed)
        yield Run(
            experiment="cfq",
            condition=condition,
            data=parts.label,
            group=f"{split}/{rewriting}",
            levels={"split": split, "augmentation": rewriting, "factor": factor},
            data_digest=train_digest,
            settings={"data_seed": params.data_seed, "curve_size": params.cfq_curve_size},
            facts={
                "questions": len(parts.train),
                "pairs": len(pairs),
                "original_share": original_share(ways, factor),
                **overlaps,
            },
            training=Training(
                name=f"cfq/{condition}",
                runs_dir=params.runs_dir,
                engine=params.engine,
                recipe=params.recipe("cfq"),
                prefix="cfq",
                seed=seed,
                pairs=pairs,
                pairs_digest=digest([train_digest, rewriting, factor]),
                vocabulary_pairs=vocabulary_pairs,
                monitors=monitors,
                scorer=score_queries,
                keep_best=None,
            ),
            tests=tests,
            scorer=score_queries,
            beam=params.cfq_beam,
        )
