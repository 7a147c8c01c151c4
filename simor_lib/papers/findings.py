"""What the judged claims come to: in a few lines, and in one picture."""

from collections import Counter
from collections.abc import Iterator, Sequence
from math import nan
from typing import get_args

from simor_lib.papers.planned import UNPLANNED, UNTESTED
from simor_lib.show.forest import Panel, Row, forest
from simor_lib.show.formats import Prose, extent, listed, markdown_text
from simor_lib.show.style import Plot
from simor_lib.study.claims import FEWEST_SEEDS, Claim, Family, Verdict
from simor_lib.study.effects import Effect
from simor_lib.study.verdicts import Judged, data_of, measured, span, widest

BEYOND = "Beyond the paper"
# By how a family's title starts. The rest of the title fills the braces.
QUESTIONS = {
    "More targets end higher": "Does a model end higher with more targets?",
    "More targets learn sooner": "Does a model learn sooner with more targets{}?",
    "Paraphrases help: the mean gain of all": "Do paraphrases help, over all sizes of corpus?",
    "Paraphrases help: the mean gain of the first": "Do paraphrases help the smallest corpus?",
    "Controls, in BLEU": "Controls: do the paraphrases do the work, in BLEU?",
    "Controls": "Controls: what does the work?",
    "Linking": "Can one sample teach a new word{}?",
    "Links and extra targets together": "Do links and extra targets add up{}?",
    f"{BEYOND}, as a set": "Beyond the paper: does a model that predicts a set pass these scores?",
    BEYOND: "Beyond the paper: do settings chosen on dev beat the published score?",
}
VERBS = {
    "holds": ("holds", "hold"),
    "fails": ("fails", "fail"),
    "undecided": ("is undecided", "are undecided"),
    "not run": ("has not run", "have not run"),
}
ANSWERS = {
    ("holds",): "Yes",
    ("fails",): "No",
    ("undecided",): "Undecided",
    ("holds", "undecided"): "In part",
    ("fails", "undecided"): "No, where decided",
}


def question(title: str) -> str:
    """A family's title states its claims, which would read as a finding."""
    for start, asked in QUESTIONS.items():
        if title.startswith(start):
            return asked.format(title.removeprefix(start))
    return f"Under test: {title[:1].lower()}{title[1:]}."


def _tally(effects: Sequence[Effect]) -> str:
    """Such as '1 holds, 2 fail and 1 is undecided'."""
    counts = Counter(effect.verdict if effect.records else "not run" for effect in effects)
    return listed(f"{n} {VERBS[name][n > 1]}" for name in VERBS if (n := counts[name]))


def _is_the_papers(family: Family, claim: Claim) -> bool:
    return claim.published != UNTESTED and not family.title.startswith((BEYOND, UNPLANNED))


def _size(effect: Effect) -> str:
    claim, ends = effect.claim, widest(effect)
    unit = "" if claim.threshold is not None else "%" if claim.is_level else " points"
    return measured(effect) + unit + (f" ({span(effect, ends)})" if ends else "")


def _answer(family: Family, effects: Sequence[Effect]) -> Iterator[str]:
    verdicts = tuple(v for v in get_args(Verdict) if any(e.verdict == v for e in effects))
    answer = f"{ANSWERS.get(verdicts, 'Mixed')}, on {data_of(effects)}."
    if missing := [effect for effect in effects if not effect.records]:
        answer += f" Of {len(effects)} comparisons, {_tally(missing)}."
    yield f"- **{markdown_text(question(family.title))}** {markdown_text(answer)}"
    for verdict in verdicts:
        if own := [effect for effect in effects if effect.records and effect.verdict == verdict]:
            count = f"{len(own)} of {len(effects)} {VERBS[verdict][len(own) > 1]}"
            # The plan's order picks the example, so that the results cannot.
            example = markdown_text(f"“{own[0].claim.text}”: {_size(own[0])}")
            yield f"    - *{count}*, {'such as ' * (len(own) > 1)}{example}."


def _caveats(effects: Sequence[Effect]) -> Iterator[str]:
    ran = [effect for effect in effects if effect.records]
    if any(effect.intervals for effect in ran):
        yield "Brackets give the wider of the intervals over seeds and over test items."
    if few := [effect.seeds for effect in ran if effect.seeds < FEWEST_SEEDS]:
        whose = "these runs have" if len(few) == len(ran) else "some of these runs have"
        yield f"A verdict needs {FEWEST_SEEDS} seeds, and {whose} {extent(few, 'd')}."


def summary(judged: Judged) -> Prose:
    """The papers' own claims, with a count of ours. If none of theirs has run, ours in full."""
    theirs = [(f, [e for e in own if _is_the_papers(f, e.claim)]) for f, own in judged]
    theirs = [(family, own) for family, own in theirs if data_of(own)]
    shown = [effect for _, own in theirs or judged for effect in own]
    closing, is_shown = list(_caveats(shown)), set(map(id, shown))
    if others := [effect for _, own in judged for effect in own if id(effect) not in is_shown]:
        closing.append(f"Of our own comparisons, such as controls, {_tally(others)}.")
    if not theirs:
        closing.append("These comparisons are our own: none of the papers' has run.")
    answers = "\n".join(line for both in theirs or judged for line in _answer(*both))
    return Prose(f"{answers}\n\n{' '.join(closing)}".rstrip())


def _scale(claim: Claim) -> tuple[str, float | None]:
    """The axis that a claim's effect belongs on: its unit, and where no effect lies."""
    if claim.threshold is not None:
        return "times as soon", 1
    return ("% right", None) if claim.is_level else ("points gained", 0)


def _row(effect: Effect) -> Row:
    claim, (_, low, high) = effect.claim, widest(effect) or (nan, nan, nan)
    return Row(
        effect.verdict, claim.text, measured(effect), effect.value, low, high, claim.smallest
    )


def _panels(family: Family, effects: Sequence[Effect]) -> Iterator[Panel]:
    heading, ran = question(family.title), [effect for effect in effects if effect.records]
    for unit, no_effect in dict.fromkeys(_scale(effect.claim) for effect in ran):
        own = [effect for effect in ran if _scale(effect.claim)[0] == unit]
        yield Panel(heading, f"{data_of(own)}: {unit}", list(map(_row, own)), no_effect)
        heading = ""


def plot(judged: Judged) -> Plot:
    """Every claim that has run."""
    ran = [effect for _, own in judged for effect in own if effect.records]
    has_intervals = any(effect.intervals for effect in ran)
    title = "Every claim under test, with its effect" + " and interval" * has_intervals
    figure = forest(title, [panel for both in judged for panel in _panels(*both)])
    figure.alt = (
        f"The effect{' and interval' * has_intervals} of each claim, beside the least effect that "
        f"matters. On {data_of(ran)}, {_tally(ran)}. The table of verdicts has every number."
    )
    return figure
