"""Random degradations of clean speech. The output is sample-aligned with the input."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

import av
import numpy as np
from scipy.signal import correlate

from voicekiln.audio.decode import resample
from voicekiln.recipes.enhancer import noises
from voicekiln.recipes.enhancer.noises import RATE, Rng, db_to_amplitude, filtered
from voicekiln.recipes.enhancer.settings import EnhancerSettings

USER_SHARE = 0.6  # the probability of a user's noise or room impulse response (RIR), if there are any
MU = 255
MAX_DELAY = 4096
# FFmpeg's encoder and decoder, the rate, and bits a second
CODECS = {
    "mu-law": None,
    "G.722": ("g722", "g722", 16_000, 64_000),
    "MP3 at 8 kbps": ("libmp3lame", "mp3", 8000, 8000),
    "MP3 at 64 kbps": ("libmp3lame", "mp3", 24_000, 64_000),
    "Opus at 12 kbps": ("libopus", "opus", 48_000, 12_000),
}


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


def available_codecs() -> list[str]:
    """A build of FFmpeg may lack some."""
    return [name for name, codec in CODECS.items() if not codec or set(codec[:2]) <= av.codecs_available]


def codec_round_trip(samples: np.ndarray, name: str) -> np.ndarray:
    """With the codec's delay compensated."""
    scale = 2 * float(np.abs(samples).max()) or 1.0
    padded = np.pad(samples / scale, (0, MAX_DELAY))
    codec = CODECS[name]
    result = np.pad(_ffmpeg_round_trip(padded, *codec) if codec else _mu_law(padded), (0, MAX_DELAY))
    delay = correlate(result[: len(padded)], samples, "valid", "fft").argmax()
    return result[delay : delay + len(samples)] * scale


def _mu_law(samples: np.ndarray) -> np.ndarray:
    narrow = resample(samples, RATE, 8000)
    steps = np.rint(np.log1p(MU * np.abs(narrow)) / np.log1p(MU) * 127) / 127
    return resample(np.sign(narrow) * np.expm1(steps * np.log1p(MU)) / MU, 8000, RATE)


def _ffmpeg_round_trip(samples: np.ndarray, writer: str, reader: str, rate: int, bit_rate: int) -> np.ndarray:
    encoder, decoder = av.CodecContext.create(writer, "w"), av.CodecContext.create(reader, "r")
    assert isinstance(encoder, av.AudioCodecContext) and isinstance(decoder, av.AudioCodecContext)
    for context in (encoder, decoder):
        context.sample_rate, context.layout = rate, "mono"
    encoder.format, encoder.bit_rate = "s16p" if reader == "mp3" else "s16", bit_rate
    frame = av.AudioFrame.from_ndarray(resample(samples, RATE, rate)[None], "flt", "mono")
    frame.sample_rate, frame.pts, frame.time_base = rate, 0, Fraction(1, rate)
    decoded = [part for packet in encoder.encode(frame) + encoder.encode(None) for part in decoder.decode(packet)]
    converter = av.AudioResampler("flt", "mono")
    return resample(
        np.hstack([each.to_ndarray()[0] for part in decoded for each in converter.resample(part)]), rate, RATE
    )
