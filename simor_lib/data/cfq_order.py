"""MCD1's rows in the order that the committed runs had them, whatever order a copy has.

A run's identity and its held-out questions depend on the order. `cfq_order.npz` holds, for each
part, the place that each of our rows has once the rows are sorted. It holds no text.
"""

from pathlib import Path

import numpy as np

from simor_lib.base.pairs import Pair
from simor_lib.base.progress import log
from simor_lib.base.storage import digest

# Of each part's sorted rows, so no order changes them.
CONTENTS = {"train": "dc5f1eb8a5d82946", "dev": "0c2aa4776cba15e1", "test": "0e34c6c486a5e111"}


def in_our_order(parts: list[list[Pair]]) -> list[list[Pair]]:
    """Other rows than ours stay as they are."""
    ordered = dict(zip(CONTENTS, map(sorted, parts), strict=True))
    if other := [name for name, rows in ordered.items() if digest(rows) != CONTENTS[name]]:
        log.warning(
            "This copy of MCD1 has other pairs in %s than the committed runs had, so a study of it "
            "trains its own models.",
            " and ".join(other),
        )
        return parts
    with np.load(Path(__file__).with_suffix(".npz")) as ranks:
        return [[rows[rank] for rank in ranks[name].tolist()] for name, rows in ordered.items()]
