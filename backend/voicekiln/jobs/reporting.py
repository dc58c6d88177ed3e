"""A job's progress, written where the page and the terminal read it."""

import logging
import re
import signal
import time

from voicekiln.jobs.queue import update_job
from voicekiln.progress import Progress
from voicekiln.project.project import Project

WRITE_EVERY_S = 1.0
READ_EVERY_S = 0.25

log = logging.getLogger("voicekiln")


class JobProgress(Progress):
    job_id: int

    def __init__(self, project: Project, job_id: int) -> None:
        self.project = project
        self.job_id = job_id
        self._stopping = False
        self._topic = ""
        self._written_at = self._read_at = 0.0

    def stop_on_signals(self) -> None:
        def stop(*_: object) -> None:
            self._stopping = True

        for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK"):
            if hasattr(signal, name):
                signal.signal(getattr(signal, name), stop)

    def show(self, activity: str, done: float = 0, total: float = 0) -> None:
        topic = re.split(r"[:\d]", activity)[0]
        if topic != self._topic:
            log.info(activity)
        elif time.monotonic() - self._written_at < WRITE_EVERY_S:
            return
        update_job(self.project, self.job_id, activity=activity, done=done, total=total)
        self._topic, self._written_at = topic, time.monotonic()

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
