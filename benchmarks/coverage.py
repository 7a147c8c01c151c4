"""Usage: python -m benchmarks.coverage. How often the verdicts' intervals hold a known effect."""

from collections.abc import Iterator

import numpy as np

from simor_lib.metrics.estimates import Estimate
from simor_lib.metrics.intervals import Difference, Floats, over_seeds, resampled_items
from simor_lib.metrics.totals import Scale

EFFECT = 5  # in points, over all the items and seeds that there could be
# The standard deviation of a run's skill in each arm, in points.
SPREADS = {"None": (0, 0), "Equal": (2, 2), "One arm only": (0, 3)}
COLUMNS = ("Over seeds", "Over items", "The wider of the two")


def _holds(interval: Difference, truth: float) -> bool:
    return interval.low <= truth <= interval.high


def simulated(
    rng: np.random.RandomState, spreads: tuple[float, float], seeds: int, items: int, effect: float
) -> tuple[Floats, Floats, Floats]:
    """Each arm's, seed's and item's score; the items' gains; and the runs' skills.

    Items differ in difficulty and in what the treatment does to them, and runs in skill.
    """
    gains = rng.uniform(effect - 20, effect + 20, items)
    skills = rng.normal(size=(2, seeds)) * np.array(spreads)[:, None]
    chances = rng.uniform(30, 60, items) + np.outer([0, 1], gains)[:, None] + skills[..., None]
    return 100.0 * (100 * rng.random((2, seeds, items)) < chances), gains, skills


def _studies(
    spreads: tuple[float, float], seeds: int, items: int, level: float
) -> Iterator[list[bool]]:
    """Each interval is set against the effect that it is for.

    That is the one with these items, with these seeds, or with neither fixed.
    """
    rng = np.random.RandomState(0)
    draws = np.vstack([np.ones(items), *resampled_items(items, 200)]) / items
    while True:
        (plain, treated), gains, skills = simulated(rng, spreads, seeds, items, EFFECT)
        of_seeds = over_seeds([treated.mean(1), -plain.mean(1)], level)
        of_items = Estimate.of([[draws @ (treated - plain).mean(0)]], items, Scale()).over_items(
            level
        )
        yield [
            _holds(of_seeds, gains.mean()),
            _holds(of_items, EFFECT + skills[1].mean() - skills[0].mean()),
            _holds(of_seeds, EFFECT) or _holds(of_items, EFFECT),
        ]


def coverage(
    spreads: tuple[float, float], seeds: int, items: int, level: float, studies: int
) -> list[float]:
    """For each of `COLUMNS`, in percent."""
    found = _studies(spreads, seeds, items, level)
    return (100 * np.mean([next(found) for _ in range(studies)], axis=0)).tolist()


def main() -> None:
    print(f"| Seeds' spread | Seeds | Asked for | {' | '.join(COLUMNS)} |\n|---|{'--:|' * 5}")
    for name, spreads in SPREADS.items():
        for seeds, level in ((3, 0.95), (3, 0.99), (5, 0.99)):
            found = (f"{one:.1f}" for one in coverage(spreads, seeds, 1000, level, 5000))
            print(f"| {name} | {seeds} | {100 * level:g} | {' | '.join(found)} |")


if __name__ == "__main__":
    main()
