"""What the page's buttons start: a run that waits for the recordings, and repeats no other unasked. Without torch."""

import time
from typing import Any

from voicekiln.contract.registry import get_recipe
from voicekiln.errors import InputError
from voicekiln.jobs.kinds import lane_of
from voicekiln.jobs.launch import submit
from voicekiln.jobs.liveness import named_lock
from voicekiln.jobs.queue import ACTIVE, Job, active_jobs, get_job
from voicekiln.progress import Progress
from voicekiln.project.project import Project
from voicekiln.runs.building_on import improvement, requested_values
from voicekiln.runs.checkpoints import list_checkpoints
from voicekiln.runs.proposal import Proposal, clips_changed_since, propose, resume_run, start_run
from voicekiln.runs.records import Run, get_run
from voicekiln.validation import checked

LEAVE_CLIPS_ALONE = ("export-dataset", "try-cleaning")
RESUMABLE = ("stopped", "interrupted")


class AlreadyTrained(InputError):
    def __init__(self, run: Run) -> None:
        super().__init__(f"{run.id} has already been trained on these clips with these settings.")
        self.run = run


def jobs_changing_clips(project: Project) -> list[Job]:
    jobs = active_jobs(project)
    return [job for job in jobs if lane_of(job.kind) == "dataset" and job.kind not in LEAVE_CLIPS_ALONE]


def make(project: Project, recipe_name: str, values: dict[str, Any], *, again: bool = False) -> Run | None:
    """Start the run, or resume the same one if it was stopped. None if it has to wait for the recordings first."""
    recipe = get_recipe(recipe_name)
    if not checked(recipe.settings, values, "setting").continue_from:
        if refusal := recipe.refuses(project.language):
            raise InputError(refusal)
        if jobs := jobs_changing_clips(project):
            submit(project, "make", after=[job.id for job in jobs], recipe_name=recipe_name, values=values)
            return None
    if not again and (twin := _twin(propose(project, recipe_name, values))):
        resume_run(twin)
        return twin
    return start_run(project, recipe_name, values)


def make_better(run: Run) -> Run | None:
    if jobs := jobs_changing_clips(run.project):
        submit(run.project, "make", after=[job.id for job in jobs], recipe_name=run.recipe, improve=run.id)
        return None
    return make(run.project, run.recipe, improvement(run))


def try_again(run: Run) -> None:
    """Resume it. With nothing saved to lose, clips that have been mended since are taken instead of its own."""
    if list_checkpoints(run) or run.settings.continue_from or not clips_changed_since(run):
        resume_run(run)
    else:
        make(run.project, run.recipe, requested_values(run))


def make_when_ready(
    project: Project,
    progress: Progress,
    after: list[int],
    recipe_name: str,
    values: dict[str, Any] | None = None,
    improve: str | None = None,
) -> dict[str, Any]:
    """The job that `make` leaves while the jobs `after` change the clips. `improve` names a run to make better."""
    _wait_for_clips(project, progress, set(after))
    values = improvement(get_run(project, improve)) if improve else values
    proposal = propose(project, recipe_name, values or {})
    with named_lock("start", project.folder):
        run = _twin(proposal)
        if run and run.status() in ACTIVE:  # asked for a second time, and queued behind this job
            return {"run": run.id}
        run = run or proposal.record()
        if progress.job_id is not None:
            run.attach(progress.job_id)
    progress.update("Loading the trainer")
    from voicekiln.workflows.train import train_run

    return train_run(project, progress, run.id)


def _twin(proposal: Proposal) -> Run | None:
    twin = proposal.earlier_run()
    if twin and twin.finished:
        raise AlreadyTrained(twin)
    return twin if twin and (job := twin.job()) and (job.active or job.status in RESUMABLE) else None


def _wait_for_clips(project: Project, progress: Progress, awaited: set[int]) -> None:
    while jobs := jobs_changing_clips(project):
        awaited |= {job.id for job in jobs}
        progress.update(f"Waiting for the recordings: {jobs[0].activity}", jobs[0].done, jobs[0].total)
        time.sleep(0.5)
    for job in (get_job(project, job_id) for job_id in sorted(awaited)):
        if job.status != "finished":
            cause = job.error or f"The work on them was {job.status}."
            raise InputError(f"The recordings are not all ready. {cause}")
