"""Which kind of target a data set has, and whether it is free text."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from functools import partial
from typing import Literal, get_args

from simor_lib.base.errors import InputError
from simor_lib.base.pairs import Pair, spread
from simor_lib.base.text import WORD
from simor_lib.targets.arithmetic import Arithmetic, Expression, Notation
from simor_lib.targets.forms import Text, known_meaning
from simor_lib.targets.json_values import Json
from simor_lib.targets.lists import CONJUNCTIONS, NESTING, Items, Logic, TripleSet
from simor_lib.targets.sparql import SPARQL
from simor_lib.targets.sql import STATEMENT, Sql

FormsName = Literal[
    "auto", "sparql", "sql", "logic", "arithmetic", "json", "list", "triples", "text"
]
USUAL = Items(".", ("{", "}"))  # the parameters' defaults, which say nothing about the data
SAMPLE = 500

_QUERY = re.compile(
    r"(?:\s|#.*\n)*+(PREFIX|BASE|SELECT|ASK|CONSTRUCT|DESCRIBE)\b[^{]*\{", re.IGNORECASE
)
_SQL_IN_CAPITALS = re.compile(r"\s*SELECT\b.*\bFROM\b", re.DOTALL)
_PREDICATE = re.compile(r"\w\s?\(")
_HAS_OBJECT = re.compile(r'[\[\s]*\{\s*"')
_OPERATOR, _COMMUTES = re.compile(r"[-+*/^=−×·÷]"), re.compile(r"[+*×·]")
_CODE = re.compile(r"[_{}\[\]<>=|\\*^`]|\w\(|\([^)]*\(|\s--?[a-z]|\n[ \t]")
_SENTENCE_END = re.compile(r"[.!?…。！？।؟][\s\"'”’»」)]*$")  # noqa: RUF001


def _sample(pairs: Sequence[Pair]) -> list[str]:
    return [pair.target for pair in spread(pairs, SAMPLE)]


def _share(targets: Sequence[str], test: Callable[[str], object]) -> float:
    return sum(bool(test(target)) for target in targets) / len(targets)


def _list_syntax(targets: Sequence[str], given: Items) -> Items:
    """Unless a syntax was set, targets such as `[a, b]` or `{a, b}` show their own."""
    for opening, closing in ("[]", "{}") if given == USUAL else ():
        whole = [t for t in targets if t[0] + t[-1] == opening + closing and " . " not in t]
        if len(whole) > len(targets) / 2:
            return Items(",", (opening, closing))
    return given


def _logic(targets: Sequence[str], given: Items) -> Logic:
    if given.separator.upper() in CONJUNCTIONS:
        return Logic(given.separator)
    return Logic(max(CONJUNCTIONS, key=lambda word: sum(f" {word} " in t for t in targets)))


def _in_its_notation(kind: type[Expression], targets: Sequence[str]) -> Expression:
    kinds = map(kind, get_args(Notation))
    return max(kinds, key=lambda one: _share(targets, partial(known_meaning, one)))


def _is_expression(targets: Sequence[str], kind: Expression) -> bool:
    """A word or a number reads as an expression too, and so do `well-known` and a date."""
    read = [text for text in targets if _OPERATOR.search(text) and known_meaning(kind, text)]
    return len(read) > len(targets) / 2 and _share(read, _COMMUTES.search) > 0.1


def _flat_list(targets: Sequence[str], items: Items) -> Items:
    """Refuse what is no flat list. A tree's label comes first, and must stay there."""
    if not (read := list(filter(items.reads, targets))):
        raise InputError(
            f"The targets' parts are to move, but none is a list with {items.separator!r} between "
            f"its items and {' '.join(items.brackets) or 'nothing'} around them, as in "
            f"{targets[0]!r:.80}. Set separator and brackets, or your_separator and your_brackets."
        )
    lists = ([text[one.start : one.end] for one in items.spans(text)] for text in read)
    for first, *rest in filter(None, lists if items.separator == " " else ()):
        if first[0] not in NESTING and any(item[0] in NESTING for item in rest):
            raise InputError(
                f"The targets are trees, and no flat lists: {first!r:.40} heads other brackets. "
                "Give a function that lists a target's other forms, as others or as your_extra."
            )
    return items


def _is_sql(targets: Sequence[str], sql: Sql) -> bool:
    if _share(targets, STATEMENT.match) <= 0.5:  # a sentence that begins with "With" is not parsed
        return False
    return _share(targets, lambda text: _SQL_IN_CAPITALS.match(text) or sql.reads(text)) > 0.5


def _is_logic(targets: Sequence[str], logic: Logic) -> bool:
    read = [text for text in targets if _PREDICATE.search(text) and logic.reads(text)]
    return len(read) > len(targets) / 2 and any(logic.conjunction in text for text in read)


def find_forms(asked: FormsName | Text, pairs: Sequence[Pair], given: Items, reorder: bool) -> Text:
    """Give the kind that was asked for, or that of most targets.

    A guess accepts only what is sure. The order of a list or of a conjunction may be its point, so
    those are found only if the user has asked to `reorder`. Equal value is never guessed.
    """
    if isinstance(asked, Text):
        return asked
    targets, sql = _sample(pairs), Sql()
    logic, items = _logic(targets, given), _list_syntax(targets, given)
    if asked == "arithmetic":
        return _in_its_notation(Arithmetic, targets)
    if asked == "list":
        return _flat_list(targets, items)
    if asked != "auto":
        return {one.name: one for one in (SPARQL, sql, logic, Json(), TripleSet(), Text())}[asked]
    if _share(targets, lambda text: _QUERY.match(text) and SPARQL.reads(text)) > 0.5:
        return SPARQL
    if _share(targets, lambda text: _HAS_OBJECT.match(text) and known_meaning(Json(), text)) > 0.5:
        if reorder and _share(targets, lambda text: text[0] == "[") > 0.5:
            raise InputError(
                "The targets are JSON arrays of objects. Set forms, or your_forms, to 'json' if "
                "the objects' keys may move, or to 'list' if the arrays' items may."
            )
        return Json()
    if not reorder or given.separator.upper() in (USUAL.separator, *CONJUNCTIONS):
        if _is_sql(targets, sql):
            return sql
        if reorder and given.brackets in ((), USUAL.brackets) and _is_logic(targets, logic):
            return logic
    if given == USUAL and _is_expression(targets, sums := _in_its_notation(Expression, targets)):
        return sums
    return _flat_list(targets, items) if reorder else Text()


def _is_prose(text: str) -> bool:
    letters = sum(unicodedata.category(one)[0] in "LM" for one in text)
    return not _CODE.search(text) and not text.isupper() and letters >= 0.4 * len(text)


def is_free_text(pairs: Sequence[Pair]) -> bool:
    """Tell whether the targets are sentences, and not labels, short answers, commands or code."""
    targets = _sample(pairs)
    words = {word for text in targets for word in WORD.findall(text)}
    are_sentences = _share(targets, _SENTENCE_END.search) > 0.5
    long_enough = _share(targets, lambda text: len(WORD.findall(text)) >= 4)  # for BLEU's 4-grams
    return (
        _share(targets, _is_prose) > 0.6
        and len(set(targets)) > len(targets) / 20
        and (long_enough > 0.1 if are_sentences else long_enough > 0.5 and len(words) >= 30)
    )
