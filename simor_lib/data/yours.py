"""A user's pairs, divided into train, validation and test so that no source is in two of them."""

from collections.abc import Iterable
from dataclasses import dataclass

from simor_lib.data.pairs import Pair, Pairs, shuffled
from simor_lib.errors import InputError

HELD_BACK = ("test", "validation")  # the first has first claim on a source
Answers = dict[str, list[str]]  # each source's distinct targets, in the file's order


def tidy(text: str) -> str:
    """With single spaces, as a model sees it. Tidy text is not copied."""
    single = " ".join(text.split())
    return text if single == text else single


def tidied(pairs: Pairs) -> Pairs:
    for place, (source, target) in enumerate(pairs):
        pairs[place] = Pair(tidy(source), tidy(target))
    return pairs


def by_source(pairs: Iterable[Pair]) -> Answers:
    answers: dict[str, dict[str, None]] = {}
    for source, target in pairs:
        answers.setdefault(source, {})[target] = None
    return {source: list(targets) for source, targets in answers.items()}


@dataclass(frozen=True)
class Divided:
    train: list[Pair]
    held_back: dict[str, Answers]
    empty: int  # pairs that were dropped for an empty side
    shared: int  # pairs that were dropped as their source is in a file that is held back


def divide(train: Pairs, given: dict[str, Pairs], percent: float, most: int, seed: int) -> Divided:
    """A part that is not `given` takes `percent` of the training sources, up to `most` of them."""
    held_back, taken, shared = {}, set[str](), 0
    for name in filter(given.__contains__, HELD_BACK):
        own = [pair for pair in given[name] if pair.source not in taken]
        held_back[name], shared = by_source(own), shared + len(given[name]) - len(own)
        taken |= held_back[name].keys()
    shared += sum(pair.source in taken for pair in train)
    if missing := [name for name in HELD_BACK if name not in given]:
        sources = list(dict.fromkeys(pair.source for pair in train if pair.source not in taken))
        size = min(max(round(len(sources) * percent / 100), 1), most or len(sources))
        order = shuffled(len(sources), seed)[: size * len(missing)]
        for number, name in enumerate(missing):
            chosen = {sources[i] for i in order[number * size : (number + 1) * size]}
            held_back[name] = by_source(pair for pair in train if pair.source in chosen)
            taken |= chosen
    kept = [pair for pair in train if pair.source not in taken]
    for name, part in {"training": kept, **held_back}.items():
        if not part:
            raise InputError(
                f"No {name} pair is left once each source is in only one of train, validation and "
                "test. Give more distinct sources."
            )
    empty = sum(pairs.dropped for pairs in (train, *given.values()))
    return Divided(kept, {name: held_back[name] for name in reversed(HELD_BACK)}, empty, shared)
