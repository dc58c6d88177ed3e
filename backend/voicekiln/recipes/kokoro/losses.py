"""How far generated sound and predicted prosody lie from a recording's."""

from torch import Tensor
from torch.nn import functional

from voicekiln.recipes.finetune.losses import SpectralLosses, melody_loss
from voicekiln.recipes.kokoro.graph import RATE

MEL_BANDS = {256: 24, 1024: 64, 2048: 128}  # by FFT size
FLOOR = 0.002  # of a magnitude at FFT size 1024: 70 dB under the loud harmonics
LONGEST_PHONEME = 10  # in frames of duration; what is longer holds a pause


def sound_losses(
    generated: Tensor, room: tuple[Tensor, Tensor] | None, real: Tensor, top_hz: float
) -> dict[str, Tensor]:
    """Each is (crops, samples). `room` is the generated sound with the early reflections, and the background."""
    spectral = SpectralLosses(
        rate=RATE, envelope_bands=MEL_BANDS, texture_sizes=(128, 1024), floor=FLOOR, top_hz=top_hz
    )
    ours, theirs = spectral.spectra_in_room(*room) if room else spectral.spectra(generated), spectral.spectra(real)
    losses = spectral(ours, theirs, spectral.spectrum(generated, 1024) if room else ours[1024])
    return {"mel": losses.pop("envelope"), **losses, "upper_band": _upper_band(ours[1024], theirs[1024], top_hz)}


def prosody_losses(durations: Tensor, pitch_hz: Tensor, energy: Tensor, real: dict[str, Tensor]) -> dict[str, Tensor]:
    aligned, voiced = real["durations"].float(), real["voiced"].float()
    usual_hz = (real["pitch"] * voiced).sum() / voiced.sum().clamp(min=1) + 1
    speech = (aligned <= LONGEST_PHONEME).float()  # making up for a long pause would slow every word
    near = voiced * (pitch_hz > 0.5 * real["pitch"])
    return {
        "duration": functional.smooth_l1_loss((durations + 1).log(), (aligned + 1).log(), beta=0.3),
        "pace": ((durations @ speech + 1) / (aligned @ speech + 1)).log().abs(),
        "pitch": ((pitch_hz - real["pitch"]).abs() * (0.3 + 0.7 * voiced)).mean() / usual_hz.clamp(min=60),
        "melody": melody_loss(pitch_hz.clamp(min=1).log(), real["pitch"].clamp(min=1).log(), near),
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
