"""The settings of a run that carries on from another, or improves on it."""

from dataclasses import dataclass
from typing import Any

from voicekiln.contract.settings import BUDGET_UNITS, legacy_values
from voicekiln.dataset.clips import included_clips
from voicekiln.runs.checkpoints import Checkpoint
from voicekiln.runs.parent_runs import continued_checkpoints
from voicekiln.runs.proposal import clips_changed_since
from voicekiln.runs.records import Run
from voicekiln.wording import count, duration

NO_PARENT = {"start_from": None, "continue_from": None}


@dataclass(frozen=True)
class Improvement:
    values: dict[str, Any]
    description: str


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


def improvement(run: Run) -> Improvement:
    """The way to a better voice from a finished run, always on today's clips."""
    unit = next(unit for unit in BUDGET_UNITS if getattr(run.settings, unit) is not None)
    amount, same_language = getattr(run.settings, unit), run.language == run.project.language
    told = duration(amount * 60) if unit == "minutes" else count(amount, unit.removesuffix("s"))
    if same_language and not clips_changed_since(run):
        return Improvement(continuation(run, run.id, {unit: 2 * amount}), f"Trains it for another {told}.")
    learned_from = {clip.audio for clips in run.snapshot().values() for clip in clips}
    if same_language and learned_from <= {clip.audio for clip in included_clips(run.project)}:
        values = run.settings.model_dump(mode="json") | NO_PARENT | {"start_from": run.id}
        return Improvement(values, f"Trains it for another {told}, on today's clips.")
    # Its weights hold whatever was wrong with the clips that have been taken out.
    values = requested_values(run) | NO_PARENT
    reason = "some that it learned from are gone" if same_language else "the language has changed"
    return Improvement(values, f"Trains a new one for {told} on today's clips, since {reason}.")
