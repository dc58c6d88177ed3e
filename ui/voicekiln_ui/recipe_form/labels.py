"""The backend's messages name settings as project.json does. In the page they name the labels instead."""

import re
from typing import Any

from voicekiln.contract.recipe import Recipe
from voicekiln.contract.settings import BUDGET_UNITS
from voicekiln_ui.forms import fields_of
from voicekiln_ui.recipe_form.drafts import BUDGET_LABEL

# A name that is also an everyday word counts only where the message marks it as a setting.
SETTING = re.compile(
    r"""(?<=setting\ )["`](\w+)["`]
      | (?<=[Ss]et\ )([a-z]+)(?=\ (?:to|higher)\b)
      | (?<=Leave\ )([a-z]+)(?=\ empty)
      | (?<=with\ )([a-z]+)(?=\ ")
      | (?<![\w/\\."`-])[`"]?([a-z]+(?:_[a-z0-9]+)+)[`"]?(?![\w/\\-]|\.\w)""",
    re.VERBOSE,
)
EXCEPTION_NAME = re.compile(r" \(\w*(?:Error|Exception|Timeout)\b(?:[^()]|\([^()]*\))*\)")


def on_screen(message: str, recipe: Recipe[Any]) -> str:
    """With labels for settings' names, and without exceptions' names, which the log has."""
    labels = _labels(recipe)

    def label(match: re.Match[str]) -> str:
        return f'"{labels[name]}"' if (name := _name(match)) in labels else match[0]

    return SETTING.sub(label, EXCEPTION_NAME.sub("", message))


def names_a_setting(message: str, recipe: Recipe[Any]) -> bool:
    return any(_name(match) in recipe.settings.model_fields for match in SETTING.finditer(message))


def _name(match: re.Match[str]) -> str:
    return next(filter(None, match.groups()))


def _labels(recipe: Recipe[Any]) -> dict[str, str]:
    return {field.name: field.label for field in fields_of(recipe.settings)} | dict.fromkeys(BUDGET_UNITS, BUDGET_LABEL)
