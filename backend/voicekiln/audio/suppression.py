"""An estimate of speech without its room, by spectral subtraction of the noise and the late echo.

It also takes the faintest speech away, so a loss must not hold a voice to the gaps that it leaves.
"""

import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.signal import istft, stft

from voicekiln.audio.room import earlier_power
from voicekiln.audio.spectra import fft_size_for

QUIETEST_SHARE = 0.15  # of a clip's frames, which are taken for its noise
ECHO_MARGIN_DB = 5  # from the steepest falls, which are what is measured, to the usual echo
OVERSUBTRACTION = 1.2
LEAST_GAIN = 0.03


def without_room(samples: np.ndarray, rate: int, echo_db: float | None) -> np.ndarray:
    """Of the same length and timing. Without `echo_db`, only noise is taken away."""
    size = fft_size_for(rate)
    framing = {"nperseg": size, "noverlap": size * 3 // 4}
    spectra = stft(np.pad(samples, (0, size)), **framing)[2].T
    power = np.square(np.abs(spectra)) + 1e-16
    unwanted = np.broadcast_to(_noise(power[2 : max(3, len(power) - 7)]), power.shape)
    if echo_db is not None:
        unwanted = unwanted + 10 ** ((echo_db + ECHO_MARGIN_DB) / 10) * earlier_power(power, size / 4 / rate)
    fine = np.sqrt(np.clip(1 - OVERSUBTRACTION * unwanted / gaussian_filter(power, (1, 0.7)), 0, 1))
    # Noise alone passes the fine gain in specks. Speech raises a wide band for longer.
    presence = np.clip(gaussian_filter(power / unwanted, (2, 12)) / 1.5 - 1, 0, 1)
    gain = np.maximum(fine * presence, LEAST_GAIN)
    return istft((spectra * gain).T, **framing)[1][: len(samples)].astype(np.float32)


def taken_away(recorded: np.ndarray, cleaned: np.ndarray, rate: int) -> np.ndarray:
    """The part of the recording that has the power which cleaning removed. Samples are last."""
    size = fft_size_for(rate)
    framing = {"nperseg": size, "noverlap": size * 3 // 4}
    before, after = (stft(each, **framing)[2] for each in (recorded, cleaned))
    share = (1 - np.square(np.abs(after)) / (np.square(np.abs(before)) + 1e-18)).clip(min=0)
    return istft(before * np.sqrt(share), **framing)[1][..., : recorded.shape[-1]].astype(np.float32)


def _noise(power: np.ndarray) -> np.ndarray:
    levels = np.log(power).mean(axis=1)
    heard = power.sum(axis=1) > power.sum(axis=1).max() * 1e-9  # digital silence tells nothing of the noise
    return gaussian_filter(power[heard & (levels <= np.quantile(levels[heard], QUIETEST_SHARE))].mean(axis=0), 1)
