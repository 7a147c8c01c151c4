"""A claim's effect and its intervals, from records."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from math import exp, inf, isnan, log, nan
from statistics import mean

import numpy as np

from simor_lib.metrics.built_in import headline
from simor_lib.metrics.estimates import Estimate, resampled
from simor_lib.metrics.intervals import Difference, Floats, over_items, over_seeds
from simor_lib.metrics.totals import Scale
from simor_lib.study.claims import FEWEST_SEEDS, Claim, Family, Term, Verdict
from simor_lib.study.curves import crossing, seed_curves
from simor_lib.study.records import Record

BOTH = "both"  # the name of an interval that covers seeds and items
Side = list[list[tuple[Term, Record]]]  # for each seed, each term with its run


@dataclass(frozen=True, repr=False)
class Effect:
    claim: Claim
    records: list[Record]  # none, if it has not run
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
        digits = self.scale.digits(value)
        return f"{round(value, digits) + 0.0:{'+' * (not self.claim.is_level)}.{digits}f}"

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

    def __repr__(self) -> str:
        return f"<{self.claim.text}: {self}, {self.verdict}>"

    @property
    def is_size_open(self) -> bool:
        """Whether it holds, but may be smaller than what matters."""
        lows = (interval.low for interval in self.intervals.values())
        return self.verdict == "holds" and min(lows) < self.claim.smallest


def full_name(record: Record, arm: str) -> str:
    """The name that `Results` gives an arm of this record's study, if studies share arms' names."""
    return "/".join(filter(None, [record.experiment, record.group, arm]))


class Evidence:
    """A study's records. Each score is resampled once, however many claims use it."""

    def __init__(self, records: Sequence[Record], smoothing: int) -> None:
        self.records, self.smoothing = records, smoothing
        self._resampled: dict[tuple[str, str, str], Floats] = {}

    def effects(self, family: Family) -> list[Effect]:
        return [self._effect(self.with_metric(claim, family), family) for claim in family.claims]

    def with_metric(self, claim: Claim, family: Family) -> Claim:
        """The claim, with the data's own metric if it names none."""
        for record in self._arm(claim.ahead[0].condition, family):
            return claim.by(headline(record.parameters, [s.metric for s in record.scores]))
        return claim

    def _arm(self, name: str, family: Family) -> list[Record]:
        return [
            record
            for record in self.records
            if family.experiment in (None, record.experiment)
            and record.condition in (name, full_name(record, name))
        ]

    def _runs(self, term: Term, family: Family) -> dict[int, Record]:
        return {
            record.seed: record
            for record in self._arm(term.condition, family)
            if record.seed not in family.skipped_seeds and record.has(term.split, term.metric)
        }

    def _sides(self, claim: Claim, family: Family) -> list[Side]:
        runs = {term: self._runs(term, family) for term in (*claim.ahead, *claim.behind)}
        sides = []
        for terms in filter(None, (claim.ahead, claim.behind)):
            seeds = set.intersection(*(set(runs[t]) for t in (runs if family.paired else terms)))
            sides.append([[(term, runs[term][seed]) for term in terms] for seed in sorted(seeds)])
        return sides

    def _effect(self, claim: Claim, family: Family) -> Effect:
        sides = self._sides(claim, family)
        if not (seeds := min(map(len, sides))):
            return Effect(claim, [])
        records = [record for side in sides for own in side for _, record in own]
        score = records[0].score(*claim.ahead[0][1:3])
        scale = score.scale
        is_fall = scale.lower_is_better and claim.behind
        signed = list(zip((-1, 1) if is_fall else (1, -1), sides, strict=False))
        if claim.threshold is not None:
            return self._speed_up(Effect(claim, records, seeds), sides, family)
        samples = [[sign * _score(own) for own in side] for sign, side in signed]
        found = _over_seeds(samples, family)
        levels = (mean(run.score(*term[1:3]).value for term, run in own) for own in chain(*sides))
        is_at_floor = claim.behind and scale.is_at_floor(max(levels))
        if seeds < FEWEST_SEEDS or is_at_floor:
            return Effect(claim, records, seeds, found.mean)
        drawn = [[sign * self._resample(own) for own in side] for sign, side in signed]
        if family.apart:
            means = np.sum([np.mean(side, 0) for side in drawn], 0)
            intervals = {"seeds": found, "items": over_items(found.mean, means[1:], family.level)}
        else:
            sums = [list(np.sum(drawn, 0))] if family.paired else drawn
            groups = records[0].groups.get(score.split, ())
            intervals = {BOTH: Estimate.of(sums, score.items, scale, groups).interval(family.level)}
        least = -scale.most if claim.behind else scale.least
        ends = ((name, own) for name, own in intervals.items() if not isnan(own.low))
        intervals = {name: own.within(least, scale.most) for name, own in ends}
        return Effect(claim, records, seeds, found.mean, intervals)

    def _speed_up(self, effect: Effect, sides: list[Side], family: Family) -> Effect:
        """A run that never reaches the threshold counts as reaching it at its last step.

        It would have needed more, so the interval is then open at one end.
        """
        threshold = effect.claim.threshold or 0
        steps = [[self._steps(*own[0], threshold) for own in side] for side in sides]
        ahead_missed, behind_missed = (any(missed for _, missed in side) for side in steps)
        if ahead_missed and behind_missed:
            return effect
        logs = [[sign * log(n) for n, _ in side] for sign, side in zip((-1, 1), steps, strict=True)]
        ratio, low, high = (exp(min(end, 700)) for end in _over_seeds(logs, family))
        found = Difference(ratio, 0 if ahead_missed else low, inf if behind_missed else high)
        intervals = (
            {"seeds" if family.apart else BOTH: found} if effect.seeds >= FEWEST_SEEDS else {}
        )
        bound = "at least" if behind_missed else "at most" * ahead_missed
        return replace(effect, value=ratio, intervals=intervals, bound=bound)

    def _steps(self, term: Term, record: Record, threshold: float) -> tuple[float, bool]:
        """And whether it missed the threshold."""
        curve = seed_curves([record], term.split, term.metric, self.smoothing)[record.seed]
        step = crossing(curve, threshold)
        return (curve.index[-1], True) if isnan(step) else (step, False)

    def _resample(self, runs: Sequence[tuple[Term, Record]]) -> Floats:
        terms = []
        for term, record in runs:
            if (key := (record.name, term.split, term.metric)) not in self._resampled:
                score = record.score(term.split, term.metric)
                self._resampled[key] = resampled(
                    score.summands(), score.scale, record.groups.get(term.split, ())
                )
            terms.append(term.weight * self._resampled[key])
        return np.sum(terms, 0)


def _over_seeds(samples: list[list[float]], family: Family) -> Difference:
    return over_seeds([np.sum(samples, 0)] if family.paired else samples, family.level)


def _score(runs: Sequence[tuple[Term, Record]]) -> float:
    return sum(term.weight * run.score(term.split, term.metric).value for term, run in runs)
