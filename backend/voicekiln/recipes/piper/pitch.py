"""Where pitch lies in a base's latent, so that training can keep it and the voice can be moved to the speaker's.

The spectral losses forgive a wrong pitch, and on their own leave a voice near its base's.
"""

from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from voicekiln.recipes.finetune.losses import mean_per_clip, melody_loss

LOWEST_SHIFT, HIGHEST_SHIFT = -0.45, 0.7  # in log pitch, as all shifts are; the English bases follow about this far
OUTLIER_LOG_PITCH = 0.38  # 6½ semitones
MISREAD_LOG_PITCH = 0.55  # 9½ semitones: in noise, likelier an octave error or another sound than the speaker
FEWEST_VOICED_FRAMES = 10
PROBE_WIDENING = 1.3  # the probe's own errors make the melody that it reads wider than the one that is spoken


class LatentPitchProbe(nn.Module):
    """Fitted to a base's own speech: it predicts F0 from a latent, and holds the prior's direction of rising F0."""

    direction: Tensor  # added to the prior's mean, it raises the log pitch by about 1
    limits_hz: Tensor  # of what the base was heard to make

    def __init__(self, latent_width: int) -> None:
        super().__init__()
        self.entry = nn.Conv1d(latent_width, 32, 1)
        self.body = nn.Conv1d(32, 48, 5, padding=2)
        self.exit = nn.Conv1d(48, 2, 5, padding=2)
        self.register_buffer("direction", torch.zeros(latent_width))
        self.register_buffer("limits_hz", torch.tensor([60.0, 500.0]))

    def forward(self, latent: Tensor, pitch_hz: Tensor, mask: Tensor) -> dict[str, Tensor]:
        """How far the latent is from a pitch track of (batch, frames), as means over the clips."""
        read, voicing = self._read(latent, mask)
        real, voiced = mask[:, 0], (pitch_hz > 0) * mask[:, 0]
        lowest, highest = self.limits_hz
        off = (read - (pitch_hz.clamp(lowest, highest) / (lowest * highest).sqrt()).log()).abs()
        mistaken = functional.binary_cross_entropy_with_logits(voicing, voiced, reduction="none")
        return {
            "pitch": ((off * voiced).sum(dim=1) / voiced.sum(dim=1).clamp(min=1)).mean(),
            "voicing": ((mistaken * real).sum(dim=1) / real.sum(dim=1)).mean(),
        }

    def log_pitch(self, latent: Tensor) -> Tensor:
        """Of each frame, and NaN where it is unvoiced."""
        read, voicing = self._read(latent, 1.0)
        return (read + self.limits_hz.log().mean()).where(voicing > 0, torch.nan)

    def _read(self, latent: Tensor, mask: Tensor | float) -> tuple[Tensor, ...]:
        hidden = functional.gelu(self.body(self.entry(latent) * mask)) * mask
        return self.exit(hidden).float().unbind(dim=1)

    def find_direction(self, prior_sample: Tensor, pitch_hz: Tensor) -> None:
        """From samples of the prior, (width, frames): how they differ, on average, as the pitch rises."""
        voiced = pitch_hz > 0
        if voiced.sum() >= FEWEST_VOICED_FRAMES:
            height = pitch_hz[voiced].log()
            height = (height - height.median()).clamp(
                -OUTLIER_LOG_PITCH, OUTLIER_LOG_PITCH
            )  # further off, it is mostly an octave misread
            height -= height.mean()
            self.direction.copy_(prior_sample[:, voiced] @ height / height.square().sum().clamp(min=1))


def usual_pitch_hz(tracks: Iterable[np.ndarray]) -> float | None:
    """None for whispers and noise."""
    voiced = np.concatenate([np.empty(0), *(track[track > 0] for track in tracks)])
    return float(np.median(voiced)) if len(voiced) >= FEWEST_VOICED_FRAMES else None


def far_frames(pitch_hz: np.ndarray, usual_hz: float, log_pitch: float) -> np.ndarray:
    """Which frames are voiced, and further than `log_pitch` from the median F0."""
    return (pitch_hz > 0) & (np.abs(np.log(pitch_hz.clip(min=1) / usual_hz)) > log_pitch)


def within_reach(shift: float) -> float:
    return min(max(shift, LOWEST_SHIFT), HIGHEST_SHIFT)


def least_pitch_outliers(starts: np.ndarray, length: int, pitch_hz: np.ndarray, usual_hz: float | None) -> int:
    """Of these crops, the first with the fewest frames far from the median F0.

    The decoder cannot follow a squeal or a growl, and trained on one it learns to hiss everywhere.
    """
    if usual_hz is None:
        return int(starts[0])
    far = far_frames(pitch_hz, usual_hz, OUTLIER_LOG_PITCH)
    return int(min(starts, key=lambda start: 16 * far[start : start + length].sum() // length))  # a few are misread


class PitchHead(nn.Module):
    """Linear in the text encoder's output, as the prior's mean is, so that it can be merged into that layer."""

    def __init__(self, width: int, shift: float) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(1, width, 1))
        self.bias = nn.Parameter(torch.tensor([shift]))

    def forward(self, text: Tensor) -> Tensor:
        """(batch, width, ids) -> (batch, 1, ids), in log pitch."""
        return functional.conv1d(text, self.weight, self.bias).float()

    def merged_into(self, projection: nn.Conv1d, direction: Tensor) -> tuple[Tensor, Tensor]:
        """The weight and bias of the prior's projection, with its mean shifted along `direction`."""
        assert projection.bias is not None
        direction = functional.pad(direction, (0, len(direction)))  # the prior's deviation stays
        return projection.weight + direction[:, None, None] * self.weight, projection.bias + direction * self.bias


def merged_head(merged: nn.Conv1d, projection: nn.Conv1d, direction: Tensor) -> tuple[Tensor, Tensor]:
    """The reverse of `PitchHead.merged_into`: the head's weight and bias, which are 0 where nothing was merged."""
    weight, bias = (
        torch.tensordot(direction, (one - other)[: len(direction)], 1)[None] / direction.square().sum().clamp(min=1e-12)
        for one, other in zip(merged.parameters(), projection.parameters(), strict=True)
    )
    return weight, bias


def intonation_losses(spoken: Tensor, wanted: Tensor, voiced: Tensor) -> dict[str, Tensor]:
    """Between log pitches, (batch, 1, frames)."""

    def centred(pitch: Tensor) -> Tensor:
        return pitch - (pitch * voiced).sum(dim=2, keepdim=True) / voiced.sum(dim=2, keepdim=True).clamp(min=1)

    return {
        "pitch": mean_per_clip((spoken - wanted).abs(), voiced),
        "melody": melody_loss(centred(spoken), centred(wanted) * PROBE_WIDENING, voiced),
    }
