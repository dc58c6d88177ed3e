"""Fitting the post-filter, from recordings and the voice's resynthesis of them with their own timing and pitch.

Regression moves each sound's spectrum towards the speaker's, but leaves the formants swinging too little, which is
rough. So it is only ever used before a map that gives the frames the recordings' covariance.
Both are linear, and add up to one matrix.
"""

import logging
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve
from scipy.ndimage import convolve1d

from voicekiln.contract.task import StepInfo
from voicekiln.recipes.finetune.post_filter import BANDS, MOST_GAIN, PostFilter, centres_hz, presence

REGRESSION_RIDGE, COVARIANCE_RIDGE = 0.08, 0.01  # of a standardised input's variance
# The smoothing of the gains and a background both weaken the map, so it is fitted again on what it gave.
COVARIANCE_SHARE, COVARIANCE_ROUNDS = 1.3, 2
COVARIANCE_FLOOR = 0.05  # added to each band's variance, or the map would magnify directions that hardly vary
ROUGHER_BY = 1.05  # in spectral flux, than both the recordings and the unfiltered voice
FADE_HZ = 500
FEWEST_FRAMES = 2 * BANDS
CHECKED_EVERY = 5  # of the training clips, where too few are held out
FIT_SECONDS, FIT_SECONDS_PER_STEP, CHECK_SECONDS = (25, 120), 0.6, 8

log = logging.getLogger("voicekiln")


class Resynthesis(NamedTuple):
    """`hidden` and `speech` have a row for each of the decoder's frames, and the others are samples."""

    generated: np.ndarray
    hidden: np.ndarray  # what the vocoder made it from
    real: np.ndarray
    background: np.ndarray | float  # like the noise and echo in `real`
    speech: np.ndarray


class _Mismatch(NamedTuple):
    paired: float  # frame by frame
    frechet: float  # between the frames' Gaussians
    flux: float  # against the recordings'

    def __str__(self) -> str:
        return f"distance {self.paired:.3f} by frame and {self.frechet:.1f} by Fréchet, flux {self.flux:.2f}"


def fit_seconds(step_info: StepInfo) -> float:
    """Of speech to fit on. More is better, but only the last checkpoint gets more than the least."""
    if step_info.fraction < 1:
        return FIT_SECONDS[0]
    return float(np.clip(step_info.step * FIT_SECONDS_PER_STEP, *FIT_SECONDS))


def fit_post_filter(
    neutral: PostFilter,
    training: Sequence[Resynthesis],
    held_out: Sequence[Resynthesis],
    top_hz: float,
    *,
    masked: bool = False,
    lowest_hz: float = 0,
) -> PostFilter:
    """With each part that helps on the held-out clips. Above `top_hz` the recordings have nothing to teach.

    Where noise or echo has `masked` them there is no regression. It would learn what the room's model misses, which
    the held-out clips have too. Under `lowest_hz` the gains fade out.
    """
    bands = int((centres_hz() < top_hz).sum())
    if sum(len(clip.real) for clip in held_out) < CHECK_SECONDS * neutral.rate:  # on so little, chance would decide
        held_out = [*held_out, *training[CHECKED_EVERY - 1 :: CHECKED_EVERY]]
        training = [clip for at, clip in enumerate(training, 1) if at % CHECKED_EVERY]
    if not training or not held_out:
        return neutral
    frames, checks = _SpeechFrames(neutral, training, bands), _SpeechFrames(neutral, held_out, bands)
    if min(len(frames.real), len(checks.real)) < FEWEST_FRAMES:
        return neutral
    inputs, heard, real = frames.inputs, frames.heard(neutral), frames.real
    mean, deviation = inputs.mean(axis=0), inputs.std(axis=0)
    deviation += 0.05 * deviation.mean()
    inputs = (inputs - mean) / deviation
    gram = inputs.T @ inputs / len(inputs)

    def with_part(before: PostFilter, gains: np.ndarray, ridge: float) -> PostFilter:
        gains = np.pad(gains, [(0, 0), (0, BANDS - bands)]) * np.clip(1 + (centres_hz() - lowest_hz) / FADE_HZ, 0, 1)
        weight = solve(gram + ridge * np.eye(len(gram)), inputs.T @ gains / len(inputs), assume_a="pos").T / deviation
        return before.plus(weight, gains.mean(axis=0) - weight @ mean)

    def with_covariance(fitted: PostFilter) -> PostFilter:
        for _ in range(COVARIANCE_ROUNDS):
            so_far = heard if fitted is neutral else frames.heard(fitted)
            fitted = with_part(fitted, COVARIANCE_SHARE * (_transported(so_far, real) - so_far), COVARIANCE_RIDGE)
        return fitted

    candidates = {"covariance map": with_covariance(neutral)}
    if not masked:
        residual = convolve1d(real - heard, [0.25, 0.5, 0.25], axis=0).clip(-MOST_GAIN, MOST_GAIN)
        candidates["regression"] = with_covariance(with_part(neutral, residual, REGRESSION_RIDGE))
    plain = _mismatch(checks.heard(neutral), checks.real)
    kept, paired = neutral, np.inf
    for part, tried in candidates.items():
        found = _mismatch(checks.heard(tried), checks.real)
        # The Fréchet distance cannot tell which sound got which spectrum, which is what the regression adds.
        # Frame by frame, smeared speech is always near, so by that it is compared with the map alone.
        natural = found.frechet < plain.frechet and found.flux <= ROUGHER_BY * max(plain.flux, 1)
        if natural and found.paired < paired:
            kept = tried
        verdict, paired = "kept" if kept is tried else "left out", found.paired
        log.info("The post-filter's %s is %s: %s, and without a filter %s", part, verdict, found, plain)
    return kept


