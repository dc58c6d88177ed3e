"""Turning a recipe, settings and today's clips into a run, and starting or stopping it. Quick, and without torch."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path, PureWindowsPath
from typing import Any

from voicekiln.contract.recipe import Context
from voicekiln.contract.registry import get_recipe
from voicekiln.contract.settings import (
    BUDGET_UNITS,
    TrainingSettings,
    clips_per_update,
    legacy_values,
    overridden,
    path_settings,
)
from voicekiln.dataset.clips import Clip, included_clips, revision
from voicekiln.dataset.split import hold_out
from voicekiln.errors import InputError
from voicekiln.jobs.launch import submit
from voicekiln.jobs.liveness import named_lock
from voicekiln.jobs.queue import request_stop
from voicekiln.progress import SILENT, Progress
from voicekiln.project.project import Project
from voicekiln.runs.checkpoints import find_checkpoint
from voicekiln.runs.contexts import ProjectRuns
from voicekiln.runs.parent_runs import continued_checkpoints
from voicekiln.runs.records import Run, add_run, data_fingerprint, get_run, list_runs, snapshot_of
from voicekiln.runs.references import CheckpointRef
from voicekiln.validation import checked


@dataclass(frozen=True)
class Proposal:
    """A run that has been checked but not yet recorded."""

    project: Project
    recipe: str
    language: str
    settings: TrainingSettings
    snapshot: dict[str, list[Clip]]
    data: str

    def context(self, progress: Progress = SILENT, device: str = "cpu") -> Context[Any]:
        clips, folder = self.snapshot["train"], self.project.path("tokens/shared")
        runs = ProjectRuns(self.project)
        return Context(self.project, self.settings, self.language, clips, folder, progress, device, runs=runs)

    def differences(self, run: Run) -> list[str]:
        if run.recipe != self.recipe:
            return ["the recipe"]
        # A setting that the run predates counts only if it is given, and then against its legacy value.
        legacy, given = legacy_values(type(self.settings)), self.settings.model_fields_set
        before = checked(type(self.settings), legacy | run.requested | self._moved_files(run), "setting")
        compared = [(name, value) for name, value in self.settings if name in run.requested or name in given]
        found = {"the clips": run.data != self.data, "the language": run.language != self.language}
        found |= {f'"{name}"': value != getattr(before, name) for name, value in compared}
        return [what for what, differs in found.items() if differs]

    def earlier_run(self) -> Run | None:
        return next((run for run in list_runs(self.project) if not self.differences(run)), None)

    def relocate(self, run: Run) -> Run:
        moved = self._moved_files(run)
        return run.update(requested=run.requested | moved, settings=run.stored_settings | moved) if moved else run

    def _moved_files(self, run: Run) -> dict[str, str]:
        """Local models that are gone from where the run had them, and are now given elsewhere by the same name."""
        moved = {}
        for name in path_settings(type(self.settings)):
            old, new = run.requested.get(name), getattr(self.settings, name)
            if not (old and new and Path(new).is_absolute() and PureWindowsPath(old).root):  # it reads both kinds
                continue
            if PureWindowsPath(old).name == Path(new).name and not Path(old).exists():
                moved[name] = new
        return moved

    def record(self) -> Run:
        values = self.settings.model_dump(mode="json")
        columns = {"recipe": self.recipe, "language": self.language, "data": self.data}
        return add_run(self.project, self.snapshot, requested=values, settings=values, **columns)


def propose(project: Project, recipe_name: str, values: dict[str, Any]) -> Proposal:
    recipe = get_recipe(recipe_name)
    settings = checked(recipe.settings, values, "setting")
    if settings.continue_from:
        parent = _parent(project, recipe_name, settings.continue_from)
        settings = checked(recipe.settings, _inherited(parent, values), "setting")
        _check_budget_is_left(parent, settings)
        return Proposal(project, recipe_name, parent.language, settings, parent.snapshot(), parent.data)
    if settings.start_from:
        parent = _parent(project, recipe_name, settings.start_from)
        if settings.base not in (None, parent.settings.base):
            raise InputError(f"{parent.id} was trained from another base. Leave base empty to start from that run.")
        settings = settings.model_copy(update={"base": parent.settings.base})
    clips = included_clips(project)
    split = hold_out(_wanted(clips, settings, recipe.needs_text), settings.seed)
    snapshot = snapshot_of(*(_unseen_by(parent, *split) if settings.start_from else split))
    return Proposal(project, recipe_name, project.language, settings, snapshot, data_fingerprint(clips))


def start_run(project: Project, recipe_name: str, values: dict[str, Any]) -> Run:
    """Queue a new run. If the same one is already queued or training, as after a double click, that is returned."""
    proposal = propose(project, recipe_name, values)
    with named_lock("start", project.folder):
        twin = proposal.earlier_run()
        if twin and (job := twin.job()) and job.active:
            return twin
        run = proposal.record()
        resume_run(run)
    return run


def resume_run(run: Run) -> int:
    """Go on from the last whole checkpoint, and return the job's id."""
    if run.finished:
        raise InputError(f"{run.id} has finished. To train it for longer, continue from it with a larger budget.")
    job = run.job()
    if job and job.active and not job.stop_requested:
        return job.id
    job_id = submit(run.project, "train", run_id=run.id)
    run.attach(job_id)
    return job_id


