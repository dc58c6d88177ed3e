"""Every voice that a project can speak with, by name. Listing them needs no torch.

run-001/base            what the run started from
run-001/main/step-200   a checkpoint, with each earlier stage at its lowest loss
run-001/last            the end of every stage, offered where that is not simply the last checkpoint
run-001/export          the exported files, loaded as other programs load them
run-001/compact         the same with their compact model, where there is one; it is not listed
"""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from voicekiln.contract.recipe import COMPACT_SUFFIX, SPEAKS, InferenceModel, ModelKind, Recipe, Weights
from voicekiln.contract.registry import all_recipes, get_recipe
from voicekiln.errors import InputError
from voicekiln.files import fingerprint
from voicekiln.progress import SILENT, Progress
from voicekiln.project.project import Project
from voicekiln.project.read_cache import cached_per_poll
from voicekiln.runs.checkpoints import Checkpoint, by_validation, list_checkpoints
from voicekiln.runs.contexts import context_of
from voicekiln.runs.exports import checked_export, get_export, weights_at
from voicekiln.runs.in_use import versions_in_use
from voicekiln.runs.records import CheckpointRef, Run, get_run, list_runs, recommended_name
from voicekiln.runs.teacher import small_copies


@dataclass(frozen=True)
class NamedVoice:
    run: Run
    part: str  # its name, without the run's

    @property
    def name(self) -> str:
        return f"{self.run.id}/{self.part}"

    @property
    def label(self) -> str:
        return label_of(self.name).replace("voice", self.kind.noun)

    @property
    def recipe(self) -> Recipe[Any]:
        return get_recipe(self.run.recipe)

    @property
    def kind(self) -> ModelKind:
        return self.recipe.kind

    @property
    def source(self) -> str:
        """Its own name or, for an export, that of the checkpoint that it was made from."""
        export = get_export(self.run) if self.part == "export" else None
        return export.voice if export else self.name

    @property
    def is_exported(self) -> bool:
        export = get_export(self.run)
        return export is not None and (self.part == "export" or self.name == export.voice)

    def weights(self) -> Weights:
        return weights_at(self.run, CheckpointRef(self.run.id, self.part))

    def load(self, progress: Progress = SILENT, device: str = "cpu", *, accelerated: bool = False) -> InferenceModel:
        recipe, context = self.recipe, context_of(self.run, progress, device)
        if self.part not in ("export", "compact"):
            return recipe.voice(context, self.weights())
        with checked_export(self.run) as files:
            return (recipe.load_accelerated if accelerated else recipe.load_export)(context, self._model_first(files))

    def stamp(self) -> str:
        """Changes whenever the same name could sound different. Cheap: no weights are read."""
        if self.part == "base":
            files = []
        elif self.part in ("export", "compact"):
            files = self.exported_files()
        else:
            checkpoints = list_checkpoints(self.run)
            own = next((found for found in checkpoints if found.name == self.name), None)
            files = [found.weights for found in checkpoints if not own or found == own or found.stage != own.stage]
        states = [(file.stat().st_size, file.stat().st_mtime_ns) for file in files if file.exists()]
        return fingerprint(self.name, self.run.created_at, self.run.settings.base, states)

    def exported_files(self) -> list[Path]:
        """The model first."""
        export = get_export(self.run)
        return self._model_first([self.run.project.path(file) for file in export.files] if export else [])

    def _model_first(self, files: list[Path]) -> list[Path]:
        return sorted(files, key=lambda file: self.part == "compact" and not file.name.endswith(COMPACT_SUFFIX))


def part_label(name: str) -> str:
    """ "step 200" for "run-001/main/step-200"."""
    return CheckpointRef.parse(name).label


def label_of(name: str) -> str:
    return f"{CheckpointRef.parse(name).run_id}, {part_label(name)}"


def at_checkpoint(run: Run, checkpoint: Checkpoint) -> NamedVoice:
    return NamedVoice(run, checkpoint.name.removeprefix(f"{run.id}/"))


def trained_voices(run: Run) -> list[NamedVoice]:
    """In the order in which they were trained."""
    checkpoints = list_checkpoints(run)
    voices = [at_checkpoint(run, checkpoint) for checkpoint in checkpoints]
    for stage in {checkpoint.stage for checkpoint in checkpoints if checkpoint.stage != checkpoints[-1].stage}:
        latest_first = list_checkpoints(run, stage)[::-1]
        if min(latest_first, key=by_validation) != latest_first[0]:
            return [*voices, NamedVoice(run, "last")]
    return voices


