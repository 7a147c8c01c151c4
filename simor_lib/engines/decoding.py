"""Texts are decoded in batches of like lengths, and come back in their own order."""

from collections.abc import Callable, Iterable, Sequence, Sized
from typing import TypeVar

from simor_lib.base.progress import Progress

Input = TypeVar("Input", bound=Sized)


def in_batches(
    texts: Sequence[str],
    encode: Callable[[str], Input],
    decode: Callable[[list[Input]], Iterable[str]],
    size: int,
    label: str = "decoding",
) -> list[str]:
    """One output for each text, empty for an empty one."""
    inputs = {place: encode(text) for place, text in enumerate(texts) if text.strip()}
    places = sorted(inputs, key=lambda place: len(inputs[place]))
    outputs, progress = [""] * len(texts), Progress(label, len(places), "sentences")
    for start in range(0, len(places), size):
        batch = places[start : start + size]
        for place, text in zip(batch, decode([inputs[i] for i in batch]), strict=True):
            outputs[place] = text
        progress.advance(len(batch))
    return outputs
