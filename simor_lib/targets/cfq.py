"""CFQ's queries, as a head and clauses with " . " between them, and other ways to write them."""

import random
import re
from collections.abc import Callable, Sequence
from itertools import product
from typing import NamedTuple

from simor_lib.base.errors import InputError
from simor_lib.base.pairs import Pair
from simor_lib.base.text import single_spaced
from simor_lib.targets.draws import REWRITINGS, VARIABLE_NAMES, LazyPairs

ENTITY_NAMES = tuple(f"M{i}" for i in range(10))  # all that CFQ uses
NAMES = " ".join([*VARIABLE_NAMES, *ENTITY_NAMES])
UNEQUAL = "!="  # a filter that two terms differ is taken as a triple with this predicate
OPENING = "SELECT"
MOST_TRIPLES = 1000  # a model that is stuck on commas writes a group of many more
_QUERY = re.compile(r"([^{}]*[^{}\s])\s*\{([^{}]*)\}")
_ENTITY = re.compile(r"\bM\d\b")
_FILTER = re.compile(rf"FILTER \( (\S+ {UNEQUAL} \S+) \)")
_LIST = re.compile(r"\S+(?: , \S+)*")


class Query(NamedTuple):
    head: str  # such as "SELECT DISTINCT ?x0 WHERE"
    clauses: tuple[str, ...]

    def __str__(self) -> str:
        return f"{self.head} {{ {' . '.join(self.clauses)} }}"

    def occurrences(self) -> list[str]:
        """List every use of a variable, the head's included."""
        return re.findall(r"\?\w+", str(self))

    def variables(self) -> list[str]:
        return list(dict.fromkeys(self.occurrences()))


def parse_query(text: str) -> Query:
    """Any white space between tokens counts as one space. `targets.sparql` reads other SPARQL."""
    shape = _QUERY.fullmatch(single_spaced(text))
    if not shape:
        raise InputError(f"not a query of the form 'HEAD {{ clause . clause }}': {text[:200]!r}")
    clauses = tuple(shape[2].strip().removesuffix(" .").split(" . "))
    if any(not clause or "." in clause.split() for clause in clauses):
        raise InputError(f"the query has an empty clause: {text[:200]!r}")
    return Query(shape[1], clauses)


def _terms_of(clause: str) -> list[str]:
    found = _FILTER.fullmatch(clause)
    return (found[1] if found else clause).split()


def _clause_of(triple: Sequence[str]) -> str:
    clause = " ".join(triple)
    return f"FILTER ( {clause} )" if triple[1] == UNEQUAL else clause


def grouped(query: Query) -> Query:
    """Say each conjunction once, as the question does. Clauses that are no triples are left alone.

    `M0 p M1 . M0 p M2 . M0 q M1 . M0 q M2` becomes `M0 p , q M1 , M2`. Objects are gathered first,
    then predicates, then subjects.
    """
    terms = [tuple(_terms_of(clause)) for clause in query.clauses]
    others = [clause for clause, words in zip(query.clauses, terms, strict=True) if len(words) != 3]
    groups: list[tuple[str, ...]] = list(dict.fromkeys(words for words in terms if len(words) == 3))
    for place in (2, 1, 0):
        gathered: dict[tuple[str, ...], list[str]] = {}
        for group in groups:
            gathered.setdefault(group[:place] + group[place + 1 :], []).append(group[place])
        groups = [(*r[:place], " , ".join(words), *r[place:]) for r, words in gathered.items()]
    return Query(query.head, (*map(" ".join, groups), *others))


def ungrouped(text: str) -> str:
    """Write a clause for each triple, in the order given. What is not a query is left as it is."""
    try:
        query = parse_query(text)
    except InputError:
        return text
    clauses: list[str] = []
    for group in query.clauses:
        lists = [one.split(" , ") for one in _LIST.findall(group)]
        is_group = len(lists) == 3 and len(lists[0]) * len(lists[1]) * len(lists[2]) <= MOST_TRIPLES
        clauses += map(_clause_of, product(*lists)) if is_group else [group]
    return str(Query(query.head, tuple(dict.fromkeys(clauses))))


def as_triples(text: str) -> str:
    """Write a query as triples, end to end. The head is one of them, without its DISTINCT."""
    query = parse_query(text)
    clauses = (" ".join(_terms_of(clause)) for clause in query.clauses)
    return " ".join([query.head.replace(" DISTINCT ", " "), *clauses])


def as_query(text: str) -> str:
    """Write triples as a query with sorted clauses. Without exactly one head, the text stays."""
    words = text.split()
    triples = [words[i : i + 3] for i in range(0, len(words) - 2, 3)]
    heads = [triple for triple in triples if triple[0] == OPENING]
    if len(heads) != 1:
        return text
    clauses = sorted(_clause_of(triple) for triple in triples if triple not in heads)
    return str(Query(" ".join(heads[0]).replace(" ?", " DISTINCT ?"), tuple(clauses)))


Rewrite = Callable[[str, Query, random.Random], tuple[str, Query]]  # of a question and its query


def new_order(question: str, query: Query, rng: random.Random) -> tuple[str, Query]:
    clauses = list(query.clauses)
    rng.shuffle(clauses)
    return question, Query(query.head, tuple(clauses))


def in_groups(question: str, query: Query, _: random.Random) -> tuple[str, Query]:
    return question, grouped(query)


def new_variables(question: str, query: Query, rng: random.Random) -> tuple[str, Query]:
    """Rename the variables, and leave the clauses where they are."""
    namings = REWRITINGS["renaming"].ways(Pair(question, str(query)))
    return question, parse_query(namings.nth(rng.randrange(namings.size)))


def new_entities(question: str, query: Query, rng: random.Random) -> tuple[str, Query]:
    """Rename the entities on both sides, and sort the clauses again, as CFQ would have them."""
    names = list(ENTITY_NAMES)
    rng.shuffle(names)

    def renamed(text: str) -> str:
        return _ENTITY.sub(lambda found: names[int(found[0][1])], text)

    clauses = renamed("\n".join(query.clauses)).splitlines()
    return renamed(question), Query(query.head, tuple(sorted(clauses)))


def draw_query(
    rewrites: Sequence[Rewrite],
    write: Callable[[str], str],
    lazy: LazyPairs,
    pair: Pair,
    index: int,
) -> Pair:
    """Each copy goes through the rewrites with a draw of its own. None is kept as the original."""
    question, query = pair.source, parse_query(pair.target)
    rng = random.Random(index << 32 | lazy.seed)
    for rewrite in rewrites:
        question, query = rewrite(question, query, rng)
    return Pair(question, write(str(query)))
