"""Usage: python -m benchmarks.power. Whether an answer's interval and its advice can be trusted."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from benchmarks.coverage import EFFECT, SPREADS, simulated
from simor_lib.metrics.estimates import Estimate
from simor_lib.metrics.intervals import resampled_items
from simor_lib.metrics.totals import Scale

COLUMNS = ("Coverage", "Power", "Stated effect", "Power for it", "Power with the advice")
ADVISED = 50  # studies whose advice is followed


def estimates(
    spreads: tuple[float, float], seeds: int, items: int, effect: float, draw: int = 0
) -> Iterator[Estimate]:
    rng = np.random.RandomState(draw)
    weights = np.vstack([np.ones(items), *resampled_items(items, 100)]).T / items
    while True:
        plain, treated = simulated(rng, spreads, seeds, items, effect)[0] @ weights
        yield Estimate.of([treated, -plain], items, Scale())


def _found(studies: Iterator[Estimate], count: int) -> float:
    return 100 * float(np.mean([own.interval().low > 0 for own in islice(studies, count)]))


def measured(spreads: tuple[float, float], seeds: int, items: int, count: int) -> list[float]:
    """For each of `COLUMNS`: percentages, but for the stated effect."""
    studies = list(islice(estimates(spreads, seeds, items, EFFECT), count))
    covered = np.mean([low <= EFFECT <= high for _, low, high in map(Estimate.interval, studies)])
    stated = float(np.median([own.detectable() for own in studies]))
    undecided = (own for own in studies if own.interval().low <= 0)
    advice = [ways[0] for own in islice(undecided, ADVISED) if (ways := own.needed(EFFECT))]
    followed = [
        _found(estimates(spreads, *way, EFFECT, draw), max(count // ADVISED // 2, 2))
        for draw, way in enumerate(advice, 1)
    ]
    at_stated = _found(estimates(spreads, seeds, items, stated), count)
    with_advice = float(np.mean(followed)) if followed else np.nan
    return [100 * float(covered), _found(iter(studies), count), stated, at_stated, with_advice]


def main() -> None:
    print(f"| Seeds' spread | Seeds | Items | {' | '.join(COLUMNS)} |\n|---|{'--:|' * 7}")
    for name, spreads in SPREADS.items():
        for seeds, items in ((3, 200), (3, 1000), (5, 1000)):
            found = (f"{one:.1f}" for one in measured(spreads, seeds, items, 2000))
            print(f"| {name} | {seeds} | {items:,} | {' | '.join(found)} |")


if __name__ == "__main__":
    main()
