"""The controls of a recipe's settings, derived from their type."""

import json
from collections.abc import Callable, Mapping, Sequence
from html import escape
from typing import Any

from voicekiln.contract.recipe import Recipe
from voicekiln.project.project import Project
from voicekiln_ui.forms import AUTOMATIC, Field, fields_of
from voicekiln_ui.recipe_form.drafts import RESET

RESET_BUTTON = f'<button type="button" name="{RESET}">Put every setting back to its default</button>'


def of_recipe(recipe: Recipe[Any], controls: str) -> str:
    return f'<fieldset data-recipe="{escape(recipe.name)}">{controls}</fieldset>' if controls else ""


def options(labels: Mapping[str, str]) -> str:
    return "".join(f'<option value="{escape(value)}">{escape(label)}</option>' for value, label in labels.items())


def settings_grid(project: Project, recipe: Recipe[Any], wanted: Callable[[Field], object], place: str) -> str:
    """`place` keeps apart the ids of a setting that two tabs show."""
    suggestions = recipe.suggestions(project.language)
    fields = filter(wanted, fields_of(recipe.settings))
    cells = "".join(_setting(field, f"vk-{place}-{field.name}", suggestions.get(field.name, ())) for field in fields)
    return f'<div class="vk-settings">{cells}</div>' if cells else ""


def settings_groups(project: Project, recipe: Recipe[Any], wanted: Callable[[Field], object], place: str) -> str:
    def group_of(field: Field) -> str:
        return field.extra("group", "Other")

    def fold(group: str) -> str:
        grid = settings_grid(project, recipe, lambda field: wanted(field) and group_of(field) == group, place)
        return f'<details class="vk-fold"><summary>{escape(group)}</summary>{grid}</details>' if grid else ""

    return "".join(map(fold, dict.fromkeys(map(group_of, fields_of(recipe.settings)))))


def _setting(field: Field, key: str, suggestions: Sequence[str]) -> str:
    text, choices = escape(field.label), [str(choice) for choice in field.choices]
    label, described = f'<label for="{key}">{text}</label>', f'aria-describedby="{key}-help"'
    own = f'id="{key}" name="{field.name}" {described}'
    typed = f'type="text" autocomplete="off" spellcheck="false" name="{field.name}"'
    if field.info.annotation is bool:
        controls = f'<label><input type="checkbox" {own}> {text}</label>'
    elif choices and field.many:
        boxes = "".join(
            f'<label><input type="checkbox" data-many name="{field.name}" value="{choice}"> {choice}</label>'
            for choice in map(escape, choices)
        )
        controls = f'<fieldset class="vk-boxes" {described}><legend>{text}</legend>{boxes}</fieldset>'
    elif choices:
        listed = {choice: choice for choice in [AUTOMATIC] * field.optional + choices}
        controls = f"{label}<select {own}>{options(listed)}</select>"
    elif suggestions:
        listed = {"": "Chosen for you"} | {name: name for name in suggestions}
        controls = (
            f"{label}<select {own}>{options(listed)}<option disabled>Another, as typed below</option></select>"
            f'<input {typed} aria-label="Typed {text.lower()}" placeholder="Or type another">'
        )
    else:
        hint = ' placeholder="Separated by commas"' if field.many else ""
        controls = f'{label}<input {typed} id="{key}" {described}{hint}>'
    default, description = escape(json.dumps(field.shown(field.default))), escape(field.info.description or "")
    return f'<div class="vk-setting" data-default="{default}">{controls}<p id="{key}-help">{description}</p></div>'
