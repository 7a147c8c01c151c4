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
from simor_lib.base.pairs import Pair, Pairs, Split, shuffled
from simor_lib.base.text import single_spaced, wording

HELD_OUT = ("test", "validation")  # that every data set has
FEW = 10  # sources in a part
NOTABLE = 3  # percent

Keys = NDArray[np.uint64]
SplitBy = Literal["hash", "position"]
Groups = Mapping[str, Collection[str]]  # for each source, its rows' values in the column `group`


def first_targets(pairs: Sequence[Pair]) -> list[Pair]:
    """Each source with its first target, as many times as its most repeated row is there."""
    firsts: dict[str, Pair] = {}
    most: dict[str, int] = {}
    for pair, repeats in Counter(pairs).items():
        firsts.setdefault(pair.source, pair)
        most[pair.source] = max(repeats, most.get(pair.source, 0))
    return [pair for source, pair in firsts.items() for _ in range(most[source])]


@dataclass(frozen=True)
class Splitter:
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
            places = (keys if name == HELD_OUT[0] else ~keys) / 2**64
            count = (places < share).sum() if len(keys) * share > FEW else len(keys) * share
            yield keys[places.argsort()[: self._size(count, len(keys))]]

    def _by_position(self, keys: Keys, parts: Sequence[str]) -> Iterator[Keys]:
        size = self._size(len(keys) * self.percent / 100, len(keys))
        order = shuffled(len(keys), self.seed)
        return (keys[order[place * size :][:size]] for place in range(len(parts)))

    def _keys(self, rows: list[Pair], groups: Groups) -> Keys:
        """For each row, a hash that it shares with those that it must stay with."""
        spell = wording if self.by == "hash" else _spelling
        names: Iterable[str] = (spell(pair.source) for pair in rows)
        if groups:
            names = joined(list(names), [groups[pair.source] for pair in rows])
        hashes = (sha256(f"{self.seed} {name}".encode()).digest()[:8] for name in names)
        return np.fromiter(map(int.from_bytes, hashes), np.uint64)

    def split(
        self, rows: list[Pair], parts: Sequence[str], groups: Groups
    ) -> dict[str, list[Pair]]:
        """Each part's rows, and under "train" the others."""
        keys = self._keys(rows, groups)
        choose = self._by_hash if self.by == "hash" else self._by_position
        chosen = choose(keys[np.sort(np.unique(keys, return_index=True)[1])], parts)
        left, found = np.ones(len(rows), bool), {}
        for name, part_keys in zip(parts, chosen, strict=True):
            places = np.flatnonzero(left & np.isin(keys, part_keys)).tolist()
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
    for key, names in zip(keys, groups, strict=True):
        for member in (key, *((group,) for group in names)):
            sets.add(member)
            sets.merge(key, member)
    firsts: dict[object, str] = {}
    for members in sets.subsets():
        first = min((one[0] for one in members if isinstance(one, tuple)), default=None)
        firsts |= {one: first or one for one in members}
    return [firsts[key] for key in keys]


def _overlaps(train: list[Pair], test: list[list[str]]) -> dict[str, float]:
    tested = {target for references in test for target in references}
    known = {pair.target for pair in train if pair.target in tested}
    seen = 100 * sum(not known.isdisjoint(references) for references in test) / len(test)
    is_one = len(tested) == 1 and len(test) >= FEW and any(p.target not in tested for p in train)
    return {"seen_targets": seen * (seen > NOTABLE), "one_test_target": len(test) * is_one}


def split_pairs(
    train: Pairs, given: Mapping[str, Pairs], splitter: Splitter, groups: Groups
) -> tuple[list[Pair], dict[str, Split], dict[str, float]]:
    """The training pairs, the held-out splits, and facts about what left and what overlaps.

    The parts that are not `given` are split off. An earlier one has first claim on a source.
    """
    parts, taken = {}, set[str]()
    for name, rows in given.items():
        parts[name] = [pair for pair in rows if pair.source not in taken]
        taken.update(pair.source for pair in rows)
    parts["train"] = [pair for pair in train if pair.source not in taken]
    count = sum(map(len, (train, *given.values())))
    shared = count - sum(map(len, parts.values()))
    if parts["train"] and (missing := [name for name in HELD_OUT if name not in given]):
        parts |= splitter.split(parts["train"], missing, groups)
    kept = parts.pop("train")
    for name, part in {"training": kept, **parts}.items():
        if not part:
            raise InputError(
                f"No {name} pair is left once each source is in only one of train, validation and "
                f"test. Give more distinct {'groups' if groups else 'sources'}."
            )
    splits = {name: Split.grouped(part) for name, part in parts.items()}
    empty = sum(pairs.dropped for pairs in (train, *given.values()))
    gone = 100 * (empty + shared) / (empty + count)
    facts = {"dropped_empty": empty, "dropped_shared": shared, "left_out": gone * (gone > NOTABLE)}
    trained = {wording(pair.source) for pair in kept} if given else set()
    for name, split in splits.items():
        facts[f"alike_{name}"] = sum(wording(source) in trained for source in split.sources)
    in_order = {name: splits[name] for name in reversed(HELD_OUT)} | splits
    return kept, in_order, facts | _overlaps(kept, splits["test"].references)
