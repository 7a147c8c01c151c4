"""Arguments and parameters are checked against their annotations, with a message that helps."""

import difflib
import inspect
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from functools import wraps
from typing import Annotated, Any, Literal, ParamSpec, TypeVar

from pydantic import (
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    WrapValidator,
    validate_call,
)

from simor_lib.base.errors import InputError

MOST_TARGETS = 10_000  # for one source
Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
_CONFIG = ConfigDict(arbitrary_types_allowed=True, coerce_numbers_to_str=True, defer_build=True)


def _not_bool(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("Input should be a number")
    return value


def _count_or_auto(value: Any) -> Any:
    if value != "auto" and not re.fullmatch(r"0*[1-9]\d*(\.0)?", str(value).strip()):
        raise ValueError("expected a whole number, 1 or more, or 'auto'")
    return value


def _rate_or_auto(value: Any, check: Callable[[Any], Any]) -> Any:
    try:
        return check(value)
    except ValidationError:
        raise ValueError("expected a number above 0 and up to 1, or 'auto'") from None


Count = Annotated[int, Field(ge=0), BeforeValidator(_not_bool)]
Positive = Annotated[int, Field(ge=1), BeforeValidator(_not_bool)]
Seed = Annotated[int, Field(ge=0, lt=2**31), BeforeValidator(_not_bool)]
Factor = Annotated[int, Field(ge=1, le=MOST_TARGETS), BeforeValidator(_not_bool)]
Share = Annotated[float, Field(ge=0, lt=1)]
Rate = Annotated[float, Field(gt=0, le=1)]
Percent = Annotated[float, Field(gt=0, le=100)]
Norm = Annotated[float, Field(gt=0)]
VocabularySize = Annotated[int, Field(ge=8)]
CountOrAuto = Annotated[int | Literal["auto"], BeforeValidator(_count_or_auto)]
RateOrAuto = Annotated[Rate | Literal["auto"], WrapValidator(_rate_or_auto)]


def hint(name: str, known: Collection[str]) -> str:
    near = difflib.get_close_matches(name, known, n=2)
    return f" Did you mean {' or '.join(near)}?" if near else ""


def _explain(error: Mapping[str, Any], known: Collection[str]) -> str:
    message = error["msg"].removeprefix("Value error, ")
    if not error["loc"]:
        return message
    name = error["loc"][0]
    if error["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
        return f"Unknown parameter {name!r}.{hint(name, known)}"
    return f"Parameter {name} cannot be {error['input']!r:.200}: {message}"


@contextmanager
def explained(known: Collection[str] = ()) -> Iterator[None]:
    """Turn pydantic's error into ours. An unknown name gets the nearest `known` ones."""
    try:
        yield
    except ValidationError as error:
        lines = dict.fromkeys(_explain(one, known) for one in error.errors())
        raise InputError("\n".join(lines)) from None


def checked(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """A wrong value or an unknown name raises an `InputError` that names the argument."""
    validating: Callable[..., Result] = validate_call(config=_CONFIG)(function)
    signature = inspect.signature(function)
    names = list(signature.parameters)
    skipped = int(names[0] in ("self", "cls"))  # pydantic takes those names for its own

    @wraps(function)
    def call(*placed: Arguments.args, **named: Arguments.kwargs) -> Result:
        by_name = dict(zip(names[skipped:], placed[skipped:], strict=False))
        if by_name.keys() & named.keys() or len(placed) > function.__code__.co_argcount:
            return function(*placed, **named)  # which raises Python's usual error
        with explained(names):
            return validating(*placed[:skipped], **by_name, **named)

    # Help shows the settings and their defaults. Annotations would fill it with pydantic's objects.
    plain = [one.replace(annotation=one.empty) for one in signature.parameters.values()]
    vars(call)["__signature__"] = inspect.Signature(plain)
    return call
