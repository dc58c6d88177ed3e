"""What `--train`, `--prepare` and `--status` do, for the command line and the Python API alike."""

from pathlib import Path
from typing import Any

from voicekiln.contract.registry import get_recipe
from voicekiln.dataset.clips import included_clips
from voicekiln.errors import InputError
from voicekiln.exporting.card import record_permission
from voicekiln.jobs.launch import submit
from voicekiln.jobs.liveness import named_lock
from voicekiln.jobs.queue import active_jobs
from voicekiln.library.projects import Library
from voicekiln.progress import Progress
from voicekiln.project.project import Project
from voicekiln.runs.exports import check_export
from voicekiln.runs.proposal import Proposal, propose
from voicekiln.runs.records import Run, list_runs
from voicekiln.workflows.spec import Spec

PRACTICE_CLIPS = 40


def project_for(library: Library, spec: Spec) -> Project:
    with named_lock("create", library.folder.resolve(), spec.name):
        if library.exists(spec.name):
            return library.open(spec.name)
        if not spec.data and not spec.practice:
            raise InputError('"data" names no recordings. List a folder or file in it, such as ["recordings/"].')
        return library.create(spec.name, spec.language or "en")


def submit_training(library: Library, spec: Spec) -> tuple[Project, int]:
    project = project_for(library, spec)
    return project, submit(project, "pipeline", spec=spec.model_dump(mode="json"))


def submit_preparation(library: Library, spec: Spec) -> tuple[Project, int]:
    project = project_for(library, spec)
    return project, submit(project, "prepare_spec", spec=spec.model_dump(mode="json"))


def prepare_from_spec(project: Project, progress: Progress, spec: dict[str, Any]) -> dict[str, Any]:
    from voicekiln.dataset.ingest.prepare import prepare
    from voicekiln.workflows.practice import add_practice_clips

    wanted = Spec.model_validate(spec)
    if wanted.language:
        project.set_value("language", wanted.language)
    if wanted.permission is not None:
        record_permission(project, wanted.permission)
    if wanted.practice and not project.get_value("practice_voice"):
        add_practice_clips(project, progress, PRACTICE_CLIPS)
    sources = [(Path(source.path), source.choices()) for source in wanted.data]
    return prepare(project, sources, progress, transcribe=get_recipe(wanted.recipe).needs_text)


def train_from_spec(project: Project, progress: Progress, spec: dict[str, Any]) -> dict[str, Any]:
    if spec["data"] or spec["practice"]:
        prepare_from_spec(project, progress, spec)
    run = _run_for(propose(project, spec["recipe"], spec["settings"]), progress, repeat=spec.get("repeat", False))
    if run.finished:
        from voicekiln.exporting.export import repair_export

        if not repair_export(run, progress):
            progress.note(f"{run.id} has already trained these clips with these settings, so there is nothing to do.")
        return {"run": run.id}
    if progress.job_id is not None:
        run.attach(progress.job_id)
    progress.update("Loading the trainer")
    from voicekiln.workflows.train import train_run

    return train_run(project, progress, run.id)


def run_of_job(project: Project, job_id: int) -> Run | None:
    attached = {row["run"] for row in project.query("SELECT run FROM run_jobs WHERE job = ?", job_id)}
    return next((run for run in list_runs(project) if run.id in attached), None)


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
        "warnings": warnings,
    }
    try:
        check_export(run)
    except InputError as error:
        warnings.append(str(error))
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
    return {"status": status, "project": project.name, "run": None, "steps": 0, "resumed_from": 0, "exports": []}


def _run_for(proposal: Proposal, progress: Progress, *, repeat: bool) -> Run:
    if twin := proposal.earlier_run():
        twin = proposal.relocate(twin)
        if not (repeat and twin.finished):
            return twin
        run = proposal.record()
        progress.note(f"Repeating {twin.id} as {run.id}.")
        return run
    latest = next(iter(list_runs(proposal.project)), None)
    run = proposal.record()
    if latest:
        changes = " and ".join(proposal.differences(latest))
        progress.note(f"Starting a new run, {run.id}: {changes} changed since {latest.id}, which is kept.")
    return run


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
