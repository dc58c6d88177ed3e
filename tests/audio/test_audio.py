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


def encoded(path, samples, rate, layout):
    codec = {".mp3": "libmp3lame", ".aac": "aac", ".ogg": "libopus", ".flac": "flac", ".wav": "pcm_s16le"}[path.suffix]
    with av.open(str(path), "w") as file:
        stream = file.add_stream(codec, rate=rate, layout=layout)
        frame = av.AudioFrame.from_ndarray(np.tile(samples, (len(stream.layout.channels), 1)), "fltp", layout)
        frame.sample_rate = RATE
        file.mux([*stream.encode(frame), *stream.encode(None)])
    return path.read_bytes()


@pytest.mark.parametrize(
    ("suffix", "parts"),
    [
        (".mp3", [(44100, "stereo"), (44100, "mono")]),
        (".mp3", [(22050, "mono"), (48000, "stereo"), (16000, "mono")]),
        (".aac", [(48000, "mono"), (24000, "stereo")]),
        (".ogg", [(48000, "mono"), (48000, "stereo")]),
        (".flac", [(44100, "stereo"), (22050, "mono")]),
        (".wav", [(16000, "mono"), (16000, "mono"), (44100, "stereo")]),
    ],
)
def test_files_joined_end_to_end_are_read_whole_at_their_pitch(tmp_path, suffix, parts):
    tone = 0.3 * np.sin(2 * np.pi * 440 * np.arange(2 * RATE) / RATE).astype(np.float32)
    joined = tmp_path / f"joined{suffix}"
    joined.write_bytes(b"".join(encoded(tmp_path / f"part{suffix}", tone, *part) for part in parts))
    samples, _ = read_audio(joined, RATE)
    assert len(samples) / RATE == pytest.approx(2 * len(parts), abs=0.3)
    for part in np.array_split(samples, len(parts)):
        second = part[RATE // 2 :][:RATE]
        assert np.abs(np.fft.rfft(second)).argmax() == 440
        assert rms(second) == pytest.approx(rms(tone), rel=0.1)


def test_a_voice_that_changes_its_channel_is_kept(tmp_path, monkeypatch):
    speech, dead = babble(1), np.zeros(RATE, np.float32)
    soundfile.write(tmp_path / "a.wav", np.array([[*speech, *dead], [*dead, *speech]]).T, RATE)
    monkeypatch.setattr(decode, "BLOCK_FRAMES", RATE)
    assert np.allclose(read_audio(tmp_path / "a.wav")[0], np.tile(speech, 2), atol=1e-4)
