import pytest
import sacrebleu
from helpers import scored
from hypothesis import given, settings
from hypothesis import strategies as st
from sacrebleu.metrics import TER

from simor_lib import InputError, score_translations
from simor_lib.base.pairs import Split
from simor_lib.data.lines import read_lines
from simor_lib.datasets.translation import METRICS
from simor_lib.metrics.edits import count_edits
from simor_lib.metrics.translations import (
    corpus_bleu,
    corpus_chrf,
    corpus_ter,
    ter_row,
)
from simor_lib.study.records import Score

CAT, DOG, BIRDS = (
    "the cat sat on the mat",
    "a dog ran far away today",
    "birds sing in tall green trees",
)
SENTENCE = st.lists(st.sampled_from(["a", "b", "C", "d."]), min_size=1, max_size=8).map(" ".join)
CORPUS = st.lists(
    st.tuples(SENTENCE, st.lists(SENTENCE, min_size=1, max_size=3)), min_size=1, max_size=5
)


@pytest.mark.parametrize("convention", ["best", "pooled"])
def test_references_are_listed_by_sentence(convention):
    scores = score_translations([CAT, DOG], [[CAT], [BIRDS]], convention)
    assert (scores.bleu, scores.ter) == pytest.approx((50, 50))
    assert f"convention:{convention}" in scores.signature
    assert "nrefs:1|" in scores.signature


@pytest.mark.parametrize("convention", ["best", "pooled"])
@pytest.mark.parametrize("padding", [[], [""]])
def test_uneven_references_keep_the_brevity_penalty(convention, padding):
    long = f"{DOG} and then it came back home again at night"
    scores = score_translations([CAT, DOG], [[CAT, BIRDS], [long, *padding]], convention)
    assert scores.bleu == pytest.approx(sacrebleu.corpus_bleu([CAT, DOG], [[CAT, long]]).score)
    assert scores.bleu < 50
    assert "nrefs:var" in scores.signature


def test_best_takes_one_reference_where_pooled_takes_from_all():
    references = [["the cat sat on a rug", "a dog sat on the mat"]]
    best, pooled = (score_translations([CAT], references, one) for one in ("best", "pooled"))
    assert best.bleu == pytest.approx(
        max(sacrebleu.sentence_bleu(CAT, [r]).score for r in references[0])
    )
    assert pooled.bleu > best.bleu


def test_each_score_is_computed_once_and_only_when_it_is_asked_for(monkeypatch):
    calls = []
    monkeypatch.setattr(
        "simor_lib.metrics.translations.ter_row", lambda *row: calls.append(row) or ter_row(*row)
    )
    scores = score_translations([CAT, DOG], [[CAT], [BIRDS]])
    assert (scores.bleu, "TER|" in scores.signature, calls) == (pytest.approx(50), True, [])
    assert scores.ter == 50
    assert "ter=50.0" in repr(scores)
    assert len(calls) == 2


def test_an_empty_output_is_scored():
    assert score_translations([CAT, ""], [[CAT], [DOG]]).ter == pytest.approx(50)


@pytest.mark.parametrize(
    ("hypotheses", "references", "message"),
    [
        ([CAT, DOG], [[CAT]], "2 hypotheses and 1 lists"),
        ([CAT, DOG], [CAT, DOG], r"references\[0\] must be a list"),
        (CAT, [[CAT]], "hypotheses must be a list"),
        ([CAT], [[""]], "holds no reference"),
        ([None], [[CAT]], "must be a string"),
        ([], [], "one sentence or more"),
    ],
)
def test_bad_shapes_are_errors(hypotheses, references, message):
    with pytest.raises(InputError, match=message):
        score_translations(hypotheses, references)


def test_an_unknown_convention_is_an_error():
    with pytest.raises(InputError, match="convention"):
        score_translations([CAT], [[CAT]], "max")


@given(CORPUS)
def test_pooled_is_sacrebleus_own_score(corpus):
    hypotheses, lists = (list(side) for side in zip(*corpus, strict=True))
    streams = [[own[i] if i < len(own) else None for own in lists] for i in range(3)]
    scores = score_translations(hypotheses, lists, "pooled")
    assert scores.bleu == pytest.approx(sacrebleu.corpus_bleu(hypotheses, streams).score)
    assert scores.ter == pytest.approx(sacrebleu.corpus_ter(hypotheses, streams).score)


