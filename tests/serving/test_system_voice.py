"""The speech-dispatcher module, in a home folder of its own, with a sound device that writes a file."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pytest

from tests.scoring.humming import pitch_of
from tests.serving.running import export_humming
from voicekiln.errors import InputError
from voicekiln.serving import system_voice
from voicekiln.serving.speech_dispatcher import plain_text

needs_it = pytest.mark.skipif(not shutil.which("spd-say"), reason="needs speech-dispatcher")


@pytest.fixture
def home(monkeypatch):
    with tempfile.TemporaryDirectory() as folder:  # short, for the socket in it
        for name in [name for name in os.environ if name.startswith(("XDG_", "SPEECHD_"))]:
            monkeypatch.delenv(name)
        monkeypatch.setenv("HOME", folder)
        monkeypatch.setenv("XDG_RUNTIME_DIR", folder)
        yield Path(folder)


def test_markup_is_not_spoken_and_marks_keep_their_places():
    text, marks = plain_text('<speak>A &lt; b. <mark name="__spd_0"/>C &amp; d.<mark name="7:9"/></speak>')
    assert (text, marks) == ("A < b. C & d.", [(7 / 13, "__spd_0"), (1, "7:9")])


@needs_it
@pytest.mark.parametrize("own", [None, b'# caf\xe9\nAddModule "espeak" "sd_espeak" "espeak.conf"\n'])
def test_removing_it_restores_the_users_settings(home, library, project, own):
    with pytest.raises(InputError, match="no finished voice"):
        system_voice.install(project)
    settings = home / ".config/speech-dispatcher/speechd.conf"
    if own:
        settings.parent.mkdir(parents=True)
        settings.write_bytes(own)
    for each in (other := library.create("bob"), project):
        export_humming(each)
        system_voice.install(each)
    assert system_voice.is_default(project) and not system_voice.is_default(other)
    assert settings.read_bytes().count(b'AddModule "voicekiln"') == bool(own)
    system_voice.uninstall()
    assert [file.read_bytes() for file in home.rglob("*") if file.is_file()] == ([own] if own else [])


@needs_it
@pytest.mark.slow
def test_spd_say_speaks_with_it(home, library, monkeypatch):
    export_humming(project := library.create("Ada's $voice"), 120)
    export_humming(library.create("kerstin"), 220, language="de_DE")
    heard = home / "heard.raw"
    (home / "asound.conf").write_text(f'pcm.default {{ type file; file "{heard}"; slave.pcm {{ type null }} }}')
    (home / "system.conf").write_text('AudioOutputMethod "alsa"\nTimeout 600\nInclude "clients/*.conf"\n')
    monkeypatch.setattr(system_voice, "SYSTEM_SETTINGS", home / "system.conf")
    monkeypatch.setenv("ALSA_CONFIG_PATH", str(home / "asound.conf"))

    def spd_say(*arguments):
        return subprocess.run(["spd-say", *arguments], capture_output=True, text=True, check=True, timeout=120).stdout

    def speech(*arguments):
        before = heard.stat().st_size if heard.exists() else 0
        spd_say("--wait", *arguments)
        samples = np.fromfile(heard, "<i2", offset=before) / 32768
        return samples[samples != 0]

    try:
        system_voice.install(project)
        text = "It costs 5 < 6, doesn't it?\n.\nThat is all."
        assert pitch_of(usual := speech(text)) == pytest.approx(120, rel=0.1)
        assert len(speech("--rate", "100", text)) == pytest.approx(len(usual) / 2, rel=0.2)
        assert "kerstin" in spd_say("--list-synthesis-voices")
        for choice in (["-y", "kerstin"], ["-l", "de"]):
            assert pitch_of(speech(*choice, "Guten Tag, wie geht es?")) == pytest.approx(220, rel=0.1)
        spd_say("This goes on and on. " * 300)
        spd_say("--cancel")
        assert len(speech(text)) < 50 * len(usual)
        system_voice.install(library.open("kerstin"))
        heard.unlink()
        assert pitch_of(speech(text)) == pytest.approx(220, rel=0.1)
    finally:
        system_voice.uninstall()  # which also ends the speech-dispatcher that spd-say started
