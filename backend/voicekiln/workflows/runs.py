"""Starting, resuming and stopping runs, for every front. The page imports this, so torch is imported only in jobs."""

import logging
import time
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from voicekiln.contract.registry import SMALL_RECIPE, best_recipe, get_recipe
from voicekiln.dataset.checks.gate import check_clips, needs_check
from voicekiln.dataset.clips import included_clips
from voicekiln.dataset.import_options import CheckChoices
from voicekiln.dataset.languages import GUESSED, language_name
from voicekiln.errors import ClipsError, InputError
from voicekiln.exporting.card import record_permission
from voicekiln.jobs.launch import submit
from voicekiln.jobs.liveness import named_lock
from voicekiln.jobs.queue import Job, active_jobs, add_job, get_job, lane_of, latest_job, log_path, request_stop
from voicekiln.library.projects import Library
from voicekiln.progress import SILENT, Progress
from voicekiln.project.project import Project
from voicekiln.runs.plan import Plan, Request, plan_run
from voicekiln.runs.records import Run, list_runs, run_of_job
from voicekiln.speaking.pronunciations import add_pronunciations
from voicekiln.validation import checked
from voicekiln.workflows import dataset_jobs
from voicekiln.workflows.deletion import erase_due
from voicekiln.workflows.spec import Spec

PLANNING_JOBS = ("make", "pipeline")  # they record their run once the clips are ready
LEAVE_CLIPS_ALONE = ("export-dataset", "try-cleaning")
PRACTICE_CLIPS = 40
_UNFINISHED_IMPORT = "unfinished_import"  # stored while project.json's data is read: `_import_state` before that


class AlreadyTrained(InputError):
    def __init__(self, run: Run) -> None:
        super().__init__(f"{run.id} has already been trained on these clips with these settings.")
        self.run = run


def start_run(project: Project, request: Request, *, any_recipe: bool = False) -> Run | None:
    """Queue the run, or the same one if it is unfinished. None if a job has to see to the clips first.

    With `any_recipe` the request holds only a budget, and that job takes the best recipe for the clips' language.
    """
    recipe = get_recipe(request.recipe)
    continues = checked(recipe.settings, request.settings, "setting").continue_from
    if not continues and (jobs_changing_clips(project) or jobs_without_run(project)):
        # The first recordings may yet overrule a guessed language.
        if not project.get_value(GUESSED) and (refusal := recipe.refuses(project.language)):
            raise InputError(refusal)
    else:
        with named_lock("start", project.folder):
            if not _awaits_checks(plan := plan_run(project, request)):
                run = _run_for(plan, SILENT)
                resume_run(run)
                return run
    submit(project, "make", request=asdict(request), any_recipe=any_recipe)
    return None


def start_small_copy(teacher: Run) -> None:
    start_run(teacher.project, Request(SMALL_RECIPE, {"teacher": teacher.id}, repeat=True))


def resume_run(run: Run) -> int:
    """Go on from the last whole checkpoint, with the run's own clips and language. Returns the job's id."""
    if run.finished:
        raise InputError(f"{run.id} has finished. To train it for longer, continue from it with a larger budget.")
    job = run.job()
    if job and job.active and not job.stop_requested:
        return job.id
    job_id = submit(run.project, "train", run_id=run.id)
    run.attach(job_id)
    return job_id


def stop_run(run: Run) -> None:
    if job := run.job():
        request_stop(run.project, job.id)


def jobs_changing_clips(project: Project) -> list[Job]:
    jobs = active_jobs(project)
    return [job for job in jobs if lane_of(job.kind) == "dataset" and job.kind not in LEAVE_CLIPS_ALONE]


def jobs_without_run(project: Project) -> list[Job]:
    return [job for job in active_jobs(project) if job.kind in PLANNING_JOBS and not run_of_job(project, job.id)]


def submit_spec(library: Library, spec: Spec, kind: str) -> tuple[Project, int]:
    project = _project_for(library, spec)
    erase_due(library, project)
    return project, submit(project, kind, spec=spec.model_dump(mode="json"))


def train_as_rank_zero(library: Library, spec: Spec) -> tuple[Project, int]:
    """In the process that torchrun or `accelerate launch` has started, with no detached worker."""
    from voicekiln.jobs.worker import log_to, run_job
    from voicekiln.training import distributed

    with distributed.initialized_if_launched():
        project = _project_for(library, spec)
        job_id, is_new = add_job(project, "pipeline", {"spec": spec.model_dump(mode="json")})
        if is_new:
            log_path(project, job_id).parent.mkdir(exist_ok=True)
            log_to(logging.StreamHandler())
            log_to(logging.FileHandler(log_path(project, job_id), encoding="utf-8"))
            run_job(project, job_id)
    return project, job_id


def train_request(
    project: Project, progress: Progress, request: dict[str, Any], any_recipe: bool = False
) -> dict[str, Any]:
    """The job that `start_run` leaves."""
    _wait_for_clips(project, progress)
    wanted = Request(**request)
    if any_recipe:
        wanted = replace(wanted, recipe=best_recipe(project.language).name)
    return _train(project, progress, wanted)


def prepare_from_spec(project: Project, progress: Progress, spec: dict[str, Any]) -> dict[str, Any]:
    wanted = Spec.model_validate(spec)
    _adopt(project, progress, wanted)
    return _import(project, progress, wanted)


