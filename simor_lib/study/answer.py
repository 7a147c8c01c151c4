"""The answer in words: what was found, what it rests on, and what to ask for next."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import isnan
from statistics import mean

from matplotlib.figure import Figure

from simor_lib.data.caveats import caveats
from simor_lib.metrics.estimates import FEWEST_DRAWN, MOST_GROWTH, MOST_SEEDS, Estimate
from simor_lib.metrics.intervals import Difference
from simor_lib.show.formats import Sentence, Table, extent, listed
from simor_lib.study.comparison import EXTRA, PLAIN, Comparison
from simor_lib.study.sizing import most_between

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
    return f"{value:{sign}.{estimate.scale.digits(value)}f}"


def ends(estimate: Estimate) -> Difference:
    return estimate.interval().within(-estimate.scale.most, estimate.scale.most)


def span(estimate: Estimate) -> str:
    _, low, high = ends(estimate)
    if isnan(low):
        return "none with one seed" if estimate.seeds == 1 else "none with so few test items"
    return f"{number(low, estimate, '+')} to {number(high, estimate, '+')}"


def verdict(estimate: Estimate) -> str:
    return ends(estimate).verdict(estimate.scale.lower_is_better)


def _names(comparison: Comparison) -> tuple[str, str, str, str]:
    """The arm and its baseline as subjects, and as they stand after a score."""
    if comparison.pair == (PLAIN, EXTRA):
        return "training with extra targets", "training without", "with them", "without"
    baseline, arm = comparison.pair
    return f"the arm {arm}", baseline, f"with {arm}", f"with {baseline}"


def _effort(comparison: Comparison) -> str:
    """Each arm's seeds and steps, said once if they are the same."""
    seeds, steps = {}, {}
    for arm in reversed(comparison.pair):
        runs = comparison.of(arm)
        seeds[arm] = f"{len(runs)} seed{'s' * (len(runs) > 1)}"
        steps[arm] = f"{runs[0].parameters['steps']:,} steps"
    if len({*seeds.values()}) == len({*steps.values()}) == 1:
        return f"{seeds[arm]}, {steps[arm]} each"
    return "; ".join(f"{arm}: {seeds[arm]} of {steps[arm]}" for arm in seeds)


def _finding(comparison: Comparison) -> str:
    metric, split = comparison.metrics[0], comparison.split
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
    if comparison.is_at_floor:
        return f"On {comparison.first.data}, there is no verdict: {scores} ({_effort(comparison)})."
    if found.seeds == 1:
        claim = "there is no verdict, as one seed cannot show how much runs vary"
    elif word == "no verdict":
        claim = f"there is no verdict, as that needs {FEWEST_DRAWN} test sources or groups"
    return (
        f"On {comparison.first.data}, {claim}: {scores}, a difference of "
        f"{number(found.mean, found, '+')} points (95% interval: {span(found)}; "
        f"{_effort(comparison)})."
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
    arm, chosen, metric = _names(comparison)[0], comparison.chosen, comparison.metrics[0]
    if chosen and len(chosen.scores) > 1 and chosen.best == comparison.baseline:
        rivals = listed(name for name in chosen.scores if name != chosen.best)
        yield f"No rival ({rivals}) beat {chosen.best} on validation, with one seed."
    for name in comparison.others:
        found = comparison.against(name)
        is_rival = chosen and name in chosen.scores
        subject = f"The {'best rival on validation,' if is_rival else 'arm'} {name}"
        score = number(level := mean(comparison.values(name, metric)), found)
        lead = -ends(found).low if found.scale.lower_is_better else ends(found).high
        judged = {
            "better": f"is worse than {arm}",
            "worse": f"is better than {arm}",
            "no verdict": "has too few seeds or test sources for a verdict",
        }.get(verdict(found), f"may do as well as {arm}, as the two are not distinguishable")
        if verdict(found) == "not distinguishable" and lead < comparison.smallest:
            judged = f"does as well as {arm}, to within {comparison.smallest:.3g} points"
        if found.scale.is_at_floor(max(level, mean(comparison.values(comparison.arm, metric)))):
            continue
        yield (
            f"{subject}{',' * bool(is_rival)} scores {score}, and {judged} ({comparison.arm} less "
            f"{name}: {number(found.mean, found, '+')}; interval: {span(found)})."
        )


def _kept(comparison: Comparison) -> Iterator[str]:
    """Where a run's best checkpoint is not its last."""
    runs = {arm: comparison.of(arm) for arm in comparison.pair}
    if any(r.kept_step != r.parameters["steps"] for own in runs.values() for r in own):
        kept = (
            f"{extent((r.kept_step for r in own), ',')} with {arm}" for arm, own in runs.items()
        )
        yield f"The checkpoints that were kept are of step {', and '.join(kept)}."


def _training(comparison: Comparison) -> Iterator[str]:
    """What the answer should not be read without."""
    first, metric, own = comparison.first, comparison.metrics[0], comparison.prefix
    yield from _kept(comparison)
    if comparison.is_at_floor:
        if first.facts.get("unwritable", 0) < first.score(comparison.split, metric).items:
            yield f"Neither arm has learnt the task: raise {own}steps, or the model's size."
    elif rising := [arm for arm, is_so in comparison.rising.items() if is_so]:
        every = first.parameters["validate_every"]  # if it follows the steps, more start anew
        goes_on = first.parameters["schedule"] == "wsd" and every != most_between(comparison.steps)
        yield (
            f"The validation curves of {listed(rising)} had not levelled off, so more training may "
            f"change the answer. Set {own}steps to {2 * comparison.steps} next"
            f"{': the runs go on from their checkpoints' * goes_on}."
        )
    elif None in comparison.rising.values():
        yield "There were too few validations to tell whether the curves had levelled off."
    else:
        yield "The validation curves had levelled off."
    yield from caveats(
        first.facts, own, but=("unread_columns", "unread_targets", "alike_validation")
    )


def sentence(comparison: Comparison) -> Sentence:
    if not comparison.seeds:
        found = [f"There is no answer yet on {comparison.first.data}."]
    else:
        found = [_finding(comparison)]
        found += () if comparison.is_at_floor else _undecided(comparison)
        found += _other_arms(comparison)
        found += _training(comparison)
    return Sentence(" ".join([*found, *comparison.missing]))
