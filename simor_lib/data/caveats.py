"""The facts about a data set that a reader is told of, when they are not zero."""

from collections.abc import Mapping

# {0} is the parameters' prefix.
CAVEATS = {
    "unread_targets": "Training targets that could not be read as their kind, and were left alone",
    "unread_columns": "Columns of the file that were not read",
    "left_out": "The percentage of rows that were left out, for an empty side or for a source that "
    "the validation or test data has too",
    "dropped_long": "Training rows that are longer than {0}max_length, and left every arm",
    "unwritable": "Test sources with no target that the model can write, however long it trains, "
    "given {0}max_length and {0}vocabulary",
    "alike_test": "Test sources that are in training too, but for case, spacing or punctuation",
    "alike_validation": "Validation sources that are in training too, but for case, spacing or "
    "punctuation",
    "seen_targets": "The percentage of test sources whose target is a training target too",
    "one_test_target": "Test sources that all have one and the same target, which may only be a "
    "placeholder",
}


def caveats(facts: Mapping[str, float], prefix: str = "", but: tuple[str, ...] = ()) -> list[str]:
    found = (name for name in CAVEATS if facts.get(name) and name not in but)
    return [f"{CAVEATS[name].format(prefix)}: {facts[name]:,.0f}." for name in found]
