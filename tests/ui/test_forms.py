import re
from typing import Literal

import gradio as gr
import pytest
from pydantic import BaseModel

from tests.support.jobs import at_work
from tests.support.training import new_run
from voicekiln.contract import registry
from voicekiln.contract.registry import all_recipes, get_recipe
from voicekiln.runs.records import list_runs
from voicekiln.runs.storage import delete_run
from voicekiln.validation import checked
from voicekiln.workflows.dataset_jobs import set_language
from voicekiln_ui.access import Access
from voicekiln_ui.forms import Form, fields_of
from voicekiln_ui.recipe_form import choices, drafts
from voicekiln_ui.recipe_form.fields import settings_groups
from voicekiln_ui.recipe_form.labels import names_a_setting, on_screen


class Odd(BaseModel):
    limit: float | None = 15.0
    rate: float = 1e-4
    level: Literal[0, 1, 2] = 1
    maybe: bool | None = None
    layers: list[int] = [1, 2]
    parts: list[Literal["a", "b"]] = ["a"]


@pytest.mark.parametrize("recipe", all_recipes().values(), ids=all_recipes())
def test_a_form_has_every_setting_and_gives_back_presets(recipe, project):
    def edit(control, raw):
        drafts.save_edit(project, recipe.name, control, raw)

    def drafted():
        return checked(recipe.settings, drafts.values_to_run(project, Access()), "setting")

    html = settings_groups(project, recipe, lambda _: True, "test")
    assert set(re.findall(r' name="(\w+)"', html)) == set(recipe.settings.model_fields)
    fields = {field.name: field for field in fields_of(recipe.settings)}
    edit(drafts.RECIPE, recipe.name)
    for name, field in fields.items():
        edit(name, field.shown(field.default))
    assert drafts.draft(project, recipe.name) == {}

    for label, values in recipe.presets.items():
        edit(drafts.PRESET, label)
        assert drafted() == recipe.settings(**values)
    edit(drafts.RESET, "")
    values = {"zero_stage": 2, "trackers": ["wandb"], "tf32": False}
    for name, value in values.items():
        edit(name, fields[name].shown(value))
    edit(drafts.AMOUNT, "7")
    edit(drafts.UNIT, "steps")
    assert drafted() == recipe.settings(steps=7, **values)


def test_an_empty_box_means_none_or_else_the_default():
    with gr.Blocks(analytics_enabled=False):
        form = Form(fields_of(Odd))
    assert form.values(["", " ", "1", "automatic", "1,2", ["a"]]) == {"limit": None}
    typed = form.values(["2,5", " 3e-5 ", "0", "False", "4, 5,", []])
    assert Odd(**typed) == Odd(limit=2.5, rate=3e-5, level=0, maybe=False, layers=[4, 5], parts=[])


@pytest.mark.parametrize(("gb", "offered"), [(0, []), (12, ["8 GB GPU", "12 GB GPU"])])
def test_only_presets_that_fit_the_gpu_are_offered(gb, offered, project, monkeypatch):
    monkeypatch.setattr(choices, "gpu_gb", lambda: gb)
    assert re.findall('Preset: ([^"]+)', choices.budget(get_recipe("bark"))) == offered
    assert choices.fitness(project, get_recipe("bark"))[1] == ("good" if gb else "warning")


def test_the_recipe_is_the_best_until_a_run_or_the_user_settles_it(stocked_project, monkeypatch):
    def choice():
        return drafts.chosen_recipe(stocked_project), drafts.takes_any_recipe(stocked_project)

    monkeypatch.setattr(registry, "memory_gb", lambda: 16)
    drafts.save_edit(stocked_project, "kokoro", drafts.AMOUNT, "3")
    assert choice() == ("kokoro", True)
    drafts.save_edit(stocked_project, "kokoro", "seed", "3")
    assert choice() == ("kokoro", False)
    new_run(stocked_project, "kokoro", {})
    set_language(stocked_project, "de")
    assert choice() == ("piper", True)
    drafts.save_edit(stocked_project, "", drafts.RECIPE, "kokoro")
    assert choice() == ("kokoro", False)


def test_a_recipe_that_lacks_the_language_says_so(library):
    german = library.create("bea", "de")
    assert [choices.fitness(german, get_recipe(name))[1] for name in ("piper", "kokoro")] == ["good", "error"]


@pytest.mark.parametrize(
    ("message", "shown"),
    [
        ('Set precision to "auto".', 'Set "Precision" to "auto".'),
        ('The setting "steps" cannot be 0.', 'The setting "Train for" cannot be 0.'),
        (
            'Use a lower learning_rate, or with precision "fp32".',
            'Use a lower "Learning rate", or with "Precision" "fp32".',
        ),
        ("Name it in the setting `base`.", 'Name it in the setting "Base".'),
    ],
)
def test_messages_name_the_labels(message, shown):
    assert on_screen(message, get_recipe("piper")) == shown and names_a_setting(message, get_recipe("piper"))


def test_paths_and_everyday_words_stay_and_exceptions_go():
    message = "The base /a/batch_size/keep_last.onnx took 3 minutes"
    assert on_screen(f"{message} (HTTPStatusError).", get_recipe("piper")) == f"{message}."
    assert not names_a_setting(message, get_recipe("piper"))


def test_a_run_to_start_from_is_chosen_for_one_new_run(stocked_project):
    def parent():
        return drafts.values_to_run(stocked_project, Access()).get("start_from")

    run = new_run(stocked_project, "piper", {"steps": 5, "segments": 2})
    for moves_on in (
        lambda: new_run(stocked_project, "piper", {"steps": 6}),
        lambda: delete_run(list_runs(stocked_project)[0]),
        lambda: set_language(stocked_project, "de"),
        lambda: drafts.forget_parent(stocked_project),
    ):
        drafts.start_from(run, run.id)
        drafts.save_edit(stocked_project, "piper", "seed", "3")
        assert parent() == run.id
        with at_work(stocked_project, "train") as job_id:  # so that the newest run counts as ended
            list_runs(stocked_project)[0].attach(job_id)
        moves_on()
        drafts.save_edit(stocked_project, "piper", "seed", "4")
        assert parent() is None and drafts.draft(stocked_project, "piper")["segments"] == 2


def test_a_base_from_the_list_is_chosen_for_one_language(project):
    drafts.save_edit(project, "piper", "base", "en_GB-cori-medium")
    drafts.save_edit(project, "kokoro", "base", "my/own")
    assert drafts.draft(project, "piper") == {"base": "en_GB-cori-medium"}
    set_language(project, "fr")
    assert (drafts.draft(project, "piper"), drafts.draft(project, "kokoro")) == ({}, {"base": "my/own"})
