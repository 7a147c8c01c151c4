"""Text to token numbers and back. Source and target share one vocabulary."""

import base64
import io
from collections import Counter
from collections.abc import Iterable
from typing import Any, Protocol

import sentencepiece

from simor_lib.errors import InputError
from simor_lib.recipe import VocabularyKind

PAD, UNKNOWN, START, END = SPECIALS = range(4)


class Vocabulary(Protocol):
    def __len__(self) -> int: ...
    def encode(self, text: str) -> list[int]: ...
    def decode(self, tokens: list[int]) -> str: ...
    def ordinary_tokens(self) -> list[str]: ...  # in order, after the specials
    def stored(self) -> dict[str, Any]: ...


class Words:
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


class Pieces:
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


def learn_vocabulary(texts: Iterable[str], kind: VocabularyKind, size: int) -> Vocabulary:
    """A vocabulary of at most `size` tokens: smaller where the texts do not hold that many."""
    if kind == "word":
        counts = Counter(word for text in texts for word in text.split())
        return Words([word for word, _ in counts.most_common(size - len(SPECIALS))])
    model = io.BytesIO()
    try:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(texts),
            model_writer=model,
            model_type="bpe",
            vocab_size=size,
            hard_vocab_limit=False,
            character_coverage=1.0,
            normalization_rule_name="identity",  # the default would turn m² into m2
            pad_id=PAD,
            unk_id=UNKNOWN,
            bos_id=START,
            eos_id=END,
            num_threads=1,
            minloglevel=2,
        )
    except RuntimeError as error:
        raise InputError(
            f"SentencePiece cannot work with vocabulary_size {size}: {error}"
        ) from None
    return Pieces(model.getvalue())


def restore_vocabulary(stored: dict[str, Any]) -> Vocabulary:
    if "words" in stored:
        return Words(stored["words"])
    return Pieces(base64.b64decode(stored["sentencepiece"]))
