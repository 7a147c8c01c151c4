"""Usage: python -m benchmarks.making_batches DATA_DIR. One process makes `paper`'s CFQ batches."""

import sys
import time
from itertools import chain, islice

from simor_lib import orders
from simor_lib.datasets import cfq
from simor_lib.engines.batches import Batches, Pools, vocabulary_for
from simor_lib.parameters.params import Params, load_params

BATCHES = 500


def main(data_dir: str) -> None:
    params = load_params({"profile": "paper", "data_dir": data_dir}, Params)
    data, recipe = cfq.load(params, params.cfq_splits[0]), params.recipe("cfq")
    vocabulary = vocabulary_for("cfq", chain.from_iterable(data.vocabulary), recipe)
    print(f"| Factor | The first {BATCHES} batches, ms each | The next {BATCHES} |\n|--:|--:|--:|")
    for factor in params.cfq_factors:
        pairs = orders(factor).make(data, recipe, 1).pairs
        stream, cells = iter(Batches(Pools(pairs, vocabulary, recipe, 1))), []
        for _ in range(2):
            started = time.perf_counter()
            made = sum(len(batch.target) for batch in islice(stream, BATCHES)) / recipe.batch_size
            cells.append(f"{1000 * (time.perf_counter() - started) / made:.1f}")
        print(f"| {factor} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
