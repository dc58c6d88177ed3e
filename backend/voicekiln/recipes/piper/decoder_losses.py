"""The decoder method's losses: the envelope and texture of the recording, on the harmonics of the base.

The latent has the recording's phonemes and timing, but only roughly its pitch. So no term compares the two harmonic by
harmonic, which would teach the decoder to blur them.
"""

from collections.abc import Mapping
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from voicekiln.recipes.finetune.losses import PATCHES, SpectralLosses, mean_distance
from voicekiln.recipes.piper.tokens import STORED_RMS

ENVELOPE_SIZE = 512
HARMONICS_TOP_HZ, HARMONICS_BINS = 8000, 17
DYNAMICS_BANDS, DYNAMICS_FLOOR = 4, 0.02
UPPER_BAND_GAINS = (0.02, 1.0)  # of power
JUDGED_SIZES, JUDGED_TOP_HZ = (256, 1024), 7400


class Crops(NamedTuple):
    """Each is (clips, crops, samples), at the level of the stored clips."""

    generated: Tensor
    of_base: Tensor  # from the same latent
    real: Tensor
    # If `real` has a room: the generated sound with its early reflections, and a likeness of its background.
    room: tuple[Tensor, Tensor] | None


class Spectra(NamedTuple):
    """Power by FFT size, each (clips, crops, bins, frames)."""

    generated: Mapping[int, Tensor]
    of_base: Mapping[int, Tensor]
    heard: Mapping[int, Tensor]  # in the room, so that the voice gains nothing by making that
    target: Mapping[int, Tensor]


def spectra_of(crops: Crops, top_hz: Tensor, rate: int) -> Spectra:
    """Above each clip's `top_hz` the target is the base's sound, at the voice's level just below that."""
    spectral = _spectral(rate)
    generated, of_base, target = map(spectral.spectra, crops[:3])
    heard = spectral.spectra_in_room(*crops.room) if crops.room else dict(generated)
    for size in generated:
        height = torch.fft.rfftfreq(size, 1 / rate, device=top_hz.device)[:, None] / top_hz[:, None, None, None]
        edge = (height > 0.75) & (height <= 1)
        ours, its = (
            (each[size].detach() * edge).sum(dim=2, keepdim=True) + spectral.floor**2 for each in (generated, of_base)
        )
        target[size] = target[size].where(height <= 1, of_base[size] * (ours / its).clamp(*UPPER_BAND_GAINS))
        heard[size] = heard[size].where(height <= 1, generated[size])
    return Spectra(generated, of_base, heard, target)


def sound_losses(spectra: Spectra, rate: int) -> dict[str, Tensor]:
    harmonics = mean_distance([[_fine_structure(each[1024], rate) for each in (spectra.generated, spectra.of_base)]])
    return _spectral(rate)(spectra.heard, spectra.target, spectra.generated[1024]) | {"harmonics": harmonics}


def dynamics_loss(spectra: Spectra, rate: int) -> Tensor:
    """How the loudness of a few wide bands rises and falls otherwise than the base's, whatever their mean level.

    A background hides faint sounds, so that nothing else keeps a voice from dropping them.
    """
    spectral = _spectral(rate)
    levels = [
        spectral.log_mel(each[ENVELOPE_SIZE], DYNAMICS_BANDS, DYNAMICS_FLOOR, spectral.smoothing_hz)
        for each in (spectra.generated, spectra.of_base)
    ]
    return mean_distance([[each - each.mean(dim=-1, keepdim=True) for each in levels]])


class SpectrogramDiscriminators(nn.Module):
    """Least-squares GAN losses on power spectra, in which the room and the bandwidth have been evened out."""

    def __init__(self, kind: str, rate: int) -> None:
        super().__init__()
        width = 32 if kind == "large" else 16
        self._rate = rate
        self.by_size = nn.ModuleList(
            nn.Sequential(
                nn.Conv2d(2, width, (5, 3), (2, 1), (2, 1)),
                nn.LeakyReLU(0.1),
                nn.Conv2d(width, 2 * width, (5, 3), (2, 2), (2, 1)),
                nn.LeakyReLU(0.1),
                nn.Conv2d(2 * width, 2 * width, (5, 3), (2, 1), (2, 1)),
                nn.LeakyReLU(0.1),
                nn.Conv2d(2 * width, 1, 3, padding=1),
            )
            for _ in JUDGED_SIZES
        )

    def losses(self, spectra: Spectra) -> tuple[Tensor, Tensor]:
        """The decoder's and the discriminators'. Neither sends a gradient to the other side."""
        decoder, discriminators = [], []
        for size, layers in zip(JUDGED_SIZES, self.by_size, strict=True):
            ours, theirs = (self._features(each[size]) for each in (spectra.heard, spectra.target))
            frozen = {name: parameter.detach() for name, parameter in layers.named_parameters()}
            decoder.append((1 - torch.func.functional_call(layers, frozen, (ours,)).float()).square().mean())
            real_logits, generated_logits = layers(torch.cat([theirs, ours.detach()])).float().chunk(2)
            discriminators.append((1 - real_logits).square().mean() + generated_logits.square().mean())
        return torch.stack(decoder).mean(), torch.stack(discriminators).mean()

    def _features(self, power: Tensor) -> Tensor:
        """Log magnitudes and each bin's height, since what is natural at one frequency is not at another."""
        levels = _spectral(self._rate).levels(power.flatten(0, 1), JUDGED_TOP_HZ) / 2 + 1
        height = torch.linspace(-1, 1, levels.shape[1], device=power.device)[:, None].expand_as(levels)
        return torch.stack([levels, height], dim=1).contiguous(memory_format=torch.channels_last)


def _spectral(rate: int) -> SpectralLosses:
    return SpectralLosses(
        rate=rate,
        envelope_bands={ENVELOPE_SIZE: 32},
        texture_sizes=tuple(PATCHES),
        floor=0.001,
        envelope_floor=0.005,
        contrast_floor=0.003,
        texture_floor=0.01,
        smoothing_hz=100,
        usual_peak=8 * STORED_RMS,
    )


def _fine_structure(power: Tensor, rate: int) -> Tensor:
    """The log spectrum less its envelope. Held to the base's, it keeps the clean pulses that took days to learn."""
    levels = _spectral(rate).levels(power, HARMONICS_TOP_HZ).flatten(0, 1).mT
    return levels - functional.avg_pool1d(levels, HARMONICS_BINS, 1, HARMONICS_BINS // 2, count_include_pad=False)
