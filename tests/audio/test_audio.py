import av
import numpy as np
import pytest
import soundfile

from tests.dataset.making import RATE, babble, talk
from voicekiln.audio import decode
from voicekiln.audio.activity import scan
from voicekiln.audio.decode import UnreadableAudio, read_audio, read_blocks, resample, resample_blocks
from voicekiln.audio.encode import write_audio
from voicekiln.audio.levels import rms, scale_to_rms, trim_silence
from voicekiln.audio.spectra import bandwidth_hz, log_mel
from voicekiln.errors import InputError


def test_saving_what_was_read_changes_no_sample(tmp_path):
    pcm = np.array([-32768, -1, 0, 1, 32767], np.int16)
    soundfile.write(tmp_path / "a.wav", pcm, RATE)
    write_audio(tmp_path / "b.flac", *read_audio(tmp_path / "a.wav"))
    assert np.array_equal(soundfile.read(tmp_path / "b.flac", dtype="int16")[0], pcm)
    with pytest.raises(InputError, match=r"\.wav, \.flac or \.mp3"):
        write_audio(tmp_path / "c.xyz", pcm, RATE)


def test_reading_in_blocks_equals_reading_whole(tmp_path, monkeypatch):
    soundfile.write(tmp_path / "a.wav", babble(), RATE)
    whole = read_audio(tmp_path / "a.wav", 22050)[0]
    monkeypatch.setattr(decode, "BLOCK_FRAMES", 1000)
    streamed = np.concatenate(list(resample_blocks(read_blocks(tmp_path / "a.wav"), 22050)))
    assert np.allclose(streamed, whole, atol=1e-5)


def test_invalid_samples_and_silent_films_are_explained(tmp_path):
    soundfile.write(tmp_path / "nan.wav", np.array([0.1, np.nan]), RATE, "FLOAT")
    with pytest.raises(UnreadableAudio, match="invalid samples"):
        read_audio(tmp_path / "nan.wav")
    with av.open(str(tmp_path / "film.mp4"), "w") as film:
        video = film.add_stream("mpeg4", rate=1, width=16, height=16)
        film.mux([*video.encode(av.VideoFrame(16, 16, "yuv420p")), *video.encode(None)])
    with pytest.raises(UnreadableAudio, match="no sound track"):
        read_audio(tmp_path / "film.mp4")


def test_trimming_keeps_the_speech_and_scaling_never_clips():
    samples, _ = talk([2], 1.0)
    assert len(trim_silence(samples, RATE, 0.1)) / RATE == pytest.approx(2.2, abs=0.06)
    assert rms(scale_to_rms(samples, 0.01)) == pytest.approx(0.01, rel=1e-3)
    assert np.abs(scale_to_rms(samples, 0.9)).max() < 1


def test_bandwidth_is_the_sounds_and_not_the_files():
    noise = np.random.default_rng(0).normal(0, 0.1, 48000).astype(np.float32)
    assert bandwidth_hz(noise, 48000) > 23000
    assert bandwidth_hz(resample(resample(noise, 48000, 8000), 8000, 48000), 48000) == pytest.approx(4000, abs=200)


def test_a_higher_tone_lies_in_a_higher_mel_band():
    bands = [log_mel(np.sin(2 * np.pi * hz * np.arange(RATE) / RATE), RATE)[:, 50].argmax() for hz in (300, 1000, 5000)]
    assert bands == sorted(set(bands))


@pytest.mark.parametrize("rate", [16000, 22050])
def test_speech_is_found_where_it_is_at_any_rate(rate):
    samples, spans = talk([9, 9], 2.0)
    activity = scan([(resample(samples, RATE, rate), rate)], find_speech=True)
    assert activity.seconds == pytest.approx(24, abs=0.02)
    assert all(activity.speech[round(start * 100) : round(end * 100)].mean() > 0.9 for start, end in spans)
    assert activity.speech[1150:1280].max() < 0.2
