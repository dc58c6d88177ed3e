"""The settings of a run that carries on from another, or improves on it."""

from typing import Any

from voicekiln.contract.settings import BUDGET_UNITS, legacy_values
from voicekiln.dataset.clips import included_clips
from voicekiln.runs.checkpoints import Checkpoint
from voicekiln.runs.parent_runs import continued_checkpoints
from voicekiln.runs.proposal import clips_changed_since
from voicekiln.runs.records import Run
from voicekiln.wording import count, duration

NO_PARENT = {"start_from": None, "continue_from": None}


def requested_values(run: Run) -> dict[str, Any]:
    return legacy_values(type(run.settings)) | run.requested


def changed_rates(checkpoints: list[Checkpoint]) -> dict[str, float]:
    """By stage: the peak learning rate that was set while it trained."""
    rates = {checkpoint.stage: checkpoint.trainer_state().peak_rate for checkpoint in checkpoints}
    return {stage: rate for stage, rate in rates.items() if rate is not None}


def continuation(parent: Run, name: str, budget: dict[str, Any]) -> dict[str, Any]:
    """To carry on from `name`, the parent or one of its checkpoints. A rate that was changed becomes the setting."""
    values = {"continue_from": name} | budget
    rates = changed_rates(continued_checkpoints(parent, name))
    if len(rates) == len(parent.stages()) and len(peaks := set(rates.values())) == 1:
        values |= {"learning_rate": peaks.pop(), "scale_learning_rate": "no"}
    return values


def improvement(run: Run) -> dict[str, Any]:
    """The settings for a better voice from a finished run, always on today's clips."""
    unit, amount = _budget(run)
    if _obstacle(run):
        return requested_values(run) | NO_PARENT
    if clips_changed_since(run):
        return run.settings.model_dump(mode="json") | NO_PARENT | {"start_from": run.id}
    return continuation(run, run.id, {unit: 2 * amount})


def describe_improvement(run: Run) -> str:
    unit, amount = _budget(run)
    told = duration(amount * 60) if unit == "minutes" else count(int(amount), unit.removesuffix("s"))
    if obstacle := _obstacle(run):
        return f"Trains a new version for {told} on today's clips, since {obstacle}. This one is kept."
    return f"Trains it for another {told}, on today's clips. This version is kept."


def _budget(run: Run) -> tuple[str, float]:
    return next((unit, amount) for unit in BUDGET_UNITS if (amount := getattr(run.settings, unit)) is not None)


def _obstacle(run: Run) -> str | None:
    """Why its weights are not to be built on. They hold whatever was wrong with clips that have been taken out."""
    if run.language != run.project.language:
        return "the language has changed"
    learned_from = {clip.audio for clips in run.snapshot().values() for clip in clips}
    if learned_from - {clip.audio for clip in included_clips(run.project)}:
        return "some that it learned from have been changed or left out"
    return None
