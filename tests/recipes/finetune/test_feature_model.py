import pytest

from tests.support.training import NoteCollector, train_here
from voicekiln import hub
from voicekiln.errors import InputError
from voicekiln.recipes.finetune.feature_model import FEATURE_MODEL
from voicekiln.runs.history import curve

QUICK = {"steps": 1, "sample_every": 0, "post_filter": False, "remove_room": False}


@pytest.mark.parametrize("recipe", ["piper", "kokoro"])
def test_offline_a_run_goes_without_the_feature_loss_and_says_so(stocked_project, tiny_settings, monkeypatch, recipe):
    assert curve(train_here(stocked_project, recipe, tiny_settings(recipe) | QUICK), "main", "train/features")[1]

    def offline(*_):
        raise InputError("There is no network.")

    monkeypatch.setattr(hub, "fetch_model", offline)
    settings = tiny_settings(recipe) | QUICK | {"feature_model": FEATURE_MODEL}
    run = train_here(stocked_project, recipe, settings, notes := NoteCollector())
    assert run.finished and notes.heard("no feature loss") and not curve(run, "main", "train/features")[1]
