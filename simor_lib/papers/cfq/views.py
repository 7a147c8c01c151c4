"""Views of the questions, their queries, and the other ways to write those."""

from collections import Counter
from collections.abc import Mapping
from itertools import accumulate

import pandas as pd
from matplotlib.figure import Figure

from simor_lib.base.pairs import sample
from simor_lib.data.cfq import overlap
from simor_lib.data.dataset import Data
from simor_lib.metrics.queries import MATCH_LEVELS, queries_match
from simor_lib.papers.cfq.data import count_shapes, divide, load_data
from simor_lib.papers.cfq.figure3 import AUGMENTATIONS
from simor_lib.parameters.params import Params
from simor_lib.show.colours import COLOURS
from simor_lib.show.style import panels
from simor_lib.show.texts import Texts
from simor_lib.study import augment
from simor_lib.study.augment import original_share
from simor_lib.targets.draws import REWRITINGS


def examples(data: Data, count: int = 4) -> Texts:
    return Texts(pd.DataFrame(sample(data.train, count, seed=0), columns=["question", "query"]))


def record_shapes(params: Params) -> None:
    """Count the first split's queries, for Figure 2."""
    count_shapes(load_data(params, params.cfq_splits[0])).write(params.figures_dir)


def splits(params: Params) -> pd.DataFrame:
    """Each part's size, as published and as used, and its overlap with what is trained on."""
    rows = {}
    for split in params.cfq_splits:
        data, parts = load_data(params, split), divide(params, split)
        whole = {"train": len(data.train), "dev": len(data.dev), "test": len(data.test)}
        for name, pairs in {
            "train": parts.train,
            **{n: s.pairs for n, s in parts.splits.items()},
        }.items():
            shares = overlap(parts.train, pairs)
            rows[data.label, name] = (whole.get(name, ""), len(pairs), *shares.values())
    columns = ["pairs in the split", "pairs used", "% questions in train", "% queries in train"]
    return pd.DataFrame(rows.values(), pd.MultiIndex.from_tuples(rows), columns).round(1)


def matches(predictions: Mapping[str, str], gold: str) -> pd.DataFrame:
    """Whether each prediction is right, at each level."""
    return pd.DataFrame(
        [
            [queries_match(one, gold, level) for level in MATCH_LEVELS]
            for one in predictions.values()
        ],
        index=list(predictions),
        columns=[f"up_to={level!r}" for level in MATCH_LEVELS],
    )


def _ways(data: Data, params: Params) -> Counter[int]:
    return augment.ways(data, REWRITINGS[params.cfq_augmentation])


def plot_ways(data: Data, params: Params) -> Figure:
    ways, what = _ways(data, params), AUGMENTATIONS[params.cfq_augmentation]
    figure, ((ax,),) = panels(f"Training queries of {data.name}", 1, 1, (6.5, 3))
    counts = sorted(ways)
    with_fewer = accumulate([0, *(ways[count] for count in counts[:-1])])
    shares = [100 - 100 * fewer / ways.total() for fewer in with_fewer]
    ax.step([1.0, *map(float, counts)], [100, *shares], where="pre", color=COLOURS[0])
    for factor in params.cfq_factors:
        ax.axvline(factor, color="0.6", linestyle=":")
        ax.annotate(f" ×{factor}", (factor, 3), color="0.3")
    ax.set(xscale="log", xlim=(0.8, 100 * max(params.cfq_factors)), ylim=(0, 103))
    ax.set(xlabel="k", ylabel=f"% with k {what} or more")
    enough = (
        f"{100 * sum(n for own, n in ways.items() if own >= k) / ways.total():.0f}% have {k}"
        for k in params.cfq_factors
    )
    figure.alt += f", by their number of {what}: {', '.join(enough)} or more."
    return figure


def factors(data: Data, params: Params) -> pd.DataFrame:
    ways = _ways(data, params)
    rows = {
        f"×{factor}": (
            factor * ways.total(),
            100 * sum(pairs for count, pairs in ways.items() if count < factor) / ways.total(),
            100 * original_share(ways, factor),
        )
        for factor in params.cfq_factors
    }
    columns = ["training pairs", "% of queries that run out", "% of targets as first written"]
    return pd.DataFrame(rows.values(), list(rows), columns).round(1)
