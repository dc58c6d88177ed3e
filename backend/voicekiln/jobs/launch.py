"""Starting a worker that outlives the page, and following it."""

import os
import subprocess
import sys
import threading
import time
from pathlib import Path
from typing import Any

from voicekiln.jobs.queue import Job, add_job, get_job, job_notes, lane_of, log_path, request_stop, update_job
from voicekiln.jobs.spinning import SPIN_LIMITS
from voicekiln.progress import SILENT, Progress
from voicekiln.project.project import Project


def submit(project: Project, kind: str, /, **arguments: Any) -> int:
    """Start a job, or join the same one if it is already at work. Arguments are JSON values."""
    if lane_of(kind) is None:
        raise ValueError(f"There is no job of kind {kind!r}")
    job_id, is_new = add_job(project, kind, arguments)
    if is_new:
        try:
            pid = start_detached("voicekiln.jobs.worker", [str(project.folder), str(job_id)], log_path(project, job_id))
        except OSError as error:
            message = f"The work could not be started ({error}). Check that {project.folder} can be written to."
            update_job(project, job_id, status="failed", error=message, input_at_fault=True)
            return job_id
        with project.connect() as db:
            db.execute("UPDATE jobs SET pid = ? WHERE id = ? AND pid IS NULL", [pid, job_id])
    return job_id


def relay(project: Project, job_id: int, progress: Progress) -> Job:
    """Pass the job's notes and activity on to `progress`, and its wish to stop back, until the job ends."""
    seen = 0
    while True:
        job = get_job(project, job_id)
        for note in job_notes(project, job_id, seen):
            progress.note(note.text, warning=note.warning)
            seen = note.id
        if not job.active:
            return job
        if progress.stop_requested() and not job.stop_requested:
            request_stop(project, job_id)
            progress.note("Stopping once the work so far is saved.")
        else:
            progress.show(job.activity, job.done, job.total)
        time.sleep(0.25)


def wait(project: Project, job_id: int) -> Job:
    return relay(project, job_id, SILENT)


def start_detached(module: str, arguments: list[str], log: Path) -> int:
    """Run `python -m module` apart from this process's terminal and lifetime, and return its pid."""
    log.parent.mkdir(parents=True, exist_ok=True)
    # -P keeps the working folder, which may be someone else's project, off the import path.
    command = [sys.executable, "-P", "-m", module, *arguments]
    environment = SPIN_LIMITS | os.environ | {"PYTHONUTF8": "1", "PYTHONIOENCODING": "utf-8", "PYTHONUNBUFFERED": "1"}
    with log.open("ab") as output:
        options: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output, "env": environment}
        if sys.platform == "win32":
            flags = subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP
            try:
                process = subprocess.Popen(
                    command, creationflags=flags | subprocess.CREATE_BREAKAWAY_FROM_JOB, **options
                )
            except PermissionError:  # the parent's job object forbids breaking away
                process = subprocess.Popen(command, creationflags=flags, **options)
        else:
            process = subprocess.Popen(command, start_new_session=True, **options)
    threading.Thread(target=process.wait, daemon=True).start()  # or it stays a zombie while the page runs
    return process.pid
