"""A recording's curves as Kokoro's predictor gives them: one value for each `HOP` samples."""

from functools import cache

import numpy as np
from scipy.ndimage import binary_closing, binary_opening

from voicekiln.audio.activity import runs
from voicekiln.audio.spectra import magnitudes, mel_filters
from voicekiln.recipes.kokoro.graph import HOP, RATE

SILENT_ENERGY = -9.5
SHORTEST_PAUSE_FRAMES = 13  # 160 ms: a stop's closure is shorter
ABOVE_BACKGROUND_DB = 9
VOICED_ABOVE_HZ = 50
ALIGNMENT_BANDS = 32
OCTAVE_ERROR = 0.55  # in log pitch, from the surrounding second's


def alignment_mel(samples: np.ndarray) -> np.ndarray:
    """Log magnitudes, (frames, bands), in the band that every recording has."""
    return np.log(_spectra(samples, 1024) @ mel_filters(RATE, 1024, ALIGNMENT_BANDS, 7000).T + 1e-4)


def sounding_frames(mel: np.ndarray) -> np.ndarray:
    """Which frames of an `alignment_mel` stand above the background, however loud that is, without clicks."""
    power = np.exp(2 * mel)
    heard = power[power.sum(axis=1) > power.sum(axis=1).max() * 1e-8]
    background = np.percentile(heard, 10, axis=0) + heard.mean(axis=0) * 1e-4
    levels_db = 10 * np.log10((power / background).mean(axis=1) + 1e-10)
    top_db = np.percentile(levels_db, 95)
    above = levels_db > min(max(top_db - 35, ABOVE_BACKGROUND_DB), top_db - 8)
    return binary_opening(binary_closing(np.pad(above, 3), np.ones(3)), np.ones(4))[3:-3]


def pauses(sounding: np.ndarray) -> np.ndarray:
    """The start and end frame of each silence between sounds."""
    quiet = runs(~sounding)
    return quiet[(np.diff(quiet)[:, 0] >= SHORTEST_PAUSE_FRAMES) & (quiet[:, 0] > 0) & (quiet[:, 1] < len(sounding))]


def energy(samples: np.ndarray, silent: np.ndarray) -> np.ndarray:
    """StyleTTS 2's: the log norm of a power mel spectrogram, less the background that the `silent` frames show."""
    frames = np.lib.stride_tricks.sliding_window_view(np.pad(samples, 600)[HOP // 2 :], 1200)[::HOP][: len(silent)]
    mel = np.abs(np.fft.rfft(frames * np.hanning(1201)[:-1], 2048)) ** 2 @ _energy_filters().T
    heard = mel[mel.sum(axis=1) > 1e-6]
    floor = np.percentile(heard, 5, axis=0) if len(heard) else 0
    curve = np.log(np.linalg.norm(np.maximum(mel - floor, mel / 100) + 1e-5, axis=1)) + 0.55
    sound = np.convolve(np.convolve(~silent, np.ones(5), "same") > 0, np.ones(5) / 5, "same")
    return (SILENT_ENERGY + (np.maximum(curve, SILENT_ENERGY) - SILENT_ENERGY) * sound).astype(np.float32)


def continuous_pitch_hz(tracked_hz: np.ndarray, in_speech: np.ndarray) -> np.ndarray:
    """Kokoro's pitch runs on through unvoiced consonants, and is 0 only in pauses."""
    voiced = np.flatnonzero(tracked_hz)
    logs = np.log(tracked_hz[voiced])
    near = np.lib.stride_tricks.sliding_window_view(np.pad(logs, 30, "reflect"), 61)
    trusted = np.abs(logs - np.median(near, axis=1)) < OCTAVE_ERROR
    filled = np.exp(np.interp(np.arange(len(tracked_hz)), voiced[trusted], logs[trusted]))
    return np.where(in_speech | (tracked_hz > 0), filled, 0).astype(np.float32)


def _spectra(samples: np.ndarray, fft_size: int) -> np.ndarray:
    return magnitudes(samples[HOP // 2 :], fft_size, HOP)[: len(samples) // HOP]


@cache
def _energy_filters() -> np.ndarray:
    """HTK's 80 bands, laid out as if for 16 kHz: Kokoro was trained with torchaudio's default rate."""
    edges = 700 * (10 ** (np.linspace(0, np.log10(1 + 8000 / 700), 82)) - 1)
    return np.stack([np.interp(np.linspace(0, 8000, 1025), edges[at : at + 3], [0, 1, 0]) for at in range(80)])
