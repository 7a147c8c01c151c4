"""Vocabularies: by characters, and by pieces that are learnt and found one word at a time."""

import io
import pickle
from unittest.mock import patch

import pytest
import sentencepiece
from hypothesis import given
from hypothesis import strategies as st

from simor_lib import Arm, Data, Recipe, Study
from simor_lib.models.vocabulary import UNKNOWN, Pieces, learn_vocabulary
from simor_lib.study import fitting

MOLECULES = ["CCO", "CC(=O)Cl.OCC", "c1ccccc1Br", "K AH0 Z"]
PARTS = [*"aabbc   \t\r\n\0\u2581\u2585茶", "<s>", "ab " * 400]
TEXTS = st.lists(st.lists(st.sampled_from(PARTS), max_size=12).map("".join), max_size=8)


@pytest.mark.parametrize("lossless", [True, False])
def test_each_character_is_a_token(lossless):
    vocabulary = learn_vocabulary(MOLECULES * 20, "character", 100, lossless)
    for text in MOLECULES:
        assert len(tokens := vocabulary.encode(text)) == 1 + len(text)
        assert vocabulary.decode(tokens) == text
    unseen = vocabulary.encode("C[Ñ]")
    assert vocabulary.decode(unseen) == "C[Ñ]" if lossless else UNKNOWN in unseen


def test_a_studys_length_limit_counts_characters():
    data = Data([(f"m{n}", "C" * 300) for n in range(30)])
    (run,) = Study("s", data, [Arm("a", vocabulary="character")], seeds=[1]).runs()
    assert run.training.recipe.max_length == 400


@given(TEXTS, st.booleans())
def test_words_give_the_pieces_and_tokens_that_whole_texts_do(texts, lossless):
    texts = [*texts, "a cab", "abba  bc "]
    train = sentencepiece.SentencePieceTrainer.train
    with patch.object(sentencepiece.SentencePieceTrainer, "train", wraps=train) as spy:
        ours = learn_vocabulary(texts, "sentencepiece", 40, lossless)
    stretches = [text[i : i + 1000] for text in texts for i in range(0, len(text), 1000)]
    whole = {"sentence_iterator": iter(stretches if lossless else texts), "input_format": "text"}
    train(**spy.call_args.kwargs | whole | {"model_writer": (model := io.BytesIO())})
    theirs = Pieces(model.getvalue())
    assert ours.ordinary_tokens() == theirs.ordinary_tokens()
    assert list(map(pickle.loads(pickle.dumps(ours)).encode, texts)) == theirs.processor.encode(
        texts
    )


def test_another_length_limit_learns_no_new_vocabulary():
    data = Data([(f"say {n}", f"it is {n}") for n in range(30)])
    limits = [fitting.fitted(data, Recipe(max_length=limit)).reach for limit in (0, 50)]
    assert [limit.max_length for limit in limits] == [200, 50]
    assert limits[0].vocabulary is limits[1].vocabulary


def test_the_vocabularys_pairs_do_not_follow_a_copys_training_pairs():
    rows = [(f"{n} apples", f"[{n}, apples]") for n in range(50)]
    one, other = (Data(rows, any_order=True, separator=",", brackets="[]") for _ in range(2))
    assert one.replacing(train=one.train[:3]).vocabulary == other.vocabulary
    assert len(other.vocabulary) == 2 * len(other.train)
