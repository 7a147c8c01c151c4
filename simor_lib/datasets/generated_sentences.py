"""A translation corpus from a small grammar: English, and two made-up languages.

A meaning has several English wordings, by synonyms and by where the place stands, but only one in
each made-up language. So a translator that goes there and back has to choose a wording again.
"""

import random
from functools import cache
from typing import NamedTuple

from simor_lib.base.pairs import Pair, Pairs
from simor_lib.datasets.corpora import Corpus, Pivot

Concept = tuple[str, ...]  # its English synonyms


def _concepts(text: str) -> list[Concept]:
    return [tuple(synonyms.split("/")) for synonyms in text.split()]


NOUNS = _concepts("""
    child/kid dog/hound doctor/medic cat woman/lady man/fellow cook/chef rabbit/hare horse/steed
    teacher/tutor pupil/student pig/hog thief/robber fox writer/author sailor/mariner goat
    pilot/aviator snake/serpent farmer king/monarch baby/infant wolf lawyer/attorney donkey/burro
    singer/vocalist bear guest/visitor mouse clown/jester duck guard/sentry frog dancer swan
    merchant/trader crow wizard/sorcerer lion tailor miner hen nurse tiger baker seal judge moth
""")
ADJECTIVES = _concepts("""
    big/large small/little happy/cheerful tired/weary quick/fast young shy/timid clever/smart
    angry/furious tall brave/bold thin/slim hungry quiet/silent rich/wealthy pale sick/ill proud
""")
VERBS = _concepts("""
    sees/spots helps/assists chases/pursues greets/welcomes feeds likes/enjoys calls/phones
    finds/locates paints scares/frightens hugs/embraces wakes teases/mocks carries trusts
""")
PLACES = _concepts("""
    forest/woods shop/store street/road garden/yard house/home harbour/port field/meadow kitchen
    valley/glen tower cave/cavern barn
""")
SIZES = {"train": 1500, "validation": 100, "test": 200}


class Phrase(NamedTuple):
    adjective: Concept  # empty if there is none
    noun: Concept


class Meaning(NamedTuple):
    subject: Phrase
    verb: Concept
    object: Phrase
    place: Concept  # empty if there is none


def _meaning(rng: random.Random) -> Meaning:
    def pick(concepts: list[Concept], chance: float = 1) -> Concept:
        weights = [1 / (rank + 2) for rank in range(len(concepts))]  # some words are rare
        return rng.choices(concepts, weights)[0] if rng.random() < chance else ()

    subject, thing = (Phrase(pick(ADJECTIVES, 0.6), pick(NOUNS)) for _ in range(2))
    return Meaning(subject, pick(VERBS), thing, pick(PLACES, 0.7))


def _english(meaning: Meaning, rng: random.Random) -> str:
    def say(*concepts: Concept) -> str:
        return " ".join(c[0] if rng.random() < 0.65 else c[-1] for c in concepts if c)

    parts = [f"the {say(*meaning.subject)} {say(meaning.verb)} the {say(*meaning.object)}"]
    if meaning.place:
        parts.insert(rng.random() < 0.7, f"in the {say(meaning.place)}")
    return " ".join(parts)


@cache
def _lexicon(consonants: str) -> dict[Concept, str]:
    syllables = [consonant + vowel for consonant in consonants for vowel in "aeiou"]
    concepts = [*NOUNS, *ADJECTIVES, *VERBS, *PLACES]
    words = [first + second for first in syllables for second in syllables]
    return dict(zip(concepts, random.Random(0).sample(words, len(concepts)), strict=True))


def _foreign(consonants: str, *order: Concept | str) -> str:
    return " ".join(_lexicon(consonants)[w] if isinstance(w, tuple) else w for w in order if w)


def _source(m: Meaning) -> str:
    """The verb comes last, and adjectives follow their nouns."""
    place = (m.place, "un") if m.place else ()
    return _foreign("kmnrt", *m.subject[::-1], "ak", *place, *m.object[::-1], "om", m.verb)


def _pivot(m: Meaning) -> str:
    """The verb comes first."""
    place = ("ez", m.place) if m.place else ()
    return _foreign("bdlvz", m.verb, "il", *m.subject, "ul", *m.object, *place)


@cache
def _parts() -> list[list[tuple[Meaning, str]]]:
    """Train, validation and test, which share no meaning."""
    rng = random.Random(0)
    worded: dict[Meaning, str] = {}
    while len(worded) < sum(SIZES.values()):
        meaning = _meaning(rng)
        worded.setdefault(meaning, _english(meaning, rng))
    stream = iter(worded.items())
    return [[next(stream) for _ in range(size)] for size in SIZES.values()]


def generate_corpus() -> Corpus:
    train, validation, test = ([Pair(_source(m), text) for m, text in part] for part in _parts())
    return Corpus("generated sentences", Pairs(train), validation, test)


def generate_pivot() -> Pivot:
    parts = (Pairs(Pair(text, _pivot(m)) for m, text in part) for part in _parts()[:2])
    return Pivot("a generated language", *parts)
