"""A claim's effect and its intervals, from records."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from math import exp, log, nan

import numpy as np

from simor_lib.metrics.estimates import Estimate, resampled
from simor_lib.metrics.intervals import Difference, Floats, over_items, over_seeds
from simor_lib.study.claims import FEWEST_SEEDS, Claim, Family, Term, Verdict
from simor_lib.study.curves import crossing, seed_curves
from simor_lib.study.records import Record

BOTH = "both"  # the name of an interval that covers seeds and items
Side = list[list[tuple[Term, Record]]]  # for each seed, each term with its run


@dataclass(frozen=True)
class Effect:
    claim: Claim
    records: list[Record]  # none, if it has not run
    seeds: int = 0  # of the side that has fewest
    value: float = nan  # also where a threshold was not reached
    intervals: dict[str, Difference] = field(default_factory=dict)  # by what each covers

    @property
    def verdict(self) -> Verdict:
        return self.claim.judge(list(self.intervals.values()))


class Evidence:
    """A study's records. Each score is resampled once, however many claims use it."""

    def __init__(self, records: Sequence[Record], smoothing: int) -> None:
        self.records, self.smoothing = records, smoothing
        self._resampled: dict[tuple[str, str, str], Floats] = {}

    def effects(self, family: Family) -> list[Effect]:
        return [self._effect(claim, family) for claim in family.claims]

    def _runs(self, term: Term, family: Family) -> dict[int, Record]:
        return {
            record.seed: record
            for record in self.records
            if family.experiment in (None, record.experiment)
            and record.condition == term.condition
            and record.seed not in family.skipped_seeds
            and record.has(term.split, term.metric)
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
        is_fall = scale.lower_is_better and claim.behind and claim.threshold is None
        signed = list(zip((-1, 1) if is_fall else (1, -1), sides, strict=False))
        if claim.threshold is None:
            samples = [[sign * _score(own) for own in side] for sign, side in signed]
        else:
            samples = [
                [-sign * log(self._steps(*own[0], claim.threshold)) for own in side]
                for sign, side in signed
            ]
        if np.isnan(np.concatenate(samples)).any():
            return Effect(claim, records, seeds)
        found = over_seeds([np.sum(samples, 0)] if family.paired else samples, family.level)
        if claim.threshold is not None:
            found = Difference(*(exp(min(end, 700)) for end in found))
        if seeds < FEWEST_SEEDS:
            return Effect(claim, records, seeds, found.mean)
        intervals = {"seeds" if family.apart else BOTH: found}
        if claim.threshold is None:
            drawn = [[sign * self._resample(own) for own in side] for sign, side in signed]
            if family.apart:
                means = np.sum([np.mean(side, 0) for side in drawn], 0)
                intervals["items"] = over_items(found.mean, means[1:], family.level)
            else:
                sums = [list(np.sum(drawn, 0))] if family.paired else drawn
                intervals[BOTH] = Estimate.of(sums, score.items, scale).interval(family.level)
            least = -scale.most if claim.behind else scale.least
            intervals = {name: own.within(least, scale.most) for name, own in intervals.items()}
        return Effect(claim, records, seeds, found.mean, intervals)

    def _steps(self, term: Term, record: Record, threshold: float) -> float:
        curves = seed_curves([record], term.split, term.metric, self.smoothing)
        return crossing(curves[record.seed], threshold)

    def _resample(self, runs: Sequence[tuple[Term, Record]]) -> Floats:
        terms = []
        for term, record in runs:
            if (key := (record.name, term.split, term.metric)) not in self._resampled:
                score = record.score(term.split, term.metric)
                self._resampled[key] = resampled(score.summands(), score.scale)
            terms.append(term.weight * self._resampled[key])
        return np.sum(terms, 0)


def _score(runs: Sequence[tuple[Term, Record]]) -> float:
    return sum(term.weight * run.score(term.split, term.metric).value for term, run in runs)
