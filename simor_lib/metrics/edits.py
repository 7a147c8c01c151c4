"""TER's count of edits: insertions, deletions, substitutions, and shifts of a phrase.

The count is sacreBLEU's, which follows Tercom's limits and its choices among ties. sacreBLEU tries
one shift at a time. Here all the shifts of a round fill their edit matrices together, in NumPy.
"""

from collections.abc import Iterator, Sequence
from itertools import islice
from math import ceil, floor
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

LONGEST_PHRASE, FARTHEST_SHIFT = 10, 50  # in words
MOST_TRIES = 1000  # the round of shifts that reaches this count, over all rounds, is not made
BAND = 25  # of the matrix, on each side of its diagonal
UNREACHED = 2**30

Words = list[int]
Matrix = NDArray[np.int32]
Shift = tuple[int, int, int]  # a phrase's length and start, and where it goes


class EditPath(NamedTuple):
    distance: int
    taken: list[int]  # how much of the hypothesis each prefix of the reference takes up
    hits: set[int]  # the hypothesis's places that match
    covered: set[int]  # the reference's


def _rows(hypotheses: Matrix, reference: Matrix) -> Iterator[tuple[int, Matrix]]:
    """For hypotheses of one length, [N, length]: each row's band, [N, cells], and where it starts.

    A cell holds the fewest edits less its column. An insertion then leaves the value as it is, so a
    running minimum makes all of them.
    """
    count, length = hypotheses.shape
    columns, slope = len(reference) + 1, len(reference) / length
    band = ceil(slope / 2 + BAND) if slope > 2 * BAND else BAND
    row = np.zeros((count, columns + 1), np.int32)  # from column -1
    row[:, 0], words, cleared = UNREACHED, np.append(-1, reference), 0
    yield 0, row[:, 1:].copy()
    for i in range(1, length + 1):
        middle = floor(i * slope)
        start, end = max(middle - band, 0), columns if i == length else min(middle + band, columns)
        paired = row[:, start:end] - (hypotheses[:, i - 1, None] == words[start:end])
        cells = np.minimum.accumulate(np.minimum(paired, row[:, start + 1 : end + 1] + 1), axis=1)
        row[:, cleared : start + 1], row[:, start + 1 : end + 1], cleared = UNREACHED, cells, start
        if i == 1:
            row[:, end + 1 :] = UNREACHED
        yield start, cells


def _distances(hypotheses: list[Words], reference: Matrix) -> list[int]:
    ((_, last),) = islice(_rows(np.array(hypotheses), reference), len(hypotheses[0]), None)
    return (last[:, -1] + len(reference)).tolist()


def _align(hypothesis: Words, reference: Words) -> EditPath:
    bands = _rows(np.array([hypothesis]), np.array(reference))
    rows = [dict(enumerate(cells[0].tolist(), start)) for start, cells in bands]
    i, j = len(hypothesis), len(reference)
    distance, taken, hits, covered = rows[i][j] + j, [0] * (j + 1), set(), set()
    while i and j:
        is_same = hypothesis[i - 1] == reference[j - 1]
        if rows[i][j] == rows[i - 1].get(j - 1, UNREACHED) - is_same:
            taken[j], i, j = i, i - 1, j - 1
            if is_same:
                hits.add(i)
                covered.add(j)
        elif rows[i][j] == rows[i - 1].get(j, UNREACHED) + 1:
            i -= 1
        else:
            taken[j], j = i, j - 1
    return EditPath(distance, taken, hits, covered)


def _phrases(hypothesis: Words, reference: Words) -> Iterator[tuple[int, int, int]]:
    """Each phrase that both have near the same place: its start in each, and its length."""
    for i, word in enumerate(hypothesis):
        first = max(i - FARTHEST_SHIFT, 0)
        for j, other in enumerate(reference[first : i + FARTHEST_SHIFT + 1], first):
            if word == other:
                both = zip(hypothesis[i : i + LONGEST_PHRASE], reference[j:], strict=False)
                for length, (ours, theirs) in enumerate(both, start=1):
                    if ours != theirs:
                        break
                    yield i, j, length


def _shifts(hypothesis: Words, reference: Words, alignment: EditPath) -> Iterator[Shift]:
    """A phrase moves only if it has a wrong word where it stands and where it would go."""
    _, taken, hits, covered = alignment
    for i, j, length in _phrases(hypothesis, reference):
        is_right = hits.issuperset(range(i, i + length)) or covered.issuperset(range(j, j + length))
        if not is_right and not i < taken[j + 1] <= i + length:
            yield from ((length, i, place) for place in dict.fromkeys(taken[j : j + length + 1]))


def _shifted(words: Words, shift: Shift) -> Words:
    length, start, place = shift
    rest = words[:start] + words[start + length :]
    place -= length * (place > start + length)
    return rest[:place] + words[start : start + length] + rest[place:]


def count_edits(hypothesis: Sequence[str], reference: Sequence[str]) -> int:
    """Shifts are made greedily while they lower the edit distance, and each counts as one edit."""
    if not (hypothesis and reference):
        return len(hypothesis) + len(reference)
    numbers = {word: number for number, word in enumerate({*hypothesis, *reference})}
    words, wanted = ([numbers[word] for word in side] for side in (hypothesis, reference))
    made, tries_left = 0, MOST_TRIES
    while True:
        alignment = _align(words, wanted)
        shifts = list(islice(_shifts(words, wanted, alignment), tries_left))
        tries_left -= len(shifts)
        if not (shifts and tries_left):
            return made + alignment.distance
        shifts = sorted(set(shifts), key=lambda shift: (-shift[0], *shift[1:]))
        tried = [_shifted(words, shift) for shift in shifts]
        distances = _distances(tried, np.array(wanted))
        if min(distances) >= alignment.distance:
            return made + alignment.distance
        words, made = tried[distances.index(min(distances))], made + 1
