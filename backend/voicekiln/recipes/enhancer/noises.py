"""Synthetic noises and room impulse responses, varied enough to generalise to real ones."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.fft import irfft, next_fast_len, rfft

from voicekiln.audio.decode import resample
from voicekiln.audio.levels import amplify, rms
from voicekiln.audio.types import Audio
from voicekiln.recipes.waveforms import crop

RATE = 24_000
TEST_SNR_DB = 5
Rng = np.random.Generator


def synthetic_noise(length: int, rng: Rng, babble_sources: Sequence[np.ndarray] = ()) -> np.ndarray:
    """Coloured noise, often mixed with hum, impulses, tones or babble. Its RMS is 1."""
    layers = [_coloured(rng.standard_normal(length, np.float32), rng)]
    if rng.random() < 0.4:
        layers[0] = layers[0] * _random_envelope(length, rng)
    if rng.random() < 0.2:
        layers.append(_coloured(rng.standard_normal(length, np.float32), rng) * _random_envelope(length, rng))
    if rng.random() < 0.15:
        layers.append(_hum(next_fast_len(length, real=True), rng)[:length])
    if rng.random() < 0.35:
        layers.append(_impulsive_noise(length, rng))
    if rng.random() < 0.15:
        layers.append(_wandering_tone(length, rng))
    if rng.random() < 0.25 and babble_sources:
        layers.append(_babble(length, rng, babble_sources))
    return unit_rms(
        sum((unit_rms(layer) * db_to_amplitude(rng.uniform(-4, 12)) for layer in layers[1:]), unit_rms(layers[0]))
    )


def with_test_noise(recording: Audio, number: int) -> Audio:
    """The same noise for the same number, to try a model on."""
    samples, rate = recording
    noise = synthetic_noise(round(len(samples) * RATE / rate), np.random.default_rng([number, len(samples)]))
    return Audio(
        amplify(mix_at_snr(samples, np.resize(resample(noise, RATE, rate), len(samples)), TEST_SNR_DB), 1), rate
    )


def mix_at_snr(speech: np.ndarray, noise: np.ndarray, snr_db: float) -> np.ndarray:
    return speech + unit_rms(noise) * rms(speech) * db_to_amplitude(-snr_db)


def synthetic_rir(rng: Rng) -> np.ndarray:
    """An impulse response: the direct sound at sample 0, and an exponential tail with an RT60 of 0.1 to 0.8 s."""
    length = round(rng.uniform(0.1, 0.8) * RATE)
    tail = rng.standard_normal(length) * np.logspace(0, -3, length)
    tail[: round(rng.uniform(0.002, 0.02) * RATE)] = 0
    response = tail / np.linalg.norm(tail) * db_to_amplitude(rng.uniform(-15, 3))
    response[0] = 1
    return response.astype(np.float32)


def one_of(sounds: Sequence[np.ndarray], rng: Rng) -> np.ndarray:
    return sounds[int(rng.integers(len(sounds)))]


def looped_crop(samples: np.ndarray, length: int, rng: Rng) -> np.ndarray:
    return np.resize(crop(samples, length, rng), length)


def convolved(samples: np.ndarray, response: np.ndarray) -> np.ndarray:
    size = next_fast_len(len(samples) + len(response), real=True)
    return irfft(rfft(samples, size) * rfft(response, size), size)[: len(samples)]


def filtered(samples: np.ndarray, gains_at: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """A zero-phase filter. `gains_at` maps frequencies in Hz to linear gains."""
    size = next_fast_len(len(samples), real=True)
    gains = gains_at(np.fft.rfftfreq(size, 1 / RATE)).astype(np.float32)
    return irfft(rfft(samples, size) * gains, size)[: len(samples)]


def unit_rms(samples: np.ndarray) -> np.ndarray:
    return (samples / (rms(samples) or 1)).astype(np.float32)


def db_to_amplitude(decibels: float) -> float:
    return float(10 ** (decibels / 20))


def _coloured(samples: np.ndarray, rng: Rng) -> np.ndarray:
    """A random spectral tilt, with broad and narrow peaks."""
    knots_hz = np.geomspace(20, RATE / 2, rng.integers(5, 30))
    tilt_db = np.log2(np.maximum(knots_hz, 2 ** rng.uniform(5, 11))) * rng.uniform(-10, 2)
    rumble_cut_db = np.minimum(0, np.log2(knots_hz / 2 ** rng.uniform(4, 9))) * 9
    levels_db = tilt_db - tilt_db.max() + rumble_cut_db + rng.normal(0, rng.uniform(0, 5), len(knots_hz))
    return filtered(samples, lambda hz: np.interp(hz, knots_hz, 10 ** (levels_db / 20)))


def _random_envelope(length: int, rng: Rng) -> np.ndarray:
    """Slow amplitude modulation, as of wind and traffic."""
    knots = 2 + round(length / RATE * 2 ** rng.uniform(-1, 3))
    levels = 10 ** (rng.normal(0, rng.uniform(1, 5), knots) / 20)
    return np.interp(np.linspace(0, knots - 1, length), np.arange(knots), levels).astype(np.float32)


def _hum(length: int, rng: Rng) -> np.ndarray:
    """Mains, or a motor's whine."""
    pitch_hz = rng.choice([50, 60, 100, 120, 2 ** rng.uniform(6, 12)])
    harmonics = np.arange(1, min(30, int(RATE / 2 / pitch_hz)) + 1)
    parts = np.zeros(length // 2 + 1, np.complex64)
    strengths = rng.random(len(harmonics)) ** 2 / harmonics ** rng.uniform(0.5, 2)
    parts[(harmonics * pitch_hz * length / RATE).astype(int)] = strengths * np.exp(
        2j * np.pi * rng.random(len(harmonics))
    )
    return irfft(parts, length)


def _wandering_tone(length: int, rng: Rng) -> np.ndarray:
    """A tone that wanders and comes and goes, as birds, sirens and brakes do."""
    octaves = rng.uniform(9, 12.7) + np.log2(_random_envelope(length, rng)) * rng.uniform(0, 0.4)
    return np.sin(2 * np.pi * np.cumsum(2**octaves, dtype=np.float64) / RATE) * _random_envelope(length, rng) ** 3


def _impulsive_noise(length: int, rng: Rng) -> np.ndarray:
    """Decaying impulses, from a few ringing plates to countless raindrops."""
    impulses = np.zeros(length, np.float32)
    places = rng.integers(length, size=1 + round(length / RATE * 2 ** rng.uniform(0, 7)))
    impulses[places] = rng.lognormal(0, 1, len(places)) * rng.choice([-1, 1], len(places))
    times = np.arange(round(RATE * 2 ** rng.uniform(-7.5, -2)), dtype=np.float32) / RATE
    tones_hz = 2 ** rng.uniform(9, 13.3, (rng.integers(1, 7), 1))
    ringing = np.sin(2 * np.pi * tones_hz * times).sum(0) * np.exp(-5 * times / times[-1]) * rng.random() ** 2
    knock = _coloured(rng.standard_normal(len(times), np.float32), rng) * np.exp(-10 * times / times[-1])
    return convolved(impulses, (ringing + unit_rms(knock) * 0.3).astype(np.float32))


def _babble(length: int, rng: Rng, babble_sources: Sequence[np.ndarray]) -> np.ndarray:
    """Training clips at random speeds, summed and reverberated."""
    crowd = np.zeros(length, np.float32)
    for _ in range(rng.integers(4, 10)):
        places = (np.arange(length) * 2 ** rng.uniform(-0.7, 0.5)).astype(int)
        crowd += unit_rms(looped_crop(one_of(babble_sources, rng), places[-1] + 1, rng)[places])
    return convolved(crowd, synthetic_rir(rng))
