"""Random degradations of clean speech. The output is sample-aligned with the input."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from voicekiln.recipes.enhancer import noises
from voicekiln.recipes.enhancer.codecs import available_codecs, codec_round_trip
from voicekiln.recipes.enhancer.noises import RATE, Rng, db_to_amplitude, filtered
from voicekiln.recipes.enhancer.settings import EnhancerSettings

USER_SHARE = 0.6  # the probability of a user's noise or room impulse response (RIR), if there are any


@dataclass(frozen=True)
class Augmentation:
    settings: EnhancerSettings
    babble_sources: Sequence[np.ndarray]
    user_noises: Sequence[np.ndarray] = ()
    user_rirs: Sequence[np.ndarray] = ()

    def __call__(
        self, samples: np.ndarray, level_db: float, source_rate: int, rng: Rng
    ) -> tuple[np.ndarray, list[str]]:
        """The degraded audio and the effects applied. `level_db` is the speech level; `source_rate`, the file's."""
        settings, applied = self.settings, []
        if rng.random() < settings.room_chance:
            from_user = self.user_rirs and rng.random() < USER_SHARE
            rir = noises.one_of(self.user_rirs, rng) if from_user else noises.synthetic_rir(rng)
            samples = noises.convolved(samples, rir / np.linalg.norm(rir))
            applied.append("one of your rooms" if from_user else "a synthetic room")
        if rng.random() < settings.noise_chance:
            from_user = self.user_noises and rng.random() < USER_SHARE
            noise = (
                self._user_noise(len(samples), rng)
                if from_user
                else noises.synthetic_noise(len(samples), rng, self.babble_sources)
            )
            if source_rate < RATE and rng.random() < 0.5:  # as if it had been recorded along with the voice
                noise = filtered(noise, lambda hz: hz < source_rate / 2)
            snr_db = rng.uniform(settings.lowest_snr_db, settings.highest_snr_db)
            samples = samples + noise * db_to_amplitude(level_db - snr_db)
            applied.append(
                f"{'one of your noises' if from_user else 'synthetic noise'} at {snr_db:.0f} dB below the voice"
            )
        for chance, effect in [
            (settings.band_limit_chance, _band_limit),
            (settings.equaliser_chance, _equaliser),
            (settings.codec_chance, _codec),
        ]:
            if rng.random() < chance:
                samples, what = effect(samples, rng)
                applied.append(what)
        return samples.astype(np.float32), applied

    def _user_noise(self, length: int, rng: Rng) -> np.ndarray:
        return noises.looped_crop(noises.one_of(self.user_noises, rng), length, rng)


def _band_limit(samples: np.ndarray, rng: Rng) -> tuple[np.ndarray, str]:
    low_hz = rng.uniform(100, 1000) if rng.random() < 0.3 else 0
    high_hz = low_hz + rng.uniform(2000, 4000) if low_hz else rng.uniform(2000, 11_000)
    slope_hz = rng.uniform(100, 500)

    def passband(hz: np.ndarray) -> np.ndarray:
        return np.clip(np.minimum(high_hz - hz, hz - low_hz if low_hz else np.inf) / slope_hz + 0.5, 1e-3, 1)

    return filtered(samples, passband), f"only {low_hz:,.0f} to {high_hz:,.0f} Hz kept"


def _equaliser(samples: np.ndarray, rng: Rng) -> tuple[np.ndarray, str]:
    centre_hz, octaves, change_db = 2 ** rng.uniform(6.6, 12), rng.uniform(0.15, 0.7), rng.uniform(-15, 15)

    def bell(hz: np.ndarray) -> np.ndarray:
        return 10 ** (change_db / 20 * np.exp(-0.5 * np.square(np.log2((hz + 1) / centre_hz) / octaves)))

    return filtered(samples, bell), f"{change_db:+.0f} dB around {centre_hz:,.0f} Hz"


def _codec(samples: np.ndarray, rng: Rng) -> tuple[np.ndarray, str]:
    name = str(rng.choice(available_codecs()))
    return codec_round_trip(samples, name), name
