"""One wait, in a new process of any release. It prints its seconds, and what came of it, as JSON.

Usage: python -P waits.py WORK FILE [FILE]. It uses only what release b83ac25 has too.
"""

import gzip
import inspect
import json
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path
from typing import Any

from simor_lib import Arm, Data, Recipe, Study, orders, score_translations

DRAWN = 500  # of each arm's pairs, that are compared
seconds = 0.0


@contextmanager
def timed() -> Iterator[None]:
    global seconds  # noqa: PLW0603
    started = time.perf_counter()
    yield
    seconds = time.perf_counter() - started


def _as_released(make: Callable[..., Any], name: str, value: str) -> dict[str, str]:
    """Name a default that has changed. A release that lacks the option behaves so anyway."""
    return {name: value} if name in inspect.signature(make).parameters else {}


def _data(path: str, **options: Any) -> Data:
    return Data(path, **_as_released(Data, "split_by", "position"), **options)


def _study(data: Data, arms: list[Arm] | None = None, **fields: Any) -> Study:
    recipe = Recipe(**_as_released(Recipe, "batching", "sorted"), **fields)
    return Study("waiting", data, arms, recipe=recipe, seeds=[1], device="cpu", precision="fp32")


def _runs(study: Study) -> dict[str, Any]:
    found = {}
    for run in study.first_runs():
        pairs = run.training.pairs
        some = [pairs[i] for i in range(0, len(pairs), len(pairs) // DRAWN + 1)]
        found |= {f"{run.name}'s id": run.id, f"{run.name}'s pairs": some}
    return found


def preview(path: str, **options: Any) -> dict[str, Any]:
    study = _study(_data(path, **options))
    with timed():
        study.preview()
    return _runs(study)


def preview_orders(path: str) -> dict[str, Any]:
    return preview(path, any_order=True)


def ten_steps(path: str) -> dict[str, Any]:
    """Few sources are held out, as a model of ten steps writes on to its length limit."""
    data = _data(path, any_order=True, held_out_size=20)
    study = _study(data, [Arm("one"), Arm("many", orders(10))], steps=10, validate_every=10)
    with timed():
        results = study.run()
    return _runs(study) | {
        "the scores": results.scores.to_csv(),
        "the curves": results.curves.round(2).to_csv(),
    }


def read(path: str) -> dict[str, Any]:
    with timed():
        data = _data(path, any_order=True)
    splits = {name: split.pairs for name, split in data.splits.items()}
    return {"the pairs": [data.train, splits], "the vocabulary's pairs": data.vocabulary}


def bleu(*paths: str) -> dict[str, Any]:
    texts = (gzip.decompress(Path(path).read_bytes()).decode() for path in paths)
    outputs, references = (text.removesuffix("\n").split("\n") for text in texts)
    with timed():
        score = score_translations(outputs, [[text] for text in references]).bleu
    return {"the score": score}


if __name__ == "__main__":
    outcome = globals()[sys.argv[1]](*sys.argv[2:])
    digests = {name: sha256(json.dumps(v).encode()).hexdigest() for name, v in outcome.items()}
    print(json.dumps([seconds, digests]))
