"""A run as the project.json that repeats it."""

from pathlib import Path
from typing import Any

from voicekiln.contract.registry import get_recipe
from voicekiln.contract.settings import BUDGET_UNITS
from voicekiln.files import write_json
from voicekiln.runs.building_on import requested_values
from voicekiln.runs.records import Run


def changed_settings(run: Run) -> dict[str, Any]:
    """Those asked for that are not the recipe's defaults, and the budget."""
    defaults = get_recipe(run.recipe).settings().model_dump(mode="json") | dict.fromkeys(BUDGET_UNITS)
    return {name: value for name, value in requested_values(run).items() if value != defaults.get(name)}


def save_project_json(run: Run, *, repeat: bool = False) -> Path:
    """With no `data`, it trains on the clips that the project holds, edits and all."""
    settings = changed_settings(run)
    spec = {"name": run.project.name, "data": [], "language": run.language, "recipe": run.recipe, "settings": settings}
    path = run.project.path(f"exports/{run.id}-settings/project.json")
    write_json(path, spec | ({"repeat": True} if repeat else {}))
    return path
