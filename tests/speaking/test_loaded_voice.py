import json

import pytest

import voicekiln
from tests.scoring.humming import SPEAKER_HZ, pitch_of
from tests.scoring.making import make_run
from voicekiln_ui.cli import main


def test_a_voice_loads_once_and_speaks_or_streams(project, library, monkeypatch, tmp_path):
    monkeypatch.setenv("HUMMING_LOADS", str(tmp_path / "loads"))
    make_run(project)
    voice = voicekiln.load_voice("ada", projects=library.folder)
    samples, rate = voice.speak("One two three", options={"octave": 1})
    assert pitch_of(samples) == pytest.approx(2 * SPEAKER_HZ, rel=0.05)
    assert len(voice.speak("One two three", speed=2).samples) == pytest.approx(len(samples) / 2, abs=5)
    heading, paragraph, sentence, last = (len(samples) for samples, _ in voice.stream("# Word.\nWord.\n\nWord. Word."))
    assert heading > paragraph > sentence > last
    assert len(list(voice.stream("When the long winter was over, they all walked down to the sea again."))) == 2
    assert (tmp_path / "loads").read_text().count("load") == 1
    for text, options in [("", {}), ("Hello", {"speed": 0}), ("Hello", {"variation": 3})]:
        with pytest.raises(voicekiln.InputError):
            voice.stream(text, **options)


def test_say_takes_a_speed_and_misplaced_options_are_refused(project, library, tmp_path, capsys):
    make_run(project)
    say = ["--say", "notes.txt is a name", "--project", "ada", "--out", str(tmp_path / "a.wav"), "--json"]

    def run(*arguments):
        return main([*arguments, "--projects", str(library.folder)]), json.loads(capsys.readouterr().out)

    assert run(*say, "--speed", "2")[1]["seconds"] == pytest.approx(run(*say)[1]["seconds"] / 2, rel=0.01)
    for wrong in (["--speed", "0"], ["--variation", "9"], ["--subtitles", "a.srt"], ["--api-key", "a"], ["--yes"]):
        status, report = run(*say, *wrong)
        assert status == 2 and wrong[0][2:] in report["error"]
