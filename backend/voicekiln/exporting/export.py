"""The end of a run: score its checkpoints, choose one, export it and prove that the export works."""

import logging
import time
from contextlib import ExitStack, suppress
from dataclasses import replace
from typing import Any

from voicekiln.contract.registry import get_recipe
from voicekiln.errors import InputError, Stopped
from voicekiln.exporting.card import card_text
from voicekiln.exporting.promotion import settle_voice_in_use
from voicekiln.exporting.verify import verify_export
from voicekiln.files import remove, replacing
from voicekiln.progress import Phase, Progress
from voicekiln.project.project import Project
from voicekiln.runs.checkpoints import pick
from voicekiln.runs.contexts import context_of
from voicekiln.runs.exports import (
    CARD,
    Export,
    archive_path,
    check_export,
    checkpoint_to_export,
    export_folder,
    export_lock,
    get_export,
    save_export,
)
from voicekiln.runs.in_use import kept_versions
from voicekiln.runs.records import Run, get_run, recommended_name
from voicekiln.runs.storage import check_idle
from voicekiln.scoring.evaluate import cause_of, score_run
from voicekiln.scoring.measures import save_scores, scorecards
from voicekiln.speaking.device import free_device
from voicekiln.speaking.voices import NamedVoice, at_checkpoint, find_voice, part_label, trained_voices

log = logging.getLogger("voicekiln")


def finish_run(run: Run, progress: Progress, device: str) -> None:
    run = save_scores(get_run(run.project, run.id), {}, {})  # any from before a resume are out of date
    if run.settings.score and get_recipe(run.recipe).kind.measures:
        try:
            run = score_run(run, progress, device)
        except Stopped:
            raise
        except Exception as error:
            progress.note(f"The checkpoints could not be scored. {cause_of(error)}", warning=True)
    voice, reason = _chosen(run)
    progress.note(f"Exporting {part_label(voice.name)}. {reason}")
    export_voice(voice, progress, device)
    run.update(finished=True)


def repair_export(run: Run, progress: Progress) -> bool:
    """Make a finished run's export again if it is missing or damaged. Returns whether it was."""
    export = get_export(run)
    try:
        if export and all(run.project.path(path).exists() for path in run.exports):
            check_export(run)
            return False
    except InputError as error:
        log.warning("%s", error)
    progress.note(f"The export of {run.id} is missing or damaged, so it is made again.")
    voice = _chosen(run)[0]
    with suppress(InputError):  # or else that checkpoint is damaged too
        if export and (earlier := find_voice(run.project, export.voice)).weights():
            voice = earlier
    export_voice(voice, progress, free_device(run), competes=False)
    return True


def export_job(project: Project, progress: Progress, voice: str, changes: dict[str, Any]) -> dict[str, Any]:
    """`changes` are to the recipe's export settings, such as its formats."""
    named = find_voice(project, voice)
    check_idle(named.run)
    named = replace(named, run=replace(named.run, stored_settings=named.run.stored_settings | changes))
    return {"exports": export_voice(named, progress, free_device(named.run), competes=False).files}


def export_voice(voice: NamedVoice, progress: Progress, device: str, *, competes: bool = True) -> Export:
    """One that `competes` may be taken into use."""
    run = voice.run
    export = _write_export(voice, progress, device, transcribe=bool(run.settings.score or run.scores))
    settle_voice_in_use(get_run(run.project, run.id), progress, competes=competes)
    return export


def export_stopped_run(run: Run, progress: Progress, device: str) -> None:
    """Its last whole checkpoint, quickly. It is not recorded as in use, where it would bar a later run."""
    found = (pick(run, stage, "last") for stage in reversed(run.stages()))
    if (last := next(filter(None, found), None)) and not (voice := at_checkpoint(run, last)).is_exported:
        try:
            _write_export(voice, progress, device, transcribe=False)
        except InputError as error:
            progress.note(f"The checkpoint is saved, but was not exported. {error}", warning=True)


def _write_export(voice: NamedVoice, progress: Progress, device: str, *, transcribe: bool) -> Export:
    """The run's earlier export stays until this one has been tried."""
    run, project = voice.run, voice.run.project
    if voice.part in ("base", "export"):
        raise InputError("Only a checkpoint can be exported. Choose one of the steps.")
    _check_replaceable(voice)
    recipe, folder = get_recipe(run.recipe), export_folder(run)
    phase = Phase(progress, f"Exporting the {recipe.kind.noun}")
    context = context_of(run, phase, device)
    phase.reach("writing its files", 0)
    with ExitStack() as until_recorded:
        with replacing(folder) as partial:
            partial.mkdir()
            paths = recipe.export(context, voice.weights(), partial)
            phase.reach("trying it", 0.4)
            try:
                check = verify_export(run, recipe.load_export(context, paths), phase, device, transcribe=transcribe)
            except InputError as error:
                advice = "Export another checkpoint in the Listen tab."
                raise InputError(f"The export of {voice.label} does not work. {error} {advice}") from error
            files = [project.relative(folder / path.relative_to(partial)) for path in paths]
            export = Export(voice.name, files, check, time.time())
            (partial / CARD).write_text(card_text(run, export), encoding="utf-8")
            until_recorded.enter_context(export_lock(run))
        remove(archive_path(run))
        save_export(run, export)
    progress.note(check.warning or check.describe(), warning=bool(check.warning))
    return export


def _check_replaceable(new: NamedVoice) -> None:
    """A version that is in use goes on speaking from its checkpoint, so that must be whole."""
    run, old = new.run, get_export(new.run)
    if not old or old.voice == new.name or not (reason := kept_versions(run.project).get(old.voice)):
        return
    try:
        find_voice(run.project, old.voice).weights()
    except InputError as error:
        try:
            check_export(run)
        except InputError:
            return  # nothing is left to lose
        raise InputError(
            f"The export is the only whole copy of {part_label(old.voice)}, which has to stay, since {reason}. "
            "Choose another version for that first."
        ) from error


def _chosen(run: Run) -> tuple[NamedVoice, str]:
    if not (reference := checkpoint_to_export(run)):
        raise InputError(f"{run.id} has no whole checkpoint left to export. Start a new run.")
    voice = NamedVoice(run, reference.part)
    if run.settings.export == "last":
        return voice, 'The setting export is "last".'
    if voice.name == recommended_name(run):
        return voice, run.scores["recommended"]["reason"]
    cards = scorecards(run)
    if voice.name in cards and cards[voice.name].problem:
        speaking = [each for each in trained_voices(run) if each.name in cards and not cards[each.name].problem]
        if speaking:
            return speaking[-1], "It is the last checkpoint that can speak."
    if run.latest_is_closest():
        return voice, "It has trained the longest."
    return voice, "Without scores to go by, it is the checkpoint with the lowest validation loss."
