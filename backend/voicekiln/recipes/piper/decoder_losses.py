"""The decoder method's losses: the envelope and texture of the recording, on the harmonics of the base.

The latent has the recording's phonemes and timing, but only roughly its pitch. So no term compares the two harmonic by
harmonic, which would teach the decoder to blur them.
"""

from functools import cache
from typing import NamedTuple

import torch
from scipy.ndimage import gaussian_filter1d
from torch import Tensor
from torch.nn import functional

from voicekiln.audio.spectra import mel_filters
from voicekiln.recipes.finetune.losses import mean_distance, power_spectra, ranked_patches, sorted_cepstra, steady_tones
from voicekiln.recipes.piper.spectral import PATCHES
from voicekiln.recipes.piper.tokens import STORED_RMS

ENVELOPE_SIZE, ENVELOPE_BANDS, ENVELOPE_SMOOTHING_HZ = 512, 32, 100
CONTRAST_BANDS = {256: 24, 1024: 64}  # by FFT size
FFT_SIZES = sorted({ENVELOPE_SIZE, *CONTRAST_BANDS, *PATCHES})
LEAST_POWER = 1e-6
ENVELOPE_FLOOR, CONTRAST_FLOOR, TEXTURE_FLOOR = 0.005, 0.003, 0.01  # magnitudes; loud harmonics have about 10
PEAK_POWER, USUAL_PEAK = 0.6, 8 * STORED_RMS
HARMONICS_TOP_HZ, HARMONICS_BINS = 8000, 17
DYNAMICS_BANDS, DYNAMICS_FLOOR = 4, 0.02
UPPER_BAND_GAINS = (0.02, 1.0)  # of power


class Crops(NamedTuple):
    """Each is (clips, crops, samples), at the level of the stored clips."""

    generated: Tensor
    of_base: Tensor  # from the same latent
    real: Tensor
    background: Tensor | None  # the noise and echo in `real`


class Spectra(NamedTuple):
    """Power, (clips, crops, bins, frames)."""

    generated: Tensor
    of_base: Tensor
    heard: Tensor  # the generated sound with the background, so that the voice gains nothing by making that
    target: Tensor


def spectra_of(crops: Crops, top_hz: Tensor, rate: int) -> dict[int, Spectra]:
    """By FFT size. Above each clip's `top_hz` the target is the base's sound, at the voice's level just below that."""
    spectra = {}
    for size in FFT_SIZES:
        generated, of_base, real = (power_spectra(each, size) + LEAST_POWER for each in crops[:3])
        heard = generated
        if crops.background is not None:
            heard = power_spectra(crops.generated + crops.background, size) + LEAST_POWER
        height = torch.fft.rfftfreq(size, 1 / rate, device=real.device)[:, None] / top_hz[:, None, None, None]
        edge = (height > 0.75) & (height <= 1)
        ours, its = ((each * edge).sum(dim=2, keepdim=True) + LEAST_POWER for each in (generated.detach(), of_base))
        target = real.where(height <= 1, of_base * (ours / its).clamp(*UPPER_BAND_GAINS))
        spectra[size] = Spectra(generated, of_base, heard.where(height <= 1, generated), target)
    return spectra


def sound_losses(spectra: dict[int, Spectra], rate: int) -> dict[str, Tensor]:
    def compared(size: int) -> tuple[Tensor, Tensor]:
        return spectra[size].heard, spectra[size].target

    def mels(size: int, bands: int, floor: float, smoothing_hz: float = 0) -> list[Tensor]:
        filters = _filters(rate, size, bands, smoothing_hz, spectra[size].target.device)
        return [filters @ each + floor**2 for each in compared(size)]

    envelopes = [each.log() / 2 for each in mels(ENVELOPE_SIZE, ENVELOPE_BANDS, ENVELOPE_FLOOR, ENVELOPE_SMOOTHING_HZ)]
    generated, of_base, *_ = spectra[1024]
    return {
        "envelope": mean_distance([envelopes]),
        "peaks": mean_distance([[(PEAK_POWER * each).exp() / USUAL_PEAK**PEAK_POWER for each in envelopes]]),
        "texture": mean_distance(
            [ranked_patches(_levels(each), *patch) for each in compared(size)] for size, patch in PATCHES.items()
        ),
        "contrast": mean_distance(
            [sorted_cepstra(each) for each in mels(size, bands, CONTRAST_FLOOR)]
            for size, bands in CONTRAST_BANDS.items()
        ),
        "harmonics": mean_distance([[_fine_structure(each, rate) for each in (generated, of_base)]]),
        "tones": steady_tones(generated + CONTRAST_FLOOR**2, rate),
    }


def dynamics_loss(spectra: dict[int, Spectra], rate: int) -> Tensor:
    """How the loudness of a few wide bands rises and falls otherwise than the base's, whatever their mean level.

    A background hides faint sounds, so that nothing else keeps a voice from dropping them.
    """
    generated, of_base, *_ = spectra[ENVELOPE_SIZE]
    filters = _filters(rate, ENVELOPE_SIZE, DYNAMICS_BANDS, ENVELOPE_SMOOTHING_HZ, generated.device)
    levels = [(filters @ each + DYNAMICS_FLOOR**2).log() / 2 for each in (generated, of_base)]
    return mean_distance([[each - each.mean(dim=-1, keepdim=True) for each in levels]])


def _levels(power: Tensor) -> Tensor:
    return (power.sqrt() + TEXTURE_FLOOR).log()


def _fine_structure(power: Tensor, rate: int) -> Tensor:
    """The log spectrum less its envelope. Held to the base's, it keeps the clean pulses that took days to learn."""
    levels = _levels(power[:, :, : int(HARMONICS_TOP_HZ / rate * 1024)]).flatten(0, 1).mT
    return levels - functional.avg_pool1d(levels, HARMONICS_BINS, 1, HARMONICS_BINS // 2, count_include_pad=False)


@cache
def _filters(rate: int, size: int, bands: int, smoothing_hz: float, device: torch.device) -> Tensor:
    filters = mel_filters(rate, size, bands)
    if smoothing_hz:
        filters = gaussian_filter1d(filters, smoothing_hz / rate * size, axis=1)
    filters = filters[filters.sum(axis=1) > 0]
    return torch.from_numpy(filters / filters.sum(axis=1, keepdims=True)).to(device)
