"""A setting that a stored run predates neither makes it look changed nor changes how it resumes."""

import json

import pytest

from tests.released import internals, surface
from tests.support import toy
from tests.support.training import assert_same_weights, go_on, new_run, stop_after, train_here
from voicekiln.contract.settings import setting
from voicekiln.project.schema import upgrades
from voicekiln.runs.plan import Request, plan_run
from voicekiln.validation import checked
from voicekiln.workflows.spec import save_project_json

RELEASED = surface.released()
SETTINGS = {"steps": 4, "sample_every": 0}


class LaterSettings(toy.ToySettings):
    loss_scale: float = setting(-1.0, "Toy", "Multiplies the loss.")


class ScaledLoss(toy.NextLetter):
    def forward(self, batch, step_info):
        return toy.Losses(super().forward(batch, step_info).objective * self.settings.loss_scale)


class LaterRecipe(toy.ToyRecipe):
    settings = LaterSettings

    def task(self, context, stage, examples):
        return ScaledLoss(context.settings)


@pytest.fixture
def upgrade(stocked_project, monkeypatch):
    """Installs the toy recipe. Calling the result replaces it with the later one, and migrates the runs."""
    monkeypatch.setitem(internals.all_recipes(), "toy", toy.ToyRecipe())
    monkeypatch.setitem(upgrades.EARLIER_SETTINGS, "toy", {"loss_scale": 1.0})

    def install():
        monkeypatch.setitem(internals.all_recipes(), "toy", LaterRecipe())
        with stocked_project.transaction() as db:
            upgrades.complete_run_settings(db)

    return install


def match(project, **values):
    run = plan_run(project, Request("toy", SETTINGS | values)).earlier_run()
    return run and run.id


@pytest.mark.parametrize("recipe", RELEASED["presets"])
def test_the_migration_gives_stored_runs_every_setting_added_since_the_release(recipe):
    model, released = internals.all_recipes()[recipe].settings, RELEASED["models"][f"{recipe} settings"]
    earlier = upgrades.EARLIER_SETTINGS["*"] | upgrades.EARLIER_SETTINGS.get(recipe, {})
    assert set(model.model_fields) - set(released) - set(earlier) == set(), "Add what runs did to EARLIER_SETTINGS."
    assert checked(model, earlier, "setting").model_dump(mode="json", include=set(earlier)) == earlier


def test_a_stored_run_matches_unless_the_setting_is_given_another_value(stocked_project, upgrade):
    project, old = stocked_project, new_run(stocked_project, "toy", SETTINGS)
    upgrade()
    assert (match(project), match(project, loss_scale=1.0), match(project, loss_scale=-1.0)) == (old.id, old.id, None)
    new = new_run(project, "toy", SETTINGS)
    assert new.settings.loss_scale == -1.0
    assert (match(project), match(project, loss_scale=1.0)) == (new.id, old.id)
    repeating = json.loads(save_project_json(internals.get_run(project, old.id)).read_text())
    assert match(project, **repeating["settings"]) == old.id


def test_a_stored_run_resumes_and_is_continued_as_it_began(stocked_project, upgrade, monkeypatch):
    whole = train_here(stocked_project, "toy", SETTINGS)
    stopped = stop_after(new_run(stocked_project, "toy", SETTINGS), 2, monkeypatch)
    upgrade()

    resumed = go_on(stopped)
    assert resumed.resumed_from == 2
    assert_same_weights(whole, resumed)
    assert match(stocked_project) == stopped.id
    longer = plan_run(stocked_project, Request("toy", {"continue_from": whole.id, "steps": 8}))
    assert longer.settings.loss_scale == 1.0
    with pytest.raises(AssertionError):
        assert_same_weights(whole, train_here(stocked_project, "toy", SETTINGS))


@pytest.mark.parametrize("key", ["start_from", "continue_from"])
def test_a_stored_child_still_matches_and_no_longer_claims_its_parents_automatic_base(stocked_project, upgrade, key):
    parent = train_here(stocked_project, "toy", SETTINGS)
    parent.update(settings=parent.stored_settings | {"base": "chosen"})
    child = new_run(stocked_project, "toy", SETTINGS | {key: parent.id, "steps": 8})
    child.update(requested=child.stored_settings)  # as format 2 had it
    upgrade()

    child = internals.get_run(stocked_project, child.id)
    assert (child.requested["base"], child.settings.base) == (None, "chosen")
    assert match(stocked_project, steps=8, **{key: parent.id}) == child.id
    assert match(stocked_project, steps=8, base="chosen", **{key: parent.id}) == child.id
