"""When a stage validates, samples and saves, and how long and how much disk that comes to."""

import math
from dataclasses import asdict, dataclass

from voicekiln.contract.settings import TrainingSettings
from voicekiln.training.dry_run import DryRun
from voicekiln.training.schedules import Budget

SAVES = 5
LEAST_SAVE_GAP_S = 60  # in a budget in minutes, which closer saves and validations would use up
MOST_UNSAVED_S = 270  # with the step under way and the save itself, under the 5 minutes that we promise
FIRST_SAVE_S = 20  # of a budget in minutes, so that there is soon a version to listen to
ASSUMED_WRITE_BYTES_PER_S = 300e6


@dataclass(frozen=True)
class Due:
    validation: bool
    sample: bool
    save: bool


def due(settings: TrainingSettings, step: int, before: float, now: float, seconds: float, saved_at: float) -> Due:
    """After a step that took the budget's used fraction from `before` to `now`. Times are from the stage's start."""

    def every(steps: int | None, parts: int) -> bool:
        if steps is not None:
            return steps > 0 and step % steps == 0
        return math.floor(now * parts + 1e-9) > math.floor(before * parts + 1e-9)

    saves, validations = _usual_counts(settings)
    first = not saved_at and settings.minutes is not None and saves > 1 and now < 1 / validations
    overdue = seconds - saved_at >= (FIRST_SAVE_S if first else MOST_UNSAVED_S)
    save = every(settings.save_every, saves) or (settings.save_every is None and overdue)
    sample = save if settings.sample_every is None else every(settings.sample_every, saves)
    return Due(every(settings.validate_every, validations), sample, save)


def _usual_counts(settings: TrainingSettings) -> tuple[int, int]:
    """Of saves and of validations."""
    saves = SAVES if settings.minutes is None else min(SAVES, max(1, int(settings.minutes * 60 / LEAST_SAVE_GAP_S)))
    return saves, 2 * saves


@dataclass(frozen=True)
class Forecast:
    steps: int
    seconds: float
    disk_bytes: int
    memory_bytes: int
    micro_batch_size: int

    def to_json(self) -> dict[str, float]:
        """As the `plan` column holds it."""
        return {"pass_size" if name == "micro_batch_size" else name: value for name, value in asdict(self).items()}


def saving_seconds(measured: DryRun) -> float:
    return measured.checkpoint_bytes / ASSUMED_WRITE_BYTES_PER_S


def forecast(
    settings: TrainingSettings, budget: Budget, measured: DryRun, validation_s: float = 0, sample_s: float = 0
) -> Forecast:
    steps = budget.steps or math.ceil(max(budget.seconds or 0, 1e-9) / measured.step_seconds)
    if budget.most_steps and budget.most_steps < steps:
        capped = forecast(settings, Budget(budget.most_steps, None), measured, validation_s, sample_s)
        if capped.seconds < (budget.seconds or 0):
            return capped

    def times(every: int | None, usual: int) -> int:
        return min(steps, usual) if every is None else every and math.ceil(steps / every)

    usual_saves, usual_validations = _usual_counts(settings)
    saves = times(settings.save_every, max(usual_saves, int(steps * measured.step_seconds / MOST_UNSAVED_S)))
    validations = 1 + max(saves, times(settings.validate_every, usual_validations))
    samples = 0 if settings.sample_every == 0 else 1 + times(settings.sample_every, saves)
    pauses = saves * saving_seconds(measured) + validations * validation_s + samples * sample_s
    if budget.seconds is None:
        seconds = steps * measured.step_seconds + pauses
    else:
        seconds = max(budget.seconds, measured.step_seconds)
        steps = max(1, round((seconds - pauses) / measured.step_seconds))
    # Beside the last few lie the best, and a new one before an old one goes.
    milestones = saves.bit_length() if settings.keep_milestones else 0
    disk_bytes = min(saves, settings.keep_last + 2 + milestones) * measured.checkpoint_bytes
    return Forecast(steps, seconds, disk_bytes, measured.memory_bytes, measured.micro_batch_size)
