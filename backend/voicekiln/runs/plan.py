"""From a project and a request to the plan of a run. Every front asks here. Quick, and without torch."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path, PureWindowsPath
from typing import Any

from voicekiln.contract.recipe import Context
from voicekiln.contract.registry import get_recipe
from voicekiln.contract.settings import NO_PARENT, TrainingSettings, budget_of, path_settings
from voicekiln.dataset.clips import Clip, included_clips, revision
from voicekiln.dataset.languages import language_name
from voicekiln.dataset.split import hold_out
from voicekiln.errors import ClipsError, InputError
from voicekiln.progress import SILENT, Progress
from voicekiln.project.project import Project
from voicekiln.runs.checkpoints import list_checkpoints
from voicekiln.runs.contexts import ProjectRuns
from voicekiln.runs.parent_runs import continuation, continued_settings, find_parent, parent_of, started_settings
from voicekiln.runs.records import Run, add_run, data_fingerprint, get_run, list_runs, snapshot_of
from voicekiln.runs.teacher import find_teacher
from voicekiln.validation import checked
from voicekiln.wording import count, duration


@dataclass(frozen=True)
class Request:
    """What the user asks for, as JSON values. The clips and the language are the project's when it is planned."""

    recipe: str
    settings: dict[str, Any] = field(default_factory=dict)
    repeat: bool = False  # a new run, even if a finished one has the same clips and settings
    improves: str | None = None  # a run whose settings are taken instead, and whose weights too where they are sound
    checks: dict[str, Any] = field(default_factory=dict)  # answers to the checks before training, as `CheckChoices`


@dataclass(frozen=True)
class Plan:
    """A run that has been checked but not yet recorded."""

    project: Project
    request: Request
    language: str
    requested: dict[str, Any]  # the user's own choices, here and for the parent; automatic ones stay automatic
    settings: TrainingSettings  # the same, with the choices that were made for the parent
    snapshot: dict[str, list[Clip]]
    data: str

    def context(self, progress: Progress = SILENT, device: str = "cpu") -> Context[Any]:
        clips, folder = self.snapshot["train"], self.project.path("tokens/shared")
        runs = ProjectRuns(self.project)
        return Context(self.project, self.settings, self.language, clips, folder, progress, device, runs=runs)

    def differences(self, run: Run) -> list[str]:
        if run.recipe != self.request.recipe:
            return ["the recipe"]
        requested, used = run.requested | self._moved_files(run), run.settings.model_dump(mode="json")
        found = {"the clips": run.data != self.data, "the language": run.language != self.language}
        for name, value in self.settings.model_dump(mode="json").items():
            # A setting that the run predates counts only if it is given.
            asked = self.requested.get(name) != requested[name] if name in requested else name in self.request.settings
            found[f'"{name}"'] = asked and value != used[name]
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
        columns = {"recipe": self.request.recipe, "language": self.language, "data": self.data}
        settings = self.settings.model_dump(mode="json")
        return add_run(self.project, self.snapshot, requested=self.requested, settings=settings, **columns)


def plan_run(project: Project, request: Request) -> Plan:
    """A plan is always in the project's language, and on today's clips unless it continues a run."""
    recipe, language = get_recipe(request.recipe), project.language
    if refusal := recipe.refuses(language):
        raise InputError(refusal)
    values = _improved(get_run(project, request.improves)) if request.improves else request.settings
    settings = checked(recipe.settings, values, "setting")
    requested = settings.model_dump(mode="json")
    parent = find_parent(project, recipe.name, settings)
    if parent and settings.continue_from:
        if parent.language != language:
            raise InputError(
                f"{parent.id} learned {language_name(parent.language)}, so it cannot be continued in "
                f"{language_name(language)}. Train a new run, or set the language back."
            )
        snapshot = parent.training_snapshot()
        requested, settings = continued_settings(parent, {name: requested[name] for name in values})
        return Plan(project, request, language, requested, settings, snapshot, parent.data)
    if parent:
        requested, settings = started_settings(parent, requested)
    if teacher := recipe.teacher(settings):
        find_teacher(project, teacher, language)
    clips = included_clips(project)
    split = hold_out(_wanted(clips, settings, recipe.needs_text), settings.seed)
    snapshot = snapshot_of(*(_unseen_by(parent, *split) if parent else split))
    return Plan(project, request, language, requested, settings, snapshot, data_fingerprint(clips))


