"""Waiting for a job, and how it ended as a result or an exception."""

from typing import Any

from voicekiln.errors import InputError
from voicekiln.jobs.launch import relay, wait
from voicekiln.jobs.queue import Job, log_path, request_stop
from voicekiln.progress import Progress
from voicekiln.project.project import Project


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
