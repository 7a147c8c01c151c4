"""The answer in words: what was found, what it rests on, and what to ask for next."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import isnan
from statistics import mean

from matplotlib.figure import Figure

from simor_lib.metrics.estimates import MOST_GROWTH, MOST_SEEDS, Estimate
from simor_lib.metrics.intervals import Difference
from simor_lib.show.formats import Sentence, Table, listed
from simor_lib.study.comparison import EXTRA, PLAIN, Comparison
from simor_lib.study.fitting import caveats

IN_WORDS = {"score": "mean score", "chrf": "chrF", "ter": "TER", "bleu": "BLEU"}


@dataclass(frozen=True, repr=False)
class Answer(Sentence):
    """It shows as its text and its tables."""

    table: Table
    rivals: Table | None
    figure: Figure

    def _repr_markdown_(self) -> str:
        tables = (own.markdown() for own in (self.table, self.rivals) if own is not None)
        return "\n".join([super()._repr_markdown_(), *tables])


def number(value: float, estimate: Estimate, sign: str = "") -> str:
    """A user's own score may be a small fraction."""
    return f"{value:{sign}.{3 if estimate.scale.is_open and abs(value) < 10 else 1}f}"


def ends(estimate: Estimate) -> Difference:
    return estimate.interval().within(-estimate.scale.most, estimate.scale.most)


def span(estimate: Estimate) -> str:
    _, low, high = ends(estimate)
    if isnan(low):
        return "none with one seed"
    return f"{number(low, estimate, '+')} to {number(high, estimate, '+')}"


def verdict(estimate: Estimate) -> str:
    return ends(estimate).verdict(estimate.scale.lower_is_better)


def _names(comparison: Comparison) -> tuple[str, str, str, str]:
    """The arm and its baseline as subjects, and as they stand after a score."""
    if comparison.pair == (PLAIN, EXTRA):
        return "training with extra targets", "training without", "with them", "without"
    baseline, arm = comparison.pair
    return f"the arm {arm}", baseline, f"with {arm}", f"with {baseline}"


def _finding(comparison: Comparison) -> str:
    metric, seeds, split = comparison.metrics[0], len(comparison.seeds), comparison.split
    found = comparison.against(comparison.baseline)
    old, new = (number(mean(comparison.values(arm, metric)), found) for arm in comparison.pair)
    arm, baseline, with_it, without = _names(comparison)
    if metric in ("valid", "exact"):
        scores = f"{new}% of {split} outputs are {metric} {with_it} and {old}% {without}"
    else:
        name = IN_WORDS.get(metric if found.scale.is_open else metric.partition("_")[0], metric)
        scores = f"{split} {name} is {new} {with_it} and {old} {without}"
    word = verdict(found)
    claim = f"{arm} is {word} {'from' if word.startswith('not') else 'than'} {baseline}"
    if seeds == 1:
        claim = "there is no verdict, as one seed cannot show how much runs vary"
    return (
        f"On {comparison.first.data}, {claim}: {scores}, a difference of "
        f"{number(found.mean, found, '+')} points (95% interval: {span(found)}; {seeds} "
        f"seed{'s' * (seeds > 1)}, {comparison.steps:,} steps each)."
    )


def _undecided(comparison: Comparison) -> Iterator[str]:
    found, smallest = comparison.against(comparison.baseline), comparison.smallest
    if verdict(found) != "not distinguishable":
        return
    if max(map(abs, ends(found))) < smallest:
        yield f"Any difference is under {smallest:.3g} points, the least that is taken to matter."
    else:
        effect = max(abs(found.mean), smallest)
        ways = []
        for seeds, items in found.needed(effect):
            more = [f"{seeds} seeds"] * (seeds > found.seeds)
            more += [f"{float(f'{items:.2g}'):,.0f} test sources"] * (items > found.items)
            ways.append(" and ".join(more))
        beyond = f"over {MOST_SEEDS} seeds or {MOST_GROWTH} times the test sources"
        if "" not in ways:
            enough = f"about {', or '.join(ways)}" if ways else beyond
            yield f"To find a difference of {number(effect, found)} points would take {enough}."
    yield (
        f"This study would find one of {number(found.detectable(), found)} points four times in "
        "five."
    )


def _other_arms(comparison: Comparison) -> Iterator[str]:
    """Each has the arm's steps, and a built-in rival needs no second target to train on."""
    arm, chosen = _names(comparison)[0], comparison.chosen
    if chosen and len(chosen.scores) > 1 and chosen.best == comparison.baseline:
        rivals = listed(name for name in chosen.scores if name != chosen.best)
        yield f"No rival ({rivals}) beat {chosen.best} on validation, with one seed."
    for name in comparison.others:
        found = comparison.against(name)
        is_rival = chosen and name in chosen.scores
        subject = f"The {'best rival on validation,' if is_rival else 'arm'} {name}"
        score = number(mean(comparison.values(name, comparison.metrics[0])), found)
        lead = -ends(found).low if found.scale.lower_is_better else ends(found).high
        judged = {
            "better": f"is worse than {arm}",
            "worse": f"is better than {arm}",
            "no verdict": "has too few seeds for a verdict",
        }.get(verdict(found), f"may do as well as {arm}, as the two are not distinguishable")
        if verdict(found) == "not distinguishable" and lead < comparison.smallest:
            judged = f"does as well as {arm}, to within {comparison.smallest:.3g} points"
        yield (
            f"{subject}{',' * bool(is_rival)} scores {score}, and {judged} ({comparison.arm} less "
            f"{name}: {number(found.mean, found, '+')}; interval: {span(found)})."
        )


def _training(comparison: Comparison) -> Iterator[str]:
    """What the answer should not be read without."""
    first, metric, own = comparison.first, comparison.metrics[0], comparison.prefix
    facts = {name: first.facts.get(name, 0) for name in ("unwritable", "alike_test")}
    score = first.score(comparison.split, metric)
    best = max(mean(comparison.values(arm, metric)) for arm in comparison.pair)
    is_percent = not (score.scale.is_open or score.scale.lower_is_better)
    if is_percent and best < 1:
        if facts["unwritable"] < score.items:
            yield f"Neither arm has learnt the task: raise {own}steps, or the model's size."
    elif rising := [arm for arm, is_so in comparison.rising.items() if is_so]:
        goes_on = first.parameters["schedule"] == "wsd"
        yield (
            f"The validation curves of {listed(rising)} had not levelled off, so more training may "
            f"change the answer. Set {own}steps to {2 * comparison.steps} next"
            f"{': the runs go on from their checkpoints' * goes_on}."
        )
    elif None in comparison.rising.values():
        yield "There were too few validations to tell whether the curves had levelled off."
    else:
        yield "The validation curves had levelled off."
    yield from caveats(facts, own)


def sentence(comparison: Comparison) -> Sentence:
    if not comparison.seeds:
        found = [f"There is no answer yet on {comparison.first.data}."]
    else:
        found = [_finding(comparison), *_undecided(comparison), *_other_arms(comparison)]
        found += _training(comparison)
    return Sentence(" ".join([*found, *comparison.missing]))
