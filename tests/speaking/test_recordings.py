"""The contract for recipes that take a prompt or a recording, on a recipe that copies a pitch."""

import numpy as np
import pytest
import soundfile

from tests.scoring.humming import RATE, SPEAKER_HZ, HummingRecipe, hum, pitch_of
from tests.scoring.making import make_run
from tests.support.training import run_app
from voicekiln.audio.decode import read_audio
from voicekiln.audio.types import Audio
from voicekiln.contract.recipe import SynthesisOptions
from voicekiln.errors import InputError
from voicekiln.exporting.export import finish_run
from voicekiln.progress import SILENT
from voicekiln.runs.exports import get_export
from voicekiln.runs.records import get_run
from voicekiln.scoring.blind import QUESTIONS, start_test
from voicekiln.scoring.dnsmos import Dnsmos
from voicekiln.scoring.tables import method_note
from voicekiln.speaking.recordings import read_prompt, read_recording
from voicekiln.speaking.voices import find_voice, voice_in_use
from voicekiln_ui.access import uploaded

PROMPT = Audio(hum("one two three four five six", 250), RATE)


def heard_hz(path):
    return pytest.approx(pitch_of(read_audio(path)[0]), rel=0.05)


def test_a_prompt_and_a_recording_reach_the_speaking_process(project, speaker):
    make_run(project)
    make_run(project, recipe="echoing")
    speaking, echoing = (find_voice(project, f"run-00{number}/main/step-20") for number in (1, 2))
    for prompt, hz in [(None, SPEAKER_HZ), (PROMPT, 250)]:
        synthesis = SynthesisOptions(seed=0, prompt=prompt)
        assert heard_hz(project.path(speaker.say(speaking, "Hello there", synthesis).audio)) == hz
        before, after = speaker.convert(echoing, Audio(hum("Hello there", 500), RATE), synthesis)
        assert (heard_hz(project.path(before)), heard_hz(project.path(after))) == (500, hz)
    with pytest.raises(InputError, match="takes a recording"):
        speaker.say(echoing, "Hello", SynthesisOptions())
    with pytest.raises(InputError, match="takes a text"):
        read_recording(speaking.run, None)
    with pytest.raises(InputError, match="speak a text"):
        start_test(speaking, echoing, QUESTIONS[0])


def test_each_command_finds_the_run_that_can_do_it(project, tmp_path):
    make_run(project)
    make_run(project, recipe="echoing")
    soundfile.write(tmp_path / "prompt.wav", *PROMPT)
    where = ["--project", "ada", "--out", "out.wav"]
    status, said, _ = run_app(
        tmp_path, "--say", "Hello there", "--prompt", "prompt.wav", "--option", "octave=1", *where
    )
    assert (status, said["run"], heard_hz(said["out"])) == (0, "run-001", 500)
    status, said, _ = run_app(tmp_path, "--respeak", "prompt.wav", *where)
    assert (status, said["run"], heard_hz(said["out"])) == (0, "run-002", SPEAKER_HZ)
    status, said, _ = run_app(tmp_path, "--clean", "prompt.wav", *where)
    assert status == 2 and 'the recipe "enhancer"' in said["error"]


def test_a_voice_that_respeaks_is_scored_and_proved_on_held_out_recordings(project, with_likeness, monkeypatch):
    monkeypatch.setattr(Dnsmos, "__init__", lambda _: None)
    monkeypatch.setattr(Dnsmos, "rate", lambda *_: [3.0])
    finish_run(make_run(project, recipe="echoing", score=True), SILENT, "cpu")
    run = get_run(project, "run-001")
    assert run.scores["recommended"]["likeness"] > run.scores["base"]["likeness"]
    assert "re-spoke the same 3 held-out clips" in method_note(run)
    assert "They re-spoke it" in get_export(run).check.describe()


@pytest.mark.parametrize(
    ("samples", "message"),
    [(np.zeros(RATE), "is silent"), (np.ones(100) / 2, "under 0.5 s"), (np.ones(31 * RATE) / 2, "over 30 s")],
)
def test_a_bad_prompt_is_explained(project, tmp_path, monkeypatch, samples, message):
    soundfile.write(path := tmp_path / "prompt.wav", samples, RATE)
    run = make_run(project)
    with pytest.raises(InputError, match=message):
        read_prompt(run, path)
    monkeypatch.setattr(HummingRecipe, "takes_prompt", False)
    with pytest.raises(InputError, match="cannot imitate"):
        read_prompt(voice_in_use(project).run, path)


def test_an_upload_field_gives_only_uploads(tmp_path, monkeypatch):
    monkeypatch.setenv("GRADIO_TEMP_DIR", str(tmp_path / "uploads"))
    (tmp_path / "uploads").mkdir()
    for file in (tmp_path / "uploads" / "a.wav", tmp_path / "b.wav"):
        file.touch()
    assert (uploaded(None), uploaded({"path": str(tmp_path / "uploads/a.wav")}).name) == (None, "a.wav")
    for name in ("b.wav", "uploads/../b.wav", "uploads/gone.wav"):
        with pytest.raises(InputError, match="add the recording again"):
            uploaded({"path": str(tmp_path / name)})
