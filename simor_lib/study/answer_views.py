"""The answer as tables and a figure."""

from statistics import mean
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from simor_lib.data.caveats import caveats
from simor_lib.show.formats import Table, extent, listed
from simor_lib.show.plots import draw_curves, plain
from simor_lib.show.style import panels
from simor_lib.study.answer import Answer, ends, number, sentence, span, verdict
from simor_lib.study.comparison import EXTRA, PLAIN, Comparison
from simor_lib.study.frames import curves_frame, mean_and_spread
from simor_lib.study.reading import forms_note, kind_and_metric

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


def _subject(comparison: Comparison) -> str:
    extra = EXTRAS.get(comparison.first.parameters.get("extra", ""))
    return comparison.first.data + (f", with extra targets from {extra}" if extra else "")


def _judged(comparison: Comparison, other: str, metric: str) -> tuple[list[str], dict[str, Any]]:
    """The arm against another: for people, and for programs."""
    found = comparison.against(other, metric)
    level = max(mean(comparison.values(arm, metric)) for arm in (comparison.arm, other))
    word = "no verdict" if found.scale.is_at_floor(level) else verdict(found)
    data = dict(zip(("difference", "low", "high"), ends(found), strict=True))
    return [number(found.mean, found, "+"), span(found), word], data | {"verdict": word}


def _model_note(comparison: Comparison) -> str:
    first, chosen = comparison.first, comparison.chosen
    sizes = "{batch_size:,} {batch_unit} a batch, learning rate {learning_rate:g}"
    note = (
        f"The model has {first.counts['model_parameters'] / 1e6:.2g} million parameters; "
        f"{sizes.format(**first.parameters)}."
    )
    if chosen and chosen.most_steps:
        tried = listed(f"{steps:,}" for steps in chosen.tried)
        note += f" Steps tried: {tried}, under a cap of {chosen.most_steps:,}."
    return note


def _notes(comparison: Comparison) -> list[str]:
    first, metric, own = comparison.first, comparison.metrics[0], comparison.prefix
    facts = next((r for r in comparison.records if r.condition == comparison.arm), first).facts
    score, picked = first.score(comparison.split, metric), comparison.on_curves[1]
    seeds = extent((len(comparison.of(arm)) for arm in comparison.pair), "d")
    too_long = {
        arm: max(r.counts["pairs_too_long"] for r in runs) + int(facts.get("dropped_long", 0))
        for arm in comparison.pair
        if (runs := [r for r in comparison.records if r.condition == arm])
    }
    return [
        f"Mean ± standard deviation over {seeds} seeds, on {score.items:,} "
        f"{comparison.split} sources. Each run keeps its best model on validation. The interval "
        "covers both seeds and sources. The first row decides. A score against the first target "
        "alone can punish extra targets by construction.",
        *kind_and_metric(first.parameters, first.facts),
        *[f"Here {metric} decides, but {picked} picked the checkpoints."] * (metric != picked),
        *[f"Signature: {score.signature}"] * bool(score.signature),
        *forms_note(first.parameters | facts),
        _model_note(comparison),
        f"Dropped pairs: {facts.get('dropped_empty', 0):,.0f} with an empty side; "
        f"{facts.get('dropped_shared', 0):,.0f} whose source is in a validation or test file; and, "
        f"over {first.parameters['max_length']} tokens ({own}max_length), "
        + " and ".join(f"{count:,} in the {arm} arm" for arm, count in too_long.items())
        + ".",
        *caveats(facts, own),
        *comparison.missing,
    ]


def table(comparison: Comparison) -> Table:
    rows, data = [], []
    for metric in (*comparison.metrics, *comparison.further_metrics):
        values = {arm: comparison.values(arm, metric) for arm in comparison.pair}
        cells = {"data": comparison.first.data, "metric": metric, "seeds": comparison.seeds}
        shown, found = ["not run"] * 3, {"verdict": "not run"}
        if comparison.seeds:
            shown, found = _judged(comparison, comparison.baseline, metric)
            cells |= {arm: mean(own) for arm, own in values.items()}
        scale = comparison.first.score(comparison.split, metric).scale
        means = (mean_and_spread(own, scale) for own in values.values())
        rows.append([SCORES.get(metric, metric), *means, *shown])
        data.append(cells | found)
    columns = ["Score", *(ARMS.get(arm, arm) for arm in comparison.pair), *JUDGED]
    blocks = {_subject(comparison): pd.DataFrame(rows, columns=columns)}
    title = "Training with and without extra targets, for equal steps"
    if comparison.pair != (PLAIN, EXTRA):
        title = f"{comparison.arm} against {comparison.baseline}"
    return Table(title, blocks, _notes(comparison), pd.DataFrame(data).round(4))


