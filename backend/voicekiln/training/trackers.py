"""Copies of a stage's curves for TensorBoard and Weights & Biases."""

import importlib.util
import os
from collections.abc import Mapping
from typing import Any

from accelerate.tracking import TensorBoardTracker, WandBTracker
from torch import nn

from voicekiln.contract.settings import TrainingSettings
from voicekiln.errors import InputError
from voicekiln.progress import Progress
from voicekiln.runs.records import Run


def check_trackers(settings: TrainingSettings) -> None:
    for name in settings.trackers:
        if importlib.util.find_spec(name) is None:
            raise InputError(
                f'{name} is not installed. Run pip install "voicekiln[{name}]", or remove it from trackers.'
            )


class Trackers:
    def __init__(self, run: Run, stage: str, settings: TrainingSettings, progress: Progress) -> None:
        self._trackers: dict[str, Any] = {}
        if "tensorboard" in settings.trackers:
            self._trackers["tensorboard"] = TensorBoardTracker(stage, run.folder / "tensorboard")
        if "wandb" in settings.trackers:
            name = f"{run.project.name}/{run.id}/{stage}"
            options = {"name": name, "dir": run.folder, "config": dict(run.settings), "mode": _wandb_mode(progress)}
            self._trackers["wandb"] = WandBTracker("voicekiln", **options)
        for tracker in self._trackers.values():
            tracker.start()

    def log(self, step: int, values: Mapping[str, float]) -> None:
        for tracker in self._trackers.values():
            tracker.log(dict(values), step=step)

    def log_histograms(self, step: int, task: nn.Module) -> None:
        for name, parameter in task.named_parameters():
            for kind, tensor in (("weights", parameter), ("gradients", parameter.grad)):
                if parameter.requires_grad and tensor is not None and tensor.isfinite().all():
                    self._log_histogram(f"{kind}/{name}", tensor.detach().float().cpu().numpy(), step)

    def close(self) -> None:
        for tracker in self._trackers.values():
            tracker.finish()

    def _log_histogram(self, name: str, values: Any, step: int) -> None:
        if "tensorboard" in self._trackers:
            self._trackers["tensorboard"].writer.add_histogram(name, values, step)
        if "wandb" in self._trackers:
            import wandb

            self._trackers["wandb"].log({name: wandb.Histogram(values.astype(float))}, step=step)


def _wandb_mode(progress: Progress) -> str:
    """A worker has no terminal at which to ask for a login."""
    os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
    if mode := os.environ.get("WANDB_MODE"):
        return mode
    if "WANDB_API_KEY" in os.environ:
        return "online"
    progress.note("WANDB_API_KEY is not set, so the W&B log stays in the run's folder. Send it with `wandb sync`.")
    return "offline"
