"""Runs, in words."""

from voicekiln.contract.registry import get_recipe
from voicekiln.dataset.clips import included_clips
from voicekiln.jobs.queue import ACTIVE, latest_job
from voicekiln.project.project import Project
from voicekiln.runs.proposal import clips_changed_since
from voicekiln.runs.records import Run, list_runs
from voicekiln.wording import count, duration
from voicekiln_ui import markup

STATES = {"starting": "starting", "queued": "waiting its turn", "running": "running"}


def in_focus(runs: list[Run], chosen: str = "") -> Run:
    """The one the user picked, or else the one at work, or else the newest."""
    picked = [run for run in runs if run.id == chosen] or [run for run in reversed(runs) if run.status() in ACTIVE]
    return (picked or runs)[0]


def state(run: Run) -> str:
    return STATES.get(status := run.status(), status)


def guide(project: Project) -> tuple[str, str]:
    runs = list_runs(project)
    if not runs:
        return _before_any_run(project)
    run = in_focus(runs)
    if run.finished:
        changed = " The clips have changed since: Start training makes a new run." if clips_changed_since(run) else ""
        advice = f"Go to Listen to try the {get_recipe(run.recipe).kind.noun}.{changed}"
        return f"{run.id} has finished, after {count(run.steps, 'step')}.", advice
    if run.status() in ACTIVE:
        waiting = sum(other.status() in ACTIVE for other in runs) - 1
        behind = f" {count(waiting, 'more run')} will follow." if waiting > 0 else ""
        return f"{run.id} is {state(run)}.{behind}", "Wait, or close this page: training goes on without it."
    if run.status() == "failed":
        return f"{run.id} failed.", "Read the message below, put it right, and press Resume or start a new run."
    return f"{run.id} was {state(run)}.", "Press Resume to go on from its last checkpoint."


def _before_any_run(project: Project) -> tuple[str, str]:
    job = latest_job(project, ["pipeline"])
    if job and job.active:
        return "A --train command is preparing the recordings.", "Its run will appear here."
    if clips := included_clips(project):
        amount = f"{count(len(clips), 'clip')} ({duration(sum(clip.seconds for clip in clips))}) to learn from."
        return amount, "Choose how long to train, and press Start training."
    return "There are no clips yet.", "Add recordings in the Dataset tab."


def status_html(run: Run) -> str:
    job = run.job()
    facts = [f"{run.id}: {state(run)}", f"step {run.steps:,}", f"{duration(run.seconds_used)} trained"]
    if job and job.active and run.seconds_left is not None and not run.trained:
        facts.append(f"about {duration(run.seconds_left)} left")
    if run.resumed_from:
        facts.append(f"resumed from step {run.resumed_from:,}")
    headline = markup.paragraph(" · ".join(facts), "strong")
    told = job and not run.finished and job.status != "stopped"
    return headline + (markup.job_state(job) if job and told else "") + markup.notes(run.notes())


def runs_table(runs: list[Run]) -> str:
    rows = [(run.id, run.recipe, state(run), f"{run.steps:,}", duration(run.seconds_used)) for run in runs]
    return markup.table(["Run", "Recipe", "State", "Steps", "Trained for"], rows)


def settings_table(run: Run) -> str:
    rows = [(name, value) for name, value in run.settings if value is not None]
    return markup.table([f"Setting of {run.id}", "Value"], rows)
