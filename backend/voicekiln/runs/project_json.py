"""A run as the project.json that repeats it."""

from pathlib import Path

from voicekiln.contract.registry import get_recipe
from voicekiln.contract.settings import BUDGET_UNITS, legacy_values
from voicekiln.files import write_json
from voicekiln.runs.records import Run


def save_project_json(run: Run) -> Path:
    """With no `data`, it trains on the clips that the project holds, edits and all."""
    defaults = get_recipe(run.recipe).settings().model_dump(mode="json") | dict.fromkeys(BUDGET_UNITS)
    requested = legacy_values(get_recipe(run.recipe).settings) | run.requested
    settings = {name: value for name, value in requested.items() if value != defaults.get(name)}
    spec = {"name": run.project.name, "data": [], "language": run.language, "recipe": run.recipe, "settings": settings}
    path = run.project.path(f"exports/{run.id}-settings/project.json")
    write_json(path, spec)
    return path
