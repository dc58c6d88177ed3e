"""Jobs that put the dataset's steps together. Their arguments are JSON values."""

from collections.abc import Sequence
from typing import Any

from voicekiln import wording
from voicekiln.dataset.checks.flags import refresh_flags
from voicekiln.dataset.import_options import ImportChoices
from voicekiln.dataset.ingest.prepare import import_source, note_rejections, nothing_usable
from voicekiln.dataset.ingest.store import record_rejections
from voicekiln.dataset.ingest.uploads import offered
from voicekiln.dataset.transcripts.transcribe import transcribe_clips
from voicekiln.errors import InputError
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
) -> Result:
    chosen = checked(ImportChoices, choices or {}, "choice")
    with offered(path, uploads) as source:
        found, imported = import_source(
            project, source, chosen, progress, from_spec=False, confined=confined or not path
        )
    rejections = found.rejected + imported.rejected
    sources = [source for entry in found.entries for source in entry.sources] + [
        rejection.source for rejection in rejections
    ]
    record_rejections(project, rejections, sources, from_spec=False)
    if not imported.new_clips and not imported.known_takes:
        raise InputError(nothing_usable([rejection.as_json() for rejection in rejections]))
    already = (
        f" {imported.known_takes:,} of the recordings were in the project already." if imported.known_takes else ""
    )
    progress.note(f"Added {wording.count(imported.new_clips, 'clip')}.{already}")
    note_rejections([rejection.as_json() for rejection in rejections], progress)
    refresh_flags(project)
    if needs_text:
        transcribe(project, progress, chosen.whisper, chosen.spoken_language, list(imported.takes))
    return {"added": imported.new_clips, "known": imported.known_takes, "rejected": len(rejections)}


def transcribe(
    project: Project,
    progress: Progress,
    size: str | None = None,
    language: str | None = None,
    takes: list[str] | None = None,
) -> Result:
    try:
        written = transcribe_clips(project, progress, size, language, None if takes is None else set(takes))
    finally:
        refresh_flags(project)
    if written or takes is None:
        progress.note(f"Whisper wrote the text of {wording.count(written, 'clip')}.")
    return {"transcribed": written}


def check(project: Project, progress: Progress, size: str | None = None, language: str | None = None) -> Result:
    """The checks that need a model: who speaks, and whether the given text is what is said."""
    from voicekiln.dataset.checks.speaker_clusters import group_voices
    from voicekiln.dataset.checks.text_check import cross_check

    try:
        if voices := group_voices(project, progress):
            progress.note(f"Found {wording.count(voices, 'voice')}.")
        refresh_flags(project)
        compared = cross_check(project, progress, size, language)
        progress.note(f"Compared the text of {wording.count(compared, 'clip')} with what Whisper hears.")
    finally:
        refresh_flags(project)
    return {"voices": voices, "compared": compared}
