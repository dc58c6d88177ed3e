"""Runs that build on another: `continue_from` and `start_from`. The other run is never changed."""

import math
import shutil
from pathlib import Path
from typing import Any

from voicekiln.contract.registry import get_recipe
from voicekiln.contract.settings import (
    BUDGET_UNITS,
    NO_PARENT,
    TrainingSettings,
    budget_of,
    clips_per_update,
    overridden,
    starting_point_settings,
)
from voicekiln.errors import InputError
from voicekiln.files import read_json, replacing, write_json
from voicekiln.project.project import Project
from voicekiln.runs.checkpoints import STATE, Checkpoint, find_checkpoint, pick
from voicekiln.runs.records import CheckpointRef, Run, get_run, list_runs
from voicekiln.validation import checked


def find_parent(project: Project, recipe_name: str, settings: TrainingSettings) -> Run | None:
    """The run that these settings build on, if they name one."""
    if not (name := settings.continue_from or settings.start_from):
        return None
    parent = get_run(project, CheckpointRef.parse(name).run_id)
    if parent.recipe != recipe_name:
        raise InputError(f'{parent.id} is a {parent.recipe} run. Set the recipe to "{parent.recipe}" to build on it.')
    if CheckpointRef.parse(name).part:
        find_checkpoint(project, name)
    if settings.base not in (None, parent.settings.base):
        raise InputError(f"{parent.id} was trained from another base. Leave base empty to build on that run.")
    return parent


def parent_of(run: Run) -> Run | None:
    """None also once it is deleted."""
    name = CheckpointRef.parse(run.settings.continue_from or run.settings.start_from or "").run_id
    earlier = (other for other in list_runs(run.project) if other.created_at < run.created_at)
    return next((other for other in earlier if other.id == name), None)


def started_settings(parent: Run, requested: dict[str, Any]) -> tuple[dict[str, Any], TrainingSettings]:
    """As requested and as used, for `start_from`. The weights fit only the starting point that they were tuned from."""
    model, used = type(parent.settings), parent.settings.model_dump(mode="json")
    empty = [name for name in starting_point_settings(model) if requested[name] is None and name not in NO_PARENT]
    settings = checked(model, requested | {name: used[name] for name in empty}, "setting")
    return requested | {name: parent.requested.get(name) for name in empty}, settings


def continued_settings(parent: Run, given: dict[str, Any]) -> tuple[dict[str, Any], TrainingSettings]:
    """As requested and as used, for `continue_from`. What is not given anew stays as the parent had it."""
    changes = {name: value for name, value in given.items() if value not in (None, parent.requested.get(name))}
    changes |= {"start_from": None, "continue_from": given["continue_from"]}
    settings = checked(type(parent.settings), overridden(parent.settings.model_dump(mode="json"), changes), "setting")
    _check_budget_is_left(parent, settings)
    return dict.fromkeys(BUDGET_UNITS) | overridden(parent.requested, changes), settings


def continuation(parent: Run, name: str, budget: dict[str, Any]) -> dict[str, Any]:
    """To carry on from `name`, the parent or one of its checkpoints. A rate that was changed becomes the setting."""
    values = {"continue_from": name} | budget
    rates = changed_rates(continued_checkpoints(parent, name))
    if len(rates) == len(parent.stages()) and len(peaks := set(rates.values())) == 1:
        values |= {"learning_rate": peaks.pop(), "scale_learning_rate": "no"}
    return values


def changed_rates(checkpoints: list[Checkpoint]) -> dict[str, float]:
    """By stage: the peak learning rate that was set while it trained."""
    rates = {checkpoint.stage: checkpoint.trainer_state().peak_rate for checkpoint in checkpoints}
    return {stage: rate for stage, rate in rates.items() if rate is not None}


def take_over_checkpoints(run: Run) -> None:
    """Give a continued run its own copy of where each stage stood, and of the curves up to there."""
    name = run.settings.continue_from
    if not name or (run.folder / "checkpoints").exists():
        return
    parent = get_run(run.project, CheckpointRef.parse(name).run_id)
    sources = [source for source in continued_checkpoints(parent, name) if source.stage in run.stages()]
    with run.project.transaction() as db:
        for source in sources:
            db.execute(
                "INSERT OR REPLACE INTO metrics SELECT ?, stage, name, step, value FROM metrics "
                "WHERE run = ? AND stage = ? AND step <= ?",
                [run.id, parent.id, source.stage, source.step],
            )
    with replacing(run.folder / "checkpoints") as partial:
        for source in sources:
            copy = Path(shutil.copytree(source.folder, partial / source.stage / source.folder.name))
            state = read_json(copy / STATE)
            state["position"] |= _fresh_decisions(parent, run)
            write_json(copy / STATE, state)


def continued_checkpoints(parent: Run, name: str) -> list[Checkpoint]:
    stages = parent.stages()
    if CheckpointRef.parse(name).part:
        named = find_checkpoint(parent.project, name)
        found = [*(pick(parent, stage, "last") for stage in stages[: stages.index(named.stage)]), named]
    else:
        found = [pick(parent, stage, "last") for stage in stages]
    if not any(found):
        raise InputError(f"{parent.id} has no checkpoint to continue from. Choose another run.")
    return [checkpoint for checkpoint in found if checkpoint]


def _check_budget_is_left(parent: Run, settings: TrainingSettings) -> None:
    assert settings.continue_from
    checkpoints = continued_checkpoints(parent, settings.continue_from)
    if len(checkpoints) < len(get_recipe(parent.recipe).stages(settings)):
        return
    steps = min(checkpoint.step for checkpoint in checkpoints)
    states = [checkpoint.trainer_state() for checkpoint in checkpoints]
    unit, amount = budget_of(settings)
    used = {
        "steps": steps,
        "minutes": sum(state.seconds for state in states) / 60,
        "epochs": steps // math.ceil(len(parent.snapshot()["train"]) / clips_per_update(settings, settings.processes)),
    }[unit]
    if all(state.done for state in states) and settings.patience == parent.settings.patience:
        used = max(used, getattr(parent.settings, unit) or 0)
    if amount <= used:
        raise InputError(
            f"{settings.continue_from} has already used {used:.4g} {unit}. "
            f"The budget is the total, so set {unit} higher to train it for longer."
        )


def _fresh_decisions(parent: Run, run: Run) -> dict[str, object]:
    """What the checkpoint decided under settings that have now changed."""

    def changed(*names: str) -> bool:
        return any(getattr(parent.settings, name) != getattr(run.settings, name) for name in names)

    decisions: dict[str, object] = {"bad_steps": 0}
    if changed(*BUDGET_UNITS, "patience"):
        decisions |= {"done": False, "stale_validations": 0}
    if changed("learning_rate"):
        decisions["peak_rate"] = None
    if changed("batch_size"):
        decisions["pass_size"] = run.settings.batch_size
    return decisions
