"""The command line's steps as functions. Each returns what its command prints with `--json`."""

import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from voicekiln import doctor
from voicekiln.contract.model_kinds import CLEANS, RESPEAKS
from voicekiln.dataset.ingest.prepare import inspect as inspect_source
from voicekiln.errors import InputError
from voicekiln.jobs.launch import follow, wait
from voicekiln.jobs.queue import job_notes, request_stop
from voicekiln.library import archive
from voicekiln.library.projects import Library
from voicekiln.progress import SILENT
from voicekiln.project.project import Project
from voicekiln.runs.records import get_run
from voicekiln.speaking.synthesize import convert_to_file, say_to_file
from voicekiln.workflows import commands
from voicekiln.workflows.spec import Spec, checked_spec, read_spec

Location = str | os.PathLike[str]
Report = dict[str, Any]
Options = dict[str, Any] | None
ProgressCallback = Callable[[str], object]

PROJECTS = "projects"


class JobFailed(RuntimeError):
    """The work was stopped from elsewhere, killed, or failed for a reason that is not the caller's."""


def train(
    spec: Location | dict[str, Any], *, projects: Location = PROJECTS, progress: ProgressCallback | None = None
) -> Report:
    """Do every missing step from import to export, for a project.json or a dictionary of the same keys."""
    project, job_id = commands.submit_training(_library(projects), _spec(spec))
    return commands.run_report(get_run(project, _result(project, job_id, progress)["run"]))


def prepare(
    spec: Location | dict[str, Any], *, projects: Location = PROJECTS, progress: ProgressCallback | None = None
) -> Report:
    """Import, slice and transcribe, and list the project's clips."""
    return _result(*commands.submit_preparation(_library(projects), _spec(spec)), progress)


def inspect(path: Location) -> Report:
    """What importing this file, folder or zip would do."""
    return inspect_source(_path(path))


def status(name: str, *, projects: Location = PROJECTS) -> Report:
    """The project's latest run, as far as it has got."""
    return commands.project_report(_library(projects).open(name))


def say(
    text: str,
    name: str,
    out: Location,
    *,
    projects: Location = PROJECTS,
    prompt: Location | None = None,
    options: Options = None,
) -> Report:
    """Speak with the project's voice into a .wav, .flac or .mp3 file. `options` are the recipe's own."""
    return say_to_file(_library(projects).open(name), text, _path(out), SILENT, _optional(prompt), options)


def respeak(
    recording: Location,
    name: str,
    out: Location,
    *,
    projects: Location = PROJECTS,
    prompt: Location | None = None,
    options: Options = None,
) -> Report:
    """Say a recording's words again in the project's voice."""
    project = _library(projects).open(name)
    return convert_to_file(project, RESPEAKS, _path(recording), _path(out), SILENT, _optional(prompt), options)


def clean(
    recording: Location, name: str, out: Location, *, projects: Location = PROJECTS, options: Options = None
) -> Report:
    """Clean a recording with the project's enhancer."""
    return convert_to_file(_library(projects).open(name), CLEANS, _path(recording), _path(out), options=options)


def pack(name: str, out: Location, *, projects: Location = PROJECTS) -> Path:
    """Write the project as a zip."""
    if _path(out).suffix.lower() != ".zip" or _path(out).is_dir():
        raise InputError(f'Cannot write "{out}". Give the name of a file that ends with .zip.')
    return archive.pack(_library(projects).open(name), _path(out))


def unpack(file: Location, *, projects: Location = PROJECTS) -> str:
    """Add a zip's project beside the others, and return its name."""
    return archive.unpack(_library(projects), _path(file)).name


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
    return read_spec(_path(spec))


def _result(project: Project, job_id: int, progress: ProgressCallback | None) -> Report:
    seen, activity = 0, ""
    try:
        for job in follow(project, job_id):
            notes = job_notes(project, job_id, seen)
            lines = [note.text for note in notes] + [job.activity] * (job.activity != activity)
            seen, activity = notes[-1].id if notes else seen, job.activity
            if progress:
                for line in lines:
                    progress(line)
    except KeyboardInterrupt:
        request_stop(project, job_id)
        wait(project, job_id)  # for the checkpoint
        raise
    if job.result is not None:
        return job.result
    if job.input_at_fault:
        raise InputError(job.error)
    raise JobFailed(job.error or f"The work was {job.status}. Call again to go on from the last checkpoint.")
