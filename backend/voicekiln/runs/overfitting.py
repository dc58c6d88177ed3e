"""Whether a stage's held-out loss has turned upward."""

from collections.abc import Mapping
from itertools import accumulate

from voicekiln.runs.history import curve
from voicekiln.runs.records import Run

OVERFITTING_RISE = 0.02


def overfitting_since(run: Run, stage: str) -> int | None:
    """`turning_step` of the curves as they stand."""
    held_out, trained_on = (
        dict(zip(*curve(run, stage, f"{part}/loss"), strict=True)) for part in ("validation", "subset")
    )
    return turning_step(held_out, trained_on)


def turning_step(held_out: Mapping[int, float], trained_on: Mapping[int, float]) -> int | None:
    """The step of the lowest held-out loss, if the last two are clearly above it. Both losses are by step.

    A rise that the training clips share is only the weights' jitter, unless it undoes all that was gained.
    So is one no larger than an earlier rise from which the loss came back.
    """
    steps = list(held_out)
    if len(steps) < 3:
        return None
    best = min(steps, key=held_out.__getitem__)

    def rise(step: int) -> float:
        shared = trained_on.get(step, 0) - trained_on.get(best, 0) if held_out[step] < held_out[steps[0]] else 0
        return held_out[step] - held_out[best] - max(0, shared)

    earlier = [held_out[step] for step in steps[: steps.index(best) + 1] if held_out[step] <= held_out[steps[0]]]
    jitter = max((loss - lowest for loss, lowest in zip(earlier, accumulate(earlier, min), strict=True)), default=0)
    return best if min(map(rise, steps[-2:])) > max(jitter, abs(held_out[best]) * OVERFITTING_RISE) else None
