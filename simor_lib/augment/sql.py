"""The conditions that AND joins in an SQL WHERE may stand in any order."""

import random
import re
from collections.abc import Callable, Sequence

from simor_lib.data.pairs import Pair

Arrange = Callable[[list[str]], list[str]]
_WHERE = re.compile(r"(?<=\bWHERE ).*?(?= (?:GROUP|HAVING|ORDER|LIMIT|;|\))(?: |$)|$)")
_BINDS_OTHERWISE = re.compile(r" (OR|BETWEEN) ")
HELD = "\0"  # stands for a space between parentheses whose inside is done


def rearranged(sql: str, arrange: Arrange) -> str:
    """With each WHERE arranged, the innermost first. Tokens must be separated by spaces."""

    def conditions(found: re.Match[str]) -> str:
        if _BINDS_OTHERWISE.search(found[0]):
            return found[0]
        return " AND ".join(arrange(found[0].split(" AND ")))

    levels: list[list[str]] = [[]]
    for token in sql.split():
        if token.endswith("("):
            levels.append([])
        levels[-1].append(token)
        if token == ")" and len(levels) > 1:
            done = _WHERE.sub(conditions, " ".join(levels.pop()))
            levels[-1].append(done.replace(" ", HELD))
    outer = " ".join(token for level in levels for token in level)
    return _WHERE.sub(conditions, outer).replace(HELD, " ")


def with_orders(pairs: Sequence[Pair], factor: int, seed: int) -> list[Pair]:
    """Each pair `factor` times, each time with orders drawn at random."""
    rng = random.Random(seed)
    return [
        Pair(source, rearranged(target, lambda own: rng.sample(own, len(own))))
        for source, target in pairs
        for _ in range(factor)
    ]
