"""The kinds of value that parameters take, with their limits."""

import json
import re
from typing import Annotated, Any, Literal, TypeVar

import yaml
from pydantic import AfterValidator, BeforeValidator

from simor_lib.base.checks import Seed
from simor_lib.study.comparison import EXTRA, PLAIN
from simor_lib.study.rivals import RIVALS

EXTRAS = ("orders", "renamings", "paraphrases", "rows")


def _as_list(value: Any) -> Any:
    """`papermill -p` hands over '[1, 2]' as a string, and a list of one as its only item."""
    if isinstance(value, str):
        items = value.strip().removeprefix("[").removesuffix("]").split(",")
        return [item.strip().strip("'\"") for item in items if item.strip()]
    return [value] if isinstance(value, int | float) else value


def _distinct(items: tuple[Any, ...]) -> tuple[Any, ...]:
    if len(set(items)) < len(items):
        raise ValueError("give no value twice")
    return items


def _not_empty(items: tuple[Any, ...]) -> tuple[Any, ...]:
    if not items:
        raise ValueError("give one value or more")
    return items


def _ablation(name: str) -> str:
    if not re.fullmatch(
        r"samples([2-9]|[1-9]\d\d?)|primitives[1-3]|contexts[1-9]?\d|unprompted", name
    ):
        raise ValueError(
            "expected samples2 to samples999, primitives1 to primitives3, contexts0 to contexts99, "
            "or unprompted"
        )
    return name


def _function(name: str) -> str:
    if name and not re.fullmatch(r".+:\w+", name):
        raise ValueError("expected module:function, or file.py:function")
    return name


def _extra(name: str) -> str:
    if name not in EXTRAS and not re.fullmatch(r".+:\w+", name):
        raise ValueError(f"expected {', '.join(EXTRAS)}, or module:function")
    return name


def _arms(value: Any) -> str:
    """As JSON text, since parameters have to be hashable."""
    try:
        value = yaml.safe_load(value) if isinstance(value, str) and "{" in value else value
    except yaml.YAMLError:
        raise ValueError("not valid YAML") from None
    if not isinstance(value, dict):
        value = {str(name): {"targets": name} for name in _as_list(value)}
    known = (PLAIN, EXTRA, *RIVALS)
    for name, fields in value.items():
        if not isinstance(fields, dict | None) or {"pairs", "levels", "name"} & {*(fields or ())}:
            raise ValueError(f"{name} needs recipe fields and targets, as in {{width: 256}}")
        if (asked := (fields or {}).get("targets", PLAIN)) not in known and ":" not in str(asked):
            raise ValueError(f"{asked!r} is none of {', '.join(known)}, or module:function")
    return json.dumps({str(name): fields or {} for name, fields in value.items()}, default=str)


Item = TypeVar("Item")
NoneOrSeveral = Annotated[tuple[Item, ...], BeforeValidator(_as_list), AfterValidator(_distinct)]
Several = Annotated[NoneOrSeveral[Item], AfterValidator(_not_empty)]
Function = Annotated[str, AfterValidator(_function)]
Arms = Annotated[str, BeforeValidator(_arms)]
SeedsByPattern = Annotated[
    tuple[tuple[str, Several[Seed]], ...],
    BeforeValidator(lambda given: list(given.items()) if isinstance(given, dict) else given),
]
Extra = Annotated[str, AfterValidator(_extra)]

PooledSplit = Literal[
    "random_split",
    "question_complexity_split",
    "question_pattern_split",
    "query_complexity_split",
    "query_pattern_split",
]
SplitName = Literal[
    "mcd1", "mcd2", "mcd3", PooledSplit, "mcd2-partial", "mcd3-partial", "pooled", "generated"
]
CorpusName = Literal["generated", "multi30k", "wmt16", "wmt-sample"]
QueryControl = Literal["arbitrary", "fresh", "variables", "entities"]
RealData = Literal[
    "cfq-1000", "cfq-10000", "cfq-all", "e2e", "tatoeba", "cogs", "svamp", "multi30k"
]
GeneratedData = Literal["queries", "sentences", "translations"]
TargetData = Literal[RealData, GeneratedData]
EstimatorData = Literal["cfq", "cmudict", "tatoeba", "e2e", "lists"]
TranslationControl = Literal["duplicates", "descriptions"]
LinkingData = Literal["scan", "geo", "adv", "geography", "advising", "translation"]
Link = Literal["none", "inductive", "deductive", "deductive_variants"]
Ablation = Annotated[str, AfterValidator(_ablation)]
