"""How far generated sound and predicted prosody lie from a recording's."""

from functools import cache

import torch
from torch import Tensor
from torch.nn import functional

from voicekiln.audio.spectra import mel_filters
from voicekiln.recipes.kokoro.graph import RATE

MEL_BANDS = {256: 24, 1024: 64, 2048: 128}  # by FFT size
PATCHES = {128: (2, 8), 1024: (16, 1)}  # by FFT size, bins and frames: 375 Hz by about 11 ms
FLOOR = 0.004  # of a magnitude at FFT size 1024: 70 dB under the loud harmonics
TONES_ABOVE_HZ = 3000
TONE_MARGIN = 0.7  # in log power: 3 dB, which a short stretch of noise also reaches
LONGEST_PHONEME = 10  # in frames of duration; what is longer holds a pause
PEAK_POWER = 0.6
UPPER_BAND_DROP = 0.9  # in log magnitude, from the top of the recordings' band to the band above it


def sound_losses(generated: Tensor, real: Tensor, background: Tensor, top_hz: float) -> dict[str, Tensor]:
    """Of (crops, samples). `background` is the recording's steady noise: its power at each bin of an FFT of 1024.

    It is added to the generated spectra, so that a clean voice matches a noisy recording best.
    """
    both, mels, peaks, textures = torch.cat([generated, real]), [], [], []
    for size in {*MEL_BANDS, *PATCHES}:
        own, recorded = _power(both, size).chunk(2)
        noise = functional.interpolate(background[None, None], size // 2 + 1, mode="area")[0, 0, :, None] + FLOOR**2
        if size == 1024:
            tones, upper = _tones(own), _upper_band(own + noise, recorded + noise, top_hz)
        if size in MEL_BANDS:
            filters = _filters(size, top_hz, own.device)
            ours, theirs = filters @ (own + noise), torch.maximum(filters @ recorded, filters @ noise)
            mels.append(functional.l1_loss(ours.log(), theirs.log()) / 2)
            peaks.append(functional.l1_loss(ours ** (PEAK_POWER / 2), theirs ** (PEAK_POWER / 2)))
        if size in PATCHES:
            bins = int(top_hz / RATE * size)
            ours, theirs = (_ranked(each[:, :bins], size) for each in (own + noise, torch.maximum(recorded, noise)))
            textures.append(functional.l1_loss(ours, theirs) / 2)
    means = {"mel": mels, "peaks": peaks, "texture": textures}
    return {name: torch.stack(values).mean() for name, values in means.items()} | {"tones": tones, "upper_band": upper}


def prosody_losses(durations: Tensor, pitch_hz: Tensor, energy: Tensor, real: dict[str, Tensor]) -> dict[str, Tensor]:
    aligned, voiced = real["durations"].float(), real["voiced"].float()
    usual_hz = (real["pitch"] * voiced).sum() / voiced.sum().clamp(min=1) + 1
    speech = (aligned <= LONGEST_PHONEME).float()  # making up for a long pause would slow every word
    return {
        "duration": functional.smooth_l1_loss((durations + 1).log(), (aligned + 1).log(), beta=0.3),
        "pace": ((durations @ speech + 1) / (aligned @ speech + 1)).log().abs(),
        "pitch": ((pitch_hz - real["pitch"]).abs() * (0.3 + 0.7 * voiced)).mean() / usual_hz.clamp(min=60),
        "melody": _melody(pitch_hz, real["pitch"], real["voiced"]),
        "energy": functional.smooth_l1_loss(energy, real["energy"]),
    }


def background_power(audio: Tensor) -> Tensor:
    """The mean spectrum of the quietest tenth of a recording, its digital silence apart."""
    power = _power(audio[None], 1024)[0]
    power = power[:, power.sum(dim=0) > 1e-5]
    quietest = power.clamp(min=1e-8).log().mean(dim=0).argsort()[: max(1, power.shape[1] // 10)]
    return power[:, quietest].mean(dim=1).nan_to_num()


def _power(audio: Tensor, size: int) -> Tensor:
    """(crops, bins, frames), scaled so that noise has the same power at every size."""
    window = torch.hann_window(size, device=audio.device) * (1024 / size) ** 0.5
    spectrum = torch.stft(audio, size, size // 4, window=window, center=False, return_complex=True)
    return spectrum.real.square() + spectrum.imag.square()


def _ranked(power: Tensor, size: int) -> Tensor:
    """Log power in order of size within each patch: it asks for real peaks and troughs without saying where."""
    bins, frames = PATCHES[size]
    return power.log().unfold(1, bins, bins).unfold(2, frames, frames).flatten(3).sort().values


def _tones(power: Tensor) -> Tensor:
    """The upsamplers grow steady tones at multiples of their frame rates, too narrow for a mel band to show."""
    level = (power + FLOOR**2).log().mean(dim=(0, 2))
    loud = (power + FLOOR**2).mean(dim=(0, 2)).log()
    first, penalty = int(TONES_ABOVE_HZ / RATE * 1024), []
    for spectrum in (level, loud):
        around = functional.pad(spectrum[None], (12, 12), "reflect")[0].unfold(0, 25, 1).median(dim=1).values
        penalty.append((spectrum - around.detach() - TONE_MARGIN)[first:].relu().square().sum())
    return (1 + torch.stack(penalty)).log().mean()


def _upper_band(own: Tensor, recorded: Tensor, top_hz: float) -> Tensor:
    """Above the recordings' bandwidth nothing else holds the level, so it is kept under that of their top."""
    top = int(top_hz / RATE * 1024)
    if top > 480:
        return own.new_zeros(())
    ceiling = recorded[:, top * 3 // 4 : top].mean(dim=1, keepdim=True).log() - 2 * UPPER_BAND_DROP
    levels = own[:, top:].unfold(1, 16, 16).mean(dim=3).log()
    return (levels - ceiling.clamp(min=own.detach().min().log())).abs().mean() / 2


def _melody(pitch_hz: Tensor, real_hz: Tensor, voiced: Tensor) -> Tensor:
    """Between the sorted pitches. Frame by frame, the safest guess is flatter than anyone speaks."""
    both = voiced & (pitch_hz > 0.5 * real_hz)
    if not both.any():
        return pitch_hz.new_zeros(())
    return functional.l1_loss(pitch_hz[both].log().sort().values, real_hz[both].log().sort().values)


@cache
def _filters(size: int, top_hz: float, device: torch.device) -> Tensor:
    filters = torch.from_numpy(mel_filters(RATE, size, MEL_BANDS[size], top_hz)).to(device)
    filters = filters[filters.sum(dim=1) > 0]
    return filters / filters.sum(dim=1, keepdim=True)
