"""Checking what a user wrote against a pydantic type, with one plain message for all that is wrong."""

import json
from collections.abc import Mapping
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from voicekiln.errors import InputError, suggestion

Model = TypeVar("Model", bound=BaseModel)


def checked(model: type[Model], values: Any, noun: str) -> Model:
    """`noun` is what the user knows the keys as, such as "setting"."""
    if not isinstance(values, dict):
        raise InputError(f'Each {noun} belongs in a JSON object, such as {{"key": "value"}}, not in {_shown(values)}.')
    try:
        return model.model_validate(values)
    except ValidationError as error:
        # A misspelt key is also a missing one, and the suggestion says both.
        unknown = [problem for problem in error.errors() if problem["type"] == "extra_forbidden"]
        sentences = (_sentence(problem, model, noun) for problem in unknown or error.errors())
        raise InputError(" ".join(dict.fromkeys(sentences))) from None


def _sentence(problem: Mapping[str, Any], model: type[BaseModel], noun: str) -> str:
    reason = problem["msg"].removeprefix("Value error, ").rstrip(".")
    if not problem["loc"]:
        return f"{reason}."
    key = str(problem["loc"][0])
    if problem["type"] == "extra_forbidden":
        return f'Unknown {noun} "{key}". {suggestion(key, model.model_fields)}'
    if problem["type"] == "missing":
        return f'The {noun} "{key}" is missing. Add it.'
    return f'The {noun} "{key}" cannot be {_shown(problem["input"])}: {reason.replace("Input should", "it should")}.'


def _shown(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)[:80]
