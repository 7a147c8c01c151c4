"""Links to variants in SCAN, GEO and ADV: what is trained on, what is asked, and the ablations."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from math import ceil
from string import digits
from typing import Literal, cast

from simor_lib.base.errors import InputError
from simor_lib.base.pairs import Pair, Split, sample, shuffled
from simor_lib.base.storage import digest
from simor_lib.data.cohyponyms import load_cohyponyms
from simor_lib.data.dataset import Data
from simor_lib.data.scan import scan_templates
from simor_lib.data.templates import Question, Templates, concepts_in
from simor_lib.metrics.built_in import ACCURACIES
from simor_lib.papers.linking.task import Task
from simor_lib.parameters.params import Params
from simor_lib.targets.links import link_deductively, link_inductively


def load_templates(params: Params, data: str) -> Templates:
    if data == "scan":
        return scan_templates()
    return load_cohyponyms(cast(Literal["geo", "adv"], data), params.data_folder, params.data_seed)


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
def divide(params: Params, name: str, primitives: int) -> Parts:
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


def _further_samples(parts: Parts, count: int) -> list[Question]:
    """So many more contexts for each variant: if there are enough, some that no test asks for."""
    in_dev, in_test = ({question[:2] for question in part} for part in (parts.dev, parts.test))
    found = []
    for number, concept in enumerate(parts.data.concepts):
        own = [t for t in parts.others if number in concepts_in(t) and (t, number) not in in_dev]
        own.sort(key=lambda template: (template, number) in in_test)
        found += [Question(t, number, variant) for t in own[:count] for variant in concept.variants]
    return found


def _links(parts: Parts, link: str) -> list[Pair]:
    base, concepts = parts.base, parts.data.concepts
    if link == "none":
        return []
    if link == "inductive":
        return link_inductively(base, concepts)[len(base) :]
    return link_deductively(base, concepts, primitive_rules=link == "deductive")[len(base) :]


def read_ablation(name: str) -> tuple[str, int]:
    """contexts10 -> ("contexts", 10)"""
    kind = name.rstrip(digits)
    return kind, int(name.removeprefix(kind) or 0)


@lru_cache(8)
def variant_task(params: Params, name: str, link: str, ablation: str = "") -> Task:
    kind, amount = read_ablation(ablation)
    parts = divide(params, name, amount if kind == "primitives" else 0)
    prompts, others, links = parts.prompts, parts.others, _links(parts, link)
    test, whole_test = parts.test, parts.whole_test
    if kind == "samples":
        further = dict.fromkeys(_further_samples(parts, amount - 1))
        links += parts.filled(list(further))
        test = [question for question in test if question not in further]
        whole_test -= len(further)
    elif kind == "contexts":
        others = others[: len(others) * amount // 100]
    elif kind == "unprompted":
        prompts = []
    base = parts.pairs(prompts + others)
    share = params.linking_link_percent / 100
    repeats = max(round(share * len(base) / len(links)), 1) if links else 1
    held_out, dev = parts.pairs(parts.held_out), Split.of(parts.filled(parts.dev))
    curve = sample(held_out, params.linking_curve_size, params.data_seed)
    data = parts.data
    own = Data.from_splits(
        data.label,
        base,
        {
            "held_out": Split.of(held_out),
            "primitives": Split.of(parts.pairs([question.template for question in parts.dev])),
            "dev": dev,
            "test": Split.of(parts.filled(test)),
        },
        ACCURACIES,
        curves={"held_out": Split.of(curve), "dev": dev},
        vocabulary=parts.vocabulary,
        digest=parts.digest,
        prefix="linking_",
        settings={"data_seed": params.data_seed, "link_percent": params.linking_link_percent},
        facts={
            "templates": len(data.templates),
            "primitives": len(data.concepts),
            "variants": sum(len(concept.variants) for concept in data.concepts),
            "whole_test": whole_test,
        },
    )
    return Task(own, links, repeats, ablation if kind == "primitives" or test != parts.test else "")
