"""What a run would take, from a few real steps of each stage."""

from collections.abc import Callable
from typing import Any

from voicekiln import wording
from voicekiln.contract.registry import get_recipe
from voicekiln.contract.task import StepInfo
from voicekiln.devices import device_label
from voicekiln.memory import release_memory
from voicekiln.progress import Progress
from voicekiln.project.project import Project
from voicekiln.runs.plan import Request, plan_run
from voicekiln.training.batching import Batching
from voicekiln.training.cadence import Forecast, forecast
from voicekiln.training.clock import worked_seconds
from voicekiln.training.dry_run import check_disk, dry_run
from voicekiln.training.engine import Engine
from voicekiln.training.monitor import measure, speak
from voicekiln.training.schedules import stage_budget
from voicekiln.training.stage import Stage
from voicekiln.training.stage_data import TokenizedSplits
from voicekiln.workflows.train import holding_device


def estimate_run(project: Project, progress: Progress, recipe_name: str, values: dict[str, Any]) -> dict[str, Any]:
    recipe, plan = get_recipe(recipe_name), plan_run(project, Request(recipe_name, values))
    with holding_device(plan.settings, progress) as device:
        context = recipe.with_resolved_settings(plan.context(progress, device))
        splits = TokenizedSplits.tokenized(recipe, context, plan.snapshot)
        names = recipe.stages(context.settings)
        forecasts = []
        for name in names:
            forecasts.append(_forecast_stage(splits.stage(name, {}), len(names), progress))
            release_memory()
    seconds, steps = sum(each.seconds for each in forecasts), sum(each.steps for each in forecasts)
    memory, disk = max(each.memory_bytes for each in forecasts), sum(each.disk_bytes for each in forecasts)
    check_disk(project, disk)
    smallest = min(each.micro_batch_size for each in forecasts)
    summary = (
        f"About {wording.duration(seconds)} for {wording.count(steps, 'step')} on the {device_label(device)}, "
        f"{wording.count(smallest, 'clip')} at a time, with {wording.size(memory)} "
        f"of memory and {wording.size(disk)} of disk. Scoring and exporting come after that."
    )
    return {"summary": summary, "seconds": seconds, "steps": steps, "memory_bytes": memory, "disk_bytes": disk}


def _forecast_stage(stage: Stage, stages: int, progress: Progress) -> Forecast:
    settings, clips = stage.settings, [example.clip for example in stage.training]
    engine = Engine(stage, progress)
    measured = dry_run(engine, Batching(clips, settings, processes=1), progress)
    progress.update("Timing a validation and a sample")
    validation_s = _timed(lambda: measure(engine, StepInfo(0, 0.0), measured.micro_batch_size))
    sample_s = 0.0 if settings.sample_every == 0 else _timed(lambda: speak(engine))
    budget = stage_budget(settings, Batching(clips, settings, settings.processes).steps_per_epoch, 0, stages)
    return forecast(settings, budget, measured, validation_s, sample_s)


def _timed(work: Callable[[], object]) -> float:
    began = worked_seconds()
    work()
    return worked_seconds() - began
