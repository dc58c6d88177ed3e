from pathlib import Path

import pytest

from tests.support import toy
from tests.support.training import train_here
from voicekiln.contract.registry import all_recipes
from voicekiln.training import loop


@pytest.fixture(autouse=True)
def toy_recipe(monkeypatch):
    monkeypatch.setitem(all_recipes(), "toy", toy.ToyRecipe())
    monkeypatch.setattr(loop, "READ_REQUESTS_EVERY_S", 0)
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[2]), prepend=":")  # for the other ranks


@pytest.fixture
def train_toy(stocked_project):
    return lambda progress=None, **settings: train_here(stocked_project, "toy", settings, progress)


@pytest.fixture
def after_update(monkeypatch):
    return lambda hook: monkeypatch.setitem(toy.HOOKS, "update", hook)
