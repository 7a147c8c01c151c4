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
from simor_lib.models.vocabulary import (
    MOST_LENGTH,
    USUAL_LENGTH,
    LengthLimit,
    Tokenizer,
    learn_vocabulary,
)


def about(data: Data, sentence: str) -> str:
    return f"{data.name}: {sentence}" if data.name else sentence


class Fitted(NamedTuple):
    data: Data
    reach: LengthLimit | None  # none, if the data is taken as it is


def fitted(data: Data, recipe: Recipe) -> Fitted:
    """The papers' recipes leave long pairs to the engine's own filter, as the papers did."""
    if recipe.is_pretrained:
        return _within(
            data, _pretrained(recipe.model, model_identity(recipe.model)), recipe.max_length
        )
    if recipe.max_length and not recipe.lossless:
        return Fitted(data, None)
    vocabulary = _learnt(data, recipe.vocabulary, recipe.vocabulary_size, recipe.lossless)
    return _within(data, vocabulary, recipe.max_length)


@lru_cache(4)
def _learnt(data: Data, kind: VocabularyKind, size: int, lossless: bool) -> Tokenizer:
    return learn_vocabulary(chain.from_iterable(data.vocabulary), kind, size, lossless)


@lru_cache(4)
def _pretrained(model: str, _identity: str) -> Tokenizer:
    """The identity is there for the cache, since a folder's files may change."""
    return pretrained_vocabulary(model)


def _lengths(data: Data, vocabulary: Tokenizer, limit: int) -> dict[str, int]:
    """Count the tokens of each distinct text that has enough bytes to come near the limit."""
    references = (texts for split in data.splits.values() for texts in split.references)
    texts = chain.from_iterable(chain(data.train, references))
    long = {text for text in texts if len(text.encode(errors="replace")) >= limit // 2}
    return {text: len(vocabulary.encode(text)) for text in long}


@lru_cache(4)
def _within(data: Data, vocabulary: Tokenizer, limit: int) -> Fitted:
    """What is too long leaves before the arms part, so that all have the same sources."""
    lengths = _lengths(data, vocabulary, min(limit or USUAL_LENGTH, vocabulary.room))
    allowed = LengthLimit(vocabulary, min(limit or MOST_LENGTH, vocabulary.room))
    reach = allowed if limit else LengthLimit.enough_for(vocabulary, lengths.values())
    too_long = {text for text, length in lengths.items() if length > reach.max_length}
    if not (rows := list(filter(too_long.isdisjoint, data.train))):
        within = f"{data.prefix}max_length, {reach.max_length} tokens"
        raise InputError(about(data, f"no training pair is within {within}"))
    tested = data.splits["test"].references if "test" in data.splits else []
    facts = {
        "dropped_long": len(data.train) - len(rows),
        "unwritable": sum(not any(map(reach.can_write, references)) for references in tested),
    }
    for sentence in caveats(facts, data.prefix):
        log.warning("%s", about(data, sentence))
    train = rows if facts["dropped_long"] else data.train
    return Fitted(data.replacing(train=train, facts=data.facts | facts, fits=allowed.fits), reach)
