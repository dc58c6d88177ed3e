"""Jobs that put the dataset's steps together. Their arguments are JSON values."""

from collections.abc import Sequence
from statistics import mode
from typing import Any

from voicekiln import wording
from voicekiln.dataset.checks.flags import refresh_flags
from voicekiln.dataset.checks.text_fit import measure_fits
from voicekiln.dataset.checks.voices import group_voices, keep_voice, voice_groups
from voicekiln.dataset.editor.ljspeech import correct_texts, held_clips
from voicekiln.dataset.import_options import ImportChoices
from voicekiln.dataset.ingest.prepare import import_sources, nothing_usable
from voicekiln.dataset.ingest.uploads import offered
from voicekiln.dataset.languages import identify_language
from voicekiln.dataset.transcripts.transcribe import transcribe_clips
from voicekiln.errors import InputError, NothingUsable
from voicekiln.progress import Progress
from voicekiln.project.project import Project
from voicekiln.validation import checked

Result = dict[str, Any]


def add_recordings(
    project: Project,
    progress: Progress,
    path: str | None = None,
    uploads: Sequence[str] = (),
    choices: dict[str, Any] | None = None,
    confined: bool = True,
    needs_text: bool = True,
    names: Sequence[str] = (),
) -> Result:
    chosen = checked(ImportChoices, choices or {}, "choice")
    with offered(path, uploads, names) as source:
        imported = import_sources(
            project,
            [(source, chosen)],
            progress,
            from_spec=False,
            transcribe=needs_text,
            confined=confined or not path,
            held=held_clips(project),
        )
    if imported.is_empty:
        raise NothingUsable(nothing_usable([rejection.as_json() for rejection in imported.rejected]))
    if corrected := correct_texts(project, dict(imported.relisted)):
        progress.note(f"Updated the text of {wording.count(corrected, 'clip')}. Undo takes it back.")
    elif not imported.new_clips and not imported.known_takes:
        progress.note("The list changes no clip's text.")
    identify_language(project, progress)
    if imported.new_clips and voice_groups(project):
        _check_newcomers(project, progress)
    return {
        "added": imported.new_clips,
        "corrected": corrected,
        "known": imported.known_takes,
        "rejected": len(imported.rejected),
    }


def transcribe(project: Project, progress: Progress, size: str | None = None, language: str | None = None) -> Result:
    try:
        written = transcribe_clips(project, progress, size, language)
    finally:
        refresh_flags(project)
    identify_language(project, progress)
    progress.note(f"Whisper wrote the text of {wording.count(written, 'clip')}.")
    return {"transcribed": written}


def check(project: Project, progress: Progress, size: str | None = None, language: str | None = None) -> Result:
    """The checks that need a model: who speaks, and whether the given text is what is said."""
    from voicekiln.dataset.checks.text_check import cross_check

    try:
        if voices := group_voices(project, progress):
            progress.note(f"Found {wording.count(voices, 'voice')}.")
        measure_fits(project, progress)
        refresh_flags(project)
        compared = cross_check(project, progress, size, language)
        progress.note(f"Compared the text of {wording.count(compared, 'clip')} with what Whisper hears.")
        identify_language(project, progress)
    finally:
        refresh_flags(project)
    return {"voices": voices, "compared": compared}


def keep_one_voice(project: Project, progress: Progress, voice: int) -> Result:
    """Check the clips that came after the last check, and keep the group to which most of this voice's then belong."""
    members = {row["id"] for row in project.query("SELECT id FROM current_clips WHERE voice = ?", voice)}
    group_voices(project, progress)
    rows = project.query("SELECT id, voice FROM current_clips")
    excluded = keep_voice(project, mode([row["voice"] for row in rows if row["id"] in members] or [voice]))
    refresh_flags(project)
    progress.note(f"Excluded {wording.count(excluded, 'clip')} in other voices. Undo takes it back.")
    return {"excluded": excluded}


def _check_newcomers(project: Project, progress: Progress) -> None:
    """Once voices have been checked, the user takes a clip without a flag for the right voice."""
    try:
        group_voices(project, progress)
    except InputError as problem:
        progress.note(f"The new clips' voices are not checked. {problem}", warning=True)
    refresh_flags(project)
