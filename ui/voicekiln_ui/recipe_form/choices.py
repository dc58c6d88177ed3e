"""The controls that choose a recipe, a budget and a preset."""

from collections.abc import Mapping
from html import escape
from typing import Any

from voicekiln.contract.hardware import gpu_gb, memory_gb
from voicekiln.contract.recipe import Recipe
from voicekiln.contract.registry import all_recipes, best_recipe
from voicekiln.contract.settings import BUDGET_UNITS
from voicekiln.project.project import Project
from voicekiln.wording import duration
from voicekiln_ui.recipe_form.drafts import AMOUNT, BUDGET_LABEL, PRESET, RECIPE, UNIT
from voicekiln_ui.recipe_form.fields import of_recipe, options


def usual_recipes(project: Project) -> str:
    """Those that Make my voice chooses among."""
    recipes = sorted(all_recipes().values(), key=lambda recipe: -recipe.priority)
    cards = "".join(_card(project, recipe, with_needs=False) for recipe in recipes if recipe.priority)
    return f'<fieldset><legend>Kind of voice</legend><div class="vk-options">{cards}</div></fieldset>'


def other_recipes(project: Project) -> str:
    recipes = [recipe for recipe in all_recipes().values() if not recipe.priority]
    cards = "".join(_card(project, recipe, with_needs=True) for recipe in recipes)
    titles = escape(", ".join(recipe.title for recipe in recipes))
    summary = f"<summary>Other recipes <small>{titles}</small></summary>"
    return f'<details class="vk-fold">{summary}<div class="vk-options vk-rows">{cards}</div></details>'


def recipe_list() -> str:
    titles = {name: recipe.title for name, recipe in all_recipes().items()}
    return (
        f'<div class="vk-setting"><label for="vk-recipe-list">Recipe</label>'
        f'<select id="vk-recipe-list" name="{RECIPE}">{options(titles)}</select></div>'
    )


def budget(recipe: Recipe[Any]) -> str:
    fields = (
        f'<div class="vk-budget vk-setting"><label for="vk-amount">{BUDGET_LABEL}</label>'
        f'<input type="text" id="vk-amount" name="{AMOUNT}" autocomplete="off">'
        f'<select name="{UNIT}" aria-label="Counted in">{options({unit: unit for unit in BUDGET_UNITS})}</select></div>'
    )
    buttons = "".join(
        f'<button type="button" name="{PRESET}" value="{escape(label)}" aria-label="Preset: {escape(label)}">'
        f"{escape(label)}{_time_of(preset)}</button>"
        for label, preset in recipe.presets.items()
        if recipe.preset_gpu_gb.get(label, 0) <= gpu_gb()
    )
    return of_recipe(recipe, fields + (f'<div class="vk-presets">{buttons}</div>' if buttons else ""))


def fitness(project: Project, recipe: Recipe[Any]) -> tuple[str, str]:
    """Whether this project and computer have what it needs: a sentence, and its tone."""
    if recipe.refuses(project.language):
        return "It does not speak this project's language.", "error"
    if memory_gb() < recipe.memory_gb:
        return f"This computer's {memory_gb():.0f} GB of memory may be too little.", "warning"
    if not recipe.gpu_gb:
        return "This computer will do.", "good"
    if gpu_gb() >= recipe.gpu_gb:
        return f"This computer has the GPU for it ({gpu_gb():g} GB).", "good"
    if gpu_gb():
        return f"This computer's GPU has only {gpu_gb():g} GB.", "warning"
    return "This computer has no GPU that it can use, so a run would be only a trial.", "warning"


def _time_of(preset: Mapping[str, Any]) -> str:
    return f" <small>{duration(preset['minutes'] * 60)}</small>" if "minutes" in preset else ""


def _card(project: Project, recipe: Recipe[Any], *, with_needs: bool) -> str:
    sentence, tone = fitness(project, recipe)
    tag = " <small>recommended</small>" if recipe is best_recipe(project.language) else ""
    lines = [f"<b>{escape(recipe.title)}{tag}</b>", f"<span>{escape(recipe.purpose)}</span>"]
    if with_needs:
        lines.append(f"<span><i>Needs:</i> {escape(recipe.needs)}</span>")
    if with_needs or tone != "good":
        lines.append(f'<span class="vk-fitness {tone}">{escape(sentence)}</span>')
    radio = f'<input type="radio" name="{RECIPE}" value="{escape(recipe.name)}">'
    return f'<label class="vk-option">{radio}{"".join(lines)}</label>'
