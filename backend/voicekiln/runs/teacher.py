"""A small copy of a voice: a run that learns from another run's speech, which is free of the recordings' room."""

from typing import Any

import soundfile

from voicekiln.audio.encode import write_audio
from voicekiln.contract.recipe import Context, SynthesisOptions
from voicekiln.contract.registry import get_recipe
from voicekiln.dataset.checks.acoustics import room_of_clips
from voicekiln.dataset.clip_audio import is_intact
from voicekiln.dataset.clips import Clip
from voicekiln.dataset.editor.prompts import own_prompts
from voicekiln.dataset.languages import language_name
from voicekiln.dataset.split import hold_out
from voicekiln.errors import InputError
from voicekiln.files import fingerprint
from voicekiln.project.project import Project
from voicekiln.runs.contexts import context_of
from voicekiln.runs.exports import checked_export, get_export
from voicekiln.runs.records import Run, get_run, list_runs


def teacher_of(run: Run) -> str | None:
    return get_recipe(run.recipe).teacher(run.settings)


def small_copies(teacher: Run) -> list[Run]:
    """The newest first."""
    return [run for run in list_runs(teacher.project) if teacher_of(run) == teacher.id]


def why_no_teacher(run: Run, language: str) -> str | None:
    if not get_recipe(run.recipe).teaches:
        return f"{run.id} is a {run.recipe} run, which cannot be a teacher. Name a Kokoro run."
    if run.language != language:
        return f"{run.id} speaks {language_name(run.language)}, so it cannot teach {language_name(language)}."
    return None if get_export(run) else f"{run.id} has no export to learn from yet. Finish or export it first."


def find_teacher(project: Project, name: str, language: str) -> Run:
    if reason := why_no_teacher(teacher := get_run(project, name), language):
        raise InputError(reason)
    return teacher


def with_teachers_speech(context: Context[Any], name: str, snapshot: dict[str, list[Clip]]) -> dict[str, list[Clip]]:
    """Beside the recordings, or in their place if their room can be heard."""
    clips = _speech_of(find_teacher(context.project, name, context.language), context)
    room = room_of_clips(context.project, context.clips)
    if room and room.audible:
        return dict(zip(("train", "validation"), hold_out(clips, context.settings.seed), strict=True))
    return snapshot | {"train": snapshot["train"] + clips}


def _speech_of(teacher: Run, context: Context[Any]) -> list[Clip]:
    """Kept in the teacher's folder, so that a stopped run goes on with it and it goes when the teacher does."""
    project, export, model, clips = context.project, get_export(teacher), None, []
    assert export
    for text in context.progress.each(f"Hearing {teacher.id} speak", own_prompts(teacher.language)):
        audio = f"runs/{teacher.id}/teaching/{fingerprint(export.voice, text)}.wav"
        if not is_intact(project, audio):
            if not model:
                own = context_of(teacher, device=context.device)
                with checked_export(teacher) as files:
                    model = get_recipe(teacher.recipe).load_accelerated(own, files)
            write_audio(project.path(audio), *model.speak(text, SynthesisOptions()))
        clips.append(Clip(0, audio, text, soundfile.info(project.path(audio)).duration))
    return clips
