"""The plan's claims on each data set, and their effects in the records."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from simor_lib.papers.which.cases import CASES, Case, Kind, asked
from simor_lib.parameters.params import Params
from simor_lib.study.claims import Claim, Family
from simor_lib.study.effects import Effect, effect_of
from simor_lib.study.records import Record, run_name


class Roles(NamedTuple):
    """The names of the arms that claims are about. An empty one does not apply."""

    given: str
    many: str
    aligned: str = ""
    dropout: str = ""
    replaced: str = ""
    untaught: str = ""
    others: tuple[str, ...] = ()  # that are only shown

    @property
    def arms(self) -> list[str]:
        single = (self.given, *self.others, self.dropout, self.aligned, self.replaced)
        return [*filter(None, (*single, self.untaught, self.many))]


ROLES: dict[Kind, Roles] = {
    "queries": Roles("sorted", "fresh", "aligned", others=("arbitrary",)),
    "few queries": Roles("sorted", "fresh", "aligned", others=("arbitrary", "dropout")),
    "parts": Roles("one", "many", "aligned", "dropout"),
    "wordings": Roles("one", "many", dropout="dropout"),
    "paraphrases": Roles(
        "one", "many", replaced="replaced", untaught="untaught", others=("dropout",)
    ),
}


def family(case: Case, split: str) -> Family:
    roles = ROLES[case.kind]
    rows = {
        "Many targets beat the given one": (roles.many, roles.given),
        "The aligned target beats the given one": (roles.aligned, roles.given),
        "Many targets beat the aligned one": (roles.many, roles.aligned),
        "Many targets beat more dropout": (roles.many, roles.dropout),
        "One paraphrase in its place beats the given target": (roles.replaced, roles.given),
        "Many targets beat that one paraphrase": (roles.many, roles.replaced),
        "Many targets help without a teacher": (roles.untaught, roles.given),
    }
    claims = [
        Claim(*arms, metric=case.metric, split=split, smallest=case.smallest, text=text)
        for text, arms in rows.items()
        if all(arms)
    ]
    where = f": {case.tests[split].lower()}" * (len(case.tests) > 1)
    return Family(f"{case.title}{where}", case.name, claims)


def run_names(params: Params) -> list[str]:
    """Of the final runs that the plan has."""
    return [
        run_name(case.name, arm, seed)
        for case in asked(params)
        for seed in case.settings(params)["seeds"]
        for arm in ROLES[case.kind].arms
    ]


def by_case(records: Sequence[Record]) -> Iterator[tuple[Case, list[Record]]]:
    """Those that have a record."""
    for case in CASES.values():
        if own := [record for record in records if record.experiment == case.name]:
            yield case, own


def judged(records: Sequence[Record]) -> list[tuple[Family, list[Effect]]]:
    families = (family(case, split) for case, _ in by_case(records) for split in case.tests)
    every = ((one, [effect_of(c, one, records, 1) for c in one.claims]) for one in families)
    return [(one, own) for one, own in every if any(effect.records for effect in own)]
