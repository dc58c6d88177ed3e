"""Synthetic backgrounds and rooms, varied enough that what is learned from them holds for real ones."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.fft import irfft, next_fast_len, rfft

from voicekiln.audio.decode import resample
from voicekiln.audio.levels import amplify, rms
from voicekiln.audio.types import Audio
from voicekiln.recipes.waveforms import crop

RATE = 24_000
TEST_SNR_DB = 5
Draw = np.random.Generator


def background(length: int, draw: Draw, voices: Sequence[np.ndarray] = ()) -> np.ndarray:
    """A bed of coloured noise, often with something over it. Its RMS is 1."""
    layers = [_coloured(draw.standard_normal(length, np.float32), draw)]
    if draw.random() < 0.4:
        layers[0] = layers[0] * _swelling(length, draw)
    if draw.random() < 0.2:
        layers.append(_coloured(draw.standard_normal(length, np.float32), draw) * _swelling(length, draw))
    if draw.random() < 0.15:
        layers.append(_hum(next_fast_len(length, real=True), draw)[:length])
    if draw.random() < 0.35:
        layers.append(_clatter(length, draw))
    if draw.random() < 0.15:
        layers.append(_whistling(length, draw))
    if draw.random() < 0.25 and voices:
        layers.append(_babble(length, draw, voices))
    return unit(sum((unit(layer) * gain(draw.uniform(-4, 12)) for layer in layers[1:]), unit(layers[0])))


def with_test_noise(recording: Audio, number: int) -> Audio:
    """The same noise for the same number, to try a model on."""
    samples, rate = recording
    noise = background(round(len(samples) * RATE / rate), np.random.default_rng([number, len(samples)]))
    return Audio(amplify(mixed(samples, np.resize(resample(noise, RATE, rate), len(samples)), TEST_SNR_DB), 1), rate)


def mixed(speech: np.ndarray, noise: np.ndarray, snr_db: float) -> np.ndarray:
    return speech + unit(noise) * rms(speech) * gain(-snr_db)


def room(draw: Draw) -> np.ndarray:
    """An impulse response: the direct sound at sample 0, and a tail that falls by 60 dB in 0.1 to 0.8 s."""
    length = round(draw.uniform(0.1, 0.8) * RATE)
    tail = draw.standard_normal(length) * np.logspace(0, -3, length)
    tail[: round(draw.uniform(0.002, 0.02) * RATE)] = 0
    response = tail / np.linalg.norm(tail) * gain(draw.uniform(-15, 3))
    response[0] = 1
    return response.astype(np.float32)


def one_of(sounds: Sequence[np.ndarray], draw: Draw) -> np.ndarray:
    return sounds[int(draw.integers(len(sounds)))]


def looped(samples: np.ndarray, length: int, draw: Draw) -> np.ndarray:
    return np.resize(crop(samples, length, draw), length)


def convolved(samples: np.ndarray, response: np.ndarray) -> np.ndarray:
    size = next_fast_len(len(samples) + len(response), real=True)
    return irfft(rfft(samples, size) * rfft(response, size), size)[: len(samples)]


def filtered(samples: np.ndarray, gains_at: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """Each frequency, in Hz, is multiplied by its gain and not delayed."""
    size = next_fast_len(len(samples), real=True)
    gains = gains_at(np.fft.rfftfreq(size, 1 / RATE)).astype(np.float32)
    return irfft(rfft(samples, size) * gains, size)[: len(samples)]


def unit(samples: np.ndarray) -> np.ndarray:
    return (samples / (rms(samples) or 1)).astype(np.float32)


def gain(decibels: float) -> float:
    return float(10 ** (decibels / 20))


def _coloured(samples: np.ndarray, draw: Draw) -> np.ndarray:
    """Tilted by anything from rumble to hiss, with broad and narrow bumps."""
    knots_hz = np.geomspace(20, RATE / 2, draw.integers(5, 30))
    tilt_db = np.log2(np.maximum(knots_hz, 2 ** draw.uniform(5, 11))) * draw.uniform(-10, 2)
    rumble_cut_db = np.minimum(0, np.log2(knots_hz / 2 ** draw.uniform(4, 9))) * 9
    levels_db = tilt_db - tilt_db.max() + rumble_cut_db + draw.normal(0, draw.uniform(0, 5), len(knots_hz))
    return filtered(samples, lambda hz: np.interp(hz, knots_hz, 10 ** (levels_db / 20)))


def _swelling(length: int, draw: Draw) -> np.ndarray:
    """As wind and traffic do."""
    knots = 2 + round(length / RATE * 2 ** draw.uniform(-1, 3))
    levels = 10 ** (draw.normal(0, draw.uniform(1, 5), knots) / 20)
    return np.interp(np.linspace(0, knots - 1, length), np.arange(knots), levels).astype(np.float32)


def _hum(length: int, draw: Draw) -> np.ndarray:
    """Mains, or a motor's whine."""
    pitch_hz = draw.choice([50, 60, 100, 120, 2 ** draw.uniform(6, 12)])
    harmonics = np.arange(1, min(30, int(RATE / 2 / pitch_hz)) + 1)
    parts = np.zeros(length // 2 + 1, np.complex64)
    strengths = draw.random(len(harmonics)) ** 2 / harmonics ** draw.uniform(0.5, 2)
    parts[(harmonics * pitch_hz * length / RATE).astype(int)] = strengths * np.exp(
        2j * np.pi * draw.random(len(harmonics))
    )
    return irfft(parts, length)


def _whistling(length: int, draw: Draw) -> np.ndarray:
    """A tone that wanders and comes and goes, as birds, sirens and brakes do."""
    octaves = draw.uniform(9, 12.7) + np.log2(_swelling(length, draw)) * draw.uniform(0, 0.4)
    return np.sin(2 * np.pi * np.cumsum(2**octaves, dtype=np.float64) / RATE) * _swelling(length, draw) ** 3


def _clatter(length: int, draw: Draw) -> np.ndarray:
    """Things struck, from a few ringing plates to countless raindrops."""
    strikes = np.zeros(length, np.float32)
    places = draw.integers(length, size=1 + round(length / RATE * 2 ** draw.uniform(0, 7)))
    strikes[places] = draw.lognormal(0, 1, len(places)) * draw.choice([-1, 1], len(places))
    times = np.arange(round(RATE * 2 ** draw.uniform(-7.5, -2)), dtype=np.float32) / RATE
    tones_hz = 2 ** draw.uniform(9, 13.3, (draw.integers(1, 7), 1))
    ringing = np.sin(2 * np.pi * tones_hz * times).sum(0) * np.exp(-5 * times / times[-1]) * draw.random() ** 2
    knock = _coloured(draw.standard_normal(len(times), np.float32), draw) * np.exp(-10 * times / times[-1])
    return convolved(strikes, (ringing + unit(knock) * 0.3).astype(np.float32))


def _babble(length: int, draw: Draw, voices: Sequence[np.ndarray]) -> np.ndarray:
    """A crowd, from the training clips played higher and lower."""
    crowd = np.zeros(length, np.float32)
    for _ in range(draw.integers(4, 10)):
        places = (np.arange(length) * 2 ** draw.uniform(-0.7, 0.5)).astype(int)
        crowd += unit(looped(one_of(voices, draw), places[-1] + 1, draw)[places])
    return convolved(crowd, room(draw))
