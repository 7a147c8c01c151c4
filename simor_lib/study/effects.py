"""Differences between arms, and the effects of claims, estimated from records."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import chain
from math import exp, inf, isnan, log, nan
from statistics import mean

import numpy as np

from simor_lib.metrics.built_in import headline
from simor_lib.metrics.estimates import Estimate, resampled
from simor_lib.metrics.intervals import Difference, Floats, over_seeds
from simor_lib.metrics.totals import Scale
from simor_lib.study.claims import FEWEST_SEEDS, Claim, Family, Term, Verdict
from simor_lib.study.curves import crossing, seed_curves
from simor_lib.study.records import Record, Score

Seed = list[tuple[Term, Record]]  # each term of one side of a claim, with its run of one seed


@lru_cache(1024)
def _resampled(score: Score, groups: tuple[int, ...]) -> Floats:
    return resampled(score.summands(), score.scale, groups)


def difference(new: Sequence[Score], old: Sequence[Score], groups: Sequence[int]) -> Estimate:
    """Estimate the mean of some scores, less that of the old ones if there are any."""
    ahead, behind = ([_resampled(score, tuple(groups)) for score in side] for side in (new, old))
    return Estimate.between(ahead, behind, new[0].items, new[0].scale, groups)


def estimate(new: Sequence[Record], old: Sequence[Record], split: str, metric: str) -> Estimate:
    """Estimate the mean score of some runs less that of others."""
    ahead, behind = ([record.score(split, metric) for record in side] for side in (new, old))
    return difference(ahead, behind, new[0].groups.get(split, ()))


def main_metric(record: Record) -> str:
    return headline(record.parameters, [score.metric for score in record.scores])


def full_name(record: Record, arm: str) -> str:
    """The name that `Results` gives an arm of this record's study, if studies share arms' names."""
    return "/".join(filter(None, [record.experiment, record.group, arm]))


@dataclass(frozen=True)
class Effect:
    """What the runs say about a claim. `low` and `high` are the ends of its widest interval."""

    claim: Claim
    records: list[Record] = field(repr=False)  # none, if it has not run
    seeds: int = 0  # of the side that has fewest
    value: float = nan  # also where both sides have a run that missed the threshold
    intervals: dict[str, Difference] = field(default_factory=dict)  # by what each covers
    bound: str = ""  # "at least" or "at most", where one side has a run that missed the threshold

    @property
    def verdict(self) -> Verdict:
        return self.claim.judge(list(self.intervals.values()))

    @property
    def widest(self) -> Difference | None:
        return max(self.intervals.values(), key=lambda one: one.high - one.low, default=None)

    @property
    def low(self) -> float:
        return self.widest.low if self.widest else nan

    @property
    def high(self) -> float:
        return self.widest.high if self.widest else nan

    @property
    def scale(self) -> Scale:
        return self.records[0].score(*self.claim.ahead[0][1:3]).scale

    def number(self, value: float) -> str:
        if self.claim.threshold is not None:
            return f"{value:.2f}×"
        return self.scale.text(value, "+" * (not self.claim.is_level), like=self.value)

    def span(self, interval: Difference) -> str:
        if interval.high == inf:
            return f"{self.number(interval.low)} or more"
        return f"{self.number(interval.low)} to {self.number(interval.high)}"

    @property
    def measured(self) -> str:
        if isnan(self.value):
            return "not reached" if self.records else "not run"
        return f"{self.bound} {self.number(self.value)}".lstrip()

    def __str__(self) -> str:
        """Such as '+1.2 points (−0.3 to +2.7)'."""
        text = self.measured
        if self.records and self.claim.threshold is None:
            text += "%" * self.scale.is_share if self.claim.is_level else " points"
        return (f"{text} ({self.span(self.widest)})" if self.widest else text).replace("-", "−")

    @property
    def is_size_open(self) -> bool:
        """Whether it holds, but may be smaller than what matters."""
        return self.verdict == "holds" and self.low < self.claim.smallest


def effect_of(claim: Claim, family: Family, records: Sequence[Record], smoothing: int) -> Effect:
    """Estimate a claim's effect, with the intervals that its family asks for."""
    records = [r for r in records if family.experiment in (None, r.experiment)]
    if first := _arm(records, claim.ahead[0].condition):
        claim = claim.with_metric(main_metric(first[0]))
    sides = _sides(claim, family, [r for r in records if r.seed not in family.skipped_seeds])
    if not (seeds := min(map(len, sides))):
        return Effect(claim, [])
    effect = Effect(claim, [record for seed in chain(*sides) for _, record in seed], seeds)
    if claim.threshold is not None:
        return _speed_up(effect, sides, family, smoothing)
    scale, (term, record) = effect.scale, sides[0][0][0]
    signs = (-1, 1) if scale.lower_is_better and claim.behind else (1, -1)
    signed = list(zip(signs, sides, strict=False))
    of_seeds = _over_seeds([[sign * _score(s) for s in side] for sign, side in signed], family)
    best = max(mean(r.score(*t[1:3]).value for t, r in chain(*side)) for side in sides)
    if seeds < FEWEST_SEEDS or (claim.behind and scale.is_at_floor(best)):
        return replace(effect, value=of_seeds.mean)
    drawn = [[sign * _draws(seed) for seed in side] for sign, side in signed]
    items, groups = record.score(*term[1:3]).items, record.groups.get(term.split, ())
    found = Estimate.of([np.sum(drawn, 0)] if family.paired else drawn, items, scale, groups)
    intervals = {"both": found.interval(family.level)}
    if family.apart:
        of_items = replace(found, mean=of_seeds.mean).over_items(family.level)
        intervals = {"seeds": of_seeds, "items": of_items}
    limits = -scale.most if claim.behind else scale.least, scale.most
    intervals = {name: one.within(*limits) for name, one in intervals.items() if not isnan(one.low)}
    return replace(effect, value=of_seeds.mean, intervals=intervals)


