"""Semantic links: a few pairs that tie new words, the variants, to a known one, the primitive."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from simor_lib.base.errors import InputError
from simor_lib.base.pairs import Pair

SLOT = "[x]"


@dataclass(frozen=True)
class Concept:
    """A concept is a primitive with its variants. Each may have several words.

    An inductive link needs the `prompt`, a source with [x] in the primitive's place. A deductive
    link needs the `target`, what the primitive stands for on its own.
    """

    primitive: str
    variants: Sequence[str]
    prompt: str | None = None
    target: str | None = None

    def __post_init__(self) -> None:
        of = f"of {self.primitive!r}"
        if isinstance(self.variants, str) or not isinstance(self.variants, Iterable):
            raise InputError(f"the variants {of} must be a list, not {self.variants!r}")
        object.__setattr__(self, "variants", tuple(self.variants))
        texts = [("a primitive", self.primitive), *((f"a variant {of}", v) for v in self.variants)]
        optional = {f"the prompt {of}": self.prompt, f"the target {of}": self.target}
        for name, text in [*texts, *(one for one in optional.items() if one[1] is not None)]:
            if not isinstance(text, str) or not text.strip():
                raise InputError(f"{name} must be text that is not empty, not {text!r}")
        for word, count in Counter([self.primitive, *self.variants]).items():
            if count > 1:
                raise InputError(f"{word!r} is given twice among the primitive and variants {of}")
        if self.prompt is not None and SLOT not in self.prompt:
            raise InputError(f"the prompt {of} needs {SLOT} in the word's place: {self.prompt!r}")


def _as_pairs(pairs: Iterable[Sequence[str]]) -> list[Pair]:
    found = []
    for number, pair in enumerate(pairs):
        if not isinstance(pair, tuple | list) or [isinstance(s, str) for s in pair] != [True, True]:
            raise InputError(f"pairs[{number}] must be a source and a target, not {pair!r}")
        found.append(Pair(*pair))
    return found


def _as_concepts(concepts: Iterable[Concept]) -> list[Concept]:
    found = list(concepts) if isinstance(concepts, Iterable) else [concepts]
    for concept in found:
        if not isinstance(concept, Concept):
            raise InputError(f"concepts must hold Concept objects, not {concept!r}")
    return found


def _with_links(pairs: list[Pair], links: Iterable[Pair]) -> list[Pair]:
    known = set(pairs)
    return pairs + [link for link in dict.fromkeys(links) if link not in known]


def link_inductively(pairs: Iterable[Sequence[str]], concepts: Iterable[Concept]) -> list[Pair]:
    """Give the pairs, and then each concept's prompt filled with each of its variants.

    A link has the target that the pairs give to the prompt filled with the primitive, or each of
    them if they give several. A link that is among the pairs already is not added again.
    """
    given, links = _as_pairs(pairs), []
    targets: dict[tuple[str, ...], list[str]] = {}
    for source, target in given:
        targets.setdefault(tuple(source.split()), []).append(target)
    for concept in _as_concepts(concepts):
        if concept.prompt is None:
            raise InputError(f"an inductive link needs a prompt for {concept.primitive!r}")
        source = concept.prompt.replace(SLOT, concept.primitive)
        if not (known := targets.get(tuple(source.split()))):
            raise InputError(f"no pair has the source {source!r}, so its target is unknown")
        prompts = (concept.prompt.replace(SLOT, variant) for variant in concept.variants)
        links += [Pair(prompt, target) for prompt in prompts for target in known]
    return _with_links(given, links)


def link_deductively(
    pairs: Iterable[Sequence[str]], concepts: Iterable[Concept], *, primitive_rules: bool = True
) -> list[Pair]:
    """Give the pairs, and then a rule from each variant, alone, to its concept's target.

    With `primitive_rules`, each primitive gets that rule too. A rule that is among the pairs
    already is not added again.
    """
    rules = []
    for concept in _as_concepts(concepts):
        if concept.target is None:
            raise InputError(f"a deductive link needs a target for {concept.primitive!r}")
        words = [concept.primitive, *concept.variants] if primitive_rules else concept.variants
        rules += [Pair(word, concept.target) for word in words]
    return _with_links(_as_pairs(pairs), rules)
