"""Data as a recipe's model can take it: its length limit, and what that rules out."""

from functools import lru_cache
from itertools import chain
from typing import NamedTuple

from simor_lib.base.errors import InputError
from simor_lib.base.progress import log
from simor_lib.data.dataset import Data
from simor_lib.engines import pretrained_vocabulary
from simor_lib.engines.identity import model_identity
from simor_lib.models.recipe import Recipe, VocabularyKind
from simor_lib.models.vocabulary import MOST_LENGTH, Coder, Reach, learn_vocabulary

# The facts that a reader is told of when they are not zero. {0} is the parameters' prefix.
CAVEATS = {
    "unread_targets": "Training targets that could not be read as their kind, and were left alone",
    "unread_columns": "Columns of the file that were not read",
    "dropped_long": "Training rows that are longer than {0}max_length, and left every arm",
    "unwritable": "Test sources with no target that the model can write, however long it trains, "
    "given {0}max_length and {0}vocabulary",
    "alike_test": "Test sources that are in training too, but for case, spacing or a last stop",
    "alike_validation": "Validation sources that are in training too, but for case or spacing",
}


def caveats(facts: dict[str, float], prefix: str) -> list[str]:
    found = (name for name in CAVEATS if facts.get(name))
    return [f"{CAVEATS[name].format(prefix)}: {facts[name]:,.0f}." for name in found]


def about(data: Data, sentence: str) -> str:
    return f"{data.name}: {sentence}" if data.name else sentence


class Fitted(NamedTuple):
    data: Data
    reach: Reach | None  # none, if the data is taken as it is


def fitted(data: Data, recipe: Recipe) -> Fitted:
    """The papers' recipes leave long pairs to the engine's own filter, as the papers did."""
    if recipe.is_pretrained:
        return _fitted_to_model(data, recipe.model, model_identity(recipe.model), recipe.max_length)
    if recipe.max_length and not recipe.lossless:
        return Fitted(data, None)
    sizes = recipe.vocabulary_size, recipe.max_length
    return _fitted(data, recipe.vocabulary, *sizes, recipe.lossless)


@lru_cache(4)
def _fitted(data: Data, kind: VocabularyKind, size: int, limit: int, lossless: bool) -> Fitted:
    texts = chain.from_iterable(data.vocabulary)
    return _within(data, learn_vocabulary(texts, kind, size, lossless), limit)


@lru_cache(4)
def _fitted_to_model(data: Data, model: str, _identity: str, limit: int) -> Fitted:
    """The identity is there for the cache, since a folder's files may change."""
    return _within(data, pretrained_vocabulary(model), limit)


def _within(data: Data, vocabulary: Coder, limit: int) -> Fitted:
    """What is too long leaves before the arms part, so that all have the same sources."""
    reach = allowed = Reach(vocabulary, min(limit or MOST_LENGTH, vocabulary.room))
    if not limit:
        references = (own for split in data.splits.values() for own in split.references)
        reach = Reach.enough_for(vocabulary, chain.from_iterable(chain(data.train, references)))
    if not (rows := [pair for pair in data.train if all(map(reach.fits, pair))]):
        within = f"{data.prefix}max_length, {reach.max_length} tokens"
        raise InputError(about(data, f"no training pair is within {within}"))
    tested = data.splits["test"].references if "test" in data.splits else []
    facts = data.facts | {
        "dropped_long": len(data.train) - len(rows),
        "unwritable": sum(not any(map(reach.can_write, own)) for own in tested),
    }
    for sentence in caveats(facts, data.prefix):
        log.warning("%s", about(data, sentence))
    train = rows if facts["dropped_long"] else data.train
    return Fitted(data.replacing(train=train, facts=facts, fits=allowed.fits), reach)
