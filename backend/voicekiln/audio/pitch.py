"""How high a voice is, by SwiftF0."""

from collections.abc import Iterable
from functools import cache
from typing import Any

import numpy as np

UNKNOWN_PITCH_HZ = 160.0  # between men's and women's, for whispers and noise
LOWEST_HZ, HIGHEST_HZ = 55, 600
LEAST_CONFIDENCE = 0.6
LEAST_VOICED_SHARE = 0.05  # noise gives a few pitched frames by chance


def median_pitch_hz(recordings: Iterable[tuple[np.ndarray, int]]) -> float:
    """Over the clearly voiced frames."""
    tracks = np.concatenate([np.zeros(0), *(pitch_track_hz(samples, rate, rate // 50) for samples, rate in recordings)])
    voiced = tracks[tracks > 0]
    return float(np.median(voiced)) if len(voiced) > LEAST_VOICED_SHARE * len(tracks) else UNKNOWN_PITCH_HZ


def pitch_track_hz(samples: np.ndarray, rate: int, hop: int) -> np.ndarray:
    """For each whole `hop` of samples; 0 where there is no clear pitch."""
    times = (np.arange(len(samples) // hop) + 0.5) * hop / rate
    found = _tracker().detect(samples, rate, LOWEST_HZ, HIGHEST_HZ) if len(times) else None
    if found is None or not (clear := found.confidence > LEAST_CONFIDENCE).any():
        return np.zeros(len(times), np.float32)
    pitch_hz = np.exp(np.interp(times, found.timestamps[clear], np.log(found.pitch_hz[clear])))
    return np.where(np.interp(times, found.timestamps, clear) > 0.5, pitch_hz, 0).astype(np.float32)


@cache
def _tracker() -> Any:
    from swift_f0 import SwiftF0

    return SwiftF0(threads=1, spin=False)
