"""Write docs/settings.md from the recipes' settings types: `python docs/write_settings.py`."""

import json
from itertools import groupby
from pathlib import Path
from statistics import mode
from typing import Literal, get_args, get_origin

from pydantic.fields import FieldInfo

from voicekiln.contract.registry import all_recipes
from voicekiln.contract.settings import TrainingSettings

PAGE = Path(__file__).with_name("settings.md")
OPENING = """\
# Settings

These go under `"settings"` in project.json, and are the Train tab's advanced settings. A recipe is named where its
default differs. This page is written by `python docs/write_settings.py`.
"""


def shown(value: object) -> str:
    return "empty" if value is None else f"`{json.dumps(value)}`"


def choices(kind: object) -> list[object]:
    return (
        list(get_args(kind)) if get_origin(kind) is Literal else [c for part in get_args(kind) for c in choices(part)]
    )


def row(name: str, fields: dict[str, FieldInfo]) -> str:
    defaults = {title: shown(field.default) for title, field in fields.items()}
    usual = mode(defaults.values())
    exceptions = ", ".join(f"{title} {each}" for title, each in defaults.items() if each != usual)
    default = f"{usual}; {exceptions}" if exceptions else usual
    field = TrainingSettings.model_fields.get(name) or next(iter(fields.values()))
    allowed = ", ".join(map(shown, choices(field.annotation)))
    return f"| `{name}` | {default} | {field.description}{f' From: {allowed}.' if allowed else ''} |"


def table(title: str, rows: list[str]) -> str:
    return "\n".join([f"## {title}", "", "| Setting | Default | Meaning |", "|---|---|---|", *rows, ""])


def page() -> str:
    recipes, shared = all_recipes().values(), TrainingSettings.model_fields
    sections = [OPENING]
    for group, names in groupby(shared, key=lambda name: shared[name].json_schema_extra["group"]):
        rows = [row(name, {each.title: each.settings.model_fields[name] for each in recipes}) for name in names]
        sections.append(table(group, rows))
    for recipe in recipes:
        own = {name: field for name, field in recipe.settings.model_fields.items() if name not in shared}
        sections.append(table(f"{recipe.title} only", [row(name, {recipe.title: own[name]}) for name in own]))
    return "\n".join(sections)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
