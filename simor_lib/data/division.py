"""A user's pairs, divided into train, validation and test so that no source is in two of them."""

import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from hashlib import sha256
from itertools import islice
from typing import Literal

import numpy as np

from simor_lib.base.errors import InputError
from simor_lib.base.pairs import Pair, Pairs, shuffled
from simor_lib.base.text import single_spaced, tidy, wording

HELD_BACK = ("test", "validation")  # that every data set has
FEW = 10  # sources in a part
NOTABLE = 3  # percent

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

    def _by_hash(self, keys: Sequence[str], parts: Sequence[str]) -> dict[str, list[str]]:
        """Test takes the lowest hashes and validation the highest, so other rows change nothing.

        A small part would vary too much in size that way, and takes a fixed number of them.
        """
        salt, share = f"{self.seed} ", self.percent / 100
        hashed = (sha256((salt + key).encode(errors="replace")).digest()[:8] for key in keys)
        places = np.frombuffer(b"".join(hashed), ">u8") / 2**64
        found = {}
        for name in parts:
            own = places if name == HELD_BACK[0] else 1 - places
            count = (own < share).sum() if len(keys) * share > FEW else len(keys) * share
            found[name] = [keys[i] for i in own.argsort()[: self._size(count, len(keys))]]
        return found

    def _by_position(self, keys: Sequence[str], parts: Sequence[str]) -> dict[str, list[str]]:
        size = self._size(len(keys) * self.percent / 100, len(keys))
        order = iter(shuffled(len(keys), self.seed))
        return {name: [keys[i] for i in sorted(islice(order, size))] for name in parts}

    def split(
        self, rows: list[Pair], parts: Sequence[str], groups: Groups
    ) -> dict[str, list[Pair]]:
        """Each part's rows, and under "train" the others. Like sources stay together."""
        key_of = wording if self.by == "hash" else _spelling
        keys = [key_of(pair.source) for pair in rows]
        if groups:
            keys = joined(keys, [groups[pair.source] for pair in rows])
        choose = self._by_hash if self.by == "hash" else self._by_position
        chosen = choose(list(dict.fromkeys(keys)), parts)
        homes = {key: (name, place) for name in parts for place, key in enumerate(chosen[name])}
        placed: dict[str, list[tuple[int, Pair]]] = {name: [] for name in parts}
        found: dict[str, list[Pair]] = {"train": []}
        for key, pair in zip(keys, rows, strict=True):
            if key in homes:
                placed[homes[key][0]].append((homes[key][1], pair))
            else:
                found["train"].append(pair)
        for name, own in placed.items():
            if self.by == "hash":  # so that sorting the file changes no test set
                own.sort(key=lambda one: (one[0], one[1].source))
            found[name] = [pair for _, pair in own]
        return found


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
    known, tested = {pair.target for pair in train}, {t for own in test.values() for t in own}
    seen = 100 * sum(not known.isdisjoint(own) for own in test.values()) / len(test)
    is_constant = len(tested) == 1 < min(len(known), len(test) // FEW + 1)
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
