"""project.json: a whole job written down, from recordings to settings."""

import json
import re
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, field_validator

from voicekiln.contract.registry import get_recipe
from voicekiln.contract.settings import NO_PARENT, budget_of, overridden, path_settings
from voicekiln.dataset.import_options import CheckChoices, ImportChoices
from voicekiln.errors import InputError, suggestion
from voicekiln.files import write_json
from voicekiln.library.projects import check_language, check_name
from voicekiln.runs.parent_runs import parent_of
from voicekiln.runs.plan import Request
from voicekiln.runs.records import Run
from voicekiln.speaking.pronunciations import checked_entries
from voicekiln.validation import checked

LARGEST_BYTES = 1_000_000


class Source(ImportChoices):
    path: str

    def choices(self) -> ImportChoices:
        return ImportChoices(**self.model_dump(exclude={"path"}))


class Spec(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)

    name: str
    data: list[Source] = Field(description="Empty to train on the clips that the project already holds.")
    language: str | None = Field(None, description="An existing project keeps its own; a new one's is detected.")
    recipe: str = "piper"
    preset: str | None = Field(None, description="One of the recipe's presets, which `settings` add to.")
    settings: dict[str, Any] = {}
    permission: bool | str | None = Field(None, description="That the speaker agrees to be cloned, for the model card.")
    checks: CheckChoices = Field(CheckChoices(), description="What to do about several voices or wrong texts.")
    pronunciations: dict[str, str] = Field({}, description="How to say names. They join the project's own list.")
    practice: bool = Field(False, description="Make synthetic recordings to try things with.")
    repeat: bool = Field(False, description="Train again, even if a finished run has the same clips and settings.")

    @field_validator("data", mode="before")
    @classmethod
    def _sources(cls, data: Any) -> Any:
        entries = data if isinstance(data, list) else [data]
        return [checked(Source, {"path": entry} if isinstance(entry, str) else entry, "data key") for entry in entries]

    def request(self) -> Request:
        return Request(self.recipe, self.settings, self.repeat, checks=self.checks.model_dump(exclude_none=True))


def read_spec(path: Path) -> Spec:
    return checked_spec(_parse(path), path.resolve().parent)


def checked_spec(values: Any, folder: Path) -> Spec:
    """With its paths made absolute from `folder`. All that can be refused before any work is refused here."""
    if isinstance(values, dict):
        _refuse_misplaced_settings(values)
    spec = checked(Spec, values, "key")
    recipe = get_recipe(spec.recipe)
    settings = _with_preset(spec)
    checked(recipe.settings, settings, "setting")

    sources = []
    for source in spec.data:
        if re.search(r"[\b\f\n\r\t]", source.path):  # what JSON makes of "C:\new\takes"
            raise InputError(f"Write the path {json.dumps(source.path)} with / or \\\\ between its folders.")
        if not source.path.strip() or not (found := _existing(source.path, folder)):
            raise InputError(
                f'The recordings "{source.path}" do not exist. Correct "data": a path there is relative to {folder}.'
            )
        sources.append(source.model_copy(update={"path": str(found)}))
    for name in path_settings(recipe.settings):
        if settings.get(name) and (found := _existing(settings[name], folder)):  # or else it is a name on the hub
            settings[name] = str(found)
    language = spec.language and check_language(spec.language)
    if language and (refusal := recipe.refuses(language)):
        raise InputError(refusal)
    checked_entries(spec.pronunciations)
    changes = {"name": check_name(spec.name), "data": sources, "settings": settings, "language": language}
    return spec.model_copy(update=changes)


def save_project_json(run: Run, *, repeat: bool = False) -> Path:
    """It trains on the clips that the project holds, edits and all. It names no other run, which may be deleted."""
    unit, amount = budget_of(run.settings)
    child = run
    while parent := parent_of(child):
        if child.settings.start_from:  # a continued run's budget is the total already
            amount += getattr(parent.settings, unit) or 0
        child = parent
    settings = {name: value for name, value in run.changed_settings().items() if name not in NO_PARENT} | {unit: amount}
    spec = {"name": run.project.name, "data": [], "language": run.language, "recipe": run.recipe, "settings": settings}
    path = run.project.path(f"exports/{run.id}-settings/project.json")
    write_json(path, spec | ({"repeat": True} if repeat else {}))
    return path


def _with_preset(spec: Spec) -> dict[str, Any]:
    if spec.preset is None:
        return dict(spec.settings)
    presets = {label.lower(): values for label, values in get_recipe(spec.recipe).presets.items()}
    if (preset := presets.get(wanted := spec.preset.strip().lower())) is None:
        advice = suggestion(wanted, presets) if presets else "It has none, so remove the key."
        raise InputError(f'The recipe {spec.recipe} has no preset "{spec.preset}". {advice}')
    return overridden(preset, spec.settings)


def _existing(written: str, folder: Path) -> Path | None:
    for spelling in (written, written.replace("\\", "/")):  # as written on Windows
        try:
            path = folder / Path(spelling).expanduser()
            if path.exists():
                # Its own name stays: the hub's cache links a model's name to a blob that has none.
                return path.resolve() if path.is_dir() else path.parent.resolve() / path.name
        except (OSError, ValueError, RuntimeError):
            continue
    return None


def _refuse_misplaced_settings(values: dict[str, Any]) -> None:
    recipe = values.get("recipe", "piper")
    for key in values if isinstance(recipe, str) else []:
        if key in get_recipe(recipe).settings.model_fields:
            raise InputError(f'"{key}" is a setting. Move it inside "settings": {{"{key}": ...}}.')
    if isinstance(values.get("settings"), dict) and "preset" in values["settings"]:
        raise InputError('"preset" is not a setting. Move it out of "settings", beside "name".')


def _parse(path: Path) -> Any:
    try:
        with path.open("rb") as file:
            raw = file.read(LARGEST_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path} ({error.strerror}). Give the path of a project.json file.") from error
    if len(raw) > LARGEST_BYTES:
        raise InputError(f"{path.name} is over 1 MB, too large to be a project.json. Check the path.")
    try:
        text = raw.decode(json.detect_encoding(raw)).replace("\r\n", "\n").replace("\r", "\n")
    except UnicodeDecodeError:
        raise InputError(f"{path.name} is not UTF-8 or UTF-16 text. Save it again as UTF-8.") from None
    try:
        return json.loads(text, object_pairs_hook=_without_repeats)
    except RecursionError:
        raise InputError(f"{path.name} is nested too deeply to be a project.json. Check the path.") from None
    except ValueError as error:
        raise InputError(
            f"{path.name} is not valid JSON: {error}. Check for a missing or extra comma, curly quotes, a comment, "
            "or a single backslash in a path."
        ) from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for key, value in pairs:
        if key in values:
            raise InputError(f'"{key}" is given twice. Remove one of them.')
        values[key] = value
    return values
