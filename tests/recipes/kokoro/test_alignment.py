from collections import Counter

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from tests.support.recordings import hum
from voicekiln.recipes.finetune.room_model import RoomModel, convolved
from voicekiln.recipes.kokoro import features
from voicekiln.recipes.kokoro.alignment import _warping_path, _whole_durations
from voicekiln.recipes.kokoro.analysis import LONGEST_PAUSE_FRAMES, PAUSE_MARKS, _trimmed, _with_commas, _words
from voicekiln.recipes.kokoro.graph import HOP, RATE
from voicekiln.recipes.kokoro.losses import sound_losses
from voicekiln.recipes.kokoro.phonemes import Phonemizer


def test_the_warping_path_recovers_a_known_stretch():
    frames, repeats = np.eye(6, dtype=np.float32), np.array([1, 3, 1, 2, 5, 1])
    costs = 1 - frames @ frames.repeat(repeats, axis=0).T
    path = _warping_path(costs, np.full(6, 0.1), np.full(repeats.sum(), 0.1))
    assert np.bincount(path[:, 0]).tolist() == repeats.tolist()


@given(st.lists(st.floats(0, 40), min_size=1, max_size=30), st.integers(0, 20))
def test_durations_are_whole_positive_and_fill_the_clip(ends, spare):
    durations = _whole_durations(np.sort(ends), total := len(ends) + 1 + spare)
    assert len(durations) == len(ends) + 1 and durations.min() >= 1 and durations.sum() == total


READER = Phonemizer({chr(code): code for code in range(32, 0x2100)}, "en")


def test_a_pause_is_written_in_unless_the_text_shows_it():
    words = _words(READER, "Red sky, — cold wind")
    assert words == ["Red", "sky, —", "cold", "wind"]
    phonemes, pauses = _with_commas(READER, words, Counter({0: 20, 1: 30}))
    assert phonemes == READER.joined("Red, sky, cold wind")
    assert pauses == {phonemes.index(","): 20, phonemes.rindex(","): 30}


def test_a_pause_can_part_words_that_espeak_joins():
    assert " " not in READER.joined("There was")
    assert _with_commas(READER, ["There", "was"], Counter({0: 20}))[0].count(", ") == 1


@given(st.text("ab 1,.?—\"'(", min_size=1, max_size=20).filter(READER.joined), st.sets(st.integers(0, 5)))
def test_any_text_takes_pauses_between_any_words(text, places):
    words = _words(READER, text)
    phonemes, pauses = _with_commas(READER, words, Counter({at: 20 for at in places if at < len(words) - 1}))
    assert all(phonemes[at] in PAUSE_MARKS for at in pauses)


def test_a_tap_before_the_speech_goes_and_a_long_pause_is_shortened():
    word, seconds = hum(0.5, 150, rate=RATE), lambda s: np.zeros(int(s * RATE), np.float32)
    tap = np.random.default_rng(0).normal(0, 0.1, RATE // 10).astype(np.float32)
    speech = [seconds(0.5), word, seconds(1.5), word, seconds(0.5)]
    plain, tapped = (_trimmed(np.concatenate(each)) for each in (speech, [seconds(0.2), tap, *speech, tap]))
    for audio, silent, gaps, pitch in (plain, tapped):
        assert np.diff(gaps).tolist() == [[LONGEST_PAUSE_FRAMES]]
        assert len(audio) // HOP == len(silent) == len(pitch) == pytest.approx(len(plain[1]), abs=2)
        assert not pitch[gaps[0, 0] + 4 : gaps[0, 1] - 4].any() and pitch[gaps[0, 1] + 4 : gaps[0, 1] + 30].all()


@pytest.mark.parametrize("noise", [0, 0.01])
def test_pauses_are_found_but_not_closures(noise):
    word, seconds = hum(0.5, 150, rate=RATE), lambda s: np.zeros(int(s * RATE), np.float32)
    sound = np.concatenate([seconds(0.3), word, seconds(0.08), word, seconds(0.4), word, seconds(0.3)])
    sound = sound + np.random.default_rng(0).normal(0, noise, len(sound))
    found = features.pauses(features.sounding_frames(features.alignment_mel(sound)))
    assert (found * HOP / RATE).tolist() == [pytest.approx([1.38, 1.78], abs=0.06)]


def test_pitch_runs_through_consonants_and_past_octave_errors_but_not_pauses():
    tracked = np.array([0] * 5 + [100] * 20 + [0] * 5 + [100] * 10 + [200] * 3 + [100] * 20 + [0] * 5, np.float32)
    in_speech = np.pad(np.ones(len(tracked) - 10, bool), 5)
    np.testing.assert_allclose(features.continuous_pitch_hz(tracked, in_speech), 100 * in_speech, rtol=1e-5)


def losses(generated, real, noise=0.0):
    return sound_losses(generated[None], (generated[None], (0 * real + noise)[None]), real[None], 7600)


def test_a_whistle_above_the_recordings_band_is_penalised():
    real = torch.from_numpy(hum(1, 150, rate=RATE))
    whistling = losses(real + 0.003 * torch.sin(2 * np.pi * 9600 * torch.arange(RATE) / RATE), real)
    assert whistling["mel"] < 0.01 and whistling["tones"] > losses(real, real)["tones"] + 1


def test_a_clean_voice_matches_a_noisy_recording_better_than_a_noisy_one_does():
    torch.manual_seed(0)
    voice, noises = torch.from_numpy(np.pad(hum(1, 150, rate=RATE), RATE // 4)), 0.01 * torch.randn(2, RATE * 3 // 2)
    recording = voice + noises[0]
    modelled = torch.from_numpy(RoomModel(RATE, None).background(recording.numpy(), np.random.default_rng(0)))
    assert modelled.std() == pytest.approx(0.01, rel=0.2)
    for name in ("mel", "texture"):
        assert losses(voice, recording, modelled)[name] < losses(voice + noises[1], recording, modelled)[name]
        assert losses(voice, recording)[name] > losses(voice + noises[1], recording)[name]


@pytest.mark.parametrize("echo_db", [None, -12])
def test_the_background_is_only_a_little_more_than_the_noise(echo_db):
    rng = np.random.default_rng(0)
    noise = rng.normal(0, 0.003, 3 * RATE).astype(np.float32)
    assert 1 < RoomModel(RATE, echo_db).background(noise, rng).var() / noise.var() < 1.25


def test_a_sound_under_the_background_gets_a_gradient_that_does_not_depend_on_the_backgrounds_phase():
    torch.manual_seed(0)
    voice, noise = torch.from_numpy(hum(1, 150, rate=RATE)), 0.05 * torch.randn(RATE)
    faint = (voice / 10).requires_grad_()
    one, other = (torch.autograd.grad(losses(faint, voice + noise, sign * noise)["mel"], faint)[0] for sign in (1, -1))
    assert torch.cosine_similarity(one, other, dim=0) > 0.7 and one @ voice < 0


def test_a_dry_room_changes_nothing_and_an_echo_only_follows_the_sound():
    click, rng = torch.eye(2000)[500:501], np.random.default_rng(0)
    torch.testing.assert_close(convolved(click, torch.from_numpy(RoomModel(RATE, None).early_response(rng))), click)
    echoing = convolved(click, torch.from_numpy(RoomModel(RATE, -15).early_response(rng)))[0].square()
    assert echoing[:500].sum() < 1e-8 and 0.05 < echoing[501:].sum() < 0.3
