"""A text cut into parts that stay and parts that may change places.

24 parts have 24! orders, so the orders are numbered and made by number, never listed.
"""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, TypeVar

from simor_lib.base.errors import InputError

MOST_CLAUSES = 256  # CFQ's largest query has 24
Item = TypeVar("Item")
_FACTORIALS = tuple(map(math.factorial, range(MOST_CLAUSES)))
_GLUED = re.compile(r"\.?\w")


def require_within(limit: int, count: int, what: str, text: str) -> None:
    if count > limit:
        raise InputError(f"{count:,} {what}, where the limit is {limit:,}: {text[:200]!r}")


def permutation(items: Sequence[Item], rank: int) -> list[Item]:
    """Give an order of distinct items, counted as a dictionary would. Order 0 is their own."""
    left, chosen = list(items), []
    for orders in _FACTORIALS[len(left) - 1 :: -1] if left else ():
        chosen.append(left.pop(rank // orders))
        rank %= orders
    return chosen


class Fixed:
    """These parts keep their order. The joints are the text before, between and after them."""

    __slots__ = ("joints", "parts", "size")

    def __init__(self, joints: Sequence[str], parts: Sequence["Layout"]) -> None:
        self.joints, self.parts = joints, parts
        self.size: int = math.prod(part.size for part in parts if not isinstance(part, str))

    def joined(self, texts: Sequence[str], order: Sequence[int] = ()) -> str:
        return _interleaved(self.joints, texts)


class Free(Fixed):
    """These parts may stand in any order. Once they have moved, `safe_joints` keep them apart."""

    __slots__ = ("labels", "orders", "safe_joints")

    def __init__(
        self, joints: Sequence[str], parts: Sequence["Layout"], safe_joints: Sequence[str]
    ) -> None:
        super().__init__(joints, parts)
        self.safe_joints = safe_joints
        self.labels = [part if isinstance(part, str) else canonical(part) for part in parts]
        self.orders = math.factorial(len(parts))
        if len(set(self.labels)) < len(parts):
            self.orders //= math.prod(map(math.factorial, Counter(self.labels).values()))
        self.size *= self.orders

    def joined(self, texts: Sequence[str], order: Sequence[int] = ()) -> str:
        joints = self.joints if list(order) == sorted(order) else self.safe_joints
        return _interleaved(joints, [texts[place] for place in order])

    def nth_order(self, rank: int) -> list[int]:
        """Give the parts' places in one of their distinct orders. Order 0 is their own."""
        left, orders, chosen = list(range(len(self.parts))), self.orders, []
        if orders == math.factorial(len(left)):
            return permutation(left, rank)
        while left:
            labels = [self.labels[place] for place in left]
            for label, repeats in Counter(labels).items():  # noqa: B007
                starting_with_it = orders * repeats // len(left)
                if rank < starting_with_it:
                    break
                rank -= starting_with_it
            chosen.append(left.pop(labels.index(label)))
            orders = starting_with_it
        return chosen


Layout = str | Fixed
Arrange = Callable[[list[str]], Sequence[int]]  # gives the parts' places in their new order


def _interleaved(joints: Sequence[str], texts: Sequence[str]) -> str:
    return joints[0] + "".join(map(str.__add__, texts, joints[1:]))


def size(layout: Layout) -> int:
    return 1 if isinstance(layout, str) else layout.size


def nth(layout: Layout, rank: int) -> str:
    """Write a layout in one of its distinct ways. Way 0 is the text itself."""
    if isinstance(layout, str):
        return layout
    order, texts = [], []
    if isinstance(layout, Free):
        rank, digit = divmod(rank, layout.orders)
        order = layout.nth_order(digit)
    for part in layout.parts:
        if isinstance(part, str):
            texts.append(part)
        else:
            rank, digit = divmod(rank, part.size)
            texts.append(nth(part, digit))
    return layout.joined(texts, order)


def sorted_by(key: Callable[[str], Any]) -> Arrange:
    return lambda texts: sorted(range(len(texts)), key=lambda place: key(texts[place]))


def arranged(layout: Layout, arrange: Arrange) -> str:
    """Write each set of free parts in the order that `arrange` gives, the innermost first."""
    if isinstance(layout, str):
        return layout
    texts = [arranged(part, arrange) for part in layout.parts]
    return layout.joined(texts, arrange(texts) if isinstance(layout, Free) else ())


def canonical(layout: Layout) -> str:
    return arranged(layout, lambda texts: sorted(range(len(texts)), key=texts.__getitem__))


def free_parts(layout: Layout) -> list[str]:
    """List the outermost parts that may change places, each in its canonical form."""
    if isinstance(layout, Free):
        return layout.labels
    return [] if isinstance(layout, str) else [p for one in layout.parts for p in free_parts(one)]


class Span(NamedTuple):
    """It holds a stretch of a text, and its layout."""

    start: int
    end: int
    layout: Layout


def _between(text: str, start: int, end: int, inner: Sequence[Span]) -> list[str]:
    lefts, rights = [start, *(one.end for one in inner)], [*(one.start for one in inner), end]
    return [text[left:right] for left, right in zip(lefts, rights, strict=True)]


def fixed(text: str, start: int, end: int, inner: Iterable[Span] = ()) -> Span:
    """Make a span in which only the insides of `inner` can change."""
    if not (spans := [one for one in inner if not isinstance(one.layout, str)]):
        return Span(start, end, text[start:end])
    return Span(start, end, Fixed(_between(text, start, end, spans), [one.layout for one in spans]))


def _spaced(joint: str) -> str:
    return re.sub(r"(\w)$", r"\1 ", re.sub(r"^(\w)", r" \1", joint))


def free(text: str, parts: Sequence[Span], safe: Callable[[str], str] = _spaced) -> Span:
    """Make a span of neighbours that may change places. `safe` gives a joint to part any two."""
    require_within(MOST_CLAUSES, len(parts), "clauses", text)
    start, end = parts[0].start, parts[-1].end
    joints = _between(text, start, end, parts)
    before, after = text[start - 1 : start].isalnum(), bool(_GLUED.match(text, end))
    safe_joints = [" " * before, *map(safe, joints[1:-1]), " " * after]
    return Span(start, end, Free(joints, [one.layout for one in parts], safe_joints))
