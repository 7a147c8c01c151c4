"""Data for semantic linking: pairs whose sources have slots, and the concepts that fill them."""

import re
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from simor_lib.base.pairs import Pair
from simor_lib.targets.links import SLOT, Concept


@cache
def slot(concept: int) -> str:
    """The mark of a concept's place in a template's source."""
    return f"\0{concept}\0"


_SLOTS = re.compile("\0(\\d+)\0")


class Question(NamedTuple):
    """A template, with a variant in each slot of one concept and primitives in the others."""

    template: Pair
    concept: int
    variant: str


@dataclass(frozen=True)
class Templates:
    label: str  # names the data in figures and tables
    concepts: Sequence[Concept]
    templates: Sequence[Pair]

    def _primed(self, source: str, but: int | None = None) -> str:
        for number, concept in enumerate(self.concepts):
            if number != but:
                source = source.replace(slot(number), concept.primitive)
        return source

    def base(self, template: Pair) -> Pair:
        """With a primitive in every slot."""
        return Pair(self._primed(template.source), template.target)

    def filled(self, question: Question) -> Pair:
        (source, target), concept, variant = question
        return self.base(Pair(source.replace(slot(concept), variant), target))

    def questions(self, templates: Iterable[Pair], taken: Container[str] = ()) -> list[Question]:
        """Each variant, in each template that has a slot for it, unless that source is taken."""
        found = []
        for template in templates:
            for number in sorted(concepts_in(template)):
                parts = self._primed(template.source, but=number).split(slot(number))
                free = (v for v in self.concepts[number].variants if v.join(parts) not in taken)
                found += [Question(template, number, variant) for variant in free]
        return found

    def prompts(self) -> list[Pair]:
        """The template of each concept's prompt."""
        by_source = {self.base(template).source: template for template in self.templates}
        return [by_source[str(c.prompt).replace(SLOT, c.primitive)] for c in self.concepts]

    def shared_words(self) -> dict[str, list[str]]:
        """Variants that are, or have a word of, something else: another slot's, or plain text."""
        places: dict[str, set[str]] = {}
        for template in self.templates:
            for word in _SLOTS.sub(" ", template.source).split():
                places.setdefault(word, set()).add("plain text")
        for concept in self.concepts:
            for word in " ".join([concept.primitive, *concept.variants]).split():
                places.setdefault(word, set()).add(str(concept.target))
        words = {word for c in self.concepts for variant in c.variants for word in variant.split()}
        return {word: sorted(places[word]) for word in sorted(words) if len(places[word]) > 1}


def concepts_in(template: Pair) -> set[int]:
    return set(map(int, _SLOTS.findall(template.source)))
