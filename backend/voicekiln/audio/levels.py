"""How loud a recording is, and where."""

import numpy as np

FRAME_S = 0.01
SILENCE_DB = -100.0  # the level given to digital silence
_HEADROOM = 0.99


def rms(samples: np.ndarray) -> float:
    return float(np.sqrt(np.square(samples, dtype=np.float64).mean())) if len(samples) else 0.0


def scale_to_rms(samples: np.ndarray, target: float) -> np.ndarray:
    """Bring the level to `target`, or as near as it can come without clipping."""
    level = rms(samples)
    return amplify(samples, target / level) if level else samples


def amplify(samples: np.ndarray, gain: float) -> np.ndarray:
    """Multiply by `gain`, or by less if that would clip."""
    peak = float(np.abs(samples).max(initial=0))
    return (samples * min(gain, _HEADROOM / peak)).astype(np.float32) if peak else samples


def frame_length(rate: int) -> int:
    return round(rate * FRAME_S)


def frame_levels_db(samples: np.ndarray, rate: int) -> np.ndarray:
    """The level of each 10 ms in dB below full scale. A constant offset does not count as sound."""
    length = frame_length(rate)
    frames = samples[: len(samples) // length * length].reshape(-1, length)
    return 10 * np.log10(np.maximum(frames.var(axis=1), 10 ** (SILENCE_DB / 10)))


def speech_level_db(levels_db: np.ndarray) -> float:
    """The mean level of the frames within 25 dB of the loud ones, so that pauses do not lower it."""
    loud = levels_db[levels_db > np.percentile(levels_db, 95) - 25]
    return float(10 * np.log10(np.mean(10 ** (loud / 10))))


def sounding(levels_db: np.ndarray) -> np.ndarray:
    """Which frames stand above the background. The threshold errs low, to keep breathy word endings."""
    floor, top = np.percentile(levels_db, [5, 98])
    return levels_db > min(max(top - 45, floor + 8), top - 20)


def sounding_span(samples: np.ndarray, rate: int) -> tuple[int, int]:
    """The first and last sample of the sound, ignoring clicks under 40 ms; everything if there is none."""
    levels_db = frame_levels_db(samples, rate)
    lasting = 4
    if len(levels_db) < lasting:
        return 0, len(samples)
    starts = np.flatnonzero(np.convolve(sounding(levels_db), np.ones(lasting), "valid") == lasting)
    if not len(starts):
        return 0, len(samples)
    return int(starts[0]) * frame_length(rate), int(starts[-1] + lasting) * frame_length(rate)


def trim_silence(samples: np.ndarray, rate: int, keep_s: float = 0.15) -> np.ndarray:
    """Cut the silence at both ends down to `keep_s`."""
    start, end = sounding_span(samples, rate)
    keep = round(keep_s * rate)
    return samples[max(0, start - keep) : end + keep]
