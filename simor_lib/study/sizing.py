"""What a recipe leaves to the data: the model's size, the batches, and the range of steps.

All of it is arithmetic on the data's size, so it is the same on every machine.
"""

from dataclasses import replace
from math import ceil, log2
from statistics import mean
from typing import Any, NamedTuple

from simor_lib.base.pairs import spread
from simor_lib.base.text import WORD
from simor_lib.data.dataset import Data
from simor_lib.models.recipe import AUTO_FIELDS, Recipe

SAMPLE = 2000  # pairs that lengths are measured on
WIDTHS = {0: 64, 50_000: 128, 10_000_000: 256, 100_000_000: 512}  # from so many words in training
BATCH_WORDS, BATCH_SIZES = 1000, (8, 16, 32, 64)  # the size that comes nearest is taken
RATE_BY_WIDTH = 0.25  # the learning rate times the width
WORK = 1.9e12  # weights times the words that they see, in one run: a few minutes of one core
OVERHEAD = 500_000  # what a word costs beside the weights, as so many more of them
FEWEST_STEPS, FEWEST_FOR_CAP, EPOCHS = 400, 1000, 5  # the first try has that many passes or more
VALIDATIONS = 10  # in the first try
PRETRAINED = {"batch_size": 16, "learning_rate": 0.0005}
PRETRAINED_STEPS = 200, 400


class Sizes(NamedTuple):
    fields: dict[str, Any]  # all those that can follow the data. `steps` is the first try's.
    most_steps: int  # 0 if the steps are named


def most_between(steps: int) -> int:
    """Steps between validations, so that three fall where `is_rising` looks."""
    return max(steps * 2 // 15, 1)


def _steps(recipe: Recipe, pairs: int, words: float) -> tuple[int, int]:
    """The first try, and the default cap, which is the first doubled some times."""
    batch = (
        recipe.batch_size * recipe.accumulate / (words / 2 if recipe.batch_unit == "tokens" else 1)
    )
    in_layers = recipe.layers * recipe.width * (6 * recipe.width + 2 * recipe.feed_forward)
    weights = OVERHEAD + in_layers + recipe.width * min(recipe.vocabulary_size, pairs) / 2
    most = max(WORK / (weights * words * batch), FEWEST_FOR_CAP)
    doublings = max(int(log2(most / max(EPOCHS * pairs / batch, FEWEST_STEPS))), 0)
    first = int(round(most / 2**doublings, -2))
    return first, first * 2**doublings


def sizes(data: Data, recipe: Recipe, most_steps: int = 0) -> Sizes:
    """Fields that the recipe names stay as they are."""
    pairs = len(data.train)
    words = mean(len(WORD.findall(" ".join(pair))) or 1 for pair in spread(data.train, SAMPLE))
    even = 2 * recipe.heads
    width = max(size for least, size in WIDTHS.items() if pairs * words >= least)
    width = recipe.width or even * ceil(width / even)
    batch = min(BATCH_SIZES, key=lambda size: abs(log2(size * words / BATCH_WORDS)))
    found: dict[str, Any] = {
        "width": width,
        "feed_forward": 2 * width,
        "batch_size": batch,
        "learning_rate": float(f"{RATE_BY_WIDTH / max(width, 64):.1g}"),
    } | (PRETRAINED if recipe.is_pretrained else {})
    if recipe.batch_unit == "tokens":
        found["batch_size"] *= ceil(words / 2)
    named = {name: value for name in AUTO_FIELDS if (value := getattr(recipe, name))}
    first, most = _steps(replace(recipe, **found | named), pairs, words)
    first, most = PRETRAINED_STEPS if recipe.is_pretrained else (first, most)
    most = recipe.steps or most_steps or most
    # Named steps change the validations only if they are few, so more can go on from a checkpoint.
    found |= {
        "steps": min(first, most),
        "validate_every": min(first // VALIDATIONS, most_between(most)),
    }
    return Sizes(found | named, 0 if recipe.steps else most)


def sized(data: Data, recipe: Recipe, changes: dict[str, Any], fields: dict[str, Any]) -> Recipe:
    """An arm's recipe. One with another model gets that model's sizes, and the others' effort."""
    changed = replace(recipe, **changes)
    if not (left := [name for name in AUTO_FIELDS if not getattr(changed, name)]):
        return changed
    fields = {name: getattr(recipe, name) for name in AUTO_FIELDS} | fields
    if changes.keys() & {"model", "width", "heads"}:
        its = sizes(data, changed).fields
        fields |= {name: its[name] for name in ("width", "feed_forward", "learning_rate")}
    return replace(changed, **{name: fields[name] for name in left})
