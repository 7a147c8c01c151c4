"""Geography and Advising (Finegan-Dollak et al. 2018): questions and SQL, with named variables."""

import re
from collections.abc import Container, Mapping
from dataclasses import dataclass

from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from simor_lib.base.errors import InputError
from simor_lib.base.pairs import Pair
from simor_lib.base.text import single_spaced
from simor_lib.data.download import DataFolder

COMMIT = "5050bad2309a93636ea4788d3660c9202bf11e0e"
URL = f"https://raw.githubusercontent.com/jkkummerfeld/text2sql-data/{COMMIT}/data"


class _Sentence(BaseModel):
    text: str
    variables: dict[str, str]
    split: str = Field(alias="question-split")


class _Variable(BaseModel):
    name: str
    example: str


class _Entry(BaseModel):
    sentences: list[_Sentence]
    sql: list[str] = Field(min_length=1)
    variables: list[_Variable]


def type_of(variable: str) -> str:
    """city_name0 -> CITY_NAME"""
    name = variable.rstrip("0123456789").upper()
    return "CAPITAL_NAME" if name == "CAPITAL" else name  # as the linking paper has it


@dataclass(frozen=True)
class Sample:
    text: str  # it and the SQL hold the variables' names
    sql: str
    values: dict[str, str]
    split: str

    def _substituted(self, text: str, values: Mapping[str, str]) -> str:
        names = "|".join(map(re.escape, sorted(values, key=len, reverse=True)))
        return re.sub(names, lambda found: values[found[0]], text) if values else text

    def pair(self, typed: Container[str], in_question: Mapping[str, str]) -> Pair:
        """The variables in `typed` stay in the SQL, as bare type names; the rest get their values.

        In the question, which is put in lower case, `in_question` overrides a variable's value.
        """
        sql = self.sql
        for name in filter(typed.__contains__, self.values):
            sql = re.sub(rf'"%?{re.escape(name)}%?"|\b{re.escape(name)}\b', type_of(name), sql)
        source = self._substituted(self.text, {**self.values, **in_question}).lower()
        return Pair(single_spaced(source), single_spaced(self._substituted(sql, self.values)))


def read_samples(name: str, folder: DataFolder) -> list[Sample]:
    """Each question with its entry's first SQL. A variable with no value takes the example's."""
    path = folder.fetch(f"text2sql/{name}.json", f"{URL}/{name}.json")
    try:
        entries = TypeAdapter(list[_Entry]).validate_json(path.read_text("utf-8-sig"))
    except (OSError, UnicodeDecodeError) as error:
        raise InputError(f"{path}: cannot be read: {error}") from None
    except ValidationError as error:
        first = error.errors()[0]
        place = f" at {'.'.join(map(str, first['loc']))}" if first["loc"] else ""
        raise InputError(f"{path}: not a text2sql file{place}: {first['msg']}") from None
    return [
        Sample(
            sentence.text,
            entry.sql[0],
            {variable.name: variable.example for variable in entry.variables}
            | {variable: value for variable, value in sentence.variables.items() if value},
            sentence.split,
        )
        for entry in entries
        for sentence in entry.sentences
    ]


@dataclass(frozen=True)
class Entities:
    """A file's question split. The SQL has a type's name where the question names an entity."""

    label: str
    parts: dict[str, list[Pair]]  # train, dev and test
    rules: list[Pair]  # from each entity of any part, alone, to its type's name


def load_entities(name: str, folder: DataFolder) -> Entities:
    parts: dict[str, list[Pair]] = {"train": [], "dev": [], "test": []}
    rules: set[Pair] = set()
    for sample in read_samples(name, folder):
        if sample.split in parts:  # Advising marks others as "exclude"
            named = {variable for variable in sample.values if variable in sample.text}
            parts[sample.split].append(sample.pair(named, {}))
            rules |= {Pair(single_spaced(sample.values[v].lower()), type_of(v)) for v in named}
    for part, pairs in parts.items():
        if not pairs:
            raise InputError(f"{name}.json has no question whose question-split is {part!r}")
    return Entities(name.capitalize(), parts, sorted(rule for rule in rules if rule.source))
