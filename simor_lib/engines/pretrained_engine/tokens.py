"""A pretrained tokenizer, made able to write any text: what it would change is spelt in bytes."""

import re
from itertools import groupby
from typing import Any

from simor_lib.models.vocabulary import BYTES, SPECIALS

# Our numbers: the specials, as batches expect them, then the bytes, then the tokenizer's own.
FIRST_BYTE = len(SPECIALS)
FIRST_OWN = FIRST_BYTE + BYTES
# What is offered to the tokenizer, each where the one before fails. NUL marks what it lacks.
_STRETCHES = (re.compile("[^\0 ]+(?: [^\0 ]+)*"), re.compile("[^\0 ]+"))


def _in_bytes(text: str) -> list[int]:
    return [FIRST_BYTE + byte for byte in text.encode(errors="replace")]


class Tokens:
    """A text that the tokenizer gives back unchanged has just the tokens that the model knows."""

    def __init__(self, tokenizer: Any, rows: int, positions: int) -> None:
        """The model has `rows` embeddings before those of the bytes, and `positions` on a side."""
        self.tokenizer, self.rows = tokenizer, rows
        self.specials = frozenset(tokenizer.all_special_ids)
        self.frames = {side: self._frame(side) for side in ("text", "text_target")}
        # A target also takes a position for the decoder's start.
        self.room = positions - 1 - max(len(a + b) for a, b in self.frames.values())
        self._known: dict[str, bool] = {" ": True}

    def __len__(self) -> int:
        return self.rows + BYTES

    def _frame(self, side: str) -> tuple[list[int], list[int]]:
        """The special tokens that go before a text, and after it."""
        found = self.tokenizer(**{side: "a"}, return_special_tokens_mask=True)
        tokens, marks = found["input_ids"], found["special_tokens_mask"]
        return tokens[: marks.index(0)], tokens[len(marks) - marks[::-1].index(0) :]

    def _text(self, own: list[int]) -> str:
        return self.tokenizer.decode(own, clean_up_tokenization_spaces=False)

    def _as_it_is(self, text: str, side: str) -> list[int]:
        """The tokenizer's tokens; or none, unless they give the text back."""
        own = self.tokenizer(**{side: text}, add_special_tokens=False)["input_ids"]
        is_faithful = self.specials.isdisjoint(own) and self._text(own) == text
        return [FIRST_OWN + token for token in own] if is_faithful else []

    def _knows(self, character: str) -> bool:
        if character not in self._known:
            self._known[character] = bool(self._as_it_is(character, "text_target"))
        return self._known[character]

    def _encode(self, text: str, side: str, depth: int = 0) -> list[int]:
        """Bytes stand between any two stretches, so that each is decoded as it was checked."""
        if whole := self._as_it_is(text, side):
            return whole
        tokens, done = [], 0
        if depth < len(_STRETCHES):
            marked = "".join(one if self._knows(one) else "\0" for one in text)
            for found in _STRETCHES[depth].finditer(marked):
                tokens += _in_bytes(text[done : found.start()])
                tokens += self._encode(found[0], side, depth + 1)
                done = found.end()
        return tokens + _in_bytes(text[done:])

    def encode(self, text: str) -> list[int]:
        return self._encode(text, "text_target")

    def encode_source(self, text: str) -> list[int]:
        """Some tokenizers, such as Marian's, cut the two languages differently."""
        return self._encode(text, "text")

    def decode(self, tokens: list[int]) -> str:
        return "".join(
            self._text([token - FIRST_OWN for token in run])
            if is_own
            else bytes(token - FIRST_BYTE for token in run).decode(errors="replace")
            for is_own, run in groupby(tokens, lambda token: token >= FIRST_OWN)
        )

    def for_model(self, tokens: list[int]) -> list[int]:
        """Our numbers as the model's, in which the bytes come last."""
        return [(token - FIRST_OWN) % len(self) for token in tokens]

    def from_model(self, tokens: list[int]) -> list[int]:
        return [(token + BYTES) % len(self) + FIRST_BYTE for token in tokens]
