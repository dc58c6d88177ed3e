"""Damaging clean speech at random. The result lines up with it to the sample."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from voicekiln.recipes.enhancer import noises
from voicekiln.recipes.enhancer.codecs import available_codecs, through_codec
from voicekiln.recipes.enhancer.noises import RATE, Draw, filtered, gain
from voicekiln.recipes.enhancer.settings import EnhancerSettings

OWN_SHARE = 0.6  # how often the user's noises or rooms, if there are any, stand in for synthetic ones


@dataclass(frozen=True)
class Augmentation:
    settings: EnhancerSettings
    voices: Sequence[np.ndarray]  # for a crowd in the background
    own_noises: Sequence[np.ndarray] = ()
    own_rooms: Sequence[np.ndarray] = ()

    def __call__(self, samples: np.ndarray, level_db: float, own_rate: int, draw: Draw) -> tuple[np.ndarray, list[str]]:
        """The damaged sound, and what was done. `level_db` is the voice's, and `own_rate` that of its file."""
        settings, done = self.settings, []
        if draw.random() < settings.room_chance:
            own = self.own_rooms and draw.random() < OWN_SHARE
            response = noises.one_of(self.own_rooms, draw) if own else noises.room(draw)
            samples = noises.convolved(samples, response / np.linalg.norm(response))
            done.append("one of your rooms" if own else "a synthetic room")
        if draw.random() < settings.noise_chance:
            own = self.own_noises and draw.random() < OWN_SHARE
            noise = self._own_noise(len(samples), draw) if own else noises.background(len(samples), draw, self.voices)
            if own_rate < RATE and draw.random() < 0.5:  # as if it had been recorded along with the voice
                noise = filtered(noise, lambda hz: hz < own_rate / 2)
            snr_db = draw.uniform(settings.lowest_snr_db, settings.highest_snr_db)
            samples = samples + noise * gain(level_db - snr_db)
            done.append(f"{'one of your noises' if own else 'synthetic noise'} at {snr_db:.0f} dB below the voice")
        for chance, harm in [
            (settings.band_limit_chance, _band_limit),
            (settings.equaliser_chance, _equaliser),
            (settings.codec_chance, _codec),
        ]:
            if draw.random() < chance:
                samples, what = harm(samples, draw)
                done.append(what)
        return samples.astype(np.float32), done

    def _own_noise(self, length: int, draw: Draw) -> np.ndarray:
        return noises.looped(noises.one_of(self.own_noises, draw), length, draw)


def _band_limit(samples: np.ndarray, draw: Draw) -> tuple[np.ndarray, str]:
    low_hz = draw.uniform(100, 1000) if draw.random() < 0.3 else 0
    high_hz = low_hz + draw.uniform(2000, 4000) if low_hz else draw.uniform(2000, 11_000)
    slope_hz = draw.uniform(100, 500)

    def passed(hz: np.ndarray) -> np.ndarray:
        return np.clip(np.minimum(high_hz - hz, hz - low_hz if low_hz else np.inf) / slope_hz + 0.5, 1e-3, 1)

    return filtered(samples, passed), f"only {low_hz:,.0f} to {high_hz:,.0f} Hz kept"


def _equaliser(samples: np.ndarray, draw: Draw) -> tuple[np.ndarray, str]:
    centre_hz, octaves, change_db = 2 ** draw.uniform(6.6, 12), draw.uniform(0.15, 0.7), draw.uniform(-15, 15)

    def bell(hz: np.ndarray) -> np.ndarray:
        return 10 ** (change_db / 20 * np.exp(-0.5 * np.square(np.log2((hz + 1) / centre_hz) / octaves)))

    return filtered(samples, bell), f"{change_db:+.0f} dB around {centre_hz:,.0f} Hz"


def _codec(samples: np.ndarray, draw: Draw) -> tuple[np.ndarray, str]:
    name = str(draw.choice(available_codecs()))
    return through_codec(samples, name), name
