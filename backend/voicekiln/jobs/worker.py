"""The worker process: `python -m voicekiln.jobs.worker PROJECT_FOLDER JOB_ID`."""

import errno
import json
import logging
import os
import pkgutil
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from wakepy import keep

from voicekiln.errors import InputError, Stopped
from voicekiln.files import remove, remove_abandoned
from voicekiln.jobs.disk import DISK_FULL, is_disk_full, reserve_path, reserve_space
from voicekiln.jobs.kinds import function_of, lane_of
from voicekiln.jobs.liveness import named_lock
from voicekiln.jobs.queue import Job, active_jobs, get_job, lock_name, log_path, update_job
from voicekiln.jobs.reporting import JobProgress, log
from voicekiln.jobs.spinning import spinning_only_when_idle
from voicekiln.locations import cache_folder
from voicekiln.project.project import Project


def run_job(project: Project, job_id: int) -> None:
    """Do the job in this process and record how it ended."""
    progress = JobProgress(project, job_id)
    progress.stop_on_signals()
    with named_lock(*lock_name(project, job_id)):
        update_job(project, job_id, status="queued", pid=os.getpid())
        with reserve_space(project, job_id), keep.running(on_fail="pass"):  # a server has no sleep to prevent
            outcome = _attempt(project, get_job(project, job_id), progress)
        project.back_up()  # first: once the job has ended, the project may be moved or deleted
        update_job(project, job_id, **outcome)


def _attempt(project: Project, job: Job, progress: JobProgress) -> dict[str, Any]:
    try:
        lane = lane_of(job.kind)
        while earlier := [other for other in active_jobs(project) if other.id < job.id and lane_of(other.kind) == lane]:
            progress.update(f"Waiting for this project's earlier work: {earlier[0].activity}")
            time.sleep(0.5)
        update_job(project, job.id, status="running")
        progress.update("Starting")
        if notice := project.restoration_notice():
            progress.note(notice, warning=True)
        _clear_after_killed_work(project)
        result = pkgutil.resolve_name(function_of(job.kind))(project, progress, **job.arguments)
        log.info("Finished")
        return {"status": "finished", "result": json.dumps(result)}
    except Stopped:
        log.info("Stopped")
        return {"status": "stopped"}
    except Exception as error:
        return describe_failure(error, log_path(project, job.id))


def _clear_after_killed_work(project: Project) -> None:
    for folder in (project.folder, cache_folder()):
        remove_abandoned(folder, recursive=True)
    for folder in (project.folder.parent, Path(tempfile.gettempdir())):
        remove_abandoned(folder)
    at_work = {reserve_path(project, job.id) for job in active_jobs(project)}
    for reserve in set(project.path("logs").glob("*.reserve")) - at_work:
        remove(reserve)


def describe_failure(error: Exception, log_file: Path) -> dict[str, Any]:
    if isinstance(error, OSError) and error.errno in (errno.EACCES, errno.EPERM, errno.EROFS) and error.filename:
        error = InputError(
            f"{error.filename} cannot be used ({error.strerror}). Close any program that has it open, check that its "
            "folder can be written to, and try again."
        )
    if is_disk_full(error) and not isinstance(error, InputError):
        error = InputError(DISK_FULL)
    if isinstance(error, InputError):
        log.error(error)
        return {"status": "failed", "error": str(error), "error_code": error.code, "input_at_fault": True}
    log.error("The job failed", exc_info=error)
    message = f"Voicekiln failed unexpectedly ({type(error).__name__}: {error}). The details are in {log_file}."
    return {"status": "failed", "error": message}


def log_to(handler: logging.Handler) -> None:
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%H:%M:%S"))
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    log.propagate = False
    logging.raiseExceptions = False  # a full disk must not fail twice
    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")


if __name__ == "__main__":
    log_to(logging.StreamHandler())
    with spinning_only_when_idle():
        run_job(Project.at(Path(sys.argv[1])), int(sys.argv[2]))
