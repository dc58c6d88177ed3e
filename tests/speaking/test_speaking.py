import os
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import psutil
import pytest
import soundfile

from tests.scoring.humming import BASE_HZ, RATE, SPEAKER_HZ, hum, pitch_of
from tests.scoring.making import Notes, make_run
from voicekiln.audio.decode import read_audio
from voicekiln.audio.types import Audio
from voicekiln.contract.recipe import SynthesisOptions
from voicekiln.errors import InputError, Stopped
from voicekiln.exporting.export import export_voice, finish_run
from voicekiln.progress import SILENT
from voicekiln.speaking import client
from voicekiln.speaking.client import read_seed, take_as
from voicekiln.speaking.in_use import save_speed
from voicekiln.speaking.pronunciations import save_pronunciations
from voicekiln.speaking.streaming import Voice
from voicekiln.speaking.synthesize import Utterance, say_to_file, utter
from voicekiln.speaking.timeline import moments, sound_at
from voicekiln.speaking.voices import find_voice, list_voices, voice_in_use


def heard(project, audio):
    return read_audio(project.path(audio))[0]


def near(hz):
    return pytest.approx(hz, rel=0.05)


def test_say_prefers_an_export_to_a_newer_unfinished_run(project, tmp_path):
    finish_run(make_run(project), SILENT, "cpu")
    make_run(project, [{"pitch_hz": 250}])
    result = say_to_file(project, "Hello there", tmp_path / "new" / "a.wav")
    assert result["voice"] == "run-001/export"
    assert soundfile.info(result["out"]).subtype == "PCM_16"
    assert pitch_of(read_audio(result["out"])[0]) == near(SPEAKER_HZ)


def test_say_uses_pronunciations_and_warns_of_another_script(project, tmp_path):
    make_run(project)
    plain = say_to_file(project, "Ng", tmp_path / "a.wav")["seconds"]
    save_pronunciations(project, "Ng = a much longer name")
    assert say_to_file(project, "Ng", tmp_path / "a.wav")["seconds"] > 3 * plain
    say_to_file(project, "Say Привет", tmp_path / "a.wav", notes := Notes())
    assert "Cyrillic" in notes.warnings[0]


def test_say_explains_what_is_wrong(project, tmp_path):
    with pytest.raises(InputError, match="no voice yet"):
        say_to_file(project, "Hello", tmp_path / "a.wav")
    make_run(project)
    (tmp_path / "file").touch()
    for out, message in [
        (tmp_path, "is a folder"),
        (tmp_path / "a.txt", ".wav"),
        (tmp_path / "file/a.wav", "Cannot write"),
    ]:
        with pytest.raises(InputError, match=message):
            say_to_file(project, "Hello", out)


def test_a_damaged_newest_checkpoint_is_passed_over(project):
    make_run(project)
    find_voice(project, "run-001/main/step-20").weights()["main"].write_bytes(b"torn")
    assert voice_in_use(project, verify=True).name == "run-001/main/step-10"


def test_without_an_export_the_recommended_checkpoint_speaks(project):
    make_run(project).update(scores={"recommended": {"checkpoint": "run-001/main/step-10"}})
    assert voice_in_use(project).name == "run-001/main/step-10"


def test_the_end_of_training_is_a_voice_only_where_it_differs(project):
    early, late = {"stage": "a", "pitch_hz": 200}, {"stage": "b", "hiss": 0}
    make_run(project, [early, early, late], stages=["a", "b"])
    make_run(project, [early, early | {"validation": 9}, late], stages=["a", "b"])
    assert [voice.name for voice in list_voices(project) if voice.part == "last"] == ["run-002/last"]


def test_voices_stay_loaded_in_another_process(project, speaker, monkeypatch, tmp_path):
    monkeypatch.setenv("HUMMING_LOADS", str(tmp_path / "loads"))
    make_run(project)
    voice, base = voice_in_use(project), find_voice(project, "run-001/base")
    usual = heard(project, speaker.say(voice, "One two three", SynthesisOptions()).audio)
    assert pitch_of(heard(project, speaker.say(base, "One", SynthesisOptions()).audio)) == near(BASE_HZ)
    quick = speaker.say(voice, "One two three", SynthesisOptions(speed=2, options={"octave": "1"})).audio
    assert (len(heard(project, quick)), pitch_of(heard(project, quick))) == (near(len(usual) / 2), near(2 * SPEAKER_HZ))
    assert soundfile.info(project.path(take_as(project, quick, ".mp3"))).format == "MP3"
    assert speaker.pid != os.getpid()
    assert (tmp_path / "loads").read_text().count("load") == 2


