"""The linking experiment's data: what is trained on, what is asked, and the links."""

import random
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from math import ceil
from pathlib import Path
from string import digits
from typing import get_args

from simor_lib.base.errors import InputError
from simor_lib.base.pairs import Pair, Split, sample, shuffled
from simor_lib.base.storage import digest
from simor_lib.data.dataset import Data
from simor_lib.data.tabular import read_pairs
from simor_lib.datasets import translation
from simor_lib.datasets.templates import Question, Templates, concepts_in
from simor_lib.datasets.text2sql import load_entities
from simor_lib.datasets.variants import load_cohyponyms, scan_templates
from simor_lib.metrics.built_in import ACCURACIES, accuracies
from simor_lib.models.recipe import Recipe
from simor_lib.parameters.params import Params
from simor_lib.parameters.types import Link
from simor_lib.study.arms import Augmentation, TrainingSet
from simor_lib.targets.alignment import derive_dictionary
from simor_lib.targets.links import link_deductively, link_inductively
from simor_lib.targets.sql import Sql

WITH_VARIANTS = ("scan", "geo", "adv")
REAL_LINKS = {"geography": "rules", "advising": "rules", "translation": "dictionary"}
SQL = Sql()


def load_templates(params: Params, name: str) -> Templates:
    if name == "scan":
        return scan_templates()
    return load_cohyponyms(name, params.data_folder, params.data_seed)


@dataclass(frozen=True)
class Parts:
    """A data set as the runs use it. Variants are asked for only in the training templates."""

    data: Templates
    prompts: list[Pair]
    others: list[Pair]  # the other training templates, in random order
    held_out: list[Pair]
    dev: list[Question]
    test: list[Question]
    whole_test: int  # the questions that `test` is a sample of

    @cached_property
    def base(self) -> list[Pair]:
        """The training pairs, before any ablation."""
        return self.pairs(self.prompts + self.others)

    @cached_property
    def digest(self) -> str:
        return digest(self.base)

    @cached_property
    def vocabulary(self) -> list[Pair]:
        return link_deductively(self.base, self.data.concepts)

    def pairs(self, templates: list[Pair]) -> list[Pair]:
        return list(map(self.data.base, templates))

    def filled(self, questions: list[Question]) -> list[Pair]:
        return list(map(self.data.filled, questions))


