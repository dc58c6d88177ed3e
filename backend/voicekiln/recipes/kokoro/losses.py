"""How far generated sound and predicted prosody lie from a recording's."""

from functools import cache

import torch
from torch import Tensor
from torch.nn import functional

from voicekiln.audio.spectra import mel_filters
from voicekiln.recipes.finetune.losses import mean_distance, power_spectra, ranked_patches, sorted_cepstra, steady_tones
from voicekiln.recipes.kokoro.graph import RATE

MEL_BANDS = {256: 24, 1024: 64, 2048: 128}  # by FFT size
PATCHES = {128: (2, 8), 1024: (16, 1)}  # by FFT size, bins and frames: 375 Hz by about 11 ms
FLOOR = 0.002  # of a magnitude at FFT size 1024: 70 dB under the loud harmonics
LONGEST_PHONEME = 10  # in frames of duration; what is longer holds a pause
PEAK_POWER = 0.6


def sound_losses(generated: Tensor, in_room: Tensor, real: Tensor, top_hz: float) -> dict[str, Tensor]:
    """Each is (crops, samples). `in_room` is the generated sound with the recording's noise and echo."""
    ours, theirs = (
        {size: power_spectra(each, size) + FLOOR**2 for size in {*MEL_BANDS, *PATCHES}} for each in (in_room, real)
    )
    mels = {size: [_filters(size, top_hz, real.device) @ each[size] for each in (ours, theirs)] for size in MEL_BANDS}
    patches = [
        [ranked_patches(each[size][:, : int(top_hz / RATE * size)].log() / 2, *patch) for each in (ours, theirs)]
        for size, patch in PATCHES.items()
    ]
    return {
        "mel": mean_distance([each.log() / 2 for each in pair] for pair in mels.values()),
        "peaks": mean_distance([each ** (PEAK_POWER / 2) for each in pair] for pair in mels.values()),
        "texture": mean_distance(patches),
        "contrast": mean_distance([sorted_cepstra(each) for each in mels[size]] for size in (256, 1024)),
        "tones": steady_tones(power_spectra(generated, 1024) + FLOOR**2, RATE),
        "upper_band": _upper_band(ours[1024], theirs[1024], top_hz),
    }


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


def _upper_band(own: Tensor, recorded: Tensor, top_hz: float) -> Tensor:
    """Above the recordings' bandwidth nothing else holds the level, so it is kept under that of their top."""
    top = int(top_hz / RATE * 1024)
    if top > 480:
        return own.new_zeros(())
    ceiling = recorded[:, top * 3 // 4 : top].mean(dim=1, keepdim=True).log()
    levels = own[:, top:].unfold(1, 16, 16).mean(dim=3).log()
    return (levels - ceiling).relu().mean() / 2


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
