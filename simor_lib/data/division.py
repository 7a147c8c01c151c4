"""A user's pairs, divided into train, validation and test so that no source is in two of them."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from simor_lib.base.errors import InputError
from simor_lib.base.pairs import Pair, Pairs, shuffled
from simor_lib.base.text import tidy, wording

HELD_BACK = ("test", "validation")  # that every data set has

Answers = dict[str, list[str]]  # each source's distinct targets, in the file's order


def tidied(pairs: Pairs) -> Pairs:
    for place, pair in enumerate(pairs):
        if (own := Pair(*map(tidy, pair))) != pair:  # else the caller's pair is shared
            pairs[place] = own
    return pairs


def by_source(pairs: Iterable[Pair]) -> Answers:
    answers: dict[str, dict[str, None]] = {}
    for source, target in pairs:
        answers.setdefault(source, {})[target] = None
    return {source: list(targets) for source, targets in answers.items()}


def first_targets(pairs: Sequence[Pair]) -> list[Pair]:
    """Each source with its first target, as many times as its most repeated row is there."""
    repeats = Counter(pairs)
    return [
        Pair(source, own[0])
        for source, own in by_source(pairs).items()
        for _ in range(max(repeats[Pair(source, target)] for target in own))
    ]


@dataclass(frozen=True)
class Divided:
    train: list[Pair]
    held_back: dict[str, Answers]
    empty: int  # pairs that were dropped for an empty side
    shared: int  # pairs that were dropped as their source is in a file that is held back
    alike: dict[str, int]  # of each part, the sources that training has too but for their spelling


def divide(train: Pairs, given: dict[str, Pairs], percent: float, most: int, seed: int) -> Divided:
    """A part that is not `given` takes `percent` of the training sources, up to `most` of them.

    An earlier part that is given has first claim on a source. Sources with one `wording` count as
    one, and stay together.
    """
    held_back, taken, shared = {}, set[str](), 0
    for name, rows in given.items():
        own = [pair for pair in rows if pair.source not in taken]
        held_back[name], shared = by_source(own), shared + len(rows) - len(own)
        taken |= held_back[name].keys()
    kept = [pair for pair in train if pair.source not in taken]
    shared += len(train) - len(kept)
    if missing := [name for name in HELD_BACK if name not in given]:
        keys = np.fromiter(
            (hash(wording(pair.source)) for pair in kept), np.int64
        )  # to save memory
        groups = keys[np.sort(np.unique(keys, return_index=True)[1])]
        size = min(max(round(len(groups) * percent / 100), 1), most or len(groups))
        order = shuffled(len(groups), seed)[: size * len(missing)]
        homes = {groups[i]: missing[place // size] for place, i in enumerate(order)}
        parts: dict[str, list[Pair]] = {name: [] for name in ("", *missing)}
        for key, pair in zip(keys, kept, strict=True):
            parts[homes.get(key, "")].append(pair)
        kept = parts.pop("")
        held_back |= {name: by_source(own) for name, own in parts.items()}
    for name, part in {"training": kept, **held_back}.items():
        if not part:
            raise InputError(
                f"No {name} pair is left once each source is in only one of train, validation and "
                "test. Give more distinct sources."
            )
    trained = {wording(pair.source) for pair in kept} if given else set()
    alike = {name: sum(wording(s) in trained for s in own) for name, own in held_back.items()}
    empty = sum(pairs.dropped for pairs in (train, *given.values()))
    in_order = {name: held_back[name] for name in reversed(HELD_BACK)} | held_back
    return Divided(kept, in_order, empty, shared, alike)
