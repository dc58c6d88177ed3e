"""The command line's steps as functions. Each returns what its command prints with `--json`."""

import json
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from voicekiln import doctor
from voicekiln.contract.recipe import CLEANS, RESPEAKS
from voicekiln.dataset.ingest.prepare import inspect as inspect_source
from voicekiln.errors import InputError
from voicekiln.jobs.queue import job_notes
from voicekiln.library import archive
from voicekiln.library.projects import Library
from voicekiln.narration.chapters import outline_of
from voicekiln.narration.formats import read_book
from voicekiln.narration.preview import unusual_words
from voicekiln.narration.requests import Changes, Request, submit_file
from voicekiln.progress import SILENT, LineProgress, Progress
from voicekiln.project.project import Project
from voicekiln.runs.in_use import speed_in_use
from voicekiln.runs.records import get_run, run_of_job
from voicekiln.serving.addresses import HTTP_PORT, LOOPBACK
from voicekiln.speaking.in_use import use_voice
from voicekiln.speaking.pronunciations import (
    add_pronunciations,
    read_pronunciations,
    saved_pronunciations,
    write_pronunciations,
)
from voicekiln.speaking.streaming import Voice as Voice
from voicekiln.speaking.synthesize import convert_to_file, say_to_file
from voicekiln.speaking.voices import voice_in_use
from voicekiln.training.launcher import launched_rank
from voicekiln.workflows import runs
from voicekiln.workflows.deletion import delete_project
from voicekiln.workflows.pack import pack as pack_project
from voicekiln.workflows.spec import Spec, checked_spec, read_spec
from voicekiln.workflows.status import JobFailed as JobFailed
from voicekiln.workflows.status import empty_report, job_end, project_report, raise_unless_finished, run_report

if TYPE_CHECKING:
    from voicekiln.serving.server import SpeechServer

Location = str | os.PathLike[str]
Report = dict[str, Any]
Options = dict[str, Any] | None
ProgressCallback = Callable[[str], object] | Progress

PROJECTS = "projects"


def train(
    spec: Location | dict[str, Any], *, projects: Location = PROJECTS, progress: ProgressCallback | None = None
) -> Report:
    """Do every missing step from import to export, for a project.json or a dictionary of the same keys."""
    return _trained(*runs.submit_spec(_library(projects), _spec(spec), "pipeline"), _progress(progress))


def train_launched(spec: Location, *, projects: Location = PROJECTS) -> Report | None:
    """`train`, for the command line under torchrun or `accelerate launch`. Only rank 0 has a report."""
    from voicekiln.training.rank_worker import serve_commands

    if launched_rank():
        serve_commands()
        return None
    return _trained(*runs.train_as_rank_zero(_library(projects), _spec(spec)), SILENT)  # the log shows the progress


def prepare(
    spec: Location | dict[str, Any], *, projects: Location = PROJECTS, progress: ProgressCallback | None = None
) -> Report:
    """Import, slice and transcribe, and list the project's clips."""
    project, job_id = runs.submit_spec(_library(projects), _spec(spec), "prepare_spec")
    job = job_end(project, job_id, _progress(progress))
    raise_unless_finished(project, job, {})
    return job.result or {}


def inspect(path: Location) -> Report:
    """What importing this file, folder or zip would do."""
    return inspect_source(_path(path))


def status(name: str, *, projects: Location = PROJECTS) -> Report:
    """The project's latest run, as far as it has got."""
    return project_report(_library(projects).open(name))


def use(run: str, name: str, *, projects: Location = PROJECTS, speed: float | None = None) -> Report:
    """Make this run, or one of its checkpoints, the project's voice in use. Without `speed`, that stays as it is."""
    project = _library(projects).open(name)
    voice = use_voice(project, run, speed)
    return {"project": project.name, "in_use": voice.run.id, "version": voice.source, "speed": speed_in_use(project)}


def say(
    text: str,
    name: str,
    out: Location,
    *,
    projects: Location = PROJECTS,
    prompt: Location | None = None,
    options: Options = None,
    progress: ProgressCallback | None = None,
    speed: float | None = None,
    variation: float = 1.0,
) -> Report:
    """Speak with the project's voice into a .wav, .flac or .mp3 file. `options` are the recipe's own."""
    project = _library(projects).open(name)
    return say_to_file(project, text, _path(out), _progress(progress), _optional(prompt), options, speed, variation)


def load_voice(name: str, *, projects: Location = PROJECTS, progress: ProgressCallback | None = None) -> Voice:
    """The voice that `say` would use, loaded once for any number of texts."""
    return Voice(voice_in_use(_library(projects).open(name)), _progress(progress))


def pronunciations(name: str, *, projects: Location = PROJECTS, out: Location | None = None) -> dict[str, str]:
    """The project's list of words and how to say them. With `out`, it is also written to that .txt file."""
    project = _library(projects).open(name)
    if out:
        write_pronunciations(project, _path(out))
    return saved_pronunciations(project)


def set_pronunciations(
    entries: Mapping[str, str | None] | Location, name: str, *, projects: Location = PROJECTS
) -> dict[str, str]:
    """Add these, or a file's, to the project's list, and return that. None removes a word's entry."""
    project = _library(projects).open(name)
    return add_pronunciations(project, entries if isinstance(entries, Mapping) else read_pronunciations(_path(entries)))


