"""How high a voice is."""

from collections.abc import Iterable

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from voicekiln.audio.decode import resample

UNKNOWN_PITCH_HZ = 160.0  # between men's and women's, for whispers and noise
_RATE = 8000
_LOWEST_HZ, _HIGHEST_HZ = 60, 500
_LONGEST, _SHORTEST = _RATE // _LOWEST_HZ, _RATE // _HIGHEST_HZ  # periods, in samples


def median_pitch_hz(recordings: Iterable[tuple[np.ndarray, int]]) -> float:
    """Over the clearly voiced frames."""
    periods: list[float] = []
    for recorded, rate in recordings:
        samples = np.pad(resample(recorded, rate, _RATE), (0, 3 * _LONGEST))
        found = _periods(sliding_window_view(samples, 3 * _LONGEST)[::_LONGEST], most_difference=0.2)
        periods.extend(found[found > 0])
    return _RATE / float(np.median(periods)) if periods else UNKNOWN_PITCH_HZ


def pitch_track_hz(recorded: np.ndarray, rate: int, hop: int) -> np.ndarray:
    """For each whole `hop` of samples; 0 where there is no clear pitch."""
    width = 200 + _LONGEST  # 25 ms are compared: short enough to follow a glide
    samples = np.pad(resample(recorded, rate, _RATE), (width // 2, width))
    centres = ((np.arange(len(recorded) // hop) + 0.5) * hop * _RATE / rate).astype(int)
    periods = _periods(sliding_window_view(samples, width)[centres], most_difference=0.25)
    return np.where(periods > 0, _RATE / periods.clip(min=1), 0).astype(np.float32)


def _periods(frames: np.ndarray, most_difference: float) -> np.ndarray:
    """By YIN's normalised difference; 0 for a frame that is quiet or does not repeat."""
    periods = np.zeros(len(frames), int)
    if not len(frames):
        return periods
    loud = frames.var(axis=1) > max(frames.var() / 10, 1e-10)
    frames, compared = frames[loud], frames.shape[1] - _LONGEST
    lags = np.arange(1, _LONGEST + 1)
    difference = np.stack([np.square(frames[:, :compared] - frames[:, lag : lag + compared]).sum(1) for lag in lags])
    relative = difference * lags[:, None] / (difference.cumsum(axis=0) + 1e-12)
    dips = (relative[:-1] < most_difference) & (relative[:-1] <= relative[1:]) & (lags[:-1, None] >= _SHORTEST)
    periods[loud] = lags[dips.argmax(axis=0)] * dips.any(axis=0)
    return periods
