"""Checking what a user wrote against a pydantic type, with one plain message for all that is wrong."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError

from voicekiln.errors import InputError, suggestion

Model = TypeVar("Model", bound=BaseModel)
Problem = Mapping[str, Any]

# What a value should be, by pydantic's type of error. Its own messages are written for programmers.
EXPECTED = {
    **dict.fromkeys(("int_type", "int_parsing", "int_from_float", "int_parsing_size"), "a whole number"),
    **dict.fromkeys(("float_type", "float_parsing", "finite_number"), "a number"),
    **dict.fromkeys(("bool_type", "bool_parsing"), "true or false"),
    **dict.fromkeys(("string_type", "string_unicode"), "text in quotes"),
    **dict.fromkeys(("list_type", "tuple_type"), "a list in square brackets"),
    **dict.fromkeys(("dict_type", "model_type"), 'an object, such as {{"name": "value"}}'),
    "greater_than": "above {gt}",
    "greater_than_equal": "at least {ge}",
    "less_than": "below {lt}",
    "less_than_equal": "at most {le}",
    "literal_error": "{expected}",
    "string_too_short": "at least {min_length} characters long",
    "string_too_long": "at most {max_length} characters long",
    "too_short": "a list of at least {min_length}",
    "too_long": "a list of at most {max_length}",
}


def checked(model: type[Model], values: Any, noun: str) -> Model:
    """`noun` is what the user knows the keys as, such as "setting"."""
    if not isinstance(values, dict):
        raise InputError(f'Each {noun} belongs in a JSON object, such as {{"key": "value"}}, not in {_shown(values)}.')
    try:
        return model.model_validate(values)
    except ValidationError as error:
        # A misspelt key is also a missing one, and the suggestion says both.
        unknown = [problem for problem in error.errors() if problem["type"] == "extra_forbidden"]
        by_key: dict[tuple[type[BaseModel], str], list[Problem]] = {}  # a union has one for each of its types
        for problem in unknown or error.errors():
            by_key.setdefault(_place(model, problem["loc"]), []).append(problem)
        raise InputError(" ".join(_sentence(*place, problems, noun) for place, problems in by_key.items())) from None


def _place(model: type[BaseModel], location: Sequence[int | str]) -> tuple[type[BaseModel], str]:
    """The innermost model, and its key that is at fault. That is empty if the fault lies between keys."""
    key = str(location[0]) if location else ""
    kind = model.model_fields[key].annotation if key in model.model_fields and location[1:] else None
    inner = [each for each in (kind, *get_args(kind)) if isinstance(each, type) and issubclass(each, BaseModel)]
    return _place(inner[0], location[1:]) if inner and isinstance(location[1], str) else (model, key)


def _sentence(model: type[BaseModel], key: str, problems: Sequence[Problem], noun: str) -> str:
    first = problems[0]
    if first["type"] == "extra_forbidden":
        return f'Unknown {noun} "{key}". {suggestion(key, model.model_fields)}'
    if first["type"] == "missing":
        return f'The {noun} "{key}" is missing. Add it.'
    if first["type"] == "value_error":  # in our own words
        reason = str(first["ctx"]["error"]).rstrip(".")
    else:
        reason = f"it should be {' or '.join(dict.fromkeys(map(_expected, problems)))}"
    return f'The {noun} "{key}" cannot be {_shown(first["input"])}: {reason}.' if key else f"{reason}."


def _expected(problem: Problem) -> str:
    limits = {name: _limit(value) for name, value in problem.get("ctx", {}).items()}
    return EXPECTED.get(problem["type"], "written as in the manual").format(**limits)


def _limit(value: object) -> str:
    return f"{value:,.12g}" if isinstance(value, int | float) else str(value).replace("'", '"')


def _shown(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)[:80]
