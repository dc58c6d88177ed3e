"""What the loop needs from a recipe in order to train one stage."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import torch

from voicekiln.audio.types import Audio
from voicekiln.tokenizers.cache import Example

Batch = dict[str, torch.Tensor]


@dataclass(frozen=True)
class Group:
    parameters: list[torch.nn.Parameter]
    rate_scale: float = 1.0  # times the run's learning rate


@dataclass(frozen=True)
class Moment:
    """Where training stands, for whatever a recipe anneals."""

    step: int
    fraction: float  # of this stage's budget


@dataclass(frozen=True)
class Losses:
    """Means over the batch, per unit of `Task.weight`.

    One backward pass of `objective` serves every optimizer, so each term must reach only the parameters that it is
    meant to train: a GAN freezes its discriminator for the generator's term and detaches the audio for the other.
    """

    objective: torch.Tensor
    metrics: dict[str, torch.Tensor] = field(default_factory=dict)  # a "loss" here is plotted in the objective's place


@dataclass(frozen=True)
class Trial:
    """What a model made when it was really used: sounds by their labels, and figures for the curves."""

    sounds: dict[str, Audio] = field(default_factory=dict)
    metrics: dict[str, float] = field(default_factory=dict)


class Task(torch.nn.Module):
    """One stage's modules and loss. The loop moves it to the device, and sets `train()` or `eval()`.

    The loop seeds torch before building a task and before every pass, which makes a resume exact. A task must
    therefore keep all of its state in `learned_tensors`.
    """

    def optimizers(self) -> dict[str, list[Group]]:
        """The parameters of each optimizer, by its name. Gradients are clipped for each separately."""
        return {"model": [Group([parameter for parameter in self.parameters() if parameter.requires_grad])]}

    def collate(self, examples: Sequence[Example], draws: Sequence[np.random.Generator], moment: Moment) -> Batch:
        """Pad examples into a batch of CPU tensors.

        Take each example's crops, masks and noise from its own generator in `draws`, so that they do not depend on
        how an update is divided. Validation passes the same generators every time.
        """
        raise NotImplementedError

    def weight(self, batch: Batch) -> float:
        """How many tokens, frames or clips the batch's losses are means over."""
        raise NotImplementedError

    def forward(self, batch: Batch, moment: Moment) -> Losses:
        raise NotImplementedError

    def after_update(self, moment: Moment) -> None:
        """Called after each update of the weights, for such things as their moving average."""

    def concerns(self, measured: Mapping[str, float]) -> list[str]:
        """Warnings for the user after a validation, whose figures have names such as "validation/loss"."""
        return []

    def sample(self, example: Example, text: str | None) -> dict[str, Audio]:
        """Audio to hear, by label, from a held-out example or, if given and the recipe can, from `text`."""
        return {}

    def trial(self, examples: Sequence[Example]) -> Trial:
        """Called with each sample, on the held-out examples and then on a few that are trained on."""
        return Trial()

    def learned_tensors(self) -> dict[str, torch.Tensor]:
        """What a checkpoint keeps, as the live tensors: loading copies into them. The frozen base is left out."""
        return {name: parameter for name, parameter in self.named_parameters() if parameter.requires_grad}