def stop_run(run: Run) -> None:
    if job := run.job():
        request_stop(run.project, job.id)


def clips_changed_since(run: Run) -> bool:
    return clips_differ(run.project, run.data)


def clips_differ(project: Project, data: str) -> bool:
    """From those with this fingerprint. Cheap enough to poll."""
    return _clips_differ_at(project, revision(project), data)


@lru_cache(maxsize=64)
def _clips_differ_at(project: Project, _revision: int, data: str) -> bool:
    return data_fingerprint(included_clips(project)) != data


def _unseen_by(parent: Run, train: list[Clip], validation: list[Clip]) -> tuple[list[Clip], list[Clip]]:
    """Clips that the starting weights were trained on would flatter the held-out loss and the scores."""
    trained_on = {clip.audio for clip in parent.snapshot()["train"]}
    unseen = [clip for clip in validation if clip.audio not in trained_on]
    return (train + [clip for clip in validation if clip not in unseen], unseen) if unseen else (train, validation)


def _parent(project: Project, recipe_name: str, name: str) -> Run:
    parent = get_run(project, CheckpointRef.parse(name).run_id)
    if parent.recipe != recipe_name:
        raise InputError(f'{parent.id} is a {parent.recipe} run. Set the recipe to "{parent.recipe}" to build on it.')
    if CheckpointRef.parse(name).part:
        find_checkpoint(project, name)
    return parent


def _inherited(parent: Run, values: dict[str, Any]) -> dict[str, Any]:
    given = {name: value for name, value in values.items() if value is not None}
    if given.get("base", parent.settings.base) != parent.settings.base:
        raise InputError(f"{parent.id} was trained from another base. Leave base empty to continue it.")
    return overridden(parent.settings.model_dump(mode="json") | {"start_from": None}, given)


def _check_budget_is_left(parent: Run, settings: TrainingSettings) -> None:
    assert settings.continue_from
    checkpoints = continued_checkpoints(parent, settings.continue_from)
    if len(checkpoints) < len(get_recipe(parent.recipe).stages(settings)):
        return
    steps = min(checkpoint.step for checkpoint in checkpoints)
    states = [checkpoint.trainer_state() for checkpoint in checkpoints]
    used = {
        "steps": steps,
        "minutes": sum(state.seconds for state in states) / 60,
        "epochs": steps // math.ceil(len(parent.snapshot()["train"]) / clips_per_update(settings, settings.processes)),
    }
    unit = next(unit for unit in BUDGET_UNITS if getattr(settings, unit) is not None)
    if all(state.done for state in states) and settings.patience == parent.settings.patience:
        used[unit] = max(used[unit], getattr(parent.settings, unit) or 0)
    if getattr(settings, unit) <= used[unit]:
        raise InputError(
            f"{settings.continue_from} has already used {used[unit]:.4g} {unit}. "
            f"The budget is the total, so set {unit} higher to train it for longer."
        )


def _wanted(clips: Sequence[Clip], settings: TrainingSettings, needs_text: bool) -> list[Clip]:
    if not clips:
        raise InputError("There are no clips to train on. Add recordings in the Dataset tab, or to `data`.")
    if needs_text:
        clips = [clip for clip in clips if clip.text]
        if not clips:
            raise InputError("None of the clips has a transcript yet. Transcribe them in the Dataset tab.")
    longest = settings.max_clip_seconds or float("inf")
    clips = [clip for clip in clips if settings.min_clip_seconds <= clip.seconds <= longest]
    if not clips:
        raise InputError("min_clip_seconds and max_clip_seconds leave no clips. Widen or remove them.")
    return list(clips)
