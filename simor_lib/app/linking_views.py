"""Views of the linking experiment: its data, its links, and what its models answer."""

import pandas as pd

from simor_lib.app.looking import looks
from simor_lib.app.selection import runs_of, select
from simor_lib.base.pairs import sample
from simor_lib.papers import published
from simor_lib.papers.linking import study as linking
from simor_lib.papers.linking.cells import LINKS
from simor_lib.papers.linking.variants import Parts, divide, load_templates, variant_task
from simor_lib.parameters.params import Params
from simor_lib.show.formats import Sentence
from simor_lib.show.texts import Texts

VARIANTS_SHOWN = 3
NO_REAL_LINKS = "To see some, add geography or translation to linking_data, and set reproduce."


def _selected(params: Params) -> list[linking.Condition]:
    """SCAN alone comes from its grammar, and can be looked at with no download."""
    every = linking.conditions(params)
    selected = [every[name] for name in select(params).get("linking", [])]
    return [own for own in selected if own.data == "scan"] if looks(params) else selected


def _parts(params: Params) -> dict[str, Parts]:
    """Of the data sets with variants that `only` leaves in."""
    names = dict.fromkeys(condition.data for condition in _selected(params))
    return {name: divide(params, name, 0) for name in names if name in linking.VARIANT_DATA}


def sizes(params: Params) -> pd.DataFrame:
    columns = {}
    for name, parts in _parts(params).items():
        data = parts.data
        counts = {
            "pairs": len(data.templates),
            "pairs, published": published.LINKING_PAIRS[name],
            "variants": sum(len(concept.variants) for concept in data.concepts),
            "variants, published": published.LINKING_VARIANTS[name],
            "samples with a variant": len(data.questions(data.templates)),
            "samples with a variant, published": published.LINKING_TESTS.get(name),
            "pairs held out": len(parts.held_out),
            "dev items": len(parts.dev),
            "test items": len(parts.test),
            "test items to draw from": parts.whole_test,
        }
        columns[data.label] = {row: f"{n:,}" if n else "" for row, n in counts.items()}
    return pd.DataFrame(columns)


def concepts(params: Params) -> Texts:
    rows = [
        (
            parts.data.label,
            concept.primitive,
            f"{', '.join(concept.variants[:VARIANTS_SHOWN])}, … ({len(concept.variants)})",
            concept.prompt,
            concept.target,
        )
        for parts in _parts(params).values()
        for concept in parts.data.concepts
    ]
    columns = ["data", "primitive", "variants", "prompt", "rule's target"]
    return Texts(pd.DataFrame(rows, columns=columns).set_index(columns[:2]))


def shared_words(params: Params) -> Texts:
    """The variants' words that also occur in another slot, or outside any."""
    words: dict[tuple[str, str], list[str]] = {}
    for name in _parts(params):
        data = load_templates(params, name)
        shared = data.shared_words()
        for word, places in shared.items():
            words.setdefault((data.label, ", ".join(places)), []).append(word)
        if not shared:
            words[data.label, ""] = ["(none)"]
    rows = [(*key, ", ".join(own)) for key, own in words.items()]
    columns = ["data", "found in", "words"]
    return Texts(pd.DataFrame(rows, columns=columns).set_index(columns[:2]))


def _texts(rows: list[tuple[str, str, str, str]]) -> Texts:
    return Texts(
        pd.DataFrame(rows, columns=["data", "", "source", "target"]).set_index(["data", ""])
    )


def _followed(params: Params, name: str, parts: Parts) -> list[tuple[str, str, str]]:
    question, rows = parts.test[0], []
    concept, asked = parts.data.concepts[question.concept], parts.data.filled(question)
    prompted = str(concept.prompt).replace("[x]", question.variant)
    for link, source in (("inductive", prompted), ("deductive", question.variant)):
        own = next(pair for pair in variant_task(params, name, link).links if pair.source == source)
        rows.append((f"{link} link", *own))
    rows += [("training sample", *parts.data.base(question.template)), ("test sample", *asked)]
    conditions = linking.conditions(params)
    selected = ((n, conditions[n]) for n in select(params)["linking"])
    wanted = [(n, params.seeds[0]) for n, own in selected if own.data == name and not own.ablation]
    for run in () if looks(params) else runs_of(params, "linking", wanted):
        _, model, link, _ = conditions[run.condition]
        if run.training.is_done:
            answer = run.predictions(params.hardware)["test"][0]
            outcome = "right" if answer.split() == asked.target.split() else "wrong"
        else:
            answer, outcome = "(its model is not in runs/)", "no answer"
        rows.append((f"{model}, {LINKS[link].lower()}: {outcome}", asked.source, answer))
    return rows


def one_variant(params: Params) -> Texts:
    """Each data set's first test sample, with its variant's links and each model's answer."""
    return _texts(
        [
            (parts.data.label, *row)
            for name, parts in _parts(params).items()
            for row in _followed(params, name, parts)
        ]
    )


def real_links(params: Params, count: int = 3) -> Texts | Sentence:
    """Some of the entity rules and of the dictionary's entries, drawn at random."""
    linked = {c.data: c for c in _selected(params) if c.link in ("rules", "dictionary")}
    tasks = [linking.task_and_recipe(params, condition)[0] for condition in linked.values()]
    rows = [
        (task.data.name, f"of {len(task.links):,} links", *link)
        for task in tasks
        for link in sample(task.links, count, 0)
    ]
    return _texts(rows) if tasks else Sentence(NO_REAL_LINKS)
