"""Spectrograms with gradients, and the distances that the decoder is trained on."""

from functools import cache

import torch
from torch import Tensor
from torch.nn import functional

from voicekiln.audio.spectra import mel_filters
from voicekiln.recipes.piper.layers import HOP

FFT_SIZE = 1024
BINS = FFT_SIZE // 2 + 1


def magnitudes(audio: Tensor, fft_size: int = FFT_SIZE) -> Tensor:
    """(batch, samples) -> (batch, bins, frames). Padded with zeros, so a clip reads the same in any batch."""
    hop = fft_size * HOP // FFT_SIZE
    margin = (fft_size - hop) // 2
    window = torch.hann_window(fft_size, device=audio.device)
    padded = functional.pad(audio.float(), (margin, margin))
    spectrum = torch.stft(padded, fft_size, hop, window=window, center=False, return_complex=True)
    return (spectrum.real.square() + spectrum.imag.square() + 1e-6).sqrt()


def distances(made: Tensor, real: Tensor, rate: int) -> dict[str, Tensor]:
    """Mean absolute log differences: mel, mel at a finer and a coarser time scale, and the plain spectrum."""

    def mel_distance(spectra: list[Tensor], fft_size: int) -> Tensor:
        filters = _filters(rate, fft_size, made.device)
        one, other = ((filters @ spectrum).clamp(min=1e-5).log() for spectrum in spectra)
        return functional.l1_loss(one, other)

    with torch.autocast(made.device.type, enabled=False):
        spectra = {size: [magnitudes(made, size), magnitudes(real, size)] for size in (256, FFT_SIZE, 2048)}
        made_spectrum, real_spectrum = ((spectrum + 0.01).log() for spectrum in spectra[FFT_SIZE])
        return {
            "mel": mel_distance(spectra[FFT_SIZE], FFT_SIZE),
            "other_mels": (mel_distance(spectra[256], 256) + mel_distance(spectra[2048], 2048)) / 2,
            # Mel bands are too wide to show the upper harmonics.
            "spectrum": functional.l1_loss(made_spectrum, real_spectrum),
        }


@cache
def _filters(rate: int, fft_size: int, device: torch.device) -> Tensor:
    return torch.from_numpy(mel_filters(rate, fft_size, bands=80 * fft_size // FFT_SIZE)).to(device)
