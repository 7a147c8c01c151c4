"""BLEU and TER against several references, and chrF against one.

Each sentence's statistics are sacreBLEU's, and are computed at most once for each distinct pair of
hypothesis and reference. The conventions differ only in which statistics they add up.
"""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from itertools import islice
from typing import Literal, get_args

from sacrebleu.metrics.bleu import BLEU
from sacrebleu.metrics.chrf import CHRF
from sacrebleu.metrics.ter import TER

from simor_lib.base.errors import InputError
from simor_lib.base.text import HAN, KANA, OTHER_UNSPACED, UNSPACED, single_spaced
from simor_lib.metrics.edits import count_edits

Convention = Literal["best", "pooled"]
Tokenizer = Literal["auto", "13a", "intl", "zh", "char", "ja-mecab", "ko-mecab", "none"]
Row = list[int]

SAMPLE = 5000  # references, by which the tokeniser is chosen
_CHRF = CHRF()
_CACHED_PAIRS = 2**16  # a grid's cells often give the same output for a sentence


def choose_tokenizer(asked: str, references: Iterable[str]) -> str:
    """As at WMT: `zh` for Chinese, `char` for other text without spaces, and otherwise `13a`."""
    if asked not in get_args(Tokenizer):
        raise InputError(f"the tokeniser must be one of {get_args(Tokenizer)}, not {asked!r}")
    if asked != "auto":
        bleu_for(asked)
        return asked
    text = " ".join(islice(references, SAMPLE))
    han, kana, other = (len(re.findall(script, text)) for script in (HAN, KANA, OTHER_UNSPACED))
    words = len(re.findall(r"[^\W\d]+", re.sub(UNSPACED, " ", text)))
    if kana + other > han / 10 and han + kana + other > words:
        return "char"
    return "zh" if han > words / 4 else "13a"  # it leaves other scripts' words whole


@cache
def bleu_for(tokenizer: str, sentences: bool = True) -> BLEU:
    try:
        return BLEU(effective_order=sentences, force=True, tokenize=tokenizer)
    except RuntimeError as error:  # it names the package to install
        raise InputError(f"the tokeniser {tokenizer!r}: {single_spaced(str(error))}") from None


class _UnspacedTER(TER):
    """It splits into characters the scripts that sacreBLEU's support for Asian text omits."""

    def _preprocess_segment(self, sent: str) -> str:
        return super()._preprocess_segment(re.sub(OTHER_UNSPACED, r" \g<0> ", sent))


@cache
def ter_for(tokenizer: str) -> TER:
    is_unspaced = tokenizer in ("zh", "char", "ja-mecab")
    return _UnspacedTER(normalized=True, asian_support=True) if is_unspaced else TER()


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
    written = _words(hypothesis, tokenizer)
    bounds = []
    for place, reference in enumerate(dict.fromkeys(references)):
        words = _words(reference, tokenizer)
        unit = words.total() if by_rate else 1
        fewest = max(written.total(), words.total()) - (written & words).total()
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
    each = (_bleu(hypothesis, (one,), tokenizer) for one in distinct)
    return max(each, key=lambda found: found[0])[1]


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


def signature(name: str, counts: set[int], convention: str, tokenizer: str) -> str:
    """sacreBLEU's signature, for sentences with these numbers of references, and the convention."""
    label, metric = {
        "bleu": ("BLEU", bleu_for(tokenizer, sentences=False)),
        "ter": ("TER", ter_for(tokenizer)),
        "chrf": ("CHRF", _CHRF),
    }[name]
    metric.num_refs = min(counts) if len(counts) == 1 else -1
    return f"{label}|{metric.get_signature()}|convention:{convention}"


@dataclass(frozen=True, repr=False)
class TranslationScores:
    """A corpus's scores. Each is computed when it is first asked for."""

    sentences: list[tuple[str, list[str]]]  # each hypothesis, with its references
    convention: Convention
    tokenizer: str

    @cached_property
    def bleu(self) -> float:
        return corpus_bleu([bleu_row(*s, self.convention, self.tokenizer) for s in self.sentences])

    @cached_property
    def ter(self) -> float:
        return corpus_ter([ter_row(*s, self.convention, self.tokenizer) for s in self.sentences])

    @property
    def signature(self) -> str:
        counts = {len(references) for _, references in self.sentences}
        both = (signature(n, counts, self.convention, self.tokenizer) for n in ("bleu", "ter"))
        return " ".join(both)

    def __repr__(self) -> str:
        return f"TranslationScores(bleu={self.bleu}, ter={self.ter}, signature={self.signature!r})"


def _texts(value: Iterable[str], name: str) -> list[str]:
    if isinstance(value, str) or not isinstance(value, Iterable):
        raise InputError(f"{name} must be a list of strings, not {type(value).__name__}")
    texts = list(value)
    for i, text in enumerate(texts):
        if not isinstance(text, str):
            raise InputError(f"{name}[{i}] must be a string, not {text!r}")
    return texts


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
    multi-reference score. The result computes `.bleu`, `.ter` and `.signature` on demand.

    `tokenize` names one of sacreBLEU's tokenisers. By default the references' script decides.
    """
    if convention not in get_args(Convention):
        raise InputError(f"convention must be 'best' or 'pooled', not {convention!r}")
    hypotheses = _texts(hypotheses, "hypotheses")
    lists = [_texts(texts, f"references[{i}]") for i, texts in enumerate(references)]
    if len(hypotheses) != len(lists) or not hypotheses:
        raise InputError(
            f"{len(hypotheses)} hypotheses and {len(lists)} lists of references: "
            "references[i] must list sentence i's references, for one sentence or more"
        )
    # An empty reference is padding: left in, it would switch off the brevity penalty.
    lists = [[reference for reference in texts if reference.strip()] for texts in lists]
    if [] in lists:
        raise InputError(f"references[{lists.index([])}] holds no reference that has any text")
    tokenizer = choose_tokenizer(tokenize, (texts[0] for texts in lists))
    return TranslationScores(list(zip(hypotheses, lists, strict=True)), convention, tokenizer)
