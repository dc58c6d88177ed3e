"""A setting that a stored run predates neither makes it look changed nor changes how it resumes."""

import json

import pytest

from tests.released import internals, surface
from tests.support import toy
from tests.support.training import assert_same_weights, go_on, new_run, stop_after, train_here
from voicekiln.contract.settings import legacy_values, setting
from voicekiln.runs.project_json import save_project_json
from voicekiln.runs.proposal import propose
from voicekiln.validation import checked

RELEASED = surface.released()
SETTINGS = {"steps": 4, "sample_every": 0}


class LaterSettings(toy.ToySettings):
    loss_scale: float = setting(-1.0, "Toy", "Multiplies the loss.", legacy=1.0)


class ScaledLoss(toy.NextLetter):
    def forward(self, batch, step_info):
        return toy.Losses(super().forward(batch, step_info).objective * self.settings.loss_scale)


class LaterRecipe(toy.ToyRecipe):
    settings = LaterSettings

    def task(self, context, stage, examples):
        return ScaledLoss(context.settings)


@pytest.fixture
def upgrade(monkeypatch):
    """Installs the toy recipe. Calling the result replaces it with the later one."""
    monkeypatch.setitem(internals.all_recipes(), "toy", toy.ToyRecipe())
    return lambda: monkeypatch.setitem(internals.all_recipes(), "toy", LaterRecipe())


def undeclared(model, released_fields):
    return [name for name in model.model_fields if name not in released_fields and name not in legacy_values(model)]


@pytest.mark.parametrize("recipe", RELEASED["presets"])
def test_every_setting_added_since_the_release_declares_a_valid_legacy_value(recipe):
    model, released = internals.all_recipes()[recipe].settings, RELEASED["models"][f"{recipe} settings"]
    assert undeclared(model, released) == [], "Give setting(..., legacy=VALUE): what runs did before it existed."
    legacy = legacy_values(model)
    assert checked(model, legacy, "setting").model_dump(mode="json", include=set(legacy)) == legacy


def test_an_undeclared_setting_is_found():
    class Careless(LaterSettings):
        gain: float = setting(1.0, "Toy", "Has no legacy value.")

    assert undeclared(Careless, toy.ToySettings.model_fields) == ["gain"]


def test_a_stored_run_matches_unless_the_setting_is_given_another_value(stocked_project, upgrade):
    old = new_run(stocked_project, "toy", SETTINGS)
    upgrade()

    def match(**values):
        run = propose(stocked_project, "toy", SETTINGS | values).earlier_run()
        return run and run.id

    assert (match(), match(loss_scale=1.0), match(loss_scale=-1.0)) == (old.id, old.id, None)
    new = new_run(stocked_project, "toy", SETTINGS)
    assert new.settings.loss_scale == -1.0
    assert (match(), match(loss_scale=1.0)) == (new.id, old.id)
    repeating = json.loads(save_project_json(internals.get_run(stocked_project, old.id)).read_text())
    assert match(**repeating["settings"]) == old.id


def test_a_stored_run_resumes_and_is_continued_with_the_legacy_value(stocked_project, upgrade, monkeypatch):
    whole = train_here(stocked_project, "toy", SETTINGS)
    stopped = stop_after(new_run(stocked_project, "toy", SETTINGS), 2, monkeypatch)
    upgrade()

    resumed = go_on(stopped)
    assert resumed.resumed_from == 2
    assert_same_weights(whole, resumed)
    assert propose(stocked_project, "toy", SETTINGS).earlier_run().id == stopped.id
    assert propose(stocked_project, "toy", {"continue_from": whole.id, "steps": 8}).settings.loss_scale == 1.0
    with pytest.raises(AssertionError):
        assert_same_weights(whole, train_here(stocked_project, "toy", SETTINGS))
