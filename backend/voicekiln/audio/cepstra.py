"""Cepstra of the frames that hold speech, by which voices are told apart."""

import numpy as np

from voicekiln.audio.spectra import log_mel

SPEECH_WITHIN_DB = 26  # of the loud frames
_BANDS, _LENGTH = 76, 50  # of 80 bands: the top ones show only how the audio was resampled


def speech_cepstra(samples: np.ndarray, rate: int) -> np.ndarray:
    """MFCCs without c0, shaped (time, coefficients)."""
    from scipy.fft import dct

    spectra = log_mel(samples, rate)[:_BANDS].T
    levels_db = 10 * np.log10(np.exp(2 * spectra).sum(axis=1))
    return dct(spectra[levels_db > np.percentile(levels_db, 95) - SPEECH_WITHIN_DB], norm="ortho")[:, 1:_LENGTH]