class _SpeechFrames:
    """Of those that hold speech: the filter's `inputs`, and log mels in the lowest `bands`."""

    def __init__(self, neutral: PostFilter, clips: Sequence[Resynthesis], bands: int) -> None:
        self._neutral, self._clips, self._bands = neutral, clips, bands
        own = np.concatenate([neutral.log_mel(clip.generated) for clip in clips])
        speech, hidden = (
            np.concatenate(each).repeat(2, axis=0)
            for each in ([clip.speech for clip in clips], [clip.hidden for clip in clips])
        )
        self._kept = speech & (presence(own) > 0.5)
        self.inputs = np.concatenate([own, hidden], axis=1)[self._kept].astype(np.float64)
        self.real = self._log_mels(clip.real for clip in clips)

    def heard(self, applied: PostFilter) -> np.ndarray:
        """With the recording's background, so the filter gains nothing by making noise or echo itself."""
        return self._log_mels(
            (clip.generated if applied is self._neutral else applied(clip.generated, clip.hidden)) + clip.background
            for clip in self._clips
        )

    def _log_mels(self, sounds: Iterable[np.ndarray]) -> np.ndarray:
        mels = np.concatenate([self._neutral.log_mel(sound) for sound in sounds])
        return mels[self._kept, : self._bands].astype(np.float64)


def _mismatch(ours: np.ndarray, theirs: np.ndarray) -> _Mismatch:
    own, its = _covariance(ours), _covariance(theirs)
    root = _matrix_power(own, 0.5)
    frechet = np.square(ours.mean(axis=0) - theirs.mean(axis=0)).sum()
    frechet += np.trace(own + its - 2 * _matrix_power(root @ its @ root, 0.5))
    own_flux, its_flux = (np.abs(each[2:] - each[:-2]).mean() for each in (ours, theirs))
    return _Mismatch(float(np.abs(ours - theirs).mean()), float(frechet), float(own_flux / (its_flux + 1e-9)))


def _transported(frames: np.ndarray, goal: np.ndarray) -> np.ndarray:
    """Moved as little as gives them the goal's mean and covariance: optimal transport between Gaussians."""
    root, inverse_root = (_matrix_power(_covariance(frames), power) for power in (0.5, -0.5))
    transport = inverse_root @ _matrix_power(root @ _covariance(goal) @ root, 0.5) @ inverse_root
    return (frames - frames.mean(axis=0)) @ transport + goal.mean(axis=0)


def _covariance(frames: np.ndarray) -> np.ndarray:
    return np.cov(frames.T) + COVARIANCE_FLOOR * np.eye(frames.shape[1])


def _matrix_power(symmetric: np.ndarray, power: float) -> np.ndarray:
    values, vectors = np.linalg.eigh(symmetric)
    return vectors * values.clip(1e-9) ** power @ vectors.T
