"""The spectra that the enhancer works on, and the ways from them back to sound without a vocoder."""

from functools import cache

import torch
from torch import Tensor

from voicekiln.audio.spectra import mel_filters
from voicekiln.recipes.enhancer.noises import RATE

FFT_SIZE, HOP, BANDS = 1024, 256, 100
MEAN, DEVIATION = -5.8843, 2.2615  # of speech's log-mel values
FLOOR = 1e-5
GRIFFIN_LIM_ROUNDS = 32


def window_length(seconds: float) -> int:
    return round(seconds * RATE / HOP) * HOP


def spectra(samples: Tensor) -> Tensor:
    """Complex, shaped (batch, bins, frames + 1)."""
    window = torch.hann_window(FFT_SIZE, device=samples.device)
    return torch.stft(samples, FFT_SIZE, HOP, window=window, return_complex=True)


def mel_of(samples: Tensor) -> Tensor:
    """Normalised log-mel, shaped (batch, frames, bands)."""
    with torch.autocast(samples.device.type, enabled=False):
        parts = spectra(samples)[..., :-1].mT
        magnitudes = (parts.real.square() + parts.imag.square()).sqrt()  # several times faster than abs()
        return ((magnitudes @ _filters().to(samples.device).T).clamp(min=FLOOR).log() - MEAN) / DEVIATION


def in_nats(mel: Tensor) -> Tensor:
    return mel * DEVIATION + MEAN


def masked(samples: Tensor, gains: Tensor) -> Tensor:
    """The sound with each band of each frame multiplied by its gain."""
    weights = _filters().to(samples.device, copy=True)
    weights[0, 0] = weights[-1, -1] = 1  # no filter covers the two outermost bins
    return _sound(spectra(samples) * _per_bin(gains @ (weights / weights.sum(0))))


def rebuilt(samples: Tensor, mel: Tensor, rounds: int = 0) -> Tensor:
    """Sound with this mel and the phase of `samples`, which rounds of Griffin-Lim then adjust."""
    magnitudes = _per_bin((in_nats(mel).exp() @ _inverse_filters().to(mel.device).T).clamp(min=0))
    for _ in range(rounds + 1):
        samples = _sound(torch.polar(magnitudes, spectra(samples).angle()))
    return samples


def _per_bin(values: Tensor) -> Tensor:
    return torch.cat([values, values[:, -1:]], dim=1).mT


def _sound(parts: Tensor) -> Tensor:
    return torch.istft(parts, FFT_SIZE, HOP, window=torch.hann_window(FFT_SIZE, device=parts.device))


@cache
def _filters() -> Tensor:
    return torch.from_numpy(mel_filters(RATE, FFT_SIZE, BANDS))


@cache
def _inverse_filters() -> Tensor:
    return torch.linalg.pinv(_filters())