def train_from_spec(project: Project, progress: Progress, spec: dict[str, Any]) -> dict[str, Any]:
    wanted = Spec.model_validate(spec)
    _adopt(project, progress, wanted)
    if wanted.data or wanted.practice:
        _import(project, progress, wanted)
    try:
        return _train(project, progress, wanted.request())
    except AlreadyTrained as refusal:
        run = refusal.run
    from voicekiln.exporting.export import repair_export

    if not repair_export(run, progress):
        progress.note(f"{run.id} has already trained these clips with these settings, so there is nothing to do.")
    return {"run": run.id}


def _train(project: Project, progress: Progress, request: Request) -> dict[str, Any]:
    if _awaits_checks(plan := plan_run(project, request)):
        recipe, choices = get_recipe(request.recipe), CheckChoices(**request.checks)
        check_clips(project, progress, speakers=recipe.speakers, needs_text=recipe.needs_text, choices=choices)
        plan = plan_run(project, request)  # without the clips that the checks left out
    with named_lock("start", project.folder):
        run = _run_for(plan, progress)
        if progress.job_id is not None:
            run.attach(progress.job_id)
    progress.update("Loading the trainer")
    from voicekiln.workflows.train import train_run

    return train_run(project, progress, run.id)


def _awaits_checks(plan: Plan) -> bool:
    """A run that exists, or is continued, has its own clips. An answer to the checks may change today's, though."""
    if plan.settings.continue_from:
        return False
    if is_new := not plan.earlier_run():
        _refuse_half_an_import(plan.project)
    recipe = get_recipe(plan.request.recipe)
    is_unchecked = is_new and needs_check(plan.project, speakers=recipe.speakers, needs_text=recipe.needs_text)
    return is_unchecked or bool(plan.request.checks)


def _run_for(plan: Plan, progress: Progress) -> Run:
    if twin := plan.earlier_run():
        twin = plan.relocate(twin)
        if not twin.finished:
            return twin
        if not plan.request.repeat:
            raise AlreadyTrained(twin)
    latest = next(iter(list_runs(plan.project)), None)
    run = plan.record()
    if twin:
        progress.note(f"Repeating {twin.id} as {run.id}.")
    elif latest:
        changes = " and ".join(plan.differences(latest))
        progress.note(f"Starting a new run, {run.id}: {changes} changed since {latest.id}, which is kept.")
    return run


def _project_for(library: Library, spec: Spec) -> Project:
    with named_lock("create", library.folder.resolve(), spec.name):
        if library.exists(spec.name):
            return library.open(spec.name)
        if not spec.data and not spec.practice:
            raise InputError('"data" names no recordings. List a folder or file in it, such as ["recordings/"].')
        project = library.create(spec.name, spec.language or "en")
        project.set_value(GUESSED, not spec.language)
        return project


def _adopt(project: Project, progress: Progress, spec: Spec) -> None:
    """What project.json says of the project itself."""
    if spec.language:
        if (old := language_name(project.language)) != (new := language_name(spec.language)):
            progress.note(f'The project\'s language changes from {old} to {new}, as "language" says.')
        dataset_jobs.set_language(project, spec.language)
    if spec.permission is not None:
        record_permission(project, spec.permission)
    if spec.pronunciations:
        add_pronunciations(project, spec.pronunciations)
    _wait_for_clips(project, progress)


def _import(project: Project, progress: Progress, spec: Spec) -> dict[str, Any]:
    from voicekiln.dataset.ingest.prepare import prepare
    from voicekiln.workflows.practice import add_practice_clips

    if not _was_cut_short(project):
        project.set_value(_UNFINISHED_IMPORT, _import_state(project))
    if spec.practice and not project.get_value("practice_voice"):
        add_practice_clips(project, progress, PRACTICE_CLIPS)
    sources = [(Path(source.path), source.choices()) for source in spec.data]
    found = prepare(project, sources, progress, transcribe=get_recipe(spec.recipe).needs_text)
    project.set_value(_UNFINISHED_IMPORT, None)
    return found


def _import_state(project: Project) -> dict[str, int]:
    job = latest_job(project, ["import"])
    return {"clips": len(included_clips(project)), "page_import": job.id if job else 0}


def _was_cut_short(project: Project) -> bool:
    """Whether project.json's data is in the project only in part, with nothing imported since."""
    before, now = project.get_value(_UNFINISHED_IMPORT), _import_state(project)
    return bool(before and before["clips"] < now["clips"] and before["page_import"] == now["page_import"])


def _refuse_half_an_import(project: Project) -> None:
    if jobs := dataset_jobs.worth_another_try(project):
        raise _not_ready(jobs[0], "In the Dataset tab, press Try again, or Dismiss to train without the rest.")
    if _was_cut_short(project):
        raise ClipsError(
            "The recordings are not all ready: reading project.json's data was cut short. "
            "Run that command again, or add them in the Dataset tab."
        )


def _wait_for_clips(project: Project, progress: Progress) -> None:
    awaited: set[int] = set()
    while jobs := jobs_changing_clips(project):
        awaited |= {job.id for job in jobs}
        progress.update(f"Waiting for the recordings: {jobs[0].activity}", jobs[0].done, jobs[0].total)
        time.sleep(0.5)
    for job in (get_job(project, job_id) for job_id in sorted(awaited)):
        if job.status != "finished":
            raise _not_ready(job, "See the Dataset tab.")


def _not_ready(job: Job, advice: str) -> ClipsError:
    cause = job.error or f"The work on them was {job.status}."
    return ClipsError(f"The recordings are not all ready. {cause} {advice}")
