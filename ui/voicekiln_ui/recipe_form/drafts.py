"""The draft as the project keeps it."""

import time
from typing import Any

from voicekiln.contract.amounts import read_budget
from voicekiln.contract.recipe import Recipe
from voicekiln.contract.registry import all_recipes, best_recipe, get_recipe
from voicekiln.contract.settings import BUDGET_UNITS, DEFAULT_MINUTES, NO_PARENT, overridden
from voicekiln.jobs.liveness import named_lock
from voicekiln.project.project import Project
from voicekiln.project.read_cache import cached_per_poll
from voicekiln.runs.plan import without_other_language
from voicekiln.runs.records import Run, list_runs
from voicekiln_ui.access import Access
from voicekiln_ui.forms import Field, fields_of

BUDGET_LABEL = "Train for"
# The names of the controls that are not settings. No setting's name has a hyphen.
RECIPE, AMOUNT, UNIT, PRESET, RESET = "the-recipe", "the-amount", "the-unit", "use-preset", "use-defaults"


@cached_per_poll
def chosen_recipe(project: Project) -> str:
    """Until the user chooses, it is that of the latest run, or else the best."""
    return _settled_recipe(project) or best_recipe(project.language).name


def takes_any_recipe(project: Project) -> bool:
    """Whether nothing but a budget has been chosen."""
    return not _settled_recipe(project) and draft(project, chosen_recipe(project)).keys() <= set(BUDGET_UNITS)


@cached_per_poll
def draft(project: Project, recipe_name: str) -> dict[str, Any]:
    """Unchecked, as typed. A run to build on is chosen for one new run, and a listed base for one language."""
    known = set(get_recipe(recipe_name).settings.model_fields)
    language, runs = project.get_value(f"draft:{recipe_name}:edited_in", [project.language, None])
    if [language, runs] != _circumstances(project):
        known -= set(NO_PARENT)
    stored = project.get_value(f"draft:{recipe_name}:settings", {})
    values = {name: value for name, value in stored.items() if name in known}
    return without_other_language(recipe_name, values, language, project.language)


def budget_of(values: dict[str, Any]) -> tuple[str, str]:
    """The amount as typed, and its unit."""
    unit = next((unit for unit in BUDGET_UNITS if values.get(unit) is not None), "minutes")
    amount = values.get(unit)
    return amount if isinstance(amount, str) else f"{amount or DEFAULT_MINUTES:.10g}", unit


def changed_fields(project: Project, recipe: Recipe[Any]) -> dict[str, tuple[Field, Any]]:
    """By name, each with what its control shows. The budget is left out."""
    values = draft(project, recipe.name)
    fields = [field for field in fields_of(recipe.settings) if field.name in values and field.name not in BUDGET_UNITS]
    shown = {field.name: (field, field.shown(values[field.name])) for field in fields}
    return {name: (field, text) for name, (field, text) in shown.items() if text != field.shown(field.default)}


def save_edit(project: Project, recipe_name: str, control: str, raw: Any) -> None:
    if control == RECIPE:
        project.set_value("draft:recipe", get_recipe(raw).name)
        return
    with named_lock("draft", project.folder):
        _store(project, recipe_name, _edited(get_recipe(recipe_name), draft(project, recipe_name), control, raw))


def take_settings_of(run: Run) -> None:
    """Make the run's settings the draft, unless the user has edited that since the run began."""
    run.project.set_value("draft:recipe", run.recipe)
    if run.project.get_value(f"draft:{run.recipe}:edited_at", 0) < run.created_at:
        _store(run.project, run.recipe, run.changed_settings())


def start_from(run: Run, name: str) -> None:
    """`name` is the run's or one of its checkpoints'. Its weights fit only the run's own settings."""
    run.project.set_value("draft:recipe", run.recipe)
    budget = {unit: value for unit, value in draft(run.project, run.recipe).items() if unit in BUDGET_UNITS}
    _store(
        run.project,
        run.recipe,
        overridden(run.changed_settings(), budget) | NO_PARENT | {"base": None, "start_from": name},
    )


def forget_parent(project: Project) -> None:
    recipe_name = chosen_recipe(project)
    for control in NO_PARENT.keys() & draft(project, recipe_name).keys():
        save_edit(project, recipe_name, control, "")


def values_to_run(project: Project, access: Access, *, with_budget: bool = True) -> dict[str, Any]:
    """The chosen recipe's draft as settings to ask for, with every path among them vetted."""
    recipe = get_recipe(chosen_recipe(project))
    typed = draft(project, recipe.name)
    values = {name: value for name, value in typed.items() if name not in BUDGET_UNITS}
    for field in fields_of(recipe.settings):
        if field.extra("path") and (value := values.get(field.name)):
            many = isinstance(value, list)
            values[field.name] = [access.model(item) for item in value] if many else access.model(str(value))
    return values | (read_budget(*budget_of(typed), BUDGET_LABEL) if with_budget else {})


def _settled_recipe(project: Project) -> str | None:
    if (name := project.get_value("draft:recipe")) in all_recipes():
        return name
    name = next((run.recipe for run in list_runs(project)), None)
    return name if name in all_recipes() and not get_recipe(name).refuses(project.language) else None


def _store(project: Project, recipe_name: str, values: dict[str, Any]) -> None:
    project.set_value(f"draft:{recipe_name}:settings", values)
    project.set_value(f"draft:{recipe_name}:edited_at", time.time())
    project.set_value(f"draft:{recipe_name}:edited_in", _circumstances(project))


def _circumstances(project: Project) -> list[Any]:
    return [project.language, [run.created_at for run in list_runs(project)]]


def _edited(recipe: Recipe[Any], values: dict[str, Any], control: str, raw: Any) -> dict[str, Any]:
    amount, unit = budget_of(values)
    if control == RESET:
        return {}
    if control == PRESET and raw in recipe.presets:
        return recipe.with_preset(values, raw)
    if control == AMOUNT:
        return overridden(values, {unit: str(raw)})
    if control == UNIT and raw in BUDGET_UNITS:
        return overridden(values, {raw: amount})
    if (info := recipe.settings.model_fields.get(control)) is None:
        return values
    field, others = Field(control, info), {name: value for name, value in values.items() if name != control}
    value = field.entered(raw)
    return others if field.shown(value) == field.shown(field.default) else others | {control: value}
