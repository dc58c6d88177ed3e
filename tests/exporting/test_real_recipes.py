"""The same path as a user's, through each built-in recipe's tiny model, and once through the real scorers."""

import pytest
import soundfile

from tests.scoring.making import Notes
from tests.support.training import train_here
from voicekiln.contract.recipe import SynthesisOptions
from voicekiln.runs.exports import get_export
from voicekiln.speaking.synthesize import say_to_file
from voicekiln.speaking.voices import find_voice


@pytest.mark.parametrize("recipe", ["piper", pytest.param("bark", marks=pytest.mark.slow)])
def test_a_run_is_scored_exported_and_speaks(
    recipe, stocked_project, tiny_settings, with_likeness, speaker, tmp_path, monkeypatch
):
    monkeypatch.setattr("voicekiln.runs.test_sentences.MOST_SENTENCES", 3)
    run = train_here(stocked_project, recipe, tiny_settings(recipe) | {"steps": 1, "score": True}, notes := Notes())
    assert not any("cannot speak" in warning for warning in notes.warnings)
    assert get_export(run).voice == run.scores["recommended"]["checkpoint"]
    assert all(run.scores[voice][key] for voice in ("base", "recommended") for key in ("likeness", "quality"))
    assert say_to_file(stocked_project, "Dr. Lee paid $5.", tmp_path / "a.wav")["seconds"] > 0
    speech = speaker.say(find_voice(stocked_project, "run-001/base"), "Hello.", SynthesisOptions())
    assert soundfile.info(stocked_project.path(speech.audio)).frames