def rivals_table(comparison: Comparison) -> Table | None:
    screened = comparison.chosen.scores if comparison.chosen else {}
    arms = dict.fromkeys([comparison.baseline, *screened, *comparison.others, comparison.arm])
    if len(arms) < 3 or not comparison.seeds:
        return None
    metric, rows, data = comparison.metrics[0], [], []
    scale = comparison.first.score(comparison.split, metric).scale
    for arm in arms:
        values = comparison.values(arm, metric) if arm in comparison.rising else []
        shown, found = [""] * 3, dict[str, Any]()
        if values and arm != comparison.arm:
            shown, found = _judged(comparison, arm, metric)
            wins = {
                "better": f"{comparison.arm} beats {arm}",
                "worse": f"{arm} beats {comparison.arm}",
            }
            shown[-1] = wins.get(shown[-1], shown[-1])
        pilot = mean_and_spread([screened[arm]], scale) if arm in screened else ""
        rows.append([arm, pilot, mean_and_spread(values, scale) if values else "", *shown])
        scores = {"screening": screened.get(arm), "score": mean(values) if values else None}
        data.append({"arm": arm, "metric": metric, "seeds": len(values)} | scores | found)
    judged = [f"{comparison.arm} less it", *JUDGED[1:]]
    block = pd.DataFrame(rows, columns=["Arm", "Screening", comparison.split.capitalize(), *judged])
    notes = [f"Each row's arm is set against {comparison.arm}."]
    notes += [
        f"Screening is by {comparison.on_curves[1]} on the whole validation set, with one seed "
        "that no other run has. Only its winner was trained again and tested."
    ] * bool(screened)
    block = block if screened else block.drop(columns="Screening")
    return Table("Rivals", {SCORES.get(metric, metric): block}, notes, pd.DataFrame(data).round(4))


def _curves(ax: Axes, comparison: Comparison) -> None:
    split, metric = comparison.on_curves
    curves = curves_frame(comparison.records).rename(columns={"condition": "arm"})
    curves = curves[(curves["metric"] == metric) & (curves["split"] == split)]
    draw_curves(ax, curves.replace({"arm": ARMS}))
    for arm in (arm for arm in comparison.pair if arm not in set(curves["arm"])):
        ax.plot([], color="0.6", label=f"{plain(ARMS.get(arm, arm))}: not run")
    ax.set_ylabel(plain(SCORES.get(metric, metric)))
    ax.set_title("Validation: the seeds' mean and range", fontsize="medium")
    ax.legend(frameon=False)


def _differences(ax: Axes, comparison: Comparison) -> None:
    (metric, *beside), arm = comparison.metrics, comparison.arm
    shown = {f"{arm} less\n{other}": (other, metric) for other in comparison.pair[:1]}
    shown |= {f"{arm} less\n{other}": (other, metric) for other in comparison.others}
    first_only = f"{arm} less {comparison.baseline},\nfirst target only"
    if beside and beside[0] != "bleu_best":
        shown[first_only] = comparison.baseline, beside[0]
    for place, (other, own) in enumerate(shown.values() if comparison.seeds else ()):
        middle, low, high = ends(comparison.against(other, own))
        shared = (
            record for record in comparison.of(other) if (arm, record.seed) in comparison.runs
        )
        runs = ((comparison.runs[arm, record.seed], record) for record in shared)
        each = [[run.score(comparison.split, own).value for run in two] for two in runs]
        ax.plot([place + 0.1] * len(each), [new - old for new, old in each], ".", color="0.6")
        ax.plot([place, place], [low, high], color="black")
        ax.plot(place, middle, "o", color="black")
    ax.axhline(0, color="0.6", linestyle=":", linewidth=0.8)
    ax.set_xticks(range(len(shown)), map(plain, shown), rotation=90 * (len(shown) > 4))
    ax.set(ylabel="Difference (points)", xlim=(-0.5, len(shown) - 0.5))
    title = f"{comparison.split.capitalize()}: the 95% interval, and each seed"
    ax.set_title(title, fontsize="medium")


def figure(comparison: Comparison) -> Figure:
    title = "\n".join([_subject(comparison), *comparison.missing])
    drawn, ((left, right),) = panels(title, 1, 2, (4.8, 3.6))
    _curves(left, comparison)
    _differences(right, comparison)
    drawn.alt = f"Validation curves, and the difference on test. {sentence(comparison).text}"
    return drawn


def answer(comparison: Comparison) -> Answer:
    views = table(comparison), rivals_table(comparison), figure(comparison)
    return Answer(sentence(comparison).text, *views)
