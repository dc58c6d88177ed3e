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
