"""Parts of the losses on generated speech. Spectra are (..., crops, bins, frames), and a clip's crops are pooled."""

from collections.abc import Iterable, Sequence
from functools import cache

import numpy as np
import torch
from scipy.fft import dct
from torch import Tensor
from torch.nn import functional

TONES_ABOVE_HZ = 3000
TONE_MARGIN = 0.7  # in log power: 3 dB, which a short stretch of noise also reaches


def power_spectra(audio: Tensor, size: int) -> Tensor:
    """Of (..., samples), scaled so that noise has the same power at every FFT size."""
    window = torch.hann_window(size, device=audio.device) * (1024 / size) ** 0.5
    spectrum = torch.stft(audio.flatten(0, -2), size, size // 4, window=window, center=False, return_complex=True)
    return (spectrum.real.square() + spectrum.imag.square()).unflatten(0, audio.shape[:-1])


def ranked_patches(levels: Tensor, bins: int, frames: int) -> Tensor:
    """The levels in order of size within each patch.

    A decoder cannot know just where a harmonic, a pulse or a speck of noise falls. Compared point by point, its best
    guess is a blur, which sounds rough and buzzes. Compared by rank, its peaks and troughs must match real ones.
    """
    return levels.unfold(-2, bins, bins).unfold(-2, frames, frames).flatten(-2).sort().values


def sorted_cepstra(mel_power: Tensor) -> Tensor:
    """Each coefficient and its delta, sorted over time.

    Frame by frame, the safest guess blurs the formants and dulls the consonants. Sorted, each must swing as far as
    the recording's does.
    """
    cepstra = _dct(mel_power.shape[-2], mel_power.device) @ mel_power.log() / 2
    with_deltas = torch.cat([cepstra[..., 2:], cepstra[..., 2:] - cepstra[..., :-2]], dim=-2)
    return with_deltas.transpose(-3, -2).flatten(-2).sort().values


def steady_tones(power: Tensor, rate: int) -> Tensor:
    """Upsamplers grow steady tones at multiples of their frame rates, too narrow for a mel band to show."""
    spectra = torch.stack([power.log().mean(dim=(-3, -1)), power.mean(dim=(-3, -1)).log()])
    around = functional.pad(spectra.detach(), (12, 12), "reflect").unfold(-1, 25, 1).median(dim=-1).values
    first = int(TONES_ABOVE_HZ / rate * 2 * (power.shape[-2] - 1))
    return (1 + (spectra - around - TONE_MARGIN)[..., first:].relu().square().sum(dim=-1)).log().mean()


def mean_distance(pairs: Iterable[Sequence[Tensor]]) -> Tensor:
    return torch.stack([functional.l1_loss(ours, theirs) for ours, theirs in pairs]).mean()


@cache
def _dct(size: int, device: torch.device) -> Tensor:
    return torch.from_numpy(dct(np.eye(size, dtype=np.float32), axis=0, norm="ortho")).to(device)
