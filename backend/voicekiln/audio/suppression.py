"""An estimate of speech without its room, by spectral subtraction of the noise and the late echo.

It also takes the faintest speech away, so a loss must not hold a voice to the gaps that it leaves.
"""

import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.signal import istft, stft

from voicekiln.audio.room import late_echo, steady_noise
from voicekiln.audio.spectra import fft_size_for

OVERSUBTRACTION, ECHO_OVERSUBTRACTION = 1.2, 3.16  # the second comes on top of the first
LEAST_GAIN = 0.03


def without_room(samples: np.ndarray, rate: int, echo_db: float | None) -> np.ndarray:
    """Of the same length and timing. Without `echo_db`, only noise is taken away."""
    size = fft_size_for(rate)
    framing = {"nperseg": size, "noverlap": size * 3 // 4}
    spectra = stft(np.pad(samples, (0, size)), **framing)[2].T
    power = np.square(np.abs(spectra)) + 1e-16
    noise = gaussian_filter(steady_noise(power[2 : max(3, len(power) - 7)]), 1)  # without the padded frames
    unwanted = noise + ECHO_OVERSUBTRACTION * late_echo(power, size / 4 / rate, echo_db)
    fine = np.sqrt(np.clip(1 - OVERSUBTRACTION * unwanted / gaussian_filter(power, (1, 0.7)), 0, 1))
    # Noise alone passes the fine gain in specks. Speech raises a wide band for longer.
    presence = np.clip(gaussian_filter(power / unwanted, (2, 12)) / 1.5 - 1, 0, 1)
    gain = np.maximum(fine * presence, LEAST_GAIN)
    return istft((spectra * gain).T, **framing)[1][: len(samples)].astype(np.float32)
