"""Runs, in words."""

from html import escape

from voicekiln.contract.registry import get_recipe
from voicekiln.jobs.queue import ACTIVE, Job
from voicekiln.project.project import Project
from voicekiln.runs.overfitting import overfitting_since
from voicekiln.runs.records import Run, list_runs
from voicekiln.wording import count, duration
from voicekiln_ui import markup
from voicekiln_ui.recipe_form.labels import on_screen
from voicekiln_ui.results import result_html
from voicekiln_ui.tabs.train import focus

PHASES = ("Reading the recordings", "Getting ready", "Training", "Choosing the best version")
MAY_CLOSE = "You can close this page: it goes on."


def state(run: Run) -> str:
    return "waiting its turn" if (status := run.status()) == "queued" else status


def status_html(project: Project) -> str:
    if run := focus.shown_run(project):
        return _verdict(run) + markup.paragraph(_facts(run), "quiet vk-small")
    if job := focus.waiting_job(project):
        detail = f"Training starts as soon as the recordings are ready. {MAY_CLOSE}"
        return markup.verdict("Making your voice", detail) + _phases(0, markup.job_state(job))
    return ""


def warnings_html(run: Run) -> str:
    """What the user should know. The other notes are in the log."""
    recipe = get_recipe(run.recipe)
    texts = [on_screen(note.text, recipe) for note in run.notes() if note.warning]
    if not run.trained and run.stage and (step := overfitting_since(run, run.stage)) is not None:
        texts.append(f"The loss on held-out clips has risen since step {step:,}. If it stays up, that is overfitting.")
    return "".join(markup.paragraph(text, "warning") for text in texts)


def failure_html(headline: str, job: Job, recipe_name: str) -> str:
    if job.error and job.input_at_fault:
        return markup.verdict(headline, on_screen(job.error, get_recipe(recipe_name)), "error")
    return markup.verdict(headline, tone="error") + markup.job_state(job)


def _verdict(run: Run) -> str:
    job, status = run.job(), run.status()
    if run.finished:
        return result_html(run)
    if status == "failed" and job:
        return failure_html("Training failed", job, run.recipe)
    if status == "stopped":
        return markup.verdict("Training is stopped", "Resume goes on from where it was.")
    if status == "interrupted":
        detail = "It ended without warning, perhaps with the computer. Resume goes on from what was saved."
        return markup.verdict("Training was interrupted", detail, "warning")
    timed = status == "running" and not run.trained and run.seconds_left is not None
    left = f"About {duration(run.seconds_left or 0)} left. " if timed else ""
    headline = "Waiting its turn" if status == "queued" else f"Making your {get_recipe(run.recipe).kind.noun}"
    progress = markup.job_state(job) if job else ""
    if timed and job and not job.stop_requested and job.total == 1:  # its own line would say the time again
        progress = markup.bar(f"{run.fraction:.0%}", run.fraction, 1)
    return markup.verdict(headline, left + MAY_CLOSE) + _phases(3 if run.trained else 2 if run.stage else 1, progress)


def _phases(current: int, progress: str) -> str:
    def item(number: int, phase: str) -> str:
        if number != current:
            return f'<li class="{"done" if number < current else ""}">{escape(phase)}</li>'
        return f'<li aria-current="step">{escape(phase)}{progress}</li>'

    return f'<ol class="vk-phases">{"".join(item(*numbered) for numbered in enumerate(PHASES))}</ol>'


def _facts(run: Run) -> str:
    facts = [f"{run.id}: {state(run)}", count(run.steps, "step"), f"{duration(run.seconds_used)} trained"]
    if run.resumed_from and not run.finished:
        facts.append(f"resumed from step {run.resumed_from:,}")
    waiting = sum(other.status() in ACTIVE for other in list_runs(run.project)) - 1
    if waiting > 0 and run == focus.current_run(run.project):
        facts.append(f"{count(waiting, 'more run')} will follow")
    return " · ".join(facts)
