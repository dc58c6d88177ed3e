"""The recipes on offer. An installed package adds one by a `voicekiln.recipes` entry point."""

import pkgutil
from functools import cache
from importlib.metadata import entry_points
from typing import Any

from voicekiln.contract.hardware import memory_gb
from voicekiln.contract.recipe import Recipe
from voicekiln.errors import InputError, suggestion

BUILT_IN = [
    "voicekiln.recipes.piper.recipe:PiperRecipe",
    "voicekiln.recipes.kokoro.recipe:KokoroRecipe",
    "voicekiln.recipes.bark.recipe:BarkRecipe",
    "voicekiln.recipes.valle.recipe:ValleRecipe",
    "voicekiln.recipes.soundstorm.recipe:SoundStormRecipe",
    "voicekiln.recipes.enhancer.recipe:EnhancerRecipe",
    "voicekiln.recipes.wav2vec2.recipe:Wav2Vec2Recipe",
]
SMALL_RECIPE = "piper"  # of Make a small copy


@cache
def all_recipes() -> dict[str, Recipe[Any]]:
    added = [point.value for point in entry_points(group="voicekiln.recipes")]
    recipes = [pkgutil.resolve_name(name)() for name in BUILT_IN + added]
    return {recipe.name: recipe for recipe in recipes}


def get_recipe(name: str) -> Recipe[Any]:
    if name not in all_recipes():
        raise InputError(f'Unknown recipe "{name}". {suggestion(name, all_recipes())}')
    return all_recipes()[name]


def best_recipe(language: str) -> Recipe[Any]:
    """The one that Make my voice takes on this computer."""
    suited = [recipe for recipe in all_recipes().values() if recipe.priority and recipe.suits(language)]
    return max(suited, key=lambda recipe: (recipe.memory_gb <= memory_gb(), recipe.priority))
