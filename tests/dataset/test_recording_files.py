"""Recordings as devices and crashes leave them."""

import struct

import av
import numpy as np
import pytest
import soundfile

from tests.dataset.making import RATE, babble, bring, look, reasons, rows, spoken, texts, write, zipped
from voicekiln.audio.decode import read_audio
from voicekiln.dataset import cleaning
from voicekiln.dataset.clip_audio import load_sound
from voicekiln.errors import InputError


def mux(path, container_format, *tracks):
    """The last track is marked as the default."""
    with av.open(str(path), "w", format=container_format) as container:
        streams = [container.add_stream("aac", rate=RATE, layout="mono") for _ in tracks]
        streams[-1].disposition = av.stream.Disposition.default
        for stream, samples in zip(streams, tracks, strict=True):
            frame = av.AudioFrame.from_ndarray(samples[None], "fltp", "mono")
            frame.sample_rate, frame.pts = RATE, 0
            container.mux([*stream.encode(frame), *stream.encode(None)])


def test_a_recording_is_known_by_its_content(tmp_path):
    data = write(tmp_path / "data", {"code.ts": "let a = 1;", "list.csv": "a.qta,A.\nb.ts,B.\nc.xyz,C.\nd,D."})
    for name, container_format in {"a.qta": "mov", "b.ts": "mpegts", "c.xyz": "flv", "d": "adts"}.items():
        mux(data / name, container_format, spoken())
    assert list(reasons(look(data))) == ["code.ts"]
    assert texts(look(zipped(data, tmp_path / "data.zip"))) == {name: f"{name.upper()}." for name in "abcd"}
    assert list(texts(look(data / "b.ts"))) == ["b"]


def test_the_default_sound_track_is_taken_and_named(tmp_path):
    mux(tmp_path / "film.mkv", "matroska", np.zeros(RATE * 2, np.float32), spoken())
    result = look(tmp_path)
    assert (len(result["clips"]), result["rejected"]) == (1, [])
    assert "2 sound tracks: track 2" in result["notes"][0]


def test_a_wav_whose_header_and_data_disagree_is_noted(tmp_path):
    whole = (write(tmp_path, {"whole.wav": spoken(2.5)}) / "whole.wav").read_bytes()
    stated = {
        name: whole[:40] + struct.pack("<I", size) + whole[44:] for name, size in [("stale", 3 * RATE), ("zero", 0)]
    }
    files = stated | {"cut": whole[: 44 + 3 * RATE], "tagged": whole + b"LIST" + struct.pack("<I", 4000) + bytes(4000)}
    result = look(write(tmp_path, {f"{name}.wav": content for name, content in files.items()}))
    assert [clip["seconds"] for clip in result["clips"]] == [1.5, 2.5, 2.5, 2.5, 2.5]
    assert [note.split()[0] for note in result["notes"]] == ["cut.wav", "stale.wav", "zero.wav"]
    assert np.array_equal(read_audio(tmp_path / "stale.wav").samples, read_audio(tmp_path / "whole.wav").samples)


def test_a_wav_that_has_lost_its_end_does_not_keep_its_whole_text(tmp_path):
    whole = (write(tmp_path, {"whole.wav": spoken(2.5)}) / "whole.wav").read_bytes()
    write(tmp_path, {"cut.wav": whole[: 44 + 3 * RATE], "metadata.csv": "whole|All of it.\ncut|All of that."})
    assert texts(look(tmp_path)) == {"whole": "All of it.", "cut": None}


def test_an_offset_is_removed(tmp_path, project):
    result = bring(project, write(tmp_path / "data", {"a.wav": spoken() + 0.05, "b.wav": np.full(2 * RATE, 0.05)}))
    assert load_sound(project, rows(project)[0]["audio"]).samples == pytest.approx(spoken(), abs=1e-3)
    assert "silent" in reasons(result)["b.wav"]


@pytest.mark.parametrize("kept_bytes", [0, 20, 44, 20_001])
def test_importing_again_restores_a_truncated_clip_as_it_was_stored(tmp_path, project, monkeypatch, kept_bytes):
    data = write(tmp_path / "data", {"a.flac": spoken() + 0.05})
    with monkeypatch.context() as first_release:
        first_release.setattr(cleaning, "NOTABLE_OFFSET", 1)
        bring(project, data)
    stored = project.path(rows(project)[0]["audio"])
    whole = stored.read_bytes()
    stored.write_bytes(whole[:kept_bytes])
    bring(project, data)
    assert stored.read_bytes() == whole


def test_a_word_under_a_second_is_a_clip_and_a_sentence_is_not(tmp_path, project):
    files = {f"{name}.wav": babble(0.4) for name in "abc"} | {"a.txt": "Yes.", "b.txt": "This cannot be said so fast."}
    result = bring(project, write(tmp_path / "data", files))
    assert texts(result) == {"a": "Yes."}
    assert soundfile.info(result["clips"][0]["stored"]).duration == 1
    assert "over 3 words" in reasons(result)["b.wav"] and "without a transcript" in reasons(result)["c.wav"]


def test_a_project_is_not_taken_for_recordings(tmp_path, library, project):
    bring(project, write(tmp_path / "data", {"a.wav": 0}))
    for path in (zipped(project.folder, tmp_path / "ada.zip"), project.folder):
        with pytest.raises(InputError, match="drop its zip on the page"):
            bring(library.create(f"from{path.suffix[1:]}"), path)
