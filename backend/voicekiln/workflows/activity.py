"""What is at work in a folder of projects, and how it ended, in a few words."""

import time
from contextlib import suppress
from dataclasses import dataclass

from voicekiln.errors import InputError
from voicekiln.jobs.kinds import lane_of
from voicekiln.jobs.queue import Job, active_jobs
from voicekiln.library.projects import Library, open_for_poll
from voicekiln.project.project import DATABASE, Project
from voicekiln.runs.records import list_runs
from voicekiln.wording import duration

# A job writes its progress to the database. Opening the other projects would be slow, and would migrate old ones.
QUIET_FOR_S = 3600
TITLES = {  # by kind of job, or else by lane
    "estimate": "Estimating",
    "prepare_spec": "Preparing recordings",
    "export": "Exporting",
    "dataset": "Preparing recordings",
    "tokens": "Tokenizing",
    "training": "Training",
    "listening": "Scoring",
    "narration": "Narrating",
}
ENDINGS = {"finished": "has finished", "stopped": "was stopped", "failed": "failed", "interrupted": "was interrupted"}


@dataclass(frozen=True)
class Activity:
    project: Project
    job: Job
    fraction: float | None = None
    seconds_left: float | None = None

    def describe(self) -> str:
        title = title_of(self.job)
        if self.job.stop_requested:
            return f"{title}, stopping"
        if self.job.status == "queued":
            return f"{title}, waiting"
        if self.seconds_left is not None:
            return f"{title}, {duration(self.seconds_left)} left"
        return title if self.fraction is None else f"{title}, {self.fraction:.0%}"


def title_of(job: Job) -> str:
    return TITLES.get(job.kind) or TITLES.get(lane_of(job.kind) or "", "Working")


def ending_of(job: Job) -> str:
    return f"{title_of(job)} {ENDINGS.get(job.status, 'has ended')}"


def activities(library: Library) -> list[Activity]:
    """Every job at work, those that are running before those that wait, and training first."""
    found = []
    for name in library.names():
        with suppress(InputError, OSError):
            if time.time() - (library.folder / name / DATABASE).stat().st_mtime < QUIET_FOR_S:
                project = open_for_poll(library, name)
                found += [_activity(project, job) for job in active_jobs(project)]
    return sorted(found, key=lambda each: (each.job.status != "running", lane_of(each.job.kind) != "training"))


def _activity(project: Project, job: Job) -> Activity:
    if lane_of(job.kind) != "training":
        return Activity(project, job, job.done / job.total if job.total > 1 else None, job.seconds_left)
    for run in list_runs(project):
        if run.steps and not run.trained and (last := run.job()) and last.id == job.id:
            return Activity(project, job, run.fraction, run.seconds_left)
    return Activity(project, job)  # the job's own count is of the step before or after training, not of the whole