def changes_since(run: Run) -> str:
    """How the project differs from what the run trains on, as a clause. Empty if it does not. Cheap enough to poll."""
    if run.language != (language := run.project.language):
        return f"the language has changed from {language_name(run.language)} to {language_name(language)}"
    return "the clips have changed" if clips_differ(run.project, run.data) else ""


def clips_differ(project: Project, data: str) -> bool:
    """From those with this fingerprint."""
    return _clips_differ_at(project, revision(project), data)


@lru_cache(maxsize=64)
def _clips_differ_at(project: Project, _revision: int, data: str) -> bool:
    return data_fingerprint(included_clips(project)) != data


def describe_improvement(run: Run) -> str:
    unit, amount = budget_of(run.settings)
    told = duration(amount * 60) if unit == "minutes" else count(int(amount), unit.removesuffix("s"))
    if obstacle := _obstacle(run):
        return f"Trains a new version for {told} on today's clips, since {obstacle}. This one is kept."
    return f"Trains it for another {told}, on today's clips. This version is kept."


def improves_on_weights(run: Run) -> bool:
    return not _obstacle(run)


def without_other_language(recipe_name: str, values: Mapping[str, Any], old: str, new: str) -> dict[str, Any]:
    """Less what was chosen from the recipe's lists for another language, such as a base."""
    listed = {} if old == new else get_recipe(recipe_name).suggestions(old)
    return {name: value for name, value in values.items() if value not in listed.get(name, ())}


def _improved(run: Run) -> dict[str, Any]:
    if not changes_since(run):
        unit, amount = budget_of(run.settings)
        return continuation(run, run.id, {unit: 2 * amount}) if run.finished else run.requested
    source = run if list_checkpoints(run) else parent_of(run)
    if source and not _obstacle(source):
        return run.changed_settings() | NO_PARENT | {"start_from": source.id}
    return without_other_language(run.recipe, run.requested | NO_PARENT, run.language, run.project.language)


def _obstacle(run: Run) -> str | None:
    """Why its weights are not to be built on. They hold whatever was wrong with clips that have been taken out."""
    if run.language != run.project.language:
        return changes_since(run)
    learned_from = {clip.audio for clips in run.snapshot().values() for clip in clips}
    if run.erased_clips() or learned_from - {clip.audio for clip in included_clips(run.project)}:
        return "some that it learned from have been changed or left out"
    return None


def _unseen_by(parent: Run, train: list[Clip], validation: list[Clip]) -> tuple[list[Clip], list[Clip]]:
    """Clips that the starting weights were trained on would flatter the held-out loss and the scores."""
    trained_on = {clip.audio for clip in parent.snapshot()["train"]}
    unseen = [clip for clip in validation if clip.audio not in trained_on]
    return (train + [clip for clip in validation if clip not in unseen], unseen) if unseen else (train, validation)


def why_unwanted(clip: Clip, settings: TrainingSettings, needs_text: bool) -> str | None:
    if clip.seconds < settings.min_clip_seconds:
        return f"It is shorter than min_clip_seconds ({settings.min_clip_seconds:g})."
    if clip.seconds > (settings.max_clip_seconds or float("inf")):
        return f"It is longer than max_clip_seconds ({settings.max_clip_seconds:g}). Split it in the Dataset tab."
    return "It has no transcript. Transcribe or type one in the Dataset tab." if needs_text and not clip.text else None


def _wanted(clips: Sequence[Clip], settings: TrainingSettings, needs_text: bool) -> list[Clip]:
    if not clips:
        raise ClipsError("There are no clips to train on. Add recordings in the Dataset tab, or to `data`.")
    if needs_text and not any(clip.text for clip in clips):
        raise ClipsError("None of the clips has a transcript yet. Transcribe them in the Dataset tab.")
    if not (wanted := [clip for clip in clips if not why_unwanted(clip, settings, needs_text)]):
        raise InputError("min_clip_seconds and max_clip_seconds leave no clips. Widen or remove them.")
    return wanted
