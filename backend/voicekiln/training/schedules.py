"""Where a stage stands in its budget, and the learning rate there."""

import math
from dataclasses import dataclass

from voicekiln.contract.settings import TrainingSettings, clips_per_update
from voicekiln.runs.checkpoints import TrainerState

LONGEST_WARMUP = 0.2  # of the budget


@dataclass(frozen=True)
class Budget:
    steps: int | None
    seconds: float | None
    most_steps: int | None = None  # which end a budget in seconds sooner, with the schedule completed

    def fraction(self, state: TrainerState) -> float:
        if self.steps is not None:
            return min(1.0, state.step / self.steps)
        assert self.seconds is not None
        by_time = state.seconds / max(self.seconds - state.closing_seconds, self.seconds / 2, 1e-9)
        return min(1.0, max(by_time, state.step / (self.most_steps or math.inf)))

    def seconds_left(self, state: TrainerState) -> float:
        """Of a budget in seconds."""
        assert self.seconds is not None
        by_steps = state.seconds * self.most_steps / state.step if self.most_steps and state.step else math.inf
        return max(0.0, min(self.seconds, by_steps) - state.seconds)


def stage_budget(settings: TrainingSettings, steps_per_epoch: int, seconds_used: float, stages_left: int) -> Budget:
    """Steps and epochs are for each stage. Minutes are for all, so each takes an equal share of what is left."""
    if settings.minutes is not None:
        return Budget(None, (settings.minutes * 60 - seconds_used) / stages_left)
    return Budget(settings.steps or (settings.epochs or 1) * steps_per_epoch, None)


def most_steps(settings: TrainingSettings, useful_clips: float | None, processes: int) -> int | None:
    """Whoever continues a voice has asked for more than its recordings seemed to need."""
    if not useful_clips or not settings.minutes or settings.continue_from:
        return None
    return math.ceil(useful_clips / clips_per_update(settings, processes))


def peak_rate(settings: TrainingSettings, processes: int) -> float:
    clips = clips_per_update(settings, processes)
    return settings.learning_rate * {"no": 1, "processes": processes, "batch": clips}[settings.scale_learning_rate]


def learning_rate(settings: TrainingSettings, peak: float, step: int, fraction: float) -> float:
    """For the update that follows `step` earlier ones, which used `fraction` of the budget."""
    warmup_steps = 0 if settings.schedule == "constant" else settings.warmup_steps
    warmth = max((step + 1) / warmup_steps, fraction / LONGEST_WARMUP) if warmup_steps else 1
    if warmth < 1:
        return settings.warmup_start + (peak - settings.warmup_start) * warmth
    # The share that warm-up took, judged by the pace so far, since a budget in minutes has no known step count.
    warmup = min(LONGEST_WARMUP, fraction * warmup_steps / max(step, 1))
    height = _height(settings, max(0.0, fraction - warmup) / (1 - warmup))
    return peak * (settings.final_rate_share + (1 - settings.final_rate_share) * height)


def _height(settings: TrainingSettings, done: float) -> float:
    """From 1 at the peak to 0 at the end."""
    match settings.schedule:
        case "linear":
            return 1 - done
        case "hold_then_linear":
            return min(1.0, 2 * (1 - done))
        case "polynomial":
            return (1 - done) ** settings.power
        case "cosine":
            return (1 + math.cos(math.pi * done)) / 2
        case "cosine_with_restarts":
            return (1 + math.cos(math.pi * (done * settings.restarts % 1))) / 2
        case "constant" | "constant_with_warmup":
            return 1.0
