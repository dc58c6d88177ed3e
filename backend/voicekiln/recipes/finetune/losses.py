"""The losses on generated speech. Spectra are power, (..., crops, bins, frames), and a clip's crops are pooled."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
import torch
from scipy.fft import dct
from scipy.ndimage import gaussian_filter1d
from torch import Tensor
from torch.nn import functional

from voicekiln.audio.spectra import mel_filters

PATCHES = {128: (2, 8), 1024: (16, 1), 2048: (32, 1)}  # by FFT size, bins and frames: about 360 Hz by 12 ms
CONTRAST_BANDS = {256: 24, 1024: 64}  # by FFT size
PEAK_POWER = 0.6
TONES_ABOVE_HZ = 3000
TONE_MARGIN = 0.7  # in log power: 3 dB, which a short stretch of noise also reaches
_UNVOICED = 1e3  # sorts after every log pitch

Spectra = Mapping[int, Tensor]  # by FFT size


@dataclass(frozen=True, kw_only=True)
class SpectralLosses:
    """A floor is a magnitude under which differences fade. Loud harmonics have about 10."""

    rate: int
    envelope_bands: Mapping[int, int]  # by FFT size
    texture_sizes: Sequence[int]
    floor: float  # of every spectrum; the next three come on top of it
    envelope_floor: float = 0
    contrast_floor: float = 0
    texture_floor: float = 0
    smoothing_hz: float = 0  # of the envelope, where the generated pitch is only roughly the recording's
    usual_peak: float = 1
    top_hz: float | None = None  # nothing above it is compared

    def spectra(self, audio: Tensor) -> dict[int, Tensor]:
        sizes = sorted({*self.envelope_bands, *CONTRAST_BANDS, *self.texture_sizes})
        return {size: self.spectrum(audio, size) for size in sizes}

    def spectra_in_room(self, sound: Tensor, background: Tensor) -> dict[int, Tensor]:
        """Of their sum, with the gradient of the sum of their powers.

        The true gradient of a faint sound follows the background's random phase, which drowns what it could learn.
        """
        own, added, heard = map(self.spectra, (sound, background, sound.detach() + background))
        totals = {size: own[size] + added[size] - self.floor**2 for size in own}
        return {size: total * (heard[size] / total.detach()) for size, total in totals.items()}

    def spectrum(self, audio: Tensor, size: int) -> Tensor:
        """Of (..., samples), scaled so that noise has the same power at every FFT size."""
        window = torch.hann_window(size, device=audio.device) * (1024 / size) ** 0.5
        stft = torch.stft(audio.flatten(0, -2), size, size // 4, window=window, center=False, return_complex=True)
        return (stft.real.square() + stft.imag.square()).unflatten(0, audio.shape[:-1]) + self.floor**2

    def __call__(self, heard: Spectra, target: Spectra, generated: Tensor) -> dict[str, Tensor]:
        """`heard` has the recording's room. `generated`, at FFT size 1024, has none, which would hide its tones."""
        both = heard, target
        envelopes = [
            [self.log_mel(each[size], bands, self.envelope_floor, self.smoothing_hz) for each in both]
            for size, bands in self.envelope_bands.items()
        ]
        return {
            "envelope": mean_distance(envelopes),
            "peaks": mean_distance([(PEAK_POWER * each).exp() for each in pair] for pair in envelopes)
            / self.usual_peak**PEAK_POWER,
            "texture": mean_distance(
                [ranked_patches(self.levels(each[size], self.top_hz), *PATCHES[size]) for each in both]
                for size in self.texture_sizes
            ),
            "contrast": mean_distance(
                [_sorted_cepstra(self.log_mel(each[size], bands, self.contrast_floor)) for each in both]
                for size, bands in CONTRAST_BANDS.items()
            ),
            "tones": _steady_tones(generated + self.contrast_floor**2, self.rate),
        }

    def log_mel(self, power: Tensor, bands: int, floor: float, smoothing_hz: float = 0) -> Tensor:
        filters = _filters(self.rate, _fft_size(power), bands, self.top_hz, smoothing_hz, power.device)
        return (filters @ power + floor**2).log() / 2

    def levels(self, power: Tensor, top_hz: float | None) -> Tensor:
        """Log magnitudes."""
        bins = int(top_hz / self.rate * _fft_size(power)) if top_hz else None
        return (power[..., :bins, :].sqrt() + self.texture_floor).log()


def ranked_patches(levels: Tensor, bins: int, frames: int) -> Tensor:
    """The levels in order of size within each patch.

    A decoder cannot know just where a harmonic, a pulse or a speck of noise falls. Compared point by point, its best
    guess is a blur, which sounds rough and buzzes. Compared by rank, its peaks and troughs must match real ones.
    """
    return levels.unfold(-2, bins, bins).unfold(-2, frames, frames).flatten(-2).sort().values


def melody_loss(log_pitch: Tensor, real: Tensor, voiced: Tensor) -> Tensor:
    """Between the sorted pitches, (..., frames). Frame by frame, the safest guess is flatter than anyone speaks."""
    ours, theirs = (each.where(voiced > 0, _UNVOICED).sort().values for each in (log_pitch, real))
    return mean_per_clip((ours - theirs).abs(), voiced.sort(descending=True).values)


def mean_distance(pairs: Iterable[Sequence[Tensor]]) -> Tensor:
    return torch.stack([functional.l1_loss(ours, theirs) for ours, theirs in pairs]).mean()


def mean_per_clip(values: Tensor, mask: Tensor) -> Tensor:
    return ((values * mask).sum(dim=-1) / mask.sum(dim=-1).clamp(min=1)).mean()


def _sorted_cepstra(log_mel: Tensor) -> Tensor:
    """Each coefficient and its delta, sorted over time.

    Frame by frame, the safest guess blurs the formants and dulls the consonants. Sorted, each must swing as far as
    the recording's does.
    """
    cepstra = _dct(log_mel.shape[-2], log_mel.device) @ log_mel
    with_deltas = torch.cat([cepstra[..., 2:], cepstra[..., 2:] - cepstra[..., :-2]], dim=-2)
    return with_deltas.transpose(-3, -2).flatten(-2).sort().values


def _steady_tones(power: Tensor, rate: int) -> Tensor:
    """Upsamplers grow steady tones at multiples of their frame rates, too narrow for a mel band to show."""
    spectra = torch.stack([power.log().mean(dim=(-3, -1)), power.mean(dim=(-3, -1)).log()])
    around = functional.pad(spectra.detach(), (12, 12), "reflect").unfold(-1, 25, 1).median(dim=-1).values
    first = int(TONES_ABOVE_HZ / rate * _fft_size(power))
    return (1 + (spectra - around - TONE_MARGIN)[..., first:].relu().square().sum(dim=-1)).log().mean()


def _fft_size(power: Tensor) -> int:
    return 2 * (power.shape[-2] - 1)


@cache
def _filters(
    rate: int, size: int, bands: int, top_hz: float | None, smoothing_hz: float, device: torch.device
) -> Tensor:
    filters = mel_filters(rate, size, bands, top_hz)
    if smoothing_hz:
        filters = gaussian_filter1d(filters, smoothing_hz / rate * size, axis=1)
    filters = filters[filters.sum(axis=1) > 0]
    return torch.from_numpy(filters / filters.sum(axis=1, keepdims=True)).to(device)


@cache
def _dct(size: int, device: torch.device) -> Tensor:
    return torch.from_numpy(dct(np.eye(size, dtype=np.float32), axis=0, norm="ortho")).to(device)