def _arm(records: Sequence[Record], name: str) -> list[Record]:
    return [record for record in records if record.condition in (name, full_name(record, name))]


def _sides(claim: Claim, family: Family, records: Sequence[Record]) -> list[list[Seed]]:
    """For each side of a claim, the seeds at which all its terms have run."""
    runs = {
        term: {r.seed: r for r in _arm(records, term.condition) if r.has(term.split, term.metric)}
        for term in (*claim.ahead, *claim.behind)
    }
    sides = []
    for terms in filter(None, (claim.ahead, claim.behind)):
        seeds = set.intersection(*(set(runs[t]) for t in (runs if family.paired else terms)))
        sides.append([[(term, runs[term][seed]) for term in terms] for seed in sorted(seeds)])
    return sides


def _score(seed: Seed) -> float:
    return sum(term.weight * run.score(term.split, term.metric).value for term, run in seed)


def _draws(seed: Seed) -> Floats:
    scores = ((t.weight, run.score(*t[1:3]), run.groups.get(t.split, ())) for t, run in seed)
    return np.sum([weight * _resampled(s, tuple(groups)) for weight, s, groups in scores], 0)


def _over_seeds(samples: list[list[float]], family: Family) -> Difference:
    return over_seeds([np.sum(samples, 0)] if family.paired else samples, family.level)


def _speed_up(effect: Effect, sides: list[list[Seed]], family: Family, smoothing: int) -> Effect:
    """A run that never reaches the threshold counts as reaching it at its last step.

    It would have needed more, so the interval is then open at one end.
    """

    def steps(term: Term, record: Record) -> tuple[float, bool]:
        curve = seed_curves([record], term.split, term.metric, smoothing)[record.seed]
        step = crossing(curve, effect.claim.threshold or 0)
        return (curve.index[-1], True) if isnan(step) else (step, False)

    ahead, behind = ([steps(*seed[0]) for seed in side] for side in sides)
    ahead_missed, behind_missed = (any(missed for _, missed in side) for side in (ahead, behind))
    if ahead_missed and behind_missed:
        return effect
    logs = [[-log(step) for step, _ in ahead], [log(step) for step, _ in behind]]
    ratio, low, high = (exp(min(end, 700)) for end in _over_seeds(logs, family))
    found = Difference(ratio, 0 if ahead_missed else low, inf if behind_missed else high)
    intervals = {"seeds": found} if effect.seeds >= FEWEST_SEEDS else {}
    bound = "at least" if behind_missed else "at most" * ahead_missed
    return replace(effect, value=ratio, intervals=intervals, bound=bound)