def list_chapters(file: Location, *, chapters: str | None = None) -> Report:
    """A book's chapters, which of them `narrate` would read, and the names and rare words in those."""
    outline = outline_of(book := read_book(_path(file)), chapters)
    return {
        "title": outline.title,
        "author": book.author,
        "chapters": [each.listed() for each in outline.chapters],
        "names": [{"word": word, "count": count} for word, count in unusual_words(outline).items()],
        "warnings": book.warnings,
    }


def narrate(
    file: Location,
    name: str,
    out: Location,
    *,
    projects: Location = PROJECTS,
    subtitles: Location | None = None,
    speed: float | None = None,
    variation: float | None = None,
    options: Options = None,
    check: bool = False,
    revoice: bool = False,
    chapters: str | None = None,
    title: str | None = None,
    author: str | None = None,
    narrator: str | None = None,
    cover: Location | None = None,
    dialogue: str | None = None,
    progress: ProgressCallback | None = None,
) -> Report:
    """Speak a book into a .m4b, .mp3, .wav or .flac, or a folder of MP3s. Called again, it speaks what is missing."""
    project = _library(projects).open(name)
    changes = Changes(speed, variation, options, revoice, title, author, narrator, _optional(cover), dialogue)
    as_folder = os.fspath(out).endswith(("/", os.sep)) or os.path.isdir(_path(out))  # noqa: PTH112 (Path's can raise)
    job_id = submit_file(
        project, _path(file), _path(out), as_folder, _optional(subtitles), Request(changes, chapters, check)
    )
    job = job_end(project, job_id, _progress(progress))
    raise_unless_finished(project, job, {})
    return (job.result or {}) | {"warnings": [note.text for note in job_notes(project, job_id) if note.warning]}


def speech_server(
    *,
    projects: Location,
    host: str | None,
    port: int | None,
    wyoming_port: int | None,
    api_key: str | None,
    voice: str | None = None,
) -> "SpeechServer":
    """For `--serve`. It listens already, and answers once it is run."""
    from voicekiln.serving.server import SpeechServer

    host, port = LOOPBACK if host is None else host, HTTP_PORT if port is None else port
    api_key = api_key or os.environ.get("VOICEKILN_API_KEY")
    return SpeechServer(_library(projects), host, port, wyoming_port, api_key, voice)


def respeak(
    recording: Location,
    name: str,
    out: Location,
    *,
    projects: Location = PROJECTS,
    prompt: Location | None = None,
    options: Options = None,
    progress: ProgressCallback | None = None,
) -> Report:
    """Say a recording's words again in the project's voice."""
    project = _library(projects).open(name)
    return convert_to_file(
        project, RESPEAKS, _path(recording), _path(out), _progress(progress), _optional(prompt), options
    )


def clean(
    recording: Location,
    name: str,
    out: Location,
    *,
    projects: Location = PROJECTS,
    options: Options = None,
    progress: ProgressCallback | None = None,
) -> Report:
    """Clean a recording with the project's enhancer."""
    return convert_to_file(
        _library(projects).open(name), CLEANS, _path(recording), _path(out), _progress(progress), options=options
    )


def pack(name: str, out: Location, *, projects: Location = PROJECTS, books: bool = False) -> Path:
    """Write what is needed to go on elsewhere as a zip. `books` adds the narrated ones."""
    if _path(out).suffix.lower() != ".zip" or _path(out).is_dir():
        raise InputError(f'Cannot write "{out}". Give the name of a file that ends with .zip.')
    return pack_project(_library(projects).open(name), _path(out), books=books)


def unpack(file: Location, *, projects: Location = PROJECTS) -> str:
    """Add a zip's project beside the others, and return its name."""
    return archive.unpack(_library(projects), _path(file)).name


def delete(name: str, *, projects: Location = PROJECTS) -> Report:
    """Delete the project for good, with its recordings, voices and the page's copies of them. It does not ask."""
    return delete_project(_library(projects), name)


def project_folder(name: str, *, projects: Location = PROJECTS) -> Path:
    """For `--delete`, to ask about a project that may be too damaged to open."""
    return _library(projects).folder_of(name)


def check_computer(*, projects: Location = PROJECTS) -> Report:
    """The device, memory, disk, versions, models and recipes."""
    return doctor.report(_path(projects))


def _path(location: Location) -> Path:
    return Path(location).expanduser().absolute()


def _optional(location: Location | None) -> Path | None:
    return _path(location) if location else None


def _library(projects: Location) -> Library:
    return Library(_path(projects).resolve())


def _spec(spec: Location | dict[str, Any]) -> Spec:
    if isinstance(spec, dict):
        return checked_spec(json.loads(json.dumps(spec, default=os.fspath)), Path.cwd())
    return read_spec(Path(spec).expanduser())


def _progress(progress: ProgressCallback | None) -> Progress:
    return progress if isinstance(progress, Progress) else LineProgress(progress) if progress else SILENT


def _trained(project: Project, job_id: int, progress: Progress) -> Report:
    job = job_end(project, job_id, progress)
    run = get_run(project, job.result["run"]) if job.result else run_of_job(project, job_id)
    report = run_report(run) if run else empty_report(project, job.status)
    raise_unless_finished(project, job, report)
    return report
