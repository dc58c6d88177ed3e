"""From the fields under Import options to the arguments of an import."""

import re
from typing import Any

from voicekiln.contract.registry import get_recipe
from voicekiln.dataset.import_options import ImportChoices
from voicekiln.project.project import Project
from voicekiln.validation import checked
from voicekiln_ui.recipe_form import chosen_recipe

CHOICES = ("separator", "columns", "encoding", "speaker", "whisper", "spoken_language")  # in the order of the fields


def needs_text(project: Project) -> bool:
    """Whether the recipe that the user is working towards does."""
    return get_recipe(chosen_recipe(project)).needs_text


def choices_in(*fields: str | None) -> ImportChoices:
    values: dict[str, Any] = dict(zip(CHOICES, fields, strict=False))
    values["columns"] = re.findall(r"\w+", (values.get("columns") or "").lower())
    values["encoding"] = (values.get("encoding") or "").strip()
    return checked(ImportChoices, {name: value for name, value in values.items() if value}, "choice")


def import_arguments(project: Project | None, no_text: bool = False, *fields: str | None) -> dict[str, Any]:
    transcribe = not no_text and (not project or needs_text(project))
    return {"choices": choices_in(*fields).model_dump(exclude_none=True), "needs_text": transcribe}
