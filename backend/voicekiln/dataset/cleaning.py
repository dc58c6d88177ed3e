"""Trimming, loudness matching and noise reduction of one clip's samples."""

from collections.abc import Callable, Sequence

import numpy as np

from voicekiln.audio.levels import amplify, frame_levels_db, sounding_span, speech_level_db
from voicekiln.audio.spectra import fft_size_for
from voicekiln.dataset.limits import MIN_CLIP_S
from voicekiln.errors import InputError, suggestion

Step = Callable[[np.ndarray, int], np.ndarray]

SPEECH_LEVEL_DB = -23  # leaves room for the peaks of nearly all speech
KEPT_SILENCE_S = 0.2
NOISE_REMOVED = 0.85  # taking all of it leaves musical noise, which a voice would learn
NOTABLE_OFFSET = 0.002  # -54 dB; the mean of a short word can be nearly this by chance
LABELS = {"denoise": "Reduce noise", "trim": "Trim silence", "loudness": "Match loudness"}


def without_offset(samples: np.ndarray) -> np.ndarray:
    """A DC offset counts towards every level, and clicks where a clip begins."""
    offset = float(samples.mean(dtype=np.float64)) if len(samples) else 0.0
    return samples - offset if abs(offset) > NOTABLE_OFFSET else samples


def padded(samples: np.ndarray, rate: int) -> np.ndarray:
    """To the least length that the recipes and the checks rely on."""
    missing = max(0, int(np.ceil(MIN_CLIP_S * rate)) - len(samples))
    return np.pad(samples, (missing // 2, missing - missing // 2))


def trim(samples: np.ndarray, rate: int) -> np.ndarray:
    start, end = sounding_span(samples, rate)
    keep, least = round(KEPT_SILENCE_S * rate), int(np.ceil(MIN_CLIP_S * rate))
    start, end = max(0, start - keep), min(len(samples), end + keep)
    end = min(len(samples), max(end, start + least))
    start = max(0, min(start, end - least))
    return samples[start:end] if len(samples) - (end - start) > 0.05 * rate else samples


def match_loudness(samples: np.ndarray, rate: int) -> np.ndarray:
    change_db = SPEECH_LEVEL_DB - speech_level_db(frame_levels_db(samples, rate))
    return amplify(samples, 10 ** (change_db / 20)) if abs(change_db) > 0.2 else samples


def reduce_noise(samples: np.ndarray, rate: int) -> np.ndarray:
    """Spectral gating with a noise profile from the quietest frames, so it suits stationary noise such as hiss."""
    import noisereduce  # it imports torch

    size = fft_size_for(rate)
    frames = samples[: len(samples) // size * size].reshape(-1, size)
    power = frames.var(axis=1)
    order = np.argsort(np.where(power > 0, power, np.inf))
    noise = frames[np.sort(order[: max(3, len(frames) // 8)])].ravel()
    cleaned = noisereduce.reduce_noise(
        samples,
        rate,
        stationary=True,
        y_noise=noise,
        prop_decrease=NOISE_REMOVED,
        n_fft=size,
        freq_mask_smooth_hz=100,
        time_mask_smooth_ms=30,
    )
    return np.nan_to_num(cleaned).astype(np.float32)


STEPS: dict[str, Step] = {
    "denoise": reduce_noise,
    "trim": trim,
    "loudness": match_loudness,
}


def check_steps(steps: Sequence[str]) -> None:
    if not steps:
        raise InputError("Tick at least one way of cleaning.")
    if unknown := next((step for step in steps if step not in STEPS), None):
        raise InputError(f'Unknown step "{unknown}". {suggestion(unknown, STEPS)}')
