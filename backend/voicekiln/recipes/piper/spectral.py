"""Spectrograms with gradients, and the distances that the vits method trains the decoder on."""

from functools import cache

import torch
from torch import Tensor
from torch.nn import functional

from voicekiln.audio.spectra import mel_filters
from voicekiln.recipes.finetune.losses import ranked_patches
from voicekiln.recipes.piper.layers import HOP

FFT_SIZE = 1024
BINS = FFT_SIZE // 2 + 1
PATCHES = {128: (2, 8), FFT_SIZE: (16, 1), 2048: (32, 1)}  # by FFT size, bins and frames: 345 Hz by about 12 ms
PEAK_POWER = 0.8  # nearly linear, so that the loud formants that tell a speaker count most
USUAL_MEL_PER_RMS = 0.4


def magnitudes(audio: Tensor, fft_size: int = FFT_SIZE) -> Tensor:
    """(batch, samples) -> (batch, bins, frames). Padded with zeros, so a clip reads the same in any batch."""
    hop = fft_size * HOP // FFT_SIZE
    margin = (fft_size - hop) // 2
    window = torch.hann_window(fft_size, device=audio.device)
    padded = functional.pad(audio.float(), (margin, margin))
    spectrum = torch.stft(padded, fft_size, hop, window=window, center=False, return_complex=True)
    return (spectrum.real.square() + spectrum.imag.square() + 1e-6).sqrt()


def log_mel(spectra: Tensor, rate: int) -> Tensor:
    return (_filters(rate, spectra.device) @ spectra).clamp(min=1e-5).log()


def distances(
    generated: Tensor, real: Tensor, rate: int, rms: Tensor, recorded: Tensor | None = None
) -> dict[str, Tensor]:
    """Means over the segments. "mel" is the usual distance, for comparing with other trainers' curves.

    `recorded` is `real` before its noise and echo were taken away.
    """
    with torch.autocast(generated.device.type, enabled=False):
        spectra = {size: magnitudes(torch.cat([generated, real]), size) for size in PATCHES}
        if recorded is not None:
            spectra = {size: _in_the_room(spectra[size], magnitudes(recorded, size)) for size in PATCHES}
        ranked = [_l1_between_halves(_ranked(spectra[size], size)) for size in PATCHES]
        mel = log_mel(spectra[FFT_SIZE], rate)
        # Against the clips' common level: a segment's own would magnify the pauses, and a batch's would vary with it.
        level = USUAL_MEL_PER_RMS * rms
        return {
            "texture": torch.stack(ranked).mean(),
            "peaks": _l1_between_halves(((mel - level.log()) * PEAK_POWER).exp()),
            "mel": _l1_between_halves(mel.detach()),
        }


def _in_the_room(both: Tensor, recorded: Tensor) -> Tensor:
    """What cleaning took is laid over both halves, so that the voice neither copies it nor the gaps left under it."""
    taken = (recorded.square() - both.detach().chunk(2)[1].square()).clamp(min=0)
    return (both.square() + taken.repeat(2, 1, 1)).sqrt()


def _l1_between_halves(both: Tensor) -> Tensor:
    generated, real = both.chunk(2)
    return functional.l1_loss(generated, real)


def _ranked(spectra: Tensor, fft_size: int) -> Tensor:
    return ranked_patches((spectra + 0.01 * (fft_size / FFT_SIZE) ** 0.5).log(), *PATCHES[fft_size])


@cache
def _filters(rate: int, device: torch.device) -> Tensor:
    return torch.from_numpy(mel_filters(rate, FFT_SIZE, bands=80)).to(device)
