"""What a claim is, and the rule that judges it."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from typing import Literal, NamedTuple, Self

from pydantic import PositiveFloat

from simor_lib.base.checks import checked
from simor_lib.base.errors import InputError
from simor_lib.metrics.intervals import Difference

Verdict = Literal["holds", "fails", "undecided"]
JOINT_LEVEL = 0.95
DATAS_METRIC = "the data's metric"
FEWEST_SEEDS = 3  # that a verdict needs


class Term(NamedTuple):
    """One arm's score with a weight. A side of a `Claim` can be a list of them."""

    condition: str
    split: str
    metric: str
    weight: float = 1.0


@dataclass(frozen=True, init=False)
class Claim:
    """That the arm `ahead` scores better than the arm `behind`, by `smallest` points or more.

    Without `behind`, it is that the score is above `smallest`. With a `threshold`, it is that the
    curve gets there `smallest` times sooner. The split is `test`, or `validation` for a curve.
    Where less is better, the effect is the fall.
    """

    ahead: tuple[Term, ...]
    behind: tuple[Term, ...]
    text: str
    published: str
    smallest: float  # the least effect that matters; or the level that is claimed
    threshold: float | None
    is_level: bool

    @checked
    def __init__(
        self,
        ahead: str | Sequence[Term],
        behind: str | Sequence[Term] = (),
        *,
        metric: str = DATAS_METRIC,
        split: str = "",
        smallest: float | None = None,
        threshold: PositiveFloat | None = None,
        is_level: bool = False,
        text: str = "",
        published: str = "",
    ) -> None:
        if smallest is None:
            smallest = 0 if threshold is None else 1
        split = split or ("test" if threshold is None else "validation")
        above = f"beats {behind}" if behind else f"is above {smallest:g}"
        sooner = f"reaches {threshold} sooner than {behind}"
        vars(self).update(
            {
                side: (Term(given, split, metric),) if isinstance(given, str) else tuple(given)
                for side, given in (("ahead", ahead), ("behind", behind))
            },
            text=text
            or f"{ahead} {above if threshold is None else sooner} in {metric}, on {split}",
            published=published,
            smallest=smallest,
            threshold=threshold,
            is_level=is_level or not behind,
        )
        if threshold is not None and not behind:
            raise InputError("A claim with a threshold needs two arms")

    def with_metric(self, metric: str) -> Self:
        """A copy of the claim in which this metric stands for the data's."""
        claim = copy(self)
        for side, terms in (("ahead", self.ahead), ("behind", self.behind)):
            named = (t._replace(metric=metric) if t.metric == DATAS_METRIC else t for t in terms)
            vars(claim)[side] = tuple(named)
        vars(claim)["text"] = self.text.replace(f"in {DATAS_METRIC}, on", f"in {metric}, on")
        return claim

    def judge(self, intervals: Sequence[Difference]) -> Verdict:
        """The verdict on which all the intervals agree."""
        no_effect = 0 if self.threshold is None else 1
        bar = self.smallest if self.is_level else no_effect
        if intervals and all(high < self.smallest for _, _, high in intervals):
            return "fails"
        holds = (low > bar and high >= self.smallest for _, low, high in intervals)
        return "holds" if intervals and all(holds) else "undecided"


@dataclass(frozen=True)
class Family:
    """Claims whose intervals hold together, about the study that `experiment` names.

    `paired` pairs the arms by seed. `apart` asks for [two intervals](plan.md#rules) that agree.
    """

    title: str
    experiment: str | None  # none: any
    claims: Sequence[Claim]
    paired: bool = False  # by seed
    skipped_seeds: Sequence[int] = ()
    apart: bool = False  # an interval over seeds and one over items, which must agree
    question: str = ""  # that the claims answer, in a reader's words

    @property
    def level(self) -> float:
        """The confidence level of each interval, by Bonferroni's correction."""
        return 1 - (1 - JOINT_LEVEL) / len(self.claims)
