import numpy as np
import pytest
from scipy.signal import fftconvolve

from tests.dataset.making import RATE, bring, flags, talk, write
from voicekiln.audio.decode import resample
from voicekiln.audio.levels import rms
from voicekiln.audio.room import measure_room, room_of
from voicekiln.audio.suppression import without_room
from voicekiln.dataset.checks import health


def dry(seed):
    """Bursts of every frequency, which stop as abruptly as dry speech does."""
    random = np.random.default_rng(seed)
    gate = np.repeat(random.permutation([0, 0.03, 0.1] * 6), RATE // 8)
    return (np.pad(gate * random.normal(0, 1, len(gate)), RATE // 4) + random.normal(0, 1e-4, 44000)).astype(np.float32)


def with_noise(clip, snr_db=15, seed=0):
    return clip + np.random.default_rng(seed).normal(0, rms(clip) * 10 ** (-snr_db / 20), len(clip)).astype(np.float32)


def with_echo(clip):
    tail = np.random.default_rng(0).normal(0, 1, RATE // 2) * np.exp(-np.arange(RATE // 2) / (0.09 * RATE))
    return clip + fftconvolve(clip, tail / np.linalg.norm(tail) / 2)[: len(clip)].astype(np.float32)


def by_telephone(clip):
    return resample(resample(clip, RATE, 8000), 8000, RATE)


@pytest.mark.parametrize(
    ("spoil", "noise", "echo", "top_hz"),
    [
        (lambda clip: clip, False, False, 8000),
        (lambda clip: np.pad(with_noise(clip), RATE), True, False, 8000),
        (with_echo, False, True, 8000),
        (lambda clip: with_noise(with_echo(clip), 20), True, True, 8000),
        (lambda clip: with_noise(by_telephone(clip)), True, False, 4000),
    ],
)
def test_noise_echo_and_bandwidth_are_told_apart(spoil, noise, echo, top_hz):
    room = room_of((spoil(dry(seed)), RATE) for seed in range(5))
    assert (room.has_noise, room.has_echo) == (noise, echo)
    assert room.bandwidth_hz == pytest.approx(top_hz, abs=400)


@pytest.mark.parametrize("samples", [np.zeros(RATE, np.float32), dry(0)[:100]])
def test_silence_and_scraps_show_no_room_and_survive_cleaning(samples):
    assert measure_room(samples, RATE) is None
    cleaned = without_room(samples, RATE, -16)
    assert cleaned.shape == samples.shape and np.isfinite(cleaned).all()


def test_cleaning_takes_the_room_and_leaves_the_speech():
    clip = dry(0)
    spoiled = with_noise(with_echo(clip), 20)
    cleaned = without_room(spoiled, RATE, measure_room(spoiled, RATE).echo_db)
    assert not measure_room(cleaned, RATE).audible
    assert np.corrcoef(cleaned, clip)[0, 1] > np.corrcoef(spoiled, clip)[0, 1]


def bring_memo(tmp_path, project, ratios_db):
    clips = {f"{n}.wav": with_noise(talk([2], 0.3, n)[0], snr_db, n) for n, snr_db in enumerate(ratios_db)}
    manifest = "".join(f"{name}|A sentence of ordinary length.\n" for name in clips)
    bring(project, write(tmp_path / "memo", clips | {"metadata.csv": manifest}))


def test_a_noisy_memo_gets_one_verdict_and_only_its_worst_clip_a_flag(tmp_path, project, monkeypatch):
    monkeypatch.setattr(health, "LEAST_MINUTES", 0)
    bring_memo(tmp_path, project, [12, 13, 14, 15, 16, 0])
    assert [name for name, kinds in flags(project).items() if "noise" in kinds] == ["5"]
    judged = health.verdict(project)
    assert judged.enough and judged.warns
    assert "clean" not in judged.text and "background noise throughout" in judged.text


def test_flags_of_an_earlier_release_are_found_again(tmp_path, project):
    bring_memo(tmp_path, project, [60] * 2)
    with project.transaction() as db:
        db.execute("""UPDATE clips SET flags = '{"noise": "Noisy."}', severity = 2""")
    health.renew_old_flags(project)
    assert flags(project) == {}
