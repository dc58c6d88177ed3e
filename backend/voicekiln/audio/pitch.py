"""How high a voice is."""

from collections.abc import Iterable

import numpy as np

from voicekiln.audio.decode import resample

UNKNOWN_PITCH_HZ = 160.0  # between men's and women's, for whispers and noise
_RATE = 8000
_LOWEST_HZ, _HIGHEST_HZ = 60, 500


def median_pitch_hz(recordings: Iterable[tuple[np.ndarray, int]]) -> float:
    """Over the clearly voiced frames, by YIN's normalised difference."""
    longest, shortest = _RATE // _LOWEST_HZ, _RATE // _HIGHEST_HZ
    periods: list[float] = []
    for recorded, rate in recordings:
        samples = np.pad(resample(recorded, rate, _RATE), (0, 3 * longest))
        frames = np.lib.stride_tricks.sliding_window_view(samples, 3 * longest)[::longest]
        frames = frames[frames.var(axis=1) > max(frames.var() / 10, 1e-10)]
        lags = np.arange(1, longest + 1)
        difference = np.stack(
            [np.square(frames[:, :-longest] - frames[:, lag:][:, : 2 * longest]).sum(1) for lag in lags]
        )
        relative = difference * lags[:, None] / (difference.cumsum(axis=0) + 1e-12)
        dips = (relative[:-1] < 0.2) & (relative[:-1] <= relative[1:]) & (lags[:-1, None] >= shortest)
        periods.extend(lags[dips.argmax(axis=0)][dips.any(axis=0)])
    return _RATE / float(np.median(periods)) if periods else UNKNOWN_PITCH_HZ
