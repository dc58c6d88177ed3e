"""The dataset's jobs: the project that they go to, starting them, their work, and which are still to be reported."""

from collections.abc import Sequence
from pathlib import Path
from statistics import mode
from typing import Any

from voicekiln import wording
from voicekiln.dataset.checks.flags import refresh_flags
from voicekiln.dataset.checks.text_check import measure_fits
from voicekiln.dataset.checks.voices import group_voices, keep_voice, voice_groups
from voicekiln.dataset.clips import has_clips
from voicekiln.dataset.editor.ljspeech import correct_texts, held_clips
from voicekiln.dataset.import_options import ImportChoices
from voicekiln.dataset.ingest.prepare import import_sources, nothing_usable, segment_all, surveyed
from voicekiln.dataset.ingest.segment import by_file
from voicekiln.dataset.ingest.uploads import has_recordings, offered, project_name
from voicekiln.dataset.languages import GUESSED, identify_language, language_code
from voicekiln.dataset.transcripts.transcribe import transcribe_clips
from voicekiln.dataset.transcripts.whisper import default_model
from voicekiln.errors import InputError, NothingUsable
from voicekiln.files import size_bytes
from voicekiln.jobs.launch import submit
from voicekiln.jobs.queue import LANES, Job, active_jobs, get_job, latest_job
from voicekiln.library.projects import Library, check_language
from voicekiln.progress import Progress
from voicekiln.project.project import Project
from voicekiln.project.read_cache import cached_per_poll
from voicekiln.text.languages import family_of
from voicekiln.validation import checked
from voicekiln.workflows.practice import is_practice

KINDS = tuple(LANES["dataset"])
ADDING = ("import", "practice", "transcribe")
_REPORTED_AFTER = "dataset_jobs_seen"  # the stored id of the last job whose outcome is no longer shown
_MOST_REPORTED = 8
_MOST_UNPACKED_AT_ONCE = 1e9  # bytes; more would outlast a request, so only the import looks into it
_TRANSCRIPTS = (".csv", ".tsv", ".txt", ".lab", ".md", ".docx", ".xlsx", ".json", ".jsonl", ".srt", ".vtt", ".textgrid")
Result = dict[str, Any]


def project_for(
    library: Library, current: Project | None, names: Sequence[str], language: str, guessed: bool
) -> Project:
    """The open project, unless there is none or real recordings would blend with the practice voice's."""
    if current and not begins_project(current, names):
        return current
    project = library.create_like(project_name(names), language_code(language))
    project.set_value(GUESSED, guessed or bool(current))
    return project


def begins_project(current: Project | None, names: Sequence[str]) -> bool:
    return not current or (has_recordings(names) and is_practice(current))


def check_usable(
    path: str | None, uploads: Sequence[str], names: Sequence[str], choices: ImportChoices, confined: bool = True
) -> None:
    """Refuse what has no clip to give, before a project is made for it. It reads only as far as the first clip."""
    archives = [Path(file) for file in ([path] if path else uploads) if file.lower().endswith((".zip", ".parquet"))]
    if sum(map(size_bytes, archives)) > _MOST_UNPACKED_AT_ONCE:
        return
    with offered(path, uploads, names) as source, surveyed(source, choices, confined=confined) as found:
        rejected = list(found.rejected)
        for entries in by_file(found.entries):
            takes = segment_all(entries)
            if any(take.pieces for take in takes):
                return
            rejected += [rejection for take in takes for rejection in take.rejections]
    raise NothingUsable(nothing_usable([rejection.as_json() for rejection in rejected]))


def start(project: Project, kind: str, /, **arguments: Any) -> int:
    """Work that is started while other work goes on is reported with it, so that neither hides the other's failure."""
    if not jobs_at_work(project):
        dismiss_outcomes(project)
    return submit(project, kind, **arguments)


def start_upload(project: Project, uploads: Sequence[str], names: Sequence[str], **arguments: Any) -> int:
    """Transcripts and recordings that are dropped one after the other are read together."""
    if earlier := latest_job(project, ["import"]):
        before = zip(earlier.arguments.get("names", []), earlier.arguments.get("uploads", []), strict=False)
        takes_all = awaits_recordings(project, earlier)
        stems = {Path(name).stem for name in names} if are_transcripts(names) else set()
        kept = [
            (name, upload)
            for name, upload in before
            if takes_all or (Path(name).stem in stems and has_recordings([name]))
            if name not in names and Path(upload).is_file()
        ]
        names, uploads = [*names, *(name for name, _ in kept)], [*uploads, *(upload for _, upload in kept)]
    return start(project, "import", uploads=list(uploads), names=list(names), **arguments)


def awaits_recordings(project: Project, job: Job) -> bool:
    return are_transcripts(job.arguments.get("names", [])) and not has_clips(project, "listed")


def are_transcripts(names: Sequence[str]) -> bool:
    return bool(names) and all(Path(name).suffix.lower() in _TRANSCRIPTS for name in names)


@cached_per_poll
def jobs_at_work(project: Project) -> list[Job]:
    """The one that is running, and then those that wait for it."""
    return [job for job in active_jobs(project) if job.kind in KINDS]


@cached_per_poll
def outcomes(project: Project) -> list[Job]:
    """The jobs that have ended since the user last started afresh."""
    rows = project.query(
        f"SELECT id FROM jobs WHERE id > ? AND kind IN ({', '.join('?' * len(KINDS))}) ORDER BY id DESC LIMIT ?",
        project.get_value(_REPORTED_AFTER, 0),
        *KINDS,
        _MOST_REPORTED,
    )
    return [job for row in reversed(rows) if not (job := get_job(project, row["id"])).active]


def unfinished(project: Project) -> list[Job]:
    return [
        job
        for job in outcomes(project)
        if job.kind in ADDING and job.status != "finished" and not awaits_recordings(project, job)
    ]


def worth_another_try(project: Project) -> list[Job]:
    return [job for job in unfinished(project) if job.error_code != NothingUsable.code]


def try_again(project: Project) -> None:
    """An import goes on where it ended."""
    jobs = worth_another_try(project)
    dismiss_outcomes(project)
    for job in jobs:
        submit(project, job.kind, **job.arguments)


def dismiss_outcomes(project: Project) -> None:
    if ended := outcomes(project):
        project.set_value(_REPORTED_AFTER, min([ended[-1].id, *(job.id - 1 for job in jobs_at_work(project))]))


def set_language(project: Project, typed: str) -> None:
    """What Whisper wrote, or is writing, in the earlier language is written again."""
    language = check_language(language_code(typed))
    project.set_value(GUESSED, False)
    if language == (earlier := project.language):
        return
    project.set_value("language", language)
    refresh_flags(project)
    writing = any(job.kind in ADDING and job.arguments.get("needs_text", True) for job in jobs_at_work(project))
    written = project.query(
        "SELECT model FROM current_clips JOIN sound_words USING (audio) WHERE text_by IN ('whisper', 'script') LIMIT 1"
    )
    if family_of(language) != family_of(earlier) and (writing or written):
        chosen = (row["model"] for row in written if row["model"] != default_model(earlier))
        start(project, "transcribe", size=next(chosen, None), language=language)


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
        identify_language(project, progress)
    elif not imported.new_clips and not imported.known_takes:
        progress.note("The list changes no clip's text.")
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
