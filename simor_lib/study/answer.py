"""The answer in words: what was found, what it rests on, and what to ask for next."""

from collections.abc import Iterator
from functools import cached_property
from statistics import mean

from simor_lib.data.caveats import caveats
from simor_lib.metrics.distribution import is_of_distribution
from simor_lib.metrics.estimates import FEWEST_DRAWN, MOST_GROWTH, MOST_SEEDS
from simor_lib.show.formats import extent, listed, markdown_text
from simor_lib.show.style import Plot
from simor_lib.study.comparison import EXTRA, PLAIN, Comparison
from simor_lib.study.curves import is_rising
from simor_lib.study.sizing import most_between

IN_WORDS = {"score": "mean score", "chrf": "chrF", "ter": "TER", "bleu": "BLEU"}
SMALLEST = 2  # points: the least difference that matters, unless the user names one


class Answer(Comparison):
    """A comparison with its `text` and `figure`. It shows as its text and its tables."""

    def __repr__(self) -> str:
        return self.text

    def _repr_markdown_(self) -> str:
        tables = (table.markdown() for table in (self.table, self.rivals) if table is not None)
        return "\n".join([markdown_text(self.text) + "\n", *tables])

    @cached_property
    def text(self) -> str:
        if not self.seeds:
            return " ".join([f"There is no answer yet on {self.first.data}.", *self.missing])
        parts = [self._finding(), *self._undecided(), *self._spread(), *self._other_arms()]
        return " ".join([*parts, *self._training(), *self.missing])

    @cached_property
    def figure(self) -> Plot:
        figure = self.plot()
        figure.alt = f"Validation curves, and the difference on test. {self.text}"
        return figure

    @property
    def _smallest(self) -> float:
        usual = SMALLEST * self.scale.point(mean(self.values(self.baseline)))
        return usual if self.matters is None else self.matters

    @property
    def _names(self) -> tuple[str, str, str, str]:
        """The arm and its baseline as subjects, and as they stand after a score."""
        if self.pair == (PLAIN, EXTRA):
            return "training with extra targets", "training without", "with them", "without"
        return f"the arm {self.arm}", self.baseline, f"with {self.arm}", f"with {self.baseline}"

    def _effort(self) -> str:
        """Each arm's seeds and steps, said once if they are the same."""
        arms = {arm: self.runs[arm] for arm in (self.arm, self.baseline)}
        each = {
            arm: (f"{len(runs)} seed{'s' * (len(runs) > 1)}", runs[0].parameters["steps"])
            for arm, runs in arms.items()
        }
        if each[self.arm] == each[self.baseline]:
            return "{}, {:,} steps each".format(*each[self.arm])
        return "; ".join(
            f"{arm}: {seeds} of {steps:,} steps" for arm, (seeds, steps) in each.items()
        )

    def _finding(self) -> str:
        found, metric, data = self.against(self.baseline), self.metric, self.first.data
        old, new = (found.number(mean(self.values(arm))) for arm in self.pair)
        arm, baseline, with_it, without = self._names
        if metric in ("valid", "exact"):
            scores = f"{new}% of {self.split} outputs are {metric} {with_it} and {old}% {without}"
        else:
            name = IN_WORDS.get(metric if self.scale.is_open else metric.partition("_")[0], metric)
            scores = f"{self.split} {name} is {new} {with_it} and {old} {without}"
        if found.is_at_floor:
            return f"On {data}, there is no verdict: {scores} ({self._effort()})."
        word = found.verdict
        claim = f"{arm} is {word} {'from' if word.startswith('not') else 'than'} {baseline}"
        if found.seeds == 1:
            claim = "there is no verdict, as one seed cannot show how much runs vary"
        elif word == "no verdict":
            claim = f"there is no verdict, as that needs {FEWEST_DRAWN} test sources or groups"
        return (
            f"On {data}, {claim}: {scores}, a difference of {found.number(found.mean, '+')} points "
            f"(95% interval: {found.span()}; {self._effort()})."
        )

    def _undecided(self) -> Iterator[str]:
        """Say what would settle a difference that is not distinguishable."""
        found, least = self.against(self.baseline), self._smallest
        if found.verdict != "not distinguishable":
            return
        if max(map(abs, found.interval())) < least:
            yield f"Any difference is under {least:.3g} points, the least that is taken to matter."
        else:
            effect, ways = max(abs(found.mean), least), []
            for seeds, items in found.needed(effect):
                more = [f"{seeds} seeds"] * (seeds > found.seeds)
                more += [f"{float(f'{items:.2g}'):,.0f} test sources"] * (items > found.items)
                ways.append(" and ".join(more))
            beyond = f"over {MOST_SEEDS} seeds or {MOST_GROWTH} times the test sources"
            if "" not in ways:
                enough = f"about {', or '.join(ways)}" if ways else beyond
                yield f"To find a difference of {found.number(effect)} points would take {enough}."
        detectable = found.number(found.detectable())
        yield f"This study would find one of {detectable} points four times in five."

    def _spread(self) -> Iterator[str]:
        """Say how the arms differ beyond one output. Named temperatures are left to the table."""
        (*_, with_it, without), opening = self._names, "Over the model's whole distribution, "
        for metric in filter(is_of_distribution, self.added):
            if metric != self.metric and "_t" not in metric:
                found = self.against(self.baseline, metric)
                old, new = (found.number(mean(self.values(arm, metric))) for arm in self.pair)
                yield (
                    f"{opening}{metric} is {new} {with_it} and {old} {without} "
                    f"({found.verdict}; interval of the difference: {found.span()})."
                )
                opening = "Its "

    def _other_arms(self) -> Iterator[str]:
        """Say whether a rival does as well. A built-in one needs no second target to train on."""
        arm, screened = self._names[0], self.choices.scores if self.choices else {}
        if self.choices and len(screened) > 1 and self.choices.best == self.baseline:
            rivals = listed(name for name in screened if name != self.baseline)
            yield f"No rival ({rivals}) beat {self.baseline} on validation, with one seed."
        for name in self.others:
            if (found := self.against(name)).is_at_floor:
                continue
            subject = f"best rival on validation, {name}," if name in screened else f"arm {name}"
            lead = -found.interval().low if self.scale.lower_is_better else found.interval().high
            judged = {
                "better": f"is worse than {arm}",
                "worse": f"is better than {arm}",
                "no verdict": "has too few seeds or test sources for a verdict",
            }.get(found.verdict, f"may do as well as {arm}, as the two are not distinguishable")
            if found.verdict == "not distinguishable" and lead < self._smallest:
                judged = f"does as well as {arm}, to within {self._smallest:.3g} points"
            yield (
                f"The {subject} scores {found.number(mean(self.values(name)))}, and {judged} "
                f"({self.arm} less {name}: {found.number(found.mean, '+')}; "
                f"interval: {found.span()})."
            )

    def _training(self) -> Iterator[str]:
        """Say which checkpoints were kept, and whether more training may change the answer."""
        first, prefix, runs = self.first, self.prefix, {arm: self.runs[arm] for arm in self.pair}
        if any(r.kept_step != r.parameters["steps"] for arm in runs for r in runs[arm]):
            kept = (f"{extent((r.kept_step for r in runs[arm]), ',')} with {arm}" for arm in runs)
            yield f"The checkpoints that were kept are of step {', and '.join(kept)}."
        rises = {a: is_rising(self.runs[a], *self.on_curves) for a in (*self.pair, *self.others)}
        if self.against(self.baseline).is_at_floor:
            if first.facts.get("unwritable", 0) < first.score(self.split, self.metric).items:
                yield f"Neither arm has learnt the task: raise {prefix}steps, or the model's size."
        elif rising := listed(arm for arm in rises if rises[arm]):
            every = first.parameters["validate_every"]  # if it follows the steps, more start anew
            goes_on = first.parameters["schedule"] == "wsd" and every != most_between(self.steps)
            yield (
                f"The validation curves of {rising} had not levelled off, so more training may "
                f"change the answer. Set {prefix}steps to {2 * self.steps} next"
                f"{': the runs go on from their checkpoints' * goes_on}."
            )
        elif None in rises.values():
            yield "There were too few validations to tell whether the curves had levelled off."
        else:
            yield "The validation curves had levelled off."
        minor = ("unread_columns", "unread_targets", "alike_validation")
        yield from caveats(first.facts, prefix, but=minor)
