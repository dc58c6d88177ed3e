"""The encoder from sound to the latent, which training needs and a published voice leaves out."""

import warnings

import torch
from piper.train.vits.modules import WN
from torch import Tensor, nn

from voicekiln.recipes.piper.spectral import BINS


class Posterior(nn.Module):
    centre: Tensor
    spread: Tensor
    level: Tensor

    def __init__(self, latent_width: int) -> None:
        super().__init__()
        self.entry = nn.Conv1d(BINS, latent_width, 1)
        with warnings.catch_warnings(action="ignore", category=FutureWarning):  # Piper uses the older weight norm
            self.body = WN(latent_width, 5, 1, 4)
        self.exit = nn.Conv1d(latent_width, 2 * latent_width, 1)
        for parameter in self.exit.parameters():
            nn.init.zeros_(parameter)
        # What the base's own speech is like: its latent's mean and deviation, and its RMS.
        self.register_buffer("centre", torch.zeros(latent_width, 1))
        self.register_buffer("spread", torch.ones(latent_width, 1))
        self.register_buffer("level", torch.zeros(()))

    def forward(self, magnitudes: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        """The latent's mean and log deviation."""
        hidden = self.entry((magnitudes.log() + 3) / 2) * mask  # about zero mean and unit deviation
        mean, log_deviation = self.exit(hidden + self.body(hidden, mask)).float().chunk(2, dim=1)
        return self.centre + mean * self.spread, log_deviation + self.spread.log()
