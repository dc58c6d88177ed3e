"""The enhancer's log-mel features, and their inversion without a vocoder."""

from functools import cache

import torch
from torch import Tensor

from voicekiln.audio.spectra import mel_filters
from voicekiln.recipes.enhancer.noises import RATE

FFT_SIZE, HOP, BANDS = 1024, 256, 100
MEAN, DEVIATION = -5.8843, 2.2615  # of speech's log-mel values
FLOOR = 1e-5
GRIFFIN_LIM_ITERATIONS = 32


def window_length(seconds: float) -> int:
    return round(seconds * RATE / HOP) * HOP


def _stft(samples: Tensor) -> Tensor:
    """Complex, shaped (batch, bins, frames + 1)."""
    window = torch.hann_window(FFT_SIZE, device=samples.device)
    return torch.stft(samples, FFT_SIZE, HOP, window=window, return_complex=True)


def normalised_log_mel(samples: Tensor) -> Tensor:
    """Normalised log-mel, shaped (batch, frames, bands)."""
    with torch.autocast(samples.device.type, enabled=False):
        spectrum = _stft(samples)[..., :-1].mT
        magnitudes = (spectrum.real.square() + spectrum.imag.square()).sqrt()  # several times faster than abs()
        return ((magnitudes @ _filters().to(samples.device).T).clamp(min=FLOOR).log() - MEAN) / DEVIATION


def denormalise(mel: Tensor) -> Tensor:
    return mel * DEVIATION + MEAN


def apply_mel_mask(samples: Tensor, gains: Tensor) -> Tensor:
    """The sound with each band of each frame multiplied by its gain."""
    weights = _filters().to(samples.device, copy=True)
    weights[0, 0] = weights[-1, -1] = 1  # no filter covers the two outermost bins
    return _istft(_stft(samples) * _per_bin(gains @ (weights / weights.sum(0))))


def invert_mel(samples: Tensor, mel: Tensor, iterations: int = 0) -> Tensor:
    """Sound with this mel and the phase of `samples`, refined by Griffin-Lim iterations."""
    magnitudes = _per_bin((denormalise(mel).exp() @ _inverse_filters().to(mel.device).T).clamp(min=0))
    for _ in range(iterations + 1):
        samples = _istft(torch.polar(magnitudes, _stft(samples).angle()))
    return samples


def _per_bin(values: Tensor) -> Tensor:
    return torch.cat([values, values[:, -1:]], dim=1).mT


def _istft(spectrum: Tensor) -> Tensor:
    return torch.istft(spectrum, FFT_SIZE, HOP, window=torch.hann_window(FFT_SIZE, device=spectrum.device))


@cache
def _filters() -> Tensor:
    return torch.from_numpy(mel_filters(RATE, FFT_SIZE, BANDS))


@cache
def _inverse_filters() -> Tensor:
    return torch.linalg.pinv(_filters())
