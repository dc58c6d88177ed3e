"""Spectra for measuring and drawing. Recipes compute their own training features."""

from functools import lru_cache

import numpy as np

HOP_S = 0.01
_LINEAR_BELOW_HZ = 1000
_HZ_PER_MEL = 200 / 3
_LOG_STEP = np.log(6.4) / 27


@lru_cache(maxsize=32)
def _cached_filters(rate: int, fft_size: int, bands: int, top_hz: float) -> np.ndarray:
    knee = _LINEAR_BELOW_HZ / _HZ_PER_MEL
    top_mel = top_hz / _HZ_PER_MEL if top_hz < _LINEAR_BELOW_HZ else knee + np.log(top_hz / 1000) / _LOG_STEP
    mels = np.linspace(0, top_mel, bands + 2)
    edges = np.where(mels < knee, mels * _HZ_PER_MEL, _LINEAR_BELOW_HZ * np.exp((mels - knee) * _LOG_STEP))
    low, centre, high = edges[:-2, None], edges[1:-1, None], edges[2:, None]
    hz = np.fft.rfftfreq(fft_size, 1 / rate)
    triangles = np.maximum(0, np.minimum((hz - low) / (centre - low), (high - hz) / (high - centre)))
    return (triangles * 2 / (high - low)).astype(np.float32)


def mel_filters(rate: int, fft_size: int, bands: int, top_hz: float | None = None) -> np.ndarray:
    """Slaney's filters of equal area (librosa's default), shaped (bands, fft_size // 2 + 1)."""
    return _cached_filters(rate, fft_size, bands, top_hz or rate / 2).copy()


def magnitudes(samples: np.ndarray, fft_size: int, hop: int) -> np.ndarray:
    """Centred Hann-window spectra, shaped (frames, fft_size // 2 + 1)."""
    from scipy.fft import rfft  # twice as fast as numpy's in single precision, but slow to import

    padded = np.pad(np.asarray(samples, np.float32), fft_size // 2)
    frames = np.lib.stride_tricks.sliding_window_view(padded, fft_size)[::hop]
    return np.abs(rfft(frames * np.hanning(fft_size + 1)[:-1].astype(np.float32)))


def fft_size_for(rate: int) -> int:
    """The power of two nearest to 40 ms."""
    return 1 << round(np.log2(rate * 0.04))


def log_mel(samples: np.ndarray, rate: int, bands: int = 80) -> np.ndarray:
    """The natural log of the mel magnitudes up to half the rate, shaped (bands, frames), a frame every `HOP_S`."""
    fft_size = fft_size_for(rate)
    spectra = magnitudes(samples, fft_size, round(rate * HOP_S))
    return np.log(np.maximum(mel_filters(rate, fft_size, bands) @ spectra.T, 1e-5))


def bandwidth_hz(samples: np.ndarray, rate: int) -> float:
    """The highest frequency that carries sound. A file's rate only says how high it could be."""
    fft_size = fft_size_for(rate)
    return highest_frequency_hz(np.square(magnitudes(samples, fft_size, fft_size)), rate)


def highest_frequency_hz(power: np.ndarray, rate: int) -> float:
    """`bandwidth_hz` from power spectra shaped (frames, bins)."""
    power = power[2:-2] if len(power) > 4 else power  # an abrupt start or end is a click, which has every frequency
    mean = np.convolve(power.mean(axis=0), np.ones(5) / 5, "same")
    # Full-band speech stays within 65 dB of its peak; a codec's or resampler's stop band lies lower, as does the
    # rounding noise of 16-bit audio (1/12 of a step squared in each sample under the window).
    rounding_noise = (len(mean) - 1) * 2 * 3 / 8 / 12 / 32768**2
    present = np.flatnonzero(mean > max(mean.max() * 10**-6.5, rounding_noise * 8))
    return float(present[-1] / (len(mean) - 1) * rate / 2) if len(present) else 0.0
