"""The worker process: `python -m voicekiln.jobs.worker PROJECT_FOLDER JOB_ID`."""

import errno
import json
import logging
import os
import pkgutil
import re
import signal
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from wakepy import keep

from voicekiln.errors import DISK_FULL, InputError, Stopped, is_disk_full
from voicekiln.files import remove, remove_abandoned
from voicekiln.jobs.liveness import named_lock
from voicekiln.jobs.queue import Job, active_jobs, function_of, get_job, lane_of, lock_name, log_path, update_job
from voicekiln.jobs.spinning import spinning_only_when_idle
from voicekiln.locations import cache_folder
from voicekiln.progress import Progress
from voicekiln.project.project import Project

RESERVE_BYTES = 256 * 1024
WRITE_EVERY_S = 1.0
READ_EVERY_S = 0.25
PACE_KNOWN_AFTER_S = 3.0

log = logging.getLogger("voicekiln")


class JobProgress(Progress):
    job_id: int

    def __init__(self, project: Project, job_id: int) -> None:
        self.project = project
        self.job_id = job_id
        self._stopping = False
        self._topic = ""
        self._written_at = self._read_at = 0.0
        self._count_began = (0.0, 0.0, 0.0)  # when, at how many done, and of what total

    def stop_on_signals(self) -> None:
        def stop(*_: object) -> None:
            self._stopping = True

        for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK"):
            if hasattr(signal, name):
                signal.signal(getattr(signal, name), stop)

    def show(self, activity: str, done: float = 0, total: float = 0) -> None:
        topic, now = re.split(r"[:\d]", activity)[0], time.monotonic()
        _, done_then, total_then = self._count_began
        if topic != self._topic or total != total_then or done <= done_then:
            self._count_began = now, done, total
        if topic != self._topic:
            log.info(activity)
        elif now - self._written_at < WRITE_EVERY_S:
            return
        left = self._seconds_left(now, done)
        update_job(self.project, self.job_id, activity=activity, done=done, total=total, seconds_left=left)
        self._topic, self._written_at = topic, now

    def _seconds_left(self, now: float, done: float) -> float | None:
        """At the pace so far. A total of 1 is training's share of its budget, and the run knows its own time."""
        began, done_then, total = self._count_began
        if total <= 1 or now - began < PACE_KNOWN_AFTER_S:
            return None
        return (now - began) * max(0, total - done) / (done - done_then)

    def note(self, text: str, *, warning: bool = False) -> None:
        log.log(logging.WARNING if warning else logging.INFO, text)
        with self.project.connect() as db:
            db.execute(
                "INSERT INTO notes (job, text, warning) SELECT :job, :text, :warning "
                "WHERE NOT EXISTS (SELECT 1 FROM notes WHERE job = :job AND text = :text)",
                {"job": self.job_id, "text": text, "warning": warning},
            )

    def mark_queued(self, queued: bool) -> None:
        update_job(self.project, self.job_id, status="queued" if queued else "running")

    def stop_requested(self) -> bool:
        if not self._stopping and time.monotonic() - self._read_at >= READ_EVERY_S:
            self._read_at = time.monotonic()
            if self.project.query("SELECT 1 FROM jobs WHERE id = ? AND stop_requested", self.job_id):
                self._stopping = True
        return self._stopping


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


def reserve_path(project: Project, job_id: int) -> Path:
    return project.path(f"logs/job-{job_id:04d}.reserve")


@contextmanager
def reserve_space(project: Project, job_id: int) -> Iterator[None]:
    """Hold a little of the disk during a job, so that there is room to record why it ended."""
    reserve = reserve_path(project, job_id)
    with suppress(OSError):
        reserve.parent.mkdir(exist_ok=True)
        reserve.write_bytes(os.urandom(RESERVE_BYTES))  # zeros would take no room on a compressing disk
    try:
        yield
    finally:
        remove(reserve)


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
