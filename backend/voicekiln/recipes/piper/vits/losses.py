"""The vits method's losses on the sound and on the durations."""

from functools import cache

import torch
from torch import Tensor
from torch.nn import functional

from voicekiln.audio.spectra import mel_filters
from voicekiln.recipes.finetune.losses import PATCHES, mean_per_clip, ranked_patches
from voicekiln.recipes.piper.network import Network
from voicekiln.recipes.piper.posterior import FFT_SIZE, magnitudes

PEAK_POWER = 0.8  # nearly linear, so that the loud formants that tell a speaker count most
USUAL_MEL_PER_RMS = 0.4
UNEXPLAINED_FRAMES = 8


def duration_loss(network: Network, text: Tensor, noise: Tensor, aligned_frames: Tensor, mask: Tensor) -> Tensor:
    """The predictor's training half is not in the file, so its predictions are regressed on the aligned durations."""
    # Speaking rounds each duration up, which adds half a frame on average.
    predicted = network.log_durations(text, mask, noise).exp() + 0.5
    each = functional.smooth_l1_loss(predicted.log(), aligned_frames.clamp(min=1).log(), reduction="none")
    # A pause that the text does not show cannot be predicted, and to make up for it would slow every word.
    explained = aligned_frames.minimum(predicted.detach() + UNEXPLAINED_FRAMES)
    total = ((predicted * mask).sum(dim=2) / explained.sum(dim=2)).log().abs()
    return mean_per_clip(each, mask) + total.mean()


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