@lru_cache(8)
def divide(params: Params, name: str, primitives: int = 0) -> Parts:
    """Unless `primitives` is 0, every template that has a later one is left out."""
    data, seed = load_templates(params, name), params.data_seed
    prompts = data.prompts()
    others = [template for template in data.templates if template not in prompts]
    others = [others[i] for i in shuffled(len(others), seed)]
    count = ceil(len(data.templates) * params.linking_held_out_percent / 100)
    held_out, others = others[:count], others[count:]
    if primitives:
        data = replace(data, concepts=data.concepts[:primitives])
        prompts, held_out, others = (
            [template for template in part if concepts_in(template) <= set(range(primitives))]
            for part in (prompts, held_out, others)
        )
    # A question can read like a training pair or a link although its template is another.
    base = list(map(data.base, prompts + others))
    linked = link_deductively(link_inductively(base, data.concepts), data.concepts)
    asked = data.questions(others, taken={pair.source for pair in linked})
    asked = [asked[i] for i in shuffled(len(asked), seed, 1)]
    dev_size = min(params.linking_curve_size, len(asked) // 5)
    if not dev_size or not held_out:
        raise InputError(f"{data.label} has too few questions to make dev, test and held-out sets")
    dev, test = asked[:dev_size], asked[dev_size:]
    return Parts(
        data, prompts, others, held_out, dev, test[: params.linking_test_size or None], len(test)
    )


def _further_samples(parts: Parts, ablation: str) -> dict[Question, None]:
    """Pick more contexts for each variant: if there are enough, some that no test asks for."""
    kind, count = read_ablation(ablation)
    in_dev, in_test = ({question[:2] for question in part} for part in (parts.dev, parts.test))
    found = []
    for number, concept in enumerate(parts.data.concepts if kind == "samples" else ()):
        free = [t for t in parts.others if number in concepts_in(t) and (t, number) not in in_dev]
        free.sort(key=lambda template: (template, number) in in_test)
        found += [Question(t, number, word) for t in free[: count - 1] for word in concept.variants]
    return dict.fromkeys(found)


def read_ablation(name: str) -> tuple[str, int]:
    """Split a name such as "contexts10" into ("contexts", 10)."""
    kind = name.rstrip(digits)
    return kind, int(name.removeprefix(kind) or 0)


def _parts(params: Params, name: str, ablation: str) -> Parts:
    kind, amount = read_ablation(ablation)
    return divide(params, name, amount if kind == "primitives" else 0)


@lru_cache(8)
def _with_variants(params: Params, name: str, ablation: str) -> Data:
    parts, (kind, amount) = _parts(params, name, ablation), read_ablation(ablation)
    further = _further_samples(parts, ablation)
    others = parts.others[: len(parts.others) * amount // 100 if kind == "contexts" else None]
    held_out, dev = parts.pairs(parts.held_out), Split.of(parts.filled(parts.dev))
    curve = sample(held_out, params.linking_curve_size, params.data_seed)
    data = Data.from_splits(
        parts.data.label,
        parts.pairs(others if kind == "unprompted" else parts.prompts + others),
        {
            "held_out": Split.of(held_out),
            "primitives": Split.of(parts.pairs([question.template for question in parts.dev])),
            "dev": dev,
            "test": Split.of(parts.filled([one for one in parts.test if one not in further])),
        },
        ACCURACIES,
        curves={"held_out": Split.of(curve), "dev": dev},
        vocabulary=parts.vocabulary,  # the same with and without links, as is the model's size
        digest=parts.digest,
        prefix="linking_",
        settings={"data_seed": params.data_seed, "link_percent": params.linking_link_percent},
        facts={
            "templates": len(parts.data.templates),
            "primitives": len(parts.data.concepts),
            "variants": sum(len(concept.variants) for concept in parts.data.concepts),
            "whole_test": parts.whole_test - len(further),
        },
    )
    if kind != "orders":
        return data
    metrics = accuracies(SQL.canonical)  # one order is the plain arm's model, scored in any order
    return data.replacing(metrics=metrics, curve_metrics=metrics if amount > 1 else data.metrics)


def _with_entities(params: Params, name: str) -> Data:
    entities, seed = load_entities(name, params.data_folder), params.data_seed
    train, dev, test = (entities.parts[part] for part in ("train", "dev", "test"))
    return Data.from_splits(
        entities.label,
        train,
        {"dev": Split.of(dev), "test": Split.of(sample(test, params.linking_test_size, seed))},
        ACCURACIES,
        curves={"dev": Split.of(sample(dev, params.linking_curve_size, seed))},
        vocabulary=train + entities.rules,
        prefix="linking_",
        settings={"data_seed": seed, "curve_size": params.linking_curve_size},
        facts={"whole_test": len(test)},
    )


def _supplied(params: Params) -> list[Pair]:
    name = params.linking_dictionary
    return list(dict.fromkeys(read_pairs(Path(name).expanduser()))) if name else []


def _translations(params: Params) -> Data:
    """Give the translation experiment's largest subset, with one reference and no paraphrases."""
    corpus, supplied = translation.subsets(params), _supplied(params)
    dev, test = (Split.of(corpus.held_back[part]) for part in ("validation", "test"))
    # Both arms name a supplied dictionary, so that runs with different ones share no mean.
    named = {"dictionary": digest(supplied)} if supplied else {}
    return Data.from_splits(
        corpus.label,
        corpus.pairs,
        {"dev": dev, "test": test},
        ["bleu_single", "ter_single"],
        curves={"dev": dev},
        curve_metrics=["bleu_best"],
        prefix="mt_",
        settings={"data_seed": params.data_seed, **named},
    )


def load(params: Params, name: str, ablation: str = "") -> Data:
    """Give a data set without its links."""
    if name in WITH_VARIANTS:
        return _with_variants(params, name, ablation)
    return _translations(params) if name == "translation" else _with_entities(params, name)


def links(params: Params, link: str, name: str = "scan", ablation: str = "") -> list[Pair]:
    """Give the pairs that a kind of link adds to a data set."""
    if link == "none":
        return []
    if link == "rules":
        return load_entities(name, params.data_folder).rules
    if link == "dictionary":
        return _supplied(params) or derive_dictionary(translation.subsets(params).pairs)
    parts = _parts(params, name, ablation)
    base, concepts = parts.base, parts.data.concepts
    if link == "inductive":
        further = parts.filled(list(_further_samples(parts, ablation)))
        return link_inductively(base, concepts)[len(base) :] + further
    return link_deductively(base, concepts, primitive_rules=link == "deductive")[len(base) :]


def with_orders(pairs: list[Pair], factor: int, seed: int) -> list[Pair]:
    """Repeat each pair, each time with its conditions in an order drawn at random."""
    rng = random.Random(seed)
    return [
        Pair(source, SQL.arranged(target, lambda parts: rng.sample(range(len(parts)), len(parts))))
        for source, target in pairs
        for _ in range(factor)
    ]


def linked(params: Params, link: str, name: str = "scan", ablation: str = "") -> Augmentation:
    """For an arm: add the links. The ablation "orders10" also writes each target in ten orders."""

    def make(data: Data, _: Recipe, seed: int) -> TrainingSet:
        added, (kind, factor) = links(params, link, name, ablation), read_ablation(ablation)
        share = params.linking_link_percent / 100 * (name in WITH_VARIANTS)
        repeats = max(round(share * len(data.train) / len(added)), 1) if added else 1
        facts = {"base_pairs": len(data.train), "links": len(added), "link_repeats": repeats}
        if name == "translation":
            facts["links_supplied"] = bool(added and params.linking_dictionary)
        pairs = data.train + added * repeats
        if kind == "orders" and factor > 1:
            pairs = with_orders(pairs, factor, seed)
        return TrainingSet.of(pairs, facts=facts)

    if link not in (known := ("none", REAL_LINKS[name]) if name in REAL_LINKS else get_args(Link)):
        raise InputError(f"The link {link!r} is none of {known}")
    return Augmentation(make, ("linked", link, name, ablation))
