"""Data as a recipe's model can take it: its length limit, and what that rules out."""

from functools import lru_cache
from itertools import chain
from typing import NamedTuple

from simor_lib.base.errors import InputError
from simor_lib.base.progress import log
from simor_lib.data.caveats import caveats
from simor_lib.data.dataset import Data
from simor_lib.engines import pretrained_vocabulary
from simor_lib.models.recipe import Recipe, VocabularyKind, model_identity
from simor_lib.models.vocabulary import MOST_LENGTH, LengthLimit, Tokenizer, learn_vocabulary


def about(data: Data, sentence: str) -> str:
    return f"{data.name}: {sentence}" if data.name else sentence


class Fitted(NamedTuple):
    data: Data
    reach: LengthLimit | None  # none, if the data is taken as it is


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


def _within(data: Data, vocabulary: Tokenizer, limit: int) -> Fitted:
    """What is too long leaves before the arms part, so that all have the same sources."""
    reach = allowed = LengthLimit(vocabulary, min(limit or MOST_LENGTH, vocabulary.room))
    if not limit:
        references = (own for split in data.splits.values() for own in split.references)
        reach = LengthLimit.enough_for(
            vocabulary, chain.from_iterable(chain(data.train, references))
        )
    if not (rows := [pair for pair in data.train if all(map(reach.fits, pair))]):
        within = f"{data.prefix}max_length, {reach.max_length} tokens"
        raise InputError(about(data, f"no training pair is within {within}"))
    tested = data.splits["test"].references if "test" in data.splits else []
    facts = {
        "dropped_long": len(data.train) - len(rows),
        "unwritable": sum(not any(map(reach.can_write, own)) for own in tested),
    }
    for sentence in caveats(facts, data.prefix):
        log.warning("%s", about(data, sentence))
    train = rows if facts["dropped_long"] else data.train
    return Fitted(data.replacing(train=train, facts=data.facts | facts, fits=allowed.fits), reach)