def voices_of(run: Run) -> list[NamedVoice]:
    """The one most likely to be wanted first, and the base last. None until the run has saved something."""
    voices = ([NamedVoice(run, "export")] if get_export(run) else []) + trained_voices(run)[::-1]
    return [*voices, NamedVoice(run, "base")] if voices else []


@cached_per_poll
def list_voices(project: Project) -> list[NamedVoice]:
    return [voice for run in list_runs(project) for voice in voices_of(run)]


def find_voice(project: Project, name: str | None) -> NamedVoice:
    if not name:
        raise InputError("Choose a version first. If there is none to choose, make one in the Train tab.")
    run = get_run(project, CheckpointRef.parse(name).run_id)
    if voice := next((voice for voice in voices_of(run) if voice.name == name), None):
        return voice
    raise InputError(f'There is no voice "{name}". It may have been deleted or replaced: choose another one.')


def find_size(project: Project, name: str) -> NamedVoice:
    """As `find_voice`, or an export's compact model, which can only be heard."""
    compact = _compact(get_run(project, CheckpointRef.parse(name).run_id))
    return compact if compact and compact.name == name else find_voice(project, name)


@cached_per_poll
def nearest_voice(project: Project, name: str) -> NamedVoice | None:
    """For showing, never for acting on: the one named, or else its run's best, or else the one in use."""
    voices = list_voices(project)
    if named := next((voice for voice in voices if voice.name == name), None):
        return named
    if of_run := [voice for voice in voices if voice.run.id == CheckpointRef.parse(name).run_id]:
        return min(of_run, key=lambda voice: (voice.part != "export", voice.name != recommended_name(voice.run)))
    for kind in dict.fromkeys(voice.kind for voice in sorted(voices, key=lambda voice: voice.part != "export")):
        with suppress(InputError):
            return voice_in_use(project, kind, verify=False)
    return voices[0] if voices else None


def voice_of_version(project: Project, version: str) -> NamedVoice:
    """The exported files while they are this version's, and otherwise its checkpoint."""
    run = get_run(project, CheckpointRef.parse(version).run_id)
    export = get_export(run)
    return NamedVoice(run, "export") if export and export.voice == version else find_voice(project, version)


def voice_in_use(project: Project, kind: ModelKind = SPEAKS, *, verify: bool = True) -> NamedVoice:
    """Until one is exported or chosen, the newest run's best checkpoint. `verify` then passes over damaged ones."""
    if version := versions_in_use(project).get(kind):
        try:
            return voice_of_version(project, version)
        except InputError as error:
            raise InputError(
                f"The files of the {kind.noun} in use ({label_of(version)}) are missing. "
                "Choose another version in the Listen tab, or with --use."
            ) from error
    trained = [voice for voice in list_voices(project) if voice.part != "base"]
    voices = [voice for voice in trained if voice.kind == kind]
    if trained and not voices:
        able = " or ".join(f'"{name}"' for name, recipe in all_recipes().items() if recipe.kind == kind)
        wanted = "a text" if kind.takes_text else "a recording"
        raise InputError(
            f'"{project.name}" has no run that can {kind.verb.lower()} {wanted}. Train one with the recipe {able}.'
        )
    for voice in sorted(voices, key=lambda voice: (-voice.run.created_at, voice.name != recommended_name(voice.run))):
        with suppress(InputError):
            if not verify or voice.part == "export" or voice.weights():
                return voice
    raise InputError(f'"{project.name}" has no voice yet. Train one first.')


@cached_per_poll
def models_in_use(project: Project) -> list[NamedVoice]:
    """For showing and exporting: one of each kind that the project has, the speaking one first."""
    found = []
    for kind in dict.fromkeys([SPEAKS, *(voice.kind for voice in list_voices(project))]):
        with suppress(InputError):
            found.append(voice_in_use(project, kind, verify=False))
    return found


def small_copy(voice: NamedVoice) -> NamedVoice | None:
    """The newest exported one that this voice's run has taught."""
    return next((NamedVoice(run, "export") for run in small_copies(voice.run) if get_export(run)), None)


def sizes_of(run: Run) -> dict[str, NamedVoice]:
    """Its export in each size that there is, the largest first."""
    full = NamedVoice(run, "export")
    sizes = {"Full": full, "Compact": _compact(run), "Small": small_copy(full)}
    return {name: voice for name, voice in sizes.items() if voice and run.exports}


def _compact(run: Run) -> NamedVoice | None:
    return NamedVoice(run, "compact") if any(file.endswith(COMPACT_SUFFIX) for file in run.exports) else None


def run_in_use(project: Project) -> str | None:
    """The name of the run whose voice speaks, if any does."""
    try:
        return voice_in_use(project, verify=False).run.id
    except InputError:
        return None
