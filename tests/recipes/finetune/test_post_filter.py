import numpy as np
import pytest
from scipy.signal import butter, sosfilt, welch

from voicekiln.recipes.finetune import post_filter, post_filter_fit
from voicekiln.recipes.finetune.post_filter import BANDS, PostFilter, centres_hz
from voicekiln.recipes.finetune.post_filter_fit import Resynthesis, _Mismatch, fit_post_filter

RATE, FRAME, FRAMES = 24000, 300, 240
NEUTRAL = PostFilter.neutral(RATE, FRAME, 2)
VOWEL = np.arange(FRAMES) // 20 % 2 == 1  # two sounds take turns
HIDDEN = np.stack([VOWEL, ~VOWEL], axis=1).astype(np.float32)


def hiss(seed, level=0.05):
    return np.random.default_rng(seed).normal(0, level, FRAMES * FRAME).astype(np.float32)


def clip(seed, formant=2.0, noise=0.0):
    """The speaker's vowel has a formant at 2 to 3 kHz that the voice lacks."""
    own = hiss(seed + 100)
    resonance = sosfilt(butter(2, [2000, 3000], "bandpass", fs=RATE, output="sos"), own)
    real = own + formant * resonance * VOWEL.repeat(FRAME) + hiss(seed + 200, noise)
    return Resynthesis(hiss(seed), HIDDEN, real.astype(np.float32), hiss(seed + 300, noise), np.ones(FRAMES, bool))


def gains_db(post_filter, hz):
    """In the vowel, and in the other sound."""
    sound, near = hiss(9), abs(centres_hz() - hz) < 200
    change = (NEUTRAL.log_mel(post_filter(sound, HIDDEN)) - NEUTRAL.log_mel(sound))[:, near] * 10 / np.log(10)
    return [change[frames.repeat(2)].mean() for frames in (VOWEL, ~VOWEL)]


def test_it_learns_what_each_sound_lacks():
    fitted = fit_post_filter(NEUTRAL, [clip(0), clip(1), clip(2)], [clip(3)], 8000)
    assert gains_db(fitted, 2500) == pytest.approx([9, 0], abs=1.5)
    assert gains_db(fitted, 6000) == pytest.approx([0, 0], abs=1)


def test_the_bands_under_the_lowest_are_left_alone():
    training = [clip(0), clip(1), clip(2)]
    below, above = (fit_post_filter(NEUTRAL, training, [clip(3)], 8000, lowest_hz=hz) for hz in (1000, 4000))
    assert gains_db(below, 2500)[0] > 7 and below.weights.any() and not below.weights[centres_hz() < 500].any()
    assert gains_db(above, 2500) == pytest.approx([0, 0], abs=0.5)


def test_the_regression_is_judged_frame_by_frame_and_is_not_tried_in_noise(monkeypatch):
    def fitted(masked):
        """The regression is nearer frame by frame, though the map alone has the nearer covariance."""
        found = iter([_Mismatch(1, 70, 1), _Mismatch(1.1, 17, 1), _Mismatch(0.9, 23, 1)])
        monkeypatch.setattr(post_filter_fit, "_mismatch", lambda *_: next(found))
        return gains_db(fit_post_filter(NEUTRAL, [clip(0), clip(1)], [clip(3)], 8000, masked=masked), 2500)

    assert fitted(masked=False)[0] > fitted(masked=True)[0] + 2


def test_it_learns_neither_the_background_nor_a_missing_band():
    noisy = fit_post_filter(NEUTRAL, [clip(0, noise=0.1), clip(1, noise=0.1)], [clip(3, noise=0.1)], 8000)
    assert gains_db(noisy, 6000) == pytest.approx([0, 0], abs=1) and gains_db(noisy, 2500)[0] > 2
    low_pass = butter(12, 4000, fs=RATE, output="sos")
    muffled = [each._replace(real=sosfilt(low_pass, each.real).astype(np.float32)) for each in map(clip, range(3))]
    assert gains_db(fit_post_filter(NEUTRAL, muffled[:2], muffled[2:], 3800), 6000) == pytest.approx([0, 0], abs=0.5)


@pytest.mark.parametrize("held_out", [[], [clip(3, formant=-0.7)]], ids=["none", "another speaker"])
def test_nothing_is_kept_unless_held_out_clips_show_that_it_helps(held_out):
    assert not fit_post_filter(NEUTRAL, [clip(0), clip(1)], held_out, 8000).weights.any()


def test_too_little_held_out_speech_is_joined_by_clips_that_the_fit_does_not_see():
    training = [clip(seed) for seed in range(5)]
    assert gains_db(fit_post_filter(NEUTRAL, training, [], 8000), 2500)[0] > 6
    assert not fit_post_filter(NEUTRAL, [*training[:4], clip(4, formant=-0.7)], [], 8000).weights.any()


def test_a_filter_that_roughens_the_voice_is_left_out(monkeypatch):
    def fluttering(seed, depth):
        """Four times as loud as the voice, with a gain that swings from frame to frame."""
        flutter = np.exp(np.random.default_rng(seed).normal(0, depth, FRAMES)).repeat(FRAME)
        return clip(seed)._replace(real=(hiss(seed + 100) * 4 * flutter).astype(np.float32))

    training, steady = [fluttering(0, 0.8), fluttering(1, 0.8)], [fluttering(2, 0)]
    monkeypatch.setattr(post_filter, "SMOOTHING_FRAMES", 1)
    assert not fit_post_filter(NEUTRAL, training, steady, 8000).weights.any()
    monkeypatch.setattr(post_filter_fit, "ROUGHER_BY", 9)
    assert fit_post_filter(NEUTRAL, training, steady, 8000).weights.any()


def test_steady_tones_go_and_the_rest_stays():
    sound = hiss(0, 0.01)
    tone = (0.003 * np.sin(2 * np.pi * 7200 * np.arange(len(sound)) / RATE)).astype(np.float32)
    before, after = (welch(each, RATE, nperseg=2400)[1] for each in (sound + tone, NEUTRAL(sound + tone, HIDDEN)))
    assert before[720] > 20 * np.median(before) and after[720] < 2 * np.median(after)
    assert after[1:3].sum() < before[1:3].sum() / 10  # rumble
    np.testing.assert_allclose(after[13:280], before[13:280], rtol=0.01)
    assert np.median(after[400:]) == pytest.approx(np.median(before[400:]), rel=0.1)


def test_silence_stays_silent_whatever_the_gains():
    loud = NEUTRAL.plus(np.zeros((BANDS, BANDS + 2)), np.full(BANDS, 50.0))
    assert not loud(np.zeros(FRAME, np.float32), HIDDEN[:1]).any()
    assert gains_db(loud, 1000) == pytest.approx([17.4, 17.4], abs=0.3)