def test_a_records_items_add_up_to_its_scores():
    split = Split(["x", "y"], [[BIRDS, CAT], [DOG + " again", BIRDS]])
    found = scored(METRICS, [CAT, DOG], split)
    assert found.values["bleu_single"] < found.values["bleu_best"]
    for metric, value in found.values.items():
        rows = Score.of("test", metric, value, "", found.items[metric]).rows().tolist()
        total = {"bleu": corpus_bleu, "ter": corpus_ter, "chrf": corpus_chrf}[metric.split("_")[0]]
        assert total(rows) == value


def test_wmt21_known_scores(real_data):
    names = ("system.Facebook-AI.en", "ref.A.en", "ref.B.en")
    system, *streams = (list(read_lines(real_data / "wmt" / "wmt21" / name)) for name in names)
    for convention, expected in {"pooled": (53.34, 38.70), "best": (46.50, 39.06)}.items():
        scores = score_translations(system, zip(*streams, strict=True), convention)
        assert (scores.bleu, scores.ter) == pytest.approx(expected, abs=0.005)


WORDS = st.lists(st.sampled_from(["a", "A", "b", "c", "d", "e", "f"]), min_size=1, max_size=9).map(
    " ".join
)


@settings(max_examples=300)
@given(WORDS | st.just(""), st.lists(WORDS, min_size=1, max_size=6))
def test_ruling_references_out_changes_no_ter(hypothesis, references):
    each = [TER().sentence_score(hypothesis, [one]) for one in references]
    best = min(each, key=lambda found: found.score)
    assert ter_row(hypothesis, references, "best") == [best.num_edits, best.ref_length, 1]
    pooled = [min(found.num_edits for found in each), sum(found.ref_length for found in each)]
    assert ter_row(hypothesis, references, "pooled") == [*pooled, len(references)]


@pytest.mark.parametrize(
    ("right", "near", "tokenizer"),
    [
        ("我明天早上坐火车去上海。", "我明天晚上坐火车去上海。", "zh"),
        ("明日の朝、電車で京都へ行きます。", "明日の夜、電車で京都へ行きます。", "char"),
        ("ฉันจะไปตลาดพรุ่งนี้", "ฉันจะไปตลาดวันนี้", "char"),
        ("She wrote 水 on the big board.", "She wrote 水 on the old board.", "13a"),
    ],
)
def test_the_tokeniser_follows_the_script(right, near, tokenizer):
    perfect, close = (score_translations([text], [[right]]) for text in (right, near))
    assert (perfect.bleu, perfect.ter) == (pytest.approx(100), 0)
    assert close.bleu == pytest.approx(
        sacrebleu.corpus_bleu([near], [[right]], tokenize=tokenizer).score
    )
    assert 0 < close.ter < 50
    assert f"|tok:{tokenizer}|" in close.signature


def test_the_caller_can_choose_the_tokeniser():
    assert "|tok:char|" in score_translations([CAT], [[CAT]], tokenize="char").signature
    with pytest.raises(InputError, match="must be one of"):
        score_translations([CAT], [[CAT]], tokenize="words")


@pytest.mark.parametrize(("language", "published"), [("zh", 49.1039), ("ja", 41.1660)])
def test_wmt22s_published_bleu_is_the_default(real_data, language, published):
    outputs, references = (
        list(read_lines(real_data / "wmt" / "wmt22" / f"en-{language}.{name}.{language}.gz"))
        for name in ("hyp.Online-B", "ref.A")
    )
    found = score_translations(outputs, [[one] for one in references])
    assert found.bleu == pytest.approx(published, abs=0.005)


def sacrebleus_edits(hypothesis, reference):
    return TER().sentence_score(" ".join(hypothesis), [" ".join(reference)]).num_edits


@settings(max_examples=300)
@given(*[st.lists(st.sampled_from("abcde"), max_size=20)] * 2)
def test_edits_are_sacrebleus(hypothesis, reference):
    assert count_edits(hypothesis, reference) == sacrebleus_edits(hypothesis, reference)


WORDS = [f"w{i}" for i in range(130)]
AT_THE_LIMITS = {
    "a path outside the band": (WORDS[30:70], WORDS[:70]),
    "a band that widens": (WORDS[60:62], WORDS),
    "a short reference": (WORDS, WORDS[60:62]),
    "a phrase too long for one shift": (WORDS[14:28] + WORDS[:14], WORDS[:28]),
    "a shift too far": (WORDS[1:60] + WORDS[:1], WORDS[:60]),
    "too many tries": (list("aabab" * 8), list("abbba" * 7)),
}


@pytest.mark.parametrize("case", AT_THE_LIMITS.values(), ids=AT_THE_LIMITS)
def test_edits_are_sacrebleus_at_the_limits_of_its_search(case):
    assert count_edits(*case) == sacrebleus_edits(*case)
