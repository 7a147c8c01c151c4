"""How an output that is not valid differs from its nearest reference."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from difflib import SequenceMatcher

from simor_lib.base.errors import InputError
from simor_lib.base.text import WORD
from simor_lib.targets.forms import Text, known_meaning

LAST_WORDS = 20
FAULTS = CUT_OFF, MALFORMED, MISSING, TOO_MANY, OTHER = (
    "cut off",
    "malformed",
    "a part missing",
    "a part too many",
    "another difference",
)


def _words(text: str) -> Counter[str]:
    return Counter(WORD.findall(text))


def nearest(output: str, references: Sequence[str]) -> str:
    """The one that shares the largest part of their words with the output."""
    given = _words(output)

    def shared(text: str) -> float:
        own = _words(text)
        return (own & given).total() / (own | given).total()

    return max(references, key=shared)


def facing(kind: Text, target: str, output: str) -> str:
    """The form of the target whose parts stand where the output has their like."""

    def place(part: str) -> int:
        matcher = SequenceMatcher(None, output, part, autojunk=False)
        return output.index(part) if part in output else matcher.find_longest_match().a

    with suppress(InputError):
        return kind.arranged(
            target, lambda own: sorted(range(len(own)), key=lambda i: place(own[i]))
        )
    return target


def _lacks_an_end(kind: Text, output: str, target: str) -> bool:
    """Whether it is shorter than the target, whose last few words would make it well-formed."""
    ends = [target[word.start() :] for word in WORD.finditer(target)][1:][-LAST_WORDS:]
    return len(output) < len(target) and any(known_meaning(kind, f"{output} {end}") for end in ends)


def fault(kind: Text, output: str, references: Sequence[str], is_at_limit: bool = False) -> str:
    """A text without parts has its words for them."""
    target = nearest(output, references)
    is_read = known_meaning(kind, target) is not None
    is_malformed = is_read and known_meaning(kind, output) is None
    is_start = kind.name == "text" and target.startswith(output)
    if is_at_limit or (_lacks_an_end(kind, output, target) if is_malformed else is_start):
        return CUT_OFF
    if is_malformed:
        return MALFORMED
    given, wanted = (Counter(kind.parts(text) if is_read else ()) for text in (output, target))
    if _words(output) < _words(target) and given <= wanted:
        return MISSING
    return TOO_MANY if _words(output) > _words(target) and given >= wanted else OTHER
