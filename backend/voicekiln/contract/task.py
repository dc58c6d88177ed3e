"""What the loop needs from a recipe in order to train one stage."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import torch

from voicekiln.audio.types import Audio
from voicekiln.tokenizers.cache import Example

Batch = dict[str, torch.Tensor]


@dataclass(frozen=True)
class ParamGroup:
    parameters: list[torch.nn.Parameter]
    lr_scale: float = 1.0  # times the run's learning rate
    weight_decay: float | None = None  # in place of the run's, and for its biases too


@dataclass(frozen=True)
class StepInfo:
    """The current step, for a recipe's own schedules."""

    step: int
    fraction: float  # of this stage's budget


@dataclass(frozen=True)
class Losses:
    """Means over the batch, per unit of `Task.loss_denominator`.

    One backward pass of `objective` serves every optimizer, so each term must reach only the parameters that it is
    meant to train: a GAN freezes its discriminator for the generator's term and detaches the audio for the other.
    """

    objective: torch.Tensor
    metrics: dict[str, torch.Tensor] = field(default_factory=dict)  # a "loss" here is plotted in the objective's place


@dataclass(frozen=True)
class GenerationEval:
    """The result of free-running generation: audio by label, and metrics for the curves."""

    sounds: dict[str, Audio] = field(default_factory=dict)
    metrics: dict[str, float] = field(default_factory=dict)


class Task(torch.nn.Module):
    """One stage's modules and loss. The loop moves it to the device, and sets `train()` or `eval()`.

    The loop seeds torch before building a task and before every micro-batch, which makes a resume exact. A task must
    therefore keep all of its state in `learned_tensors`.
    """

    def optimizers(self) -> dict[str, list[ParamGroup]]:
        """The parameters of each optimizer, by its name. Gradients are clipped for each separately."""
        return {"model": [ParamGroup([parameter for parameter in self.parameters() if parameter.requires_grad])]}

    def useful_clips(self) -> float | None:
        """How many clips it can train on before it stops improving, if that is known. It caps a budget in minutes."""
        return None

    def collate(self, examples: Sequence[Example], rngs: Sequence[np.random.Generator], step_info: StepInfo) -> Batch:
        """Pad examples into a batch of CPU tensors.

        Take each example's crops, masks and noise from its own generator in `rngs`, so that they do not depend on
        how an update is divided. Validation passes the same generators every time.
        """
        raise NotImplementedError

    def loss_denominator(self, batch: Batch) -> float:
        """How many tokens, frames or clips the batch's losses are means over."""
        raise NotImplementedError

    def forward(self, batch: Batch, step_info: StepInfo) -> Losses:
        raise NotImplementedError

    def after_update(self, step_info: StepInfo) -> None:
        """Called after each update of the weights, for such things as their EMA."""

    def restart_from_exported(self) -> None:
        """Called once another run's tensors are loaded as the start. Where an EMA is exported, train on from that."""

    def fit_for_export(self, held_out: Sequence[Example], step_info: StepInfo) -> dict[str, torch.Tensor]:
        """What is fitted to the weights rather than trained with them, such as a post-filter.

        Called before a step is saved or sampled. The checkpoint keeps these tensors, and training never reads them.
        """
        return {}

    def concerns(self, measured: Mapping[str, float]) -> list[str]:
        """Warnings for the user after a validation, whose figures have names such as "validation/loss"."""
        return []

    def sample(self, example: Example, text: str | None) -> dict[str, Audio]:
        """Audio to hear, by label, from a held-out example or, if given and the recipe can, from `text`."""
        return {}

    def evaluate_generation(self, examples: Sequence[Example]) -> GenerationEval:
        """Called with each sample, on the held-out examples and then on a few that are trained on."""
        return GenerationEval()

    def learned_tensors(self) -> dict[str, torch.Tensor]:
        """What a checkpoint keeps, as the live tensors: loading copies into them. The frozen base is left out."""
        return {name: parameter for name, parameter in self.named_parameters() if parameter.requires_grad}
