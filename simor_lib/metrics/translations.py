"""BLEU and TER against several references, and chrF against one.

Each sentence's statistics are sacreBLEU's, and are computed at most once for each distinct pair of
hypothesis and reference. The conventions differ only in which statistics they add up.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal, get_args

from sacrebleu.metrics.bleu import BLEU
from sacrebleu.metrics.chrf import CHRF

from simor_lib.base.errors import InputError
from simor_lib.metrics.edits import count_edits
from simor_lib.metrics.tokenizers import Tokenizer, bleu_for, choose_tokenizer, ter_for

Convention = Literal["best", "pooled"]
Row = list[int]

_CHRF = CHRF()
_CACHED_PAIRS = 2**16  # a grid's cells often give the same output for a sentence


@lru_cache(_CACHED_PAIRS)
def _bleu(hypothesis: str, references: tuple[str, ...], tokenizer: str) -> tuple[float, Row]:
    found = bleu_for(tokenizer).sentence_score(hypothesis, references)
    return found.score, [found.sys_len, found.ref_len, *found.counts, *found.totals]


@lru_cache(_CACHED_PAIRS)
def _edits(hypothesis: str, reference: str, tokenizer: str) -> int:
    # sacreBLEU tokenises a reference twice, which for some settings is not the same as once.
    tokenised = ter_for(tokenizer)._preprocess_segment
    return count_edits(tokenised(hypothesis).split(), tokenised(tokenised(reference)).split())


@lru_cache(_CACHED_PAIRS)
def _words(text: str, tokenizer: str) -> Counter[str]:
    return Counter(ter_for(tokenizer)._preprocess_segment(text).split())


def forget_scores() -> None:
    for cached in (_bleu, _edits, _words):
        cached.cache_clear()


def _nearest(hypothesis: str, references: Sequence[str], by_rate: bool, tokenizer: str) -> str:
    """The first of the references that take the fewest edits, in all or for each of their words.

    Finding the edits is nearly all the cost of scoring. But a shift changes no word, so each word
    that is on one side only takes an edit, and that bound rules most references out.
    """
    own = _words(hypothesis, tokenizer)
    bounds = []
    for place, reference in enumerate(dict.fromkeys(references)):
        words = _words(reference, tokenizer)
        unit = words.total() if by_rate else 1
        fewest = max(own.total(), words.total()) - (own & words).total()
        bounds.append((fewest / unit, place, reference, unit))
    best = (math.inf, 0, "")
    for bound, place, reference, unit in sorted(bounds):
        if (bound, place, reference) > best:
            break
        best = min(best, (_edits(hypothesis, reference, tokenizer) / unit, place, reference))
    return best[2]


def bleu_row(
    hypothesis: str, references: Sequence[str], convention: Convention, tokenizer: str = "13a"
) -> Row:
    """The two lengths, then the matched and the total 1- to 4-grams."""
    distinct = tuple(dict.fromkeys(references))
    if convention == "pooled":
        return _bleu(hypothesis, distinct, tokenizer)[1]
    return max(
        (_bleu(hypothesis, (one,), tokenizer) for one in distinct), key=lambda found: found[0]
    )[1]


def ter_row(
    hypothesis: str, references: Sequence[str], convention: Convention, tokenizer: str = "13a"
) -> Row:
    """The edits, then the summed length and the number of the references that they are set over."""
    nearest = _nearest(hypothesis, references, convention == "best", tokenizer)
    counted = [nearest] if convention == "best" else references
    words = sum(_words(one, tokenizer).total() for one in counted)
    return [_edits(hypothesis, nearest, tokenizer), words, len(counted)]


def corpus_bleu(rows: Sequence[Row]) -> float:
    sums = [sum(column) for column in zip(*rows, strict=True)]
    return BLEU.compute_bleu(sums[2:6], sums[6:], sums[0], sums[1], smooth_method="exp").score


def corpus_ter(rows: Sequence[Row]) -> float:
    return 100 * sum(edits for edits, _, _ in rows) / sum(words / n for _, words, n in rows)


def chrf_row(hypothesis: str, references: Sequence[str], *_: str) -> Row:
    """For each length of character n-gram: the hypothesis's, the reference's, and the matches."""
    return _CHRF._extract_corpus_statistics([hypothesis], [[one] for one in references])[0]


def corpus_chrf(rows: Sequence[Row]) -> float:
    return _CHRF._compute_score_from_stats([sum(one) for one in zip(*rows, strict=True)]).score


ROWS: dict[str, Callable[..., Row]] = {"bleu": bleu_row, "ter": ter_row, "chrf": chrf_row}


def signature(
    name: str, references: Sequence[Sequence[str]], convention: str, tokenizer: str
) -> str:
    """sacreBLEU's signature, and the convention."""
    label, metric = {
        "bleu": ("BLEU", bleu_for(tokenizer, sentences=False)),
        "ter": ("TER", ter_for(tokenizer)),
        "chrf": ("CHRF", _CHRF),
    }[name]
    counts = set(map(len, references))
    metric.num_refs = counts.pop() if len(counts) == 1 else -1
    return f"{label}|{metric.get_signature()}|convention:{convention}"


