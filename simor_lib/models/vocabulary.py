"""Text to token numbers and back. Source and target share one vocabulary."""

import base64
import io
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from math import ceil
from typing import Any, Protocol, Self

import sentencepiece

from simor_lib.base.errors import InputError
from simor_lib.models.recipe import VocabularyKind

PAD, UNKNOWN, START, END = SPECIALS = range(4)
BYTES = 256
USUAL_LENGTH, MOST_LENGTH = (
    200,
    2000,
)  # tokens: the bounds of a `LengthLimit` that is not given

# With these, what has no piece is spelt in bytes, and no special token's name is ordinary text.
_LOSSLESS: dict[str, Any] = {
    "byte_fallback": True,
    "remove_extra_whitespaces": False,
    "allow_whitespace_only_pieces": True,
    **{f"{name}_piece": f"\uf8ff{name}" for name in ("pad", "unk", "bos", "eos")},
}


class Tokenizer(Protocol):
    """A tokenizer is one of our vocabularies, or a pretrained model's."""

    room: int = sys.maxsize  # the most tokens in a text that its model has positions for

    def __len__(self) -> int: ...
    def encode(self, text: str) -> list[int]: ...
    def decode(self, tokens: list[int]) -> str: ...

    def encode_source(self, text: str) -> list[int]:
        return self.encode(text)


class Words(Tokenizer):
    def __init__(self, words: list[str]) -> None:
        self.words = words
        self.numbers = {word: i for i, word in enumerate(words, start=len(SPECIALS))}

    def __len__(self) -> int:
        return len(SPECIALS) + len(self.words)

    def encode(self, text: str) -> list[int]:
        return [self.numbers.get(word, UNKNOWN) for word in text.split()]

    def decode(self, tokens: list[int]) -> str:
        return " ".join(self.words[t - len(SPECIALS)] for t in tokens if t not in SPECIALS)

    def ordinary_tokens(self) -> list[str]:
        return self.words

    def stored(self) -> dict[str, Any]:
        return {"words": self.words}


class Pieces(Tokenizer):
    def __init__(self, model: bytes) -> None:
        self.model = model
        self.processor = sentencepiece.SentencePieceProcessor(model_proto=model)

    def __len__(self) -> int:
        return self.processor.get_piece_size()

    def encode(self, text: str) -> list[int]:
        return self.processor.encode(text)

    def decode(self, tokens: list[int]) -> str:
        return self.processor.decode(tokens) if tokens else ""

    def ordinary_tokens(self) -> list[str]:
        return self.processor.id_to_piece(list(range(len(SPECIALS), len(self))))

    def stored(self) -> dict[str, Any]:
        return {"sentencepiece": base64.b64encode(self.model).decode()}


Vocabulary = Words | Pieces  # learnt from the data; `ordinary_tokens` follow the specials in order


def _learnable(texts: Iterable[str], size: int) -> Iterator[str]:
    """In stretches that SentencePiece does not skip, without characters that `size` cannot hold."""
    texts = list(texts)
    counts = Counter(character for text in texts for character in text if character != " ")
    rare = {ord(one): " " for one, _ in counts.most_common()[(size - len(SPECIALS)) * 3 // 4 :]}
    return (t[i : i + 1000].translate(rare) for t in texts for i in range(0, len(t), 1000))


def learn_vocabulary(
    texts: Iterable[str], kind: VocabularyKind, size: int, lossless: bool = False
) -> Vocabulary:
    """At most `size` tokens, fewer if the texts lack them. `lossless` adds one for each byte."""
    if kind == "word":
        counts = Counter(word for text in texts for word in text.split())
        return Words([word for word, _ in counts.most_common(size - len(SPECIALS))])
    model = io.BytesIO()
    try:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=_learnable(texts, size) if lossless else iter(texts),
            model_writer=model,
            model_type="bpe",
            vocab_size=size + BYTES * lossless,
            hard_vocab_limit=False,
            character_coverage=1.0,
            normalization_rule_name="identity",  # the default would turn m² into m2
            pad_id=PAD,
            unk_id=UNKNOWN,
            bos_id=START,
            eos_id=END,
            num_threads=1,
            minloglevel=2,
            **(_LOSSLESS if lossless else {}),
        )
    except RuntimeError as error:
        message = f"SentencePiece cannot work with vocabulary_size {size}: {error}"
        raise InputError(message) from None
    return Pieces(model.getvalue())


def restore_vocabulary(stored: dict[str, Any]) -> Vocabulary:
    if "words" in stored:
        return Words(stored["words"])
    return Pieces(base64.b64decode(stored["sentencepiece"]))


@dataclass(frozen=True)
class LengthLimit:
    """The texts that a model with this vocabulary and length limit can take, and can write."""

    vocabulary: Tokenizer
    max_length: int

    @classmethod
    def enough_for(cls, vocabulary: Tokenizer, texts: Iterable[str]) -> Self:
        """With a tenth to spare for the texts' other forms, in whole hundreds."""
        longest = max(len(vocabulary.encode(text)) for text in texts)
        wanted = max(100 * ceil(longest * 0.011), USUAL_LENGTH)
        return cls(vocabulary, min(wanted, MOST_LENGTH, vocabulary.room))

    def fits(self, text: str) -> bool:
        return len(self.vocabulary.encode(text)) <= self.max_length

    def can_write(self, text: str) -> bool:
        return self.fits(text) and self.vocabulary.decode(self.vocabulary.encode(text)) == text
