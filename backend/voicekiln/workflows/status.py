"""What is at work and how it has ended: in a few words for the page, and as the reports of `--json` and the API."""

import time
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from voicekiln.dataset.clips import included_clips
from voicekiln.errors import InputError
from voicekiln.exporting.promotion import why_not_in_use
from voicekiln.jobs.launch import relay, wait
from voicekiln.jobs.queue import Job, active_jobs, lane_of, log_path, request_stop
from voicekiln.library.projects import Library, open_for_poll
from voicekiln.progress import Progress
from voicekiln.project.project import DATABASE, Project
from voicekiln.runs.exports import check_export
from voicekiln.runs.records import Run, list_runs
from voicekiln.speaking.voices import run_in_use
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


class JobFailed(RuntimeError):
    """The work was stopped from elsewhere, killed, or failed for a reason that is not the caller's."""

    report: dict[str, Any]  # as far as the work got


class JobRefused(InputError):
    """The worker found something in the input that needs correcting."""

    report: dict[str, Any]


def job_end(project: Project, job_id: int, progress: Progress) -> Job:
    try:
        return relay(project, job_id, progress)
    except KeyboardInterrupt:
        request_stop(project, job_id)
        wait(project, job_id)  # for the checkpoint
        raise


def raise_unless_finished(project: Project, job: Job, report: dict[str, Any]) -> None:
    if job.status == "finished":
        return
    if job.status == "stopped":
        saved = f" at step {report['steps']:,}, with a checkpoint saved" if report.get("steps") else ""
        message = f"Stopped{saved}. Run the same command to go on."
    else:
        message = job.error or (
            "The worker was killed, perhaps for lack of memory. Run the same command to go on from the last "
            f"checkpoint. Its log is {log_path(project, job.id)}."
        )
    error = JobRefused(message) if job.input_at_fault else JobFailed(message)
    error.report = report | {"status": job.status}
    raise error


def run_report(run: Run) -> dict[str, Any]:
    job = run.job()
    stages = {stage: _before_and_after(run, stage) for stage in run.stages()}
    measured = [ends for ends in stages.values() if ends["before"] is not None]
    warnings = [note.text for note in run.notes() if note.warning]
    report = {
        "status": run.status(),
        "project": run.project.name,
        "run": run.id,
        "recipe": run.recipe,
        "base": run.settings.base,
        "steps": run.steps,
        "resumed_from": run.resumed_from,
        "clips": run.clips,
        "seconds": round(run.seconds_used, 1),
        "validation": {end: _mean([ends[end] for ends in measured]) for end in ("before", "after")},
        "scores": run.scores,
        "exports": [str(run.project.path(path)) for path in run.exports],
        "in_use": run_in_use(run.project),
        "warnings": warnings,
    }
    try:
        check_export(run)
    except InputError as error:
        warnings.append(str(error))
    if run.finished and (staying := why_not_in_use(run)):
        warnings.append(staying)
    if (notice := run.project.restoration_notice()) and notice not in warnings:
        warnings.append(notice)
    if len(stages) > 1:
        report["stages"] = stages
    if job and job.active:
        report |= {"activity": job.activity, "seconds_left": run.seconds_left, "pid": job.pid}
    elif job and job.error and not run.finished:
        report["error"] = job.error
    return report


def project_report(project: Project) -> dict[str, Any]:
    """The latest run's report, or as much of one as there is before any run."""
    if runs := list_runs(project):
        return run_report(runs[0])
    report = empty_report(project, "no runs") | {"clips": len(included_clips(project))}
    if jobs := active_jobs(project):
        report |= {"status": jobs[0].status, "activity": jobs[0].activity, "pid": jobs[0].pid}
    return report


def empty_report(project: Project, status: str) -> dict[str, Any]:
    of_no_run: dict[str, Any] = {"run": None, "steps": 0, "resumed_from": 0, "exports": []}
    return {"status": status, "project": project.name, "in_use": run_in_use(project)} | of_no_run


def _before_and_after(run: Run, stage: str) -> dict[str, float | None]:
    sql = "SELECT step, value FROM metrics WHERE run = ? AND stage = ? AND name = 'validation/loss' ORDER BY step"
    first, last = (run.project.query(f"{sql} {order} LIMIT 1", run.id, stage) for order in ("ASC", "DESC"))
    return {
        "before": first[0]["value"] if first else None,
        "after": last[0]["value"] if last and last[0]["step"] > 0 else None,
    }


def _mean(values: list[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return sum(known) / len(known) if known and len(known) == len(values) else None
