"""What an answer rests on: an arm, its baseline and any others, each with all its seeds."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from statistics import mean

from simor_lib.base.errors import InputError
from simor_lib.metrics.built_in import DECIDING, headline
from simor_lib.metrics.estimates import Estimate
from simor_lib.study.choices import Choices
from simor_lib.study.curves import is_rising
from simor_lib.study.records import Record

PLAIN, EXTRA = "plain", "extra"
SMALLEST = 2  # points: the least difference that matters, unless the user names one


def estimate(new: Sequence[Record], old: Sequence[Record], split: str, metric: str) -> Estimate:
    """The mean score of some runs less that of others."""
    ahead, behind = ([r.score(split, metric).summands() for r in own] for own in (new, old))
    return Estimate.between(
        ahead, behind, new[0].score(split, metric).scale, new[0].groups.get(split, ())
    )


@dataclass(frozen=True)
class Comparison:
    records: Sequence[Record]
    asked: Sequence[int] = ()  # seeds
    metric: str = "auto"  # that of the runs, unless another is asked for
    arm: str = EXTRA
    baseline: str = PLAIN
    matters: float | None = None
    choices: Choices | None = None
    split: str = "test"
    _found: dict[tuple[str, str], Estimate] = field(default_factory=dict)

    @cached_property
    def runs(self) -> dict[tuple[str, int], Record]:
        return {(record.condition, record.seed): record for record in self.records}

    @property
    def pair(self) -> tuple[str, str]:
        return self.baseline, self.arm

    @property
    def seeds(self) -> int:
        """Of the arm or its baseline, whichever has fewer."""
        return min(len(self.of(arm)) for arm in self.pair)

    def of(self, arm: str) -> list[Record]:
        return [record for (name, _), record in sorted(self.runs.items()) if name == arm]

    @cached_property
    def others(self) -> list[str]:
        names = dict.fromkeys(name for name, _ in self.runs if name not in self.pair)
        return [n for n in names if all(r.has(self.split, self.metrics[0]) for r in self.of(n))]

    @property
    def missing(self) -> list[str]:
        """A sentence that names the runs that were asked for and are absent, if any are."""
        best = [self.chosen.best] if self.chosen and self.chosen.best else []
        arms = dict.fromkeys([*self.pair, *best, *self.others])
        absent = [f"{a} seed{s}" for s in self.asked for a in arms if (a, s) not in self.runs]
        return [f"Not run: {', '.join(absent)}."] if absent else []

    @cached_property
    def first(self) -> Record:
        return next((r for r in self.records if r.condition in self.pair), self.records[0])

    @property
    def prefix(self) -> str:
        """Of the parameters that advice names."""
        return "your_" if "extra" in self.first.parameters else ""

    @property
    def steps(self) -> int:
        return self.first.parameters["steps"]

    @property
    def chosen(self) -> Choices | None:
        """Unless they are of runs with other steps."""
        return self.choices if self.choices and self.choices.tried[-1:] == [self.steps] else None

    @cached_property
    def metrics(self) -> tuple[str, ...]:
        """The score that decides, and the one beside it. Records differ in the scores they hold."""
        held = [score.metric for score in self.first.scores if score.split == self.split]
        name = self.first.parameters.get("metric") if self.metric == "auto" else self.metric
        name = "score" if name == "match" and "score" in held else name or headline({}, held)
        main, beside = DECIDING.get(name, (name, "exact"))
        main = name if main not in held and name in held else main
        if self.first.parameters.get("extra") == "paraphrases" and "bleu_pooled" not in held:
            # Their references include the paraphraser's, and only the first is surely the user's.
            main, beside = beside, "bleu_best" if name == "bleu" else main
        elif main == "bleu_pooled" and main not in held:
            main = "bleu_best"
        if main not in held:
            advice = f"run the study with it in {self.prefix}metrics"
            raise InputError(f"These runs have no {name} score on {self.split}: {advice}")
        return tuple(dict.fromkeys(own for own in (main, beside) if own in held))

    @cached_property
    def further_metrics(self) -> list[str]:
        """Those that were added, which every run has."""
        usual = {*self.metrics, "valid", "exact", "bleu_pooled", "bleu_best", "bleu_single"}
        names = (s.metric for s in self.first.scores if s.split == self.split)
        runs = [record for arm in self.pair for record in self.of(arm)]
        return [n for n in names if n not in usual and all(r.has(self.split, n) for r in runs)]

    @cached_property
    def on_curves(self) -> tuple[str, str]:
        """The split and the score that picked each run's checkpoint."""
        runs = (record for arm in (*self.pair, *self.others) for record in self.of(arm))
        held = ({point[1:3] for point in record.curve} for record in runs)
        shared = {point[1:3] for point in self.first.curve}.intersection(*held)
        metric = headline(self.first.parameters, {name for _, name in shared})
        return next(p[1:3] for p in self.first.curve if p[2] == metric and p[1:3] in shared)

    @cached_property
    def rising(self) -> dict[str, bool | None]:
        arms = (*self.pair, *self.others)
        return {arm: is_rising(self.of(arm), *self.on_curves) for arm in arms}

    @property
    def is_at_floor(self) -> bool:
        """Whether neither arm has learnt the task, so that they cannot be told apart."""
        scale = self.first.score(self.split, self.metrics[0]).scale
        return all(scale.is_at_floor(mean(self.values(a, self.metrics[0]))) for a in self.pair)

    def values(self, arm: str, metric: str) -> list[float]:
        return [record.score(self.split, metric).value for record in self.of(arm)]

    def against(self, other: str, metric: str = "") -> Estimate:
        """The arm's score less the other's."""
        key = other, metric or self.metrics[0]
        if key not in self._found:
            self._found[key] = estimate(self.of(self.arm), self.of(other), self.split, key[1])
        return self._found[key]

    @property
    def smallest(self) -> float:
        if self.matters is not None:
            return self.matters
        level = mean(self.values(self.baseline, self.metrics[0]))
        return SMALLEST * self.against(self.baseline).scale.point(level)