@dataclass(frozen=True)
class TranslationScores:
    bleu: float
    ter: float
    signature: str


def _texts(value: Iterable[str], name: str) -> list[str]:
    if isinstance(value, str) or not isinstance(value, Iterable):
        raise InputError(f"{name} must be a list of strings, not {type(value).__name__}")
    texts = list(value)
    for i, text in enumerate(texts):
        if not isinstance(text, str):
            raise InputError(f"{name}[{i}] must be a string, not {text!r}")
    return texts


def _checked(
    hypotheses: Iterable[str], references: Iterable[Iterable[str]]
) -> tuple[list[str], list[list[str]]]:
    hypotheses = _texts(hypotheses, "hypotheses")
    lists = [_texts(own, f"references[{i}]") for i, own in enumerate(references)]
    if len(hypotheses) != len(lists) or not hypotheses:
        raise InputError(
            f"{len(hypotheses)} hypotheses and {len(lists)} lists of references: "
            "references[i] must list sentence i's references, for one sentence or more"
        )
    # An empty reference is padding: left in, it would switch off the brevity penalty.
    lists = [[reference for reference in own if reference.strip()] for own in lists]
    if [] in lists:
        raise InputError(f"references[{lists.index([])}] holds no reference that has any text")
    return hypotheses, lists


def score_translations(
    hypotheses: Iterable[str],
    references: Iterable[Iterable[str]],
    convention: Convention = "best",
    *,
    tokenize: Tokenizer = "auto",
) -> TranslationScores:
    """Score plain text, where `references[i]` lists sentence i's references.

    "best" picks each sentence's best reference (highest sentence BLEU, lowest sentence TER; the
    first on a tie) and scores the corpus against those. "pooled" is sacreBLEU's own
    multi-reference score. The result has `.bleu`, `.ter` and `.signature`.

    `tokenize` names one of sacreBLEU's tokenisers. By default the references' script decides.
    """
    if convention not in get_args(Convention):
        raise InputError(f"convention must be 'best' or 'pooled', not {convention!r}")
    hypotheses, lists = _checked(hypotheses, references)
    sentences = list(zip(hypotheses, lists, strict=True))
    tokenizer = choose_tokenizer(tokenize, (own[0] for own in lists))
    return TranslationScores(
        bleu=corpus_bleu([bleu_row(*sentence, convention, tokenizer) for sentence in sentences]),
        ter=corpus_ter([ter_row(*sentence, convention, tokenizer) for sentence in sentences]),
        signature=" ".join(
            signature(name, lists, convention, tokenizer) for name in ("bleu", "ter")
        ),
    )
