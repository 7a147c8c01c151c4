"""Sentences on how a study's data was read, from the settings and facts that its records hold."""

from collections.abc import Mapping
from typing import Any

REASONS = {
    "asked": "your_metric asks for it",
    "judged": "your_match is set",
    "paraphrased": "the extra targets are paraphrases",
    "structured": "the targets are not free text",
    "free_text": "the targets are free text",
}


def kind_and_metric(settings: Mapping[str, Any], facts: Mapping[str, float]) -> list[str]:
    """What the targets were taken for, and which metric decides."""
    if "forms" not in settings:
        return []
    why = "".join(
        f", as {reason}" for name, reason in REASONS.items() if f"metric_as_{name}" in facts
    )
    return [
        f"The targets are read as {settings['forms']}. The metric is {settings['metric']}{why}."
    ]


def forms_note(facts: Mapping[str, float]) -> list[str]:
    """From the facts of an arm with `many_targets`. Nothing, from another's."""
    if "mean_forms" not in facts:
        return []
    return [
        f"{facts['plain_pairs']:,.0f} training pairs, each with {facts['mean_forms']:.1f} distinct "
        f"targets on average and at most {facts['factor']:,.0f}; "
        f"{facts['with_one_form']:,.0f} have only their own."
    ]
