"""The recording's noise and echo, added to the generated sound before the loss, so that a clean voice matches best.

Both are drawn anew at each step with the room's statistics, which leaves the generator nothing to cancel or copy.
"""

import numpy as np
import torch
from scipy.signal import istft, stft
from torch import Tensor

from voicekiln.audio.room import ECHO_DELAY_S, earlier_power

FRAMING = {"nperseg": 1024, "noverlap": 768}
QUIETEST_SHARE = 0.15  # of a clip's frames, which are taken for its noise
NOISE_MARGIN = 1.3  # from the quietest frames to the usual noise
ECHO_MARGIN_DB = 3  # from the steepest falls, which are what is measured, to the usual late echo
EARLY_TO_LATE = 2.5  # the energy of the reflections before `ECHO_DELAY_S` against that of those after it
EARLY_DECAY_S = 0.045
DIRECT_S = 0.003


def background(audio: np.ndarray, rate: int, echo_db: float | None, rng: np.random.Generator) -> np.ndarray:
    """Noise with the power that the steady noise and the late echo have at each time and frequency of this audio."""
    power = np.square(np.abs(stft(audio, **FRAMING)[2].T)) + 1e-18
    heard = power[power.sum(axis=1) > power.sum(axis=1).max() * 1e-8]
    levels = np.log(heard).mean(axis=1)
    unwanted = NOISE_MARGIN * heard[levels <= np.quantile(levels, QUIETEST_SHARE)].mean(axis=0)
    if echo_db is not None:
        hop_s = (FRAMING["nperseg"] - FRAMING["noverlap"]) / rate
        unwanted = unwanted + _late_energy(echo_db) * earlier_power(power, hop_s)
    white = stft(rng.standard_normal(len(audio), np.float32), **FRAMING)[2].T
    shaped = white * np.sqrt(unwanted / np.square(np.abs(white)).mean())
    return istft(shaped.T, **FRAMING)[1][: len(audio)].astype(np.float32)


def early_response(rate: int, echo_db: float | None, rng: np.random.Generator) -> np.ndarray:
    """An impulse response of unit energy: the direct sound and the early reflections."""
    time = np.arange(round(ECHO_DELAY_S * rate)) / rate
    response = rng.standard_normal(len(time)) * np.exp(-time / (2 * EARLY_DECAY_S)) * (time > DIRECT_S)
    response *= 0 if echo_db is None else np.sqrt(EARLY_TO_LATE * _late_energy(echo_db)) / np.linalg.norm(response)
    response[0] = 1
    return (response / np.linalg.norm(response)).astype(np.float32)


def convolved(crops: Tensor, response: Tensor) -> Tensor:
    size = crops.shape[1] + len(response)
    return torch.fft.irfft(torch.fft.rfft(crops, size) * torch.fft.rfft(response, size), size)[:, : crops.shape[1]]


def _late_energy(echo_db: float) -> float:
    return 10 ** ((echo_db + ECHO_MARGIN_DB) / 10)
