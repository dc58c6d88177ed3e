"""Recordings that break other tools."""

import numpy as np
import pytest
import soundfile

from tests.dataset.making import RATE, bring, look, reasons, rows, spoken, texts, write
from voicekiln.audio.decode import read_audio, resample
from voicekiln.audio.levels import rms
from voicekiln.errors import InputError
from voicekiln.library.projects import Library
from voicekiln.runs.plan import Request, plan_run


def test_depth_channels_and_rate_leave_level_and_length_alone(tmp_path, project):
    voice = resample(resample(spoken(), RATE, 14000), 14000, RATE)  # any resampler loses the very top of the band
    data = tmp_path / "data"
    data.mkdir()
    forms = {
        "plain": (voice, RATE, "PCM_16"),
        "stereo": (np.stack([voice, voice], 1), RATE, "PCM_16"),
        "dead_channel": (np.stack([0 * voice, voice], 1), RATE, "PCM_24"),
        "antiphase": (np.stack([voice, -voice], 1), RATE, "FLOAT"),
        "high_rate": (resample(voice, RATE, 96000), 96000, "PCM_32"),
    }
    for name, (samples, rate, depth) in forms.items():
        soundfile.write(data / f"{name}.wav", samples, rate, depth)
    bring(project, data)
    assert len(rows(project)) == len(forms)
    for row in rows(project):
        stored, _ = read_audio(project.path(row["audio"]), RATE)
        assert np.abs(stored - voice).max() < 0.002, row["name"]


@pytest.mark.parametrize("suffix", [".flac", ".mp3", ".ogg", ".opus", ".m4a", ".webm", ".mp4"])
def test_every_format_is_decoded(tmp_path, project, suffix):
    bring(project, write(tmp_path / "data", {f"a{suffix}": 0}))
    stored, rate = read_audio(project.path(rows(project)[0]["audio"]))
    assert len(stored) / rate == pytest.approx(1.5, abs=0.08)
    assert rms(stored) == pytest.approx(rms(spoken()), rel=0.15)


def test_unusable_recordings_are_rejected_with_their_reasons(tmp_path):
    files = {
        "good.wav": 0,
        "short.wav": spoken()[: round(0.3 * RATE)],
        "zero.wav": b"",
        "header.wav": np.zeros(0, np.float32),
        "silent.wav": np.zeros(2 * RATE, np.float32),
        "long_silent.wav": np.zeros(20 * RATE, np.float32),
        "offset.wav": np.full(2 * RATE, 0.2, np.float32),
        "text.mp3": "not a sound",
    }
    result = look(write(tmp_path, files))
    expected = {"short": "too short (0.3 s)", "zero": "0 bytes", "header": "no sound", "text": "not audio"}
    assert list(texts(result)) == ["good"]
    assert len(result["rejected"]) == len(files) - 1
    for source, reason in reasons(result).items():
        assert expected.get(source[:-4], "is silent") in reason


def test_with_nothing_usable_preparing_and_training_are_refused_with_the_reasons(tmp_path, project):
    data = write(tmp_path / "data", {"a.wav": b"", "metadata.csv": "a|One.\nb|Two."})
    assert look(data)["clips"] == []
    with pytest.raises(InputError, match=r"No clip is usable.*b is missing.*0 bytes"):
        bring(project, data)
    with pytest.raises(InputError, match="no clips"):
        plan_run(project, Request("piper", {}))
    assert len(bring(project, write(data, {"a.wav": 0}))["clips"]) == 1


@pytest.mark.parametrize("folder", ['My Voice; "new"', "声 голос", "100% [final] $HOME"])
def test_odd_folder_names_work(tmp_path, folder):
    data = write(tmp_path / folder / "data", {"ünï 1.m4a": 0, "metadata.csv": "u\u0308ni\u0308 1|Hello."})
    project = Library(tmp_path / folder / "projects").create("ada")
    assert texts(bring(project, data)) == {"ünï 1": "Hello."}
