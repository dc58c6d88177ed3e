"""What `PageContext.follow` shows of some kinds of job."""

import time
from dataclasses import dataclass

from voicekiln.jobs.queue import Job, active_jobs, job_notes, latest_job, log_path, request_stop
from voicekiln.project.project import Project
from voicekiln.wording import count
from voicekiln_ui import markup

STALE_AFTER_S = 300


@dataclass(frozen=True)
class JobDisplay:
    kinds: tuple[str, ...]

    def html(self, project: Project) -> str:
        job = latest_job(project, self.kinds)
        if job is None:
            return ""
        # The latest may only be waiting for an earlier one, or have been stopped while it waited.
        job, *waiting = self._at_work(project) or [job]
        notes = job_notes(project, job.id)
        in_view = [note for note in notes if note.warning]
        said = markup.notes(in_view) + markup.log(note.text for note in notes if note not in in_view)
        if waiting:
            said = markup.paragraph(f"{count(len(waiting), 'more task')} will follow.", "quiet") + said
        html = markup.job_state(job) + said
        if job.active:
            return html
        if job.went_wrong or any(note.warning for note in notes):
            # The user may have been away, so it stays until they have seen it.
            return "" if project.get_value(self._dismissed) == job.id else f'<div class="vk-lasting">{html}</div>'
        return html if time.time() - _ended_at(project, job) < STALE_AFTER_S else ""

    def stop(self, project: Project) -> None:
        for job in self._at_work(project)[:1]:
            request_stop(project, job.id)

    def dismiss(self, project: Project) -> None:
        if (job := latest_job(project, self.kinds)) and not job.active:
            project.set_value(self._dismissed, job.id)

    @property
    def _dismissed(self) -> str:
        return f"dismissed_job/{self.kinds[0]}"

    def _at_work(self, project: Project) -> list[Job]:
        return [job for job in active_jobs(project) if job.kind in self.kinds]


def _ended_at(project: Project, job: Job) -> float:
    """A worker's last line in its log says how it ended."""
    try:
        return log_path(project, job.id).stat().st_mtime
    except OSError:
        return job.created_at