def test_a_new_export_is_not_answered_with_the_old_one(project, speaker):
    make_run(project)
    for name, hz in [("step-10", 330), ("step-20", SPEAKER_HZ)]:
        export_voice(find_voice(project, f"run-001/main/{name}"), SILENT, "cpu")
        speech = speaker.say(find_voice(project, "run-001/export"), "Hello", SynthesisOptions(seed=1))
        assert pitch_of(heard(project, speech.audio)) == near(hz)


def test_a_take_outlives_the_sounds_of_comparisons(project, speaker, monkeypatch):
    make_run(project)
    monkeypatch.setattr(client, "KEPT_FILES", 2)
    voice = voice_in_use(project)
    take = speaker.say(voice, "Keep me", SynthesisOptions(), to_save=True).audio
    first, *_ = [speaker.say(voice, "Hello", SynthesisOptions(seed=seed)).audio for seed in range(4)]
    assert soundfile.info(project.path(take_as(project, take, ".mp3"))).format == "MP3"
    with pytest.raises(InputError, match="Press Speak"):
        take_as(project, first, ".wav")


def test_speaking_recovers_from_a_crash_and_from_stop(project, speaker):
    make_run(project)
    voice = voice_in_use(project)
    with pytest.raises(InputError, match="ended without warning"):
        speaker.say(voice, "Crash", SynthesisOptions())
    with ThreadPoolExecutor() as pool:
        endless = pool.submit(speaker.say, voice, "Forever", SynthesisOptions())
        while (speaker.activity(project) or [""])[0] != "Speaking" and not endless.done():
            time.sleep(0.02)
        speaker.stop(project)
        with pytest.raises(Stopped):
            endless.result()
    assert len(heard(project, speaker.say(voice, "Hello", SynthesisOptions()).audio))
    pid = speaker.pid
    speaker.close()
    assert not psutil.pid_exists(pid)


@pytest.mark.parametrize(
    "synthesis", [SynthesisOptions(speed=0), SynthesisOptions(variation=None), SynthesisOptions(options={"octave": 5})]
)
def test_bad_options_are_refused_before_any_work(project, speaker, synthesis):
    make_run(project)
    with pytest.raises(InputError):
        speaker.say(voice_in_use(project), "Hello", synthesis)
    assert speaker.pid is None


def test_a_loaded_voice_has_the_speed_in_use_and_says_what_it_leaves_out(project):
    make_run(project)
    usual = len(Voice(voice_in_use(project)).speak("One two three").samples)
    save_speed(project, 2)
    voice = Voice(voice_in_use(project))
    assert (len(voice.speak("One two three").samples), len(voice.speak("One two three", speed=1).samples)) == (
        near(usual / 2),
        usual,
    )
    with pytest.warns(UserWarning, match="привет"):
        voice.speak("Say привет")
    Voice(voice_in_use(project), notes := Notes()).stream("Say привет")
    assert "привет" in notes.warnings[0]


@pytest.mark.parametrize("speed", [0.25, 1.3, 4])
def test_a_model_without_a_speed_is_stretched_at_its_own_pitch(speed):
    own = hum("One two three four five six", SPEAKER_HZ)
    model = SimpleNamespace(has_speed=False, speak=lambda *_: Audio(own, RATE))
    samples = utter(model, Utterance("", 0), SynthesisOptions(speed)).samples
    assert (len(samples), pitch_of(samples)) == (round(len(own) / speed), near(SPEAKER_HZ))


def test_seeds():
    assert [read_seed(typed) for typed in (None, " ", " 07 ")] == [None, None, 7]
    with pytest.raises(InputError, match="whole number"):
        read_seed("-1")


def test_the_timeline_uses_samples_or_checkpoints(project, speaker):
    run = make_run(project)
    assert moments(run, "") == ["step 10", "step 20"]
    assert pitch_of(heard(project, sound_at(run, speaker, "", 0))) == near(330)
    assert speaker.pid is None
    assert moments(run, "Hello") == ["base", "step 10", "step 20"]
    pitches = [pitch_of(heard(project, sound_at(run, speaker, "Hello", index))) for index in range(3)]
    assert pitches == [near(BASE_HZ), near(330), near(SPEAKER_HZ)]
