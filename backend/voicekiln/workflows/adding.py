"""Starting the dataset's jobs from the page: which project they go to, and which of them are still to be reported."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from voicekiln.dataset.checks.flags import refresh_flags
from voicekiln.dataset.import_options import ImportChoices
from voicekiln.dataset.ingest.naming import has_recordings, project_name
from voicekiln.dataset.ingest.prepare import NONE_FOUND, NONE_USABLE, nothing_usable, segment_all, surveyed
from voicekiln.dataset.ingest.segment import by_file
from voicekiln.dataset.ingest.uploads import offered
from voicekiln.dataset.languages import GUESSED, language_code
from voicekiln.dataset.transcripts.whisper import default_model
from voicekiln.errors import InputError
from voicekiln.files import size_bytes
from voicekiln.jobs.kinds import LANES
from voicekiln.jobs.launch import submit
from voicekiln.jobs.queue import Job, active_jobs, get_job, latest_job
from voicekiln.library.projects import Library, check_language
from voicekiln.project.project import Project
from voicekiln.project.read_cache import cached_per_poll
from voicekiln.text.languages import family_of
from voicekiln.workflows.practice import is_practice

KINDS = tuple(LANES["dataset"])
ADDING = ("import", "practice", "transcribe")
_REPORTED_AFTER = "dataset_jobs_seen"  # the stored id of the last job whose outcome is no longer shown
_MOST_REPORTED = 8
_MOST_UNPACKED_AT_ONCE = 1e9  # bytes; more would outlast a request, so only the import looks into it
_TRANSCRIPTS = (".csv", ".tsv", ".txt", ".lab", ".md", ".docx", ".xlsx", ".json", ".jsonl", ".srt", ".vtt", ".textgrid")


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
    raise InputError(nothing_usable([rejection.as_json() for rejection in rejected]))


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
    return are_transcripts(job.arguments.get("names", [])) and not project.query("SELECT 1 FROM current_clips LIMIT 1")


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
    return [job for job in unfinished(project) if not (job.error or "").startswith((NONE_FOUND, NONE_USABLE))]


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
