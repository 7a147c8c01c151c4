"""A user's pairs, divided into train, validation and test so that no source is in two of them."""

import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from hashlib import sha256
from itertools import compress
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from simor_lib.base.errors import InputError
from simor_lib.base.pairs import Pair, Pairs, shuffled
from simor_lib.base.text import single_spaced, tidy, wording

HELD_BACK = ("test", "validation")  # that every data set has
FEW = 10  # sources in a part
NOTABLE = 3  # percent

Keys = NDArray[np.uint64]
SplitBy = Literal["hash", "position"]
Groups = Mapping[str, Collection[str]]  # for each source, its rows' values in the column `group`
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
class Splitting:
    """A part that is split off takes `percent` of the training sources, up to `most` of them."""

    percent: float
    most: int
    seed: int
    by: SplitBy

    def _size(self, count: float, sets: int) -> int:
        return min(max(round(count), 1), self.most or sets)

    def _by_hash(self, keys: Keys, parts: Sequence[str]) -> Iterator[Keys]:
        """Test takes the lowest hashes and validation the highest, so other rows change nothing.

        A small part would vary too much in size that way, and takes a fixed number of them.
        """
        share = self.percent / 100
        for name in parts:
            places = (keys if name == HELD_BACK[0] else ~keys) / 2**64
            count = (places < share).sum() if len(keys) * share > FEW else len(keys) * share
            yield keys[places.argsort()[: self._size(count, len(keys))]]

    def _by_position(self, keys: Keys, parts: Sequence[str]) -> Iterator[Keys]:
        size = self._size(len(keys) * self.percent / 100, len(keys))
        order = shuffled(len(keys), self.seed)
        return (keys[order[place * size :][:size]] for place in range(len(parts)))

    def _keys(self, rows: list[Pair], groups: Groups) -> Keys:
        """For each row, a hash that it shares with those that it must stay with."""
        names: Iterable[str] = map(
            wording if self.by == "hash" else _spelling, (p.source for p in rows)
        )
        if groups:
            names = joined(list(names), [groups[pair.source] for pair in rows])
        hashes = (sha256(f"{self.seed} {name}".encode()).digest()[:8] for name in names)
        return np.fromiter(map(int.from_bytes, hashes), np.uint64)

    def split(
        self, rows: list[Pair], parts: Sequence[str], groups: Groups
    ) -> dict[str, list[Pair]]:
        """Each part's rows, and under "train" the others."""
        keys, choose = (
            self._keys(rows, groups),
            self._by_hash if self.by == "hash" else self._by_position,
        )
        chosen = choose(keys[np.sort(np.unique(keys, return_index=True)[1])], parts)
        left, found = np.ones(len(rows), bool), {}
        for name, own in zip(parts, chosen, strict=True):
            places = np.flatnonzero(left & np.isin(keys, own)).tolist()
            if self.by == "hash":  # so that sorting the file changes no test set
                places.sort(key=lambda place: (keys[place], rows[place].source))
            left[places], found[name] = False, [rows[place] for place in places]
        return found | {"train": list(compress(rows, left))}


def _spelling(text: str) -> str:
    """What counts as one source in a split by position."""
    plain = unicodedata.normalize("NFKC", text).casefold()
    return single_spaced(plain.rstrip(" .!?。").replace(",", " , ")) or plain


def joined(keys: Sequence[str], groups: Sequence[Collection[str]]) -> list[str]:
    """For each key, the first by name of the groups that shared keys and groups link it with."""
    from scipy.cluster.hierarchy import DisjointSet  # noqa: PLC0415  # it takes a second

    sets = DisjointSet()
    for key, own in zip(keys, groups, strict=True):
        for member in (key, *((group,) for group in own)):
            sets.add(member)
            sets.merge(key, member)
    names: dict[object, str] = {}
    for members in sets.subsets():
        first = min((one[0] for one in members if isinstance(one, tuple)), default=None)
        names |= {one: first or one for one in members}
    return [names[key] for key in keys]


@dataclass(frozen=True)
class Divided:
    train: list[Pair]
    held_back: dict[str, Answers]
    facts: dict[str, float]  # what left, and what training shares with the other parts


def _overlaps(train: list[Pair], test: Answers) -> dict[str, float]:
    tested = {target for own in test.values() for target in own}
    known = {pair.target for pair in train if pair.target in tested}
    seen = 100 * sum(not known.isdisjoint(own) for own in test.values()) / len(test)
    is_constant = (
        len(tested) == 1 and len(test) >= FEW and any(p.target not in tested for p in train)
    )
    return {"seen_targets": seen * (seen > NOTABLE), "one_test_target": len(test) * is_constant}


def divide(train: Pairs, given: dict[str, Pairs], splitting: Splitting, groups: Groups) -> Divided:
    """The parts that are not `given` are split off. An earlier one has first claim on a source."""
    held_back, taken, shared = {}, set[str](), 0
    for name, rows in given.items():
        own = [pair for pair in rows if pair.source not in taken]
        held_back[name], shared = by_source(own), shared + len(rows) - len(own)
        taken |= held_back[name].keys()
    kept = [pair for pair in train if pair.source not in taken]
    shared += len(train) - len(kept)
    if kept and (missing := [name for name in HELD_BACK if name not in given]):
        parts = splitting.split(kept, missing, groups)
        kept = parts.pop("train")
        held_back |= {name: by_source(own) for name, own in parts.items()}
    for name, part in {"training": kept, **held_back}.items():
        if not part:
            raise InputError(
                f"No {name} pair is left once each source is in only one of train, validation and "
                f"test. Give more distinct {'groups' if groups else 'sources'}."
            )
    trained = {wording(pair.source) for pair in kept} if given else set()
    alike = {name: sum(wording(s) in trained for s in own) for name, own in held_back.items()}
    empty = sum(pairs.dropped for pairs in (train, *given.values()))
    gone = 100 * (empty + shared) / (empty + sum(map(len, (train, *given.values()))))
    facts = {"dropped_empty": empty, "dropped_shared": shared, "left_out": gone * (gone > NOTABLE)}
    facts |= {f"alike_{name}": count for name, count in alike.items()}
    in_order = {name: held_back[name] for name in reversed(HELD_BACK)} | held_back
    return Divided(kept, in_order, facts | _overlaps(kept, held_back["test"]))
