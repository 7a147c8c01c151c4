"""Text to token numbers and back. Source and target share one vocabulary."""

import base64
import io
import sys
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain
from math import ceil
from typing import Any, Protocol, Self

import sentencepiece

from simor_lib.base.errors import InputError
from simor_lib.models.recipe import VocabularyKind

PAD, UNKNOWN, START, END = SPECIALS = range(4)
BYTES = 256
USUAL_LENGTH, MOST_LENGTH = 200, 2000  # tokens: the bounds of a `LengthLimit` that is not given
STRETCH = 1000  # characters; SentencePiece may not learn from a longer text
REMEMBERED = 2**16  # words, with their tokens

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

    def __hash__(self) -> int:
        return id(self)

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


def _words(text: str) -> list[str]:
    """Cut a text at its spaces, which no piece spans, unless SentencePiece needs it whole.

    It strips line ends off a text, and keeps two characters for a space and for the unknown.
    """
    words = text.split(" ")
    has_marks = "\r" in text or "\n" in text or "\u2581" in text or "\u2585" in text
    return words if all(words) and not has_marks and len(text) <= STRETCH else [text]


class Pieces(Tokenizer):
    def __init__(self, model: bytes) -> None:
        self.model = model
        self.processor = sentencepiece.SentencePieceProcessor(model_proto=model)
        self._tokens_of = lru_cache(REMEMBERED)(self.processor.encode)

    def __reduce__(self) -> tuple[type, tuple[bytes]]:
        return Pieces, (self.model,)

    def __len__(self) -> int:
        return self.processor.get_piece_size()

    def encode(self, text: str) -> list[int]:
        return list(chain.from_iterable(map(self._tokens_of, _words(text))))

    def decode(self, tokens: list[int]) -> str:
        return self.processor.decode(tokens) if tokens else ""

    def ordinary_tokens(self) -> list[str]:
        return self.processor.id_to_piece(list(range(len(SPECIALS), len(self))))

    def stored(self) -> dict[str, Any]:
        return {"sentencepiece": base64.b64encode(self.model).decode()}


Vocabulary = Words | Pieces  # learnt from the data; `ordinary_tokens` follow the specials in order


def _word_counts(texts: Iterable[str]) -> Counter[str]:
    return Counter(chain.from_iterable(_words(text.rstrip("\r\n")) for text in texts))


def _learnable(texts: Iterable[str], size: int) -> Counter[str]:
    """Count words in stretches that are not skipped, without characters that `size` cannot hold."""
    texts = [text[i : i + STRETCH] for text in texts for i in range(0, len(text), STRETCH)]
    counts, room = _word_counts(texts), (size - len(SPECIALS)) * 3 // 4
    if len({*"".join(counts), *"\r\n"}) <= room:
        return counts
    characters = Counter("".join(texts).replace(" ", ""))
    rare = {ord(one): " " for one, _ in characters.most_common()[room:]}
    return _word_counts(text.translate(rare) for text in texts)


def learn_vocabulary(
    texts: Iterable[str], kind: VocabularyKind, size: int, lossless: bool = False
) -> Vocabulary:
    """At most `size` tokens, fewer if the texts lack them. `lossless` adds one for each byte."""
    if kind == "word":
        counts = Counter(chain.from_iterable(map(str.split, texts)))
        return Words([word for word, _ in counts.most_common(size - len(SPECIALS))])
    counts, model = _learnable(texts, size) if lossless else _word_counts(texts), io.BytesIO()
    are_counted = not any("\t" in word for word in counts)  # its rows of counts cannot hold a tab
    rows = (f"{word}\t{count}" for word, count in counts.items() if word)
    try:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=rows if are_counted else counts.elements(),
            input_format="tsv" if are_counted else "text",
            model_writer=model,
            model_type="char" if kind == "character" else "bpe",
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
    def enough_for(cls, vocabulary: Tokenizer, lengths: Iterable[int]) -> Self:
        """With a tenth to spare for the texts' other forms, in whole hundreds."""
        wanted = max(100 * ceil(max(lengths, default=0) * 0.011), USUAL_LENGTH)
        return cls(vocabulary, min(wanted, MOST_LENGTH, vocabulary.room))

    def fits(self, text: str) -> bool:
        return len(self.vocabulary.encode(text)) <= self.max_length

    def can_write(self, text: str) -> bool:
        tokens = self.vocabulary.encode(text)
        return len(tokens) <= self.max_length and self.vocabulary.decode(tokens) == text
