"""Templates whose words have variants: SCAN's (Lake and Baroni 2018), and GEO's and ADV's.

GEO and ADV are Geography and Advising, with one value standing for all others of its type.
"""

from collections.abc import Sequence
from functools import cache
from itertools import product
from typing import NamedTuple

from simor_lib.base.errors import InputError
from simor_lib.base.pairs import Pair, shuffled
from simor_lib.data.download import DataFolder
from simor_lib.datasets.templates import Templates, concepts_in, slot
from simor_lib.datasets.text2sql import Sample, read_samples, type_of
from simor_lib.targets.links import SLOT, Concept

PRIMITIVES = ("jump", "look", "run", "walk")
VARIANTS = 10
Command = tuple[str, list[str]]  # its words and its actions


def _action(verb: str) -> str:
    return f"I_{verb.upper()}"


def _phrases() -> list[Command]:
    phrases = [(verb, [_action(verb)]) for verb in PRIMITIVES]
    for verb, side in product((*PRIMITIVES, "turn"), ("left", "right")):
        turn = [_action(f"turn_{side}")]
        step = turn if verb == "turn" else [*turn, _action(verb)]
        phrases.append((f"{verb} {side}", step))
        phrases.append((f"{verb} opposite {side}", turn + step))
        phrases.append((f"{verb} around {side}", step * 4))
    return phrases


def generate_scan() -> list[Pair]:
    """All 20,910 commands."""
    times = {"": 1, " twice": 2, " thrice": 3}
    clauses = [(text + word, does * n) for text, does in _phrases() for word, n in times.items()]
    commands = list(clauses)
    for (one, first), (other, second) in product(clauses, repeat=2):
        commands.append((f"{one} and {other}", first + second))
        commands.append((f"{one} after {other}", second + first))
    return [Pair(text, " ".join(actions)) for text, actions in commands]


@cache
def scan_templates() -> Templates:
    """Without the four commands of one word, which are the primitives' own rules."""
    slots = {verb: slot(number) for number, verb in enumerate(PRIMITIVES)}
    templates = [
        Pair(" ".join(slots.get(word, word) for word in source.split()), target)
        for source, target in generate_scan()
        if source not in PRIMITIVES
    ]
    concepts = [
        Concept(verb, [f"{verb}_{n}" for n in range(VARIANTS)], "[x] twice", _action(verb))
        for verb in PRIMITIVES
    ]
    return Templates("SCAN", concepts, templates)


class Kind(NamedTuple):
    """One type of variable, with the paper's primitive and prompt."""

    type: str
    value: str
    prompt: str
    noun: str = ""  # follows each value, as in "ohio river"

    def written(self, value: str) -> str:
        words = value.lower().split()
        return " ".join(words if words[-1:] == [self.noun] else [*words, self.noun]).strip()


GEO = (
    Kind("CITY_NAME", "new york", "how many people in [x]", "city"),
    Kind("RIVER_NAME", "mississippi", "how long is [x]", "river"),
    Kind("STATE_NAME", "dc", "where is [x]"),
    Kind("CAPITAL_NAME", "dover", "what states capital is [x]"),
)
ADV = (
    Kind("TOPIC", "a history of american film", "who teaches [x] ?"),
    Kind("INSTRUCTOR", "aaron magid", "does [x] give upper-level courses ?"),
    Kind("DEPARTMENT", "aaptis", "name core courses for [x] ."),
    Kind("NUMBER", "100", "can undergrads take [x] ?"),
)
# The file, the types, and how many variants are drawn for each: None takes them all.
SETS: dict[str, tuple[str, Sequence[Kind], int | None]] = {
    "geo": ("geography", GEO, None),
    "adv": ("advising", ADV, 5),
}


def _template(sample: Sample, kinds: Sequence[Kind]) -> Pair:
    numbers = {kind.type: number for number, kind in enumerate(kinds)}
    slots = {
        name: slot(numbers[type_of(name)]) for name in sample.values if type_of(name) in numbers
    }
    source, target = sample.pair(slots, slots)
    for number, kind in enumerate(kinds):
        if kind.noun:  # else "the ohio river" would become "the ohio river river"
            source = f"{source} ".replace(
                f"{slot(number)} {kind.noun} ", f"{slot(number)} "
            ).strip()
    return Pair(source, target)


def _prompt(kind: Kind, number: int, templates: Sequence[Pair]) -> str:
    """The paper's prompt or, if the file lacks it, the shortest question with this slot alone."""
    sources = [
        t.source.replace(slot(number), SLOT) for t in templates if concepts_in(t) == {number}
    ]
    if not sources:
        raise InputError(f"no question has {kind.type} as its only linked variable")
    return (
        kind.prompt if kind.prompt in sources else min(sources, key=lambda s: (len(s.split()), s))
    )


def load_cohyponyms(name: str, folder: DataFolder, seed: int) -> Templates:
    """Questions that are the same once the primitives are in are kept once, with the first SQL."""
    file, kinds, count = SETS[name]
    samples = read_samples(file, folder)
    filler = Templates("", [Concept(kind.written(kind.value), ()) for kind in kinds], ())
    by_source: dict[str, Pair] = {}
    for template in (_template(sample, kinds) for sample in samples):
        by_source.setdefault(filler.base(template).source, template)
    templates, concepts = list(by_source.values()), []
    for number, kind in enumerate(kinds):
        values = {
            kind.written(value)
            for sample in samples
            for variable, value in sample.values.items()
            if type_of(variable) == kind.type and variable in sample.text and value.strip()
        }
        primitive = kind.written(kind.value)
        others = sorted(values - {primitive})
        variants = [others[i] for i in sorted(shuffled(len(others), seed, number)[:count])]
        concepts.append(Concept(primitive, variants, _prompt(kind, number, templates), kind.type))
    return Templates(name.upper(), concepts, templates)
