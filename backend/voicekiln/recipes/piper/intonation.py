"""A learned pitch shift for each phoneme, which gives the voice the speaker's pitch and the width of their melody."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from voicekiln.recipes.piper.task import mean_per_clip

PROBE_WIDENING = 1.3  # the probe's own errors make the melody that it reads wider than the one that is spoken
_UNVOICED = 1e3  # sorts after every log pitch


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

    @torch.no_grad()
    def read_from(self, merged: nn.Conv1d, projection: nn.Conv1d, direction: Tensor) -> None:
        """The reverse of `merged_into`. A projection that holds no shift leaves the head as it is."""
        shifts = [
            (one - other)[: len(direction)]
            for one, other in zip(merged.parameters(), projection.parameters(), strict=True)
        ]
        if shifts[1].any():
            for own, shift in zip((self.weight, self.bias), shifts, strict=True):
                own.copy_(torch.tensordot(direction, shift, 1) / direction.square().sum())


def intonation_losses(spoken: Tensor, wanted: Tensor, voiced: Tensor) -> dict[str, Tensor]:
    """Between log pitches, (batch, 1, frames).

    Frame by frame, the safest guess is flatter than anyone speaks, so "melody" compares them centred and sorted.
    """

    def spread(pitch: Tensor, scale: float = 1) -> Tensor:
        centre = (pitch * voiced).sum(dim=2, keepdim=True) / voiced.sum(dim=2, keepdim=True).clamp(min=1)
        return ((pitch - centre) * scale).where(voiced > 0, _UNVOICED).sort().values

    difference = spread(spoken) - spread(wanted, PROBE_WIDENING)
    return {
        "pitch": mean_per_clip((spoken - wanted).abs(), voiced),
        "melody": mean_per_clip(difference.abs(), voiced.sort(descending=True).values),
    }
