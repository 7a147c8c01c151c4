"""Metrics of a model's whole distribution, from its samples, n-best lists and probabilities."""

import math
import random
import re
from bisect import bisect
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate
from statistics import fmean
from typing import Self

from simor_lib.base.errors import InputError
from simor_lib.base.pairs import Pair, Split
from simor_lib.base.storage import digest
from simor_lib.base.text import tidy
from simor_lib.metrics.metric import Ask, Metric, share_row
from simor_lib.metrics.totals import LOWER, MEAN, PERCENTAGE
from simor_lib.metrics.translations import Row
from simor_lib.targets.custom import Forms
from simor_lib.targets.forms import Text

NAMES = ("pass@k", "top@k", "coverage@k", "distinct@k", "sample_valid", "nll", "kl_uniform")
# A metric takes the first size that reaches its k, so most share their samples or their lists.
SAMPLES, LISTED, MOST_K = (20, 100), (5, 20, 100), 100
SCORED_FORMS = 20  # of a source, for `kl_uniform`
_NAME = re.compile(
    r"(?P<kind>(pass|top|coverage|distinct)(?=@)|(sample_valid|nll|kl_uniform)(?!@))"
    r"(@(?P<k>[1-9]\d{0,8}))?(_t(?P<temperature>\d{1,3}(\.\d{1,5})?))?"
)


def is_of_distribution(name: object) -> bool:
    """Tell whether a name is meant for one of these metrics, even if it is badly written."""
    pattern = r"(pass|top|coverage|distinct)@|sample_valid|nll($|[@_])|kl_uniform"
    return isinstance(name, str) and bool(re.match(pattern, name))


def chance_among(k: int, hits: int, samples: int) -> float:
    """Give the chance that k of the samples hold a hit, which is Chen et al.'s unbiased pass@k."""
    return 1 - math.comb(samples - hits, k) / math.comb(samples, k)


class DistributionMetric(Metric):
    """It asks the kept model for more than one output. `valid` says which outputs are right."""

    def __init__(self, name: str, forms: Text, valid: Metric) -> None:
        parts = _NAME.fullmatch(name)
        if not parts or int(parts["k"] or 1) > MOST_K or not float(parts["temperature"] or 1):
            raise InputError(
                f"There is no metric {name!r}. Give one of {', '.join(NAMES)}, with k from 1 to "
                f"{MOST_K}. A temperature above 0 may follow, as in pass@5_t0.7."
            )
        self.kind, self.k = parts["kind"], int(parts["k"] or 1)
        self.size = next(n for n in (LISTED if self.kind == "top" else SAMPLES) if n >= self.k)
        self.temperature = float(parts["temperature"] or 1)
        self.is_in_nats = self.kind in ("nll", "kl_uniform")
        if parts["temperature"] and (self.is_in_nats or self.kind == "top"):
            raise InputError(f"The metric {name} draws no samples, so it takes no temperature")
        if self.kind == "kl_uniform" and isinstance(forms, Forms):
            raise InputError("kl_uniform counts a target's forms, and your Forms only draws them")
        super().__init__(valid.row, name, lower_is_better=self.is_in_nats)
        self.forms, self.calls_users_code = forms, valid.calls_users_code
        self.id = digest([repr(forms), valid.id])

    def tried_on(self, pairs: Sequence[Pair], is_match: bool = False) -> Self:
        return self

    def signature(self, split: Split) -> str:
        return MEAN + LOWER if self.is_in_nats else MEAN if self.kind == "distinct" else PERCENTAGE

    def rows(
        self, outputs: list[str], split: Split, read_back: Callable[[str], str], ask: Ask | None
    ) -> list[Row]:
        assert ask, "only a run has these metrics, and it has a model"
        if self.is_in_nats:
            return [share_row(nats / 100, whole=True) for nats in self._nats(split, ask)]
        if self.kind == "top":
            lists = [texts[: self.k] for texts in ask("n_best", split.sources, self.size)]
        else:
            lists = ask("sample", split.sources, self.size, self.temperature)
        counts = (Counter(tidy(read_back(text)) for text in texts) for texts in lists)
        shares = map(self._share, split.sources, counts, split.references)
        return [share_row(share, whole=True) for share in shares]

    def _share(self, source: str, counts: Counter[str], references: list[str]) -> float:
        def hits(targets: list[str]) -> list[int]:
            """Count each output that is wholly right. A match may give a share of a point."""
            rows = ((count, self.function(source, text, targets)) for text, count in counts.items())
            return [count for count, row in rows if row[0] == (row[1:] or [1])[0]]

        if self.kind == "top":
            return bool(hits(references))
        if self.kind == "distinct":  # a mean is stored as a hundredth of itself
            return sum(chance_among(self.k, n, counts.total()) for n in hits(references)) / 100
        wanted = [[one] for one in references] if self.kind == "coverage" else [references]
        return fmean(chance_among(self.k, sum(hits(one)), counts.total()) for one in wanted)

    def _forms(self, source: str, references: list[str]) -> tuple[list[str], int]:
        """Give all the references' forms, or a uniform sample of them, and how many there are."""
        answers: list[str] = []
        for text in references:
            if not any(self.forms.same(source, text, earlier) for earlier in answers):
                answers.append(text)
        ways = [self.forms.ways(Pair(source, text)) for text in answers]
        *starts, size = accumulate((one.size for one in ways), initial=0)
        draw = random.Random(source).randrange
        ranks = range(size) if size <= SCORED_FORMS else [draw(size) for _ in range(SCORED_FORMS)]
        places = ((bisect(starts, rank) - 1, rank) for rank in ranks)
        return [ways[place].nth(rank - starts[place]) for place, rank in places], size

    def _nats(self, split: Split, ask: Ask) -> Iterator[float]:
        """The divergence from uniform is the forms' mean loss, less the log of their number."""
        scored = [(references, 1) for references in split.references]
        if self.kind == "kl_uniform":
            scored = list(map(self._forms, split.sources, split.references))
        pairs = Split(split.sources, [texts for texts, _ in scored]).pairs
        found = ask("log_probability", *zip(*pairs, strict=True))
        if lost := [pair for pair, x in zip(pairs, found, strict=True) if not math.isfinite(x)]:
            raise InputError(
                f"{self.name} is infinite, as the model cannot write {len(lost):,} of the targets, "
                f"such as {lost[0].target!r:.80}. Leave the metric out, or train with a lossless "
                "'sentencepiece' vocabulary and max_length 'auto'."
            )
        scores = iter(found)
        for texts, size in scored:
            yield -fmean(next(scores) for _ in texts) - math.log(size)


def outputs_asked(metrics: Sequence[Metric]) -> int:
    """Count the samples and listed outputs that these metrics need for each source."""
    asking = (m for m in metrics if isinstance(m, DistributionMetric) and not m.is_in_nats)
    return sum(size for size, *_ in {(m.size, m.kind == "top", m.temperature) for m in asking})
