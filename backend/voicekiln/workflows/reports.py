"""How work stands or has ended, as the command line and the Python API report it."""

from typing import Any

from voicekiln.dataset.clips import included_clips
from voicekiln.errors import InputError
from voicekiln.exporting.promotion import why_not_in_use
from voicekiln.jobs.launch import relay, wait
from voicekiln.jobs.queue import Job, active_jobs, log_path, request_stop
from voicekiln.progress import Progress
from voicekiln.project.project import Project
from voicekiln.runs.exports import check_export
from voicekiln.runs.records import Run, list_runs
from voicekiln.speaking.voices import run_in_use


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
