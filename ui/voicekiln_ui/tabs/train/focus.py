"""What the Train tab shows: the form, a run, or work that has no run yet."""

from voicekiln.jobs.queue import ACTIVE, Job, latest_job
from voicekiln.project.project import Project
from voicekiln.project.read_cache import cached_per_poll
from voicekiln.runs.records import Run, list_runs

FORM, CURRENT = "form", "current"
RUN_JOBS = ("train", "make", "pipeline")


def choose(project: Project, choice: str) -> None:
    """Show the FORM, the CURRENT run or the run with this id, until any run is started, resumed or deleted."""
    project.set_value("draft:focus", [choice, *_history(project)])


@cached_per_poll
def current_run(project: Project) -> Run | None:
    """The one at work, or else the last that was."""
    runs = list_runs(project)
    at_work = [run for run in runs if run.status() in ACTIVE]

    def begun(run: Run) -> float:
        return max(run.created_at, job.created_at if (job := run.job()) else 0)

    return min(at_work, key=begun) if at_work else max(runs, key=begun, default=None)


@cached_per_poll
def shown_run(project: Project) -> Run | None:
    choice, current = _choice(project), current_run(project)
    if chosen := next((run for run in list_runs(project) if run.id == choice), None):
        return chosen
    if choice == FORM or not current:
        return None
    superseded = current.status() not in ACTIVE and (waiting_job(project) or failed_start(project))
    return None if superseded else current


def shows_form(project: Project) -> bool:
    return not shown_run(project) and (_choice(project) == FORM or not waiting_job(project))


def waiting_job(project: Project) -> Job | None:
    """One that will make a run once the recordings are ready."""
    job = _job_without_run(project)
    return job if job and job.active else None


def failed_start(project: Project) -> Job | None:
    """One that ended before it had made its run, unless the user has chosen what to see since."""
    job = _job_without_run(project)
    return job if job and job.went_wrong and not _choice(project) else None


@cached_per_poll
def _job_without_run(project: Project) -> Job | None:
    job = _latest(project)
    if not job or job.kind == "train":
        return None
    return None if project.query("SELECT 1 FROM run_jobs WHERE job = ?", job.id) else job


@cached_per_poll
def _latest(project: Project) -> Job | None:
    return latest_job(project, RUN_JOBS)


@cached_per_poll
def _choice(project: Project) -> str:
    choice, *history = project.get_value("draft:focus", [""])
    return choice if history == _history(project) else ""


def _history(project: Project) -> list[int]:
    return [job.id if (job := _latest(project)) else 0, len(list_runs(project))]
