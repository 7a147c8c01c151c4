"""An arm against its baseline and any others: the runs, their differences, tables and a figure."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import mean
from typing import Any

import pandas as pd

from simor_lib.base.errors import InputError
from simor_lib.data.caveats import caveats
from simor_lib.metrics.built_in import DECIDING, headline
from simor_lib.metrics.estimates import Estimate
from simor_lib.show.formats import Table, extent, listed, millions
from simor_lib.show.plots import draw_curves, draw_intervals, plain
from simor_lib.show.style import Plot, panels
from simor_lib.study.choices import Choices
from simor_lib.study.effects import estimate
from simor_lib.study.frames import by_condition, curves_frame, mean_and_spread
from simor_lib.study.reading import forms_note, kind_and_metric
from simor_lib.study.records import Record

PLAIN, EXTRA = "plain", "extra"
ARMS = {PLAIN: "Without extra targets", EXTRA: "With extra targets"}
SCORES = {
    "valid": "Outputs that are valid (%)",
    "exact": "Outputs with the first target's exact text (%)",
    "score": "Your function's mean score",
    "bleu_pooled": "BLEU, all references",
    "bleu_best": "BLEU, best of all valid targets",
    "bleu_single": "BLEU, first target only",
    "chrf": "chrF, all references",
    "ter": "TER, all references",
}
EXTRAS = {
    "orders": "other orders",
    "renamings": "renamings",
    "paraphrases": "paraphrases",
    "rows": "rows that share a source",
    "function": "your function",
}
JUDGED = ["Difference", "95% interval", "Verdict"]


@dataclass(repr=False, eq=False)
class Comparison:
    """The runs of an arm, its baseline and any others, on one split."""

    records: Sequence[Record]
    asked: Sequence[int] = ()  # seeds
    metric: str = "auto"  # "auto" becomes that of the runs
    arm: str = EXTRA
    baseline: str = PLAIN
    matters: float | None = None
    choices: Choices | None = None
    split: str = "test"

    def __post_init__(self) -> None:
        self.pair = self.baseline, self.arm
        self.runs = {arm: list[Record]() for arm in self.pair} | by_condition(self.records)
        self.first = next((r for r in self.records if r.condition in self.pair), self.records[0])
        self.seeds = min(len(self.runs[arm]) for arm in self.pair)
        self.steps = self.first.parameters["steps"]
        self.prefix = "your_" * ("extra" in self.first.parameters)  # of the parameters in advice
        if self.choices and self.choices.tried[-1:] != [self.steps]:  # they are of other runs
            self.choices = None
        self.metric, self.beside = self._metrics()
        self.scale = self.first.score(self.split, self.metric).scale
        self.others = [a for a in self.runs if a not in self.pair and self._has(a, self.metric)]

    def _has(self, arm: str, metric: str) -> bool:
        return all(record.has(self.split, metric) for record in self.runs[arm])

    def _metrics(self) -> tuple[str, list[str]]:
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
        if main not in held or not all(self._has(arm, main) for arm in self.pair):
            advice = f"run the study with it in {self.prefix}metrics"
            raise InputError(f"These runs have no {name} score on {self.split}: {advice}")
        return main, [beside] * (beside != main and beside in held)

    @property
    def missing(self) -> list[str]:
        """A sentence that names the runs that were asked for and are absent, if any are."""
        best = [self.choices.best] if self.choices and self.choices.best else []
        arms = dict.fromkeys([*self.pair, *best, *self.others])
        ran = {(record.condition, record.seed) for record in self.records}
        absent = [f"{a} seed{s}" for s in self.asked for a in arms if (a, s) not in ran]
        return [f"Not run: {', '.join(absent)}."] if absent else []

    @cached_property
    def on_curves(self) -> tuple[str, str]:
        """The split and the score that picked each run's checkpoint."""
        runs = (record for arm in (*self.pair, *self.others) for record in self.runs[arm])
        held = ({point[1:3] for point in record.curve} for record in runs)
        shared = {point[1:3] for point in self.first.curve}.intersection(*held)
        metric = headline(self.first.parameters, {name for _, name in shared})
        return next(p[1:3] for p in self.first.curve if p[2] == metric and p[1:3] in shared)

    def values(self, arm: str, metric: str = "") -> list[float]:
        return [record.score(self.split, metric or self.metric).value for record in self.runs[arm]]

    def against(self, other: str, metric: str = "") -> Estimate:
        """The arm's score less the other's."""
        return estimate(self.runs[self.arm], self.runs[other], self.split, metric or self.metric)

    @property
    def _subject(self) -> str:
        extra = EXTRAS.get(self.first.parameters.get("extra", ""))
        return self.first.data + (f", with extra targets from {extra}" if extra else "")

    def _notes(self) -> list[str]:
        first, settings, picked = self.first, self.first.parameters, self.on_curves[1]
        facts = (self.runs[self.arm] or [first])[0].facts
        score = first.score(self.split, self.metric)
        seeds = extent((len(self.runs[arm]) for arm in self.pair), "d")
        too_long = " and ".join(
            f"{max(r.counts['pairs_too_long'] for r in runs) + facts.get('dropped_long', 0):,.0f} "
            f"in the {arm} arm"
            for arm in self.pair
            if (runs := self.runs[arm])
        )
        model = f"The model has {millions([first.counts['model_parameters']])} parameters; "
        model += "{batch_size:,} {batch_unit} a batch, learning rate {learning_rate:g}."
        if self.choices and self.choices.most_steps:
            tried = listed(f"{steps:,}" for steps in self.choices.tried)
            model += f" Steps tried: {tried}, under a cap of {self.choices.most_steps:,}."
        other_metric = f"Here {self.metric} decides, but {picked} picked the checkpoints."
        return [
            f"Mean ± standard deviation over {seeds} seeds, on {score.items:,} {self.split} "
            "sources. Each run keeps its best model on validation. The interval covers both seeds "
            "and sources. The first row decides. A score against the first target alone can punish "
            "extra targets by construction.",
            *kind_and_metric(settings, first.facts),
            *[other_metric] * (self.metric != picked),
            *[f"Signature: {score.signature}"] * bool(score.signature),
            *forms_note(settings | facts),
            model.format(**settings),
            f"Dropped pairs: {facts.get('dropped_empty', 0):,.0f} with an empty side; "
            f"{facts.get('dropped_shared', 0):,.0f} whose source is in a validation or test file; "
            f"and, over {settings['max_length']} tokens ({self.prefix}max_length), {too_long}.",
            *caveats(facts, self.prefix),
            *self.missing,
        ]

    @property
    def added(self) -> list[str]:
        """The metrics that both arms have, beyond the usual ones."""
        usual = {"valid", "exact", "bleu_pooled", "bleu_best", "bleu_single"}
        held = [s.metric for s in self.first.scores if s.split == self.split]
        return [m for m in held if m not in usual and all(self._has(a, m) for a in self.pair)]

    @cached_property
    def table(self) -> Table:
        """The arm against its baseline, by the deciding score and then by those that were added."""
        rows, data = [], []
        for metric in dict.fromkeys([self.metric, *self.beside, *self.added]):
            values = {arm: self.values(arm, metric) for arm in self.pair}
            numbers = {"data": self.first.data, "metric": metric, "seeds": self.seeds}
            cells, found = dict.fromkeys(JUDGED, "not run"), {"verdict": "not run"}
            if self.seeds:
                gain = self.against(self.baseline, metric)
                cells, found = gain.cells(), gain.row("difference")
                numbers |= {arm: mean(scores) for arm, scores in values.items()}
            scale = self.first.score(self.split, metric).scale
            means = (mean_and_spread(scores, scale) for scores in values.values())
            rows.append([SCORES.get(metric, metric), *means, *cells.values()])
            data.append(numbers | found)
        block = pd.DataFrame(rows, columns=["Score", *(ARMS.get(a, a) for a in self.pair), *JUDGED])
        title = f"{self.arm} against {self.baseline}"
        if self.pair == (PLAIN, EXTRA):
            title = "Training with and without extra targets, for equal steps"
        return Table(title, {self._subject: block}, self._notes(), pd.DataFrame(data).round(4))

    @cached_property
    def rivals(self) -> Table | None:
        """The arm against each of the others, if there are more than its baseline."""
        screened = self.choices.scores if self.choices else {}
        arms = dict.fromkeys([self.baseline, *screened, *self.others, self.arm])
        if len(arms) < 3 or not self.seeds:
            return None
        rows, data = [], []
        for arm in arms:
            values = self.values(arm) if arm in (*self.pair, *self.others) else []
            cells, found = dict.fromkeys(JUDGED, ""), dict[str, Any]()
            if values and arm != self.arm:
                gain = self.against(arm)
                cells, found = gain.cells(), gain.row("difference")
                wins = {"better": f"{self.arm} beats {arm}", "worse": f"{arm} beats {self.arm}"}
                cells["Verdict"] = wins.get(found["verdict"], found["verdict"])
            pilot = mean_and_spread([screened[arm]], self.scale) if arm in screened else ""
            final = mean_and_spread(values, self.scale) if values else ""
            rows.append([arm, pilot, final, *cells.values()])
            scores = {"screening": screened.get(arm), "score": mean(values) if values else None}
            data.append({"arm": arm, "metric": self.metric, "seeds": len(values)} | scores | found)
        columns = ["Arm", "Screening", self.split.capitalize(), f"{self.arm} less it", *JUDGED[1:]]
        block = pd.DataFrame(rows, columns=columns).drop(columns=[] if screened else "Screening")
        notes = [f"Each row's arm is set against {self.arm}."]
        notes += [
            f"Screening is by {self.on_curves[1]} on the whole validation set, with one seed "
            "that no other run has. Only its winner was trained again and tested."
        ] * bool(screened)
        blocks = {SCORES.get(self.metric, self.metric): block}
        return Table("Rivals", blocks, notes, pd.DataFrame(data).round(4))

    def plot(self) -> Plot:
        """The validation curves, beside the arm's difference from each other arm."""
        title = "\n".join([self._subject, *self.missing])
        figure, ((left, right),) = panels(title, 1, 2, (4.8, 3.6))
        split, metric = self.on_curves
        curves = curves_frame(self.records)
        curves = curves[(curves["split"] == split) & (curves["metric"] == metric)]
        draw_curves(left, curves.assign(arm=curves["condition"].replace(ARMS)))
        left.set_ylabel(plain(SCORES.get(metric, metric)))
        left.set_title("Validation: the seeds' mean and range", fontsize="medium")
        others = [self.baseline, *self.others] if self.seeds else []
        shown = {f"{self.arm} less\n{other}": (other, self.metric) for other in others}
        if others and self.beside not in ([], ["bleu_best"]):
            label = f"{self.arm} less {self.baseline},\nfirst target only"
            shown[label] = self.baseline, self.beside[0]
        ends = [self.against(*key).interval() for key in shown.values()]
        draw_intervals(right, list(shown), ends, 0, ["black"] * len(ends))
        for row, (other, metric) in enumerate(shown.values()):
            new, old = (
                pd.Series(self.values(arm, metric), [record.seed for record in self.runs[arm]])
                for arm in (self.arm, other)
            )
            right.plot(each := new - old, [row + 0.1] * len(each), ".", color="0.6")
        right.set_xlabel("Difference (points)")
        title = f"{self.split.capitalize()}: the 95% interval, and each seed"
        right.set_title(title, fontsize="medium")
        return figure
