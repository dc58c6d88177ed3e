"""Where the run stands, and what the user can do about it."""

from contextlib import suppress
from html import escape

import gradio as gr

from voicekiln.contract.amounts import plain_number
from voicekiln.contract.registry import get_recipe
from voicekiln.contract.settings import BUDGET_UNITS
from voicekiln.dataset.clips import revision
from voicekiln.jobs.queue import ACTIVE, Job, request_stop
from voicekiln.project.project import Project
from voicekiln.project.read_cache import cached_per_poll
from voicekiln.runs.checkpoints import list_checkpoints
from voicekiln.runs.history import RequestKind, ask, overfitting_since
from voicekiln.runs.plan import Request, changes_since, describe_improvement, improves_on_weights
from voicekiln.runs.records import Run, list_runs
from voicekiln.scoring.advice import Advice, advice_of
from voicekiln.wording import count, duration
from voicekiln.workflows.runs import jobs_without_run, resume_run, start_run, stop_run
from voicekiln_ui import markup
from voicekiln_ui.context import hidden_text, showing
from voicekiln_ui.recipe_form import drafts
from voicekiln_ui.recipe_form.labels import names_a_setting, on_screen
from voicekiln_ui.results import result_html
from voicekiln_ui.tabs.train import focus
from voicekiln_ui.tabs.train.focus import RunView

REQUESTS: dict[str, RequestKind] = {"Save now": "save", "Sample now": "sample", "Evaluate now": "evaluate"}
RESUME, RETRY, SETTINGS, DATASET = "Resume", "Try again", "Change the settings", "Go to Dataset"
UPDATE, RESUME_OLD = "Go on with the changes", "Resume without them"
UNFOLD_SETTINGS = "() => { document.querySelector('#train-settings > button:not(.open)')?.click(); }"
PHASES = ("Reading and checking the recordings", "Getting ready", "Training", "Choosing the best version")
MAY_CLOSE = "You can close this page: it goes on."


def build(view: RunView) -> None:
    app = view.app
    app.live(_status_html, elem_id="run-status")
    app.on(gr.Button("Stop", elem_classes=app.when(_can_stop)).click, _stop)
    queued = view.when(lambda run: jobs_without_run(run.project))
    app.on(gr.Button("Cancel the new run", size="sm", elem_classes=queued).click, _cancel_queued)
    with gr.Column(elem_classes=view.when(lambda run: run.finished)):
        _add_next_steps(view)
    _add_remedies(view)
    training = view.when(lambda run: run.status() == "running" and not run.trained)
    with gr.Accordion("Steer it", open=False, elem_classes=training):
        _add_steering(view)
    another = gr.Button("Set up a new run", size="sm")
    app.on(another.click, _set_up_another)


def improve(run: Run) -> None:
    focus.show_started(run.project, start_run(run.project, Request(run.recipe, improves=run.id)))


def improvement_html(run: Run) -> str:
    return markup.paragraph(describe_improvement(run), "quiet")


def _set_up_another(project: Project) -> None:
    drafts.forget_parent(project)
    focus.choose(project, focus.FORM)


def _can_stop(project: Project) -> bool:
    return run.status() in ACTIVE if (run := focus.shown_run(project)) else bool(focus.waiting_job(project))


def _stop(project: Project) -> None:
    if run := focus.shown_run(project):
        stop_run(run)
    elif job := focus.waiting_job(project):
        request_stop(project, job.id)


def _cancel_queued(project: Project) -> None:
    """A run is recorded only once its clips are checked, so until then it cannot be shown and stopped."""
    for job in jobs_without_run(project)[-1:]:
        request_stop(project, job.id)


def _add_next_steps(view: RunView) -> None:
    listen, better = gr.Button("Listen", variant="primary"), gr.Button("Make it better")
    view.live(lambda run: improvement_html(run) if run.finished else "", _clips_and_ending)
    wants_recordings = view.when(lambda run: advice_of(run) in (Advice.RECORD_MORE, Advice.QUIETER_ROOM))
    view.app.link("Add more recordings", "dataset", size="sm", elem_classes=wants_recordings)
    run_id = hidden_text()
    opening = "id => { window.vkListenTo = id; voicekiln.show('listen'); }"
    view.on(listen.click, lambda run: run.id, outputs=[run_id]).success(None, run_id, js=opening)
    view.on(better.click, improve)


def _clips_and_ending(run: Run) -> object:
    return run.finished and (revision(run.project), run.project.language)


def _add_remedies(view: RunView) -> None:
    def resume(run: Run) -> None:
        resume_run(run)
        focus.show_started(run.project, run)

    def go_on(run: Run) -> None:
        (improve if _is_outdated(run) else resume)(run)

    def change_settings(run: Run) -> None:
        drafts.take_settings_of(run)
        focus.choose(run.project, focus.FORM)

    def button(label: str, *, first: bool) -> gr.Button:
        places = slice(0, 1) if first else slice(1, None)
        seen = view.when(lambda run: label in _remedies(run.project)[places])
        return gr.Button(label, variant="primary" if first else "secondary", elem_classes=seen)

    firsts = {label: button(label, first=True) for label in (RESUME, RETRY, UPDATE, SETTINGS, DATASET)}
    seconds = {label: button(label, first=False) for label in (RESUME, RETRY, UPDATE, RESUME_OLD, SETTINGS)}
    view.on([buttons[label].click for buttons in (firsts, seconds) for label in (RESUME, RETRY, UPDATE)], go_on)
    view.on(seconds[RESUME_OLD].click, resume)
    view.on([firsts[SETTINGS].click, seconds[SETTINGS].click], change_settings).success(None, js=UNFOLD_SETTINGS)
    firsts[DATASET].click(None, js=showing("dataset"))


@cached_per_poll
def _remedies(project: Project) -> list[str]:
    """For a run that ended unfinished: the buttons to offer, with first the one most likely to help."""
    run = focus.shown_run(project)
    if not run or run.finished or not (job := run.job()) or job.active:
        return []
    has_saved, error = bool(list_checkpoints(run)), job.error or ""
    if has_saved and _is_outdated(run):
        onward = [UPDATE, RESUME_OLD]
    else:
        onward = [RESUME if has_saved or job.status != "failed" else RETRY]
    if job.status != "failed":
        return onward
    if job.error_code == "clips" and not has_saved:
        return [*onward, SETTINGS] if _is_outdated(run) else [DATASET, SETTINGS]
    has_own_settings = not has_saved and set(run.changed_settings()) - set(BUDGET_UNITS)
    if job.input_at_fault and (has_own_settings or names_a_setting(error, get_recipe(run.recipe))):
        return [SETTINGS, *onward]
    return [*onward, SETTINGS]


def _is_outdated(run: Run) -> bool:
    """Whether it has training left that would miss a change of the clips or the language."""
    return not run.trained and bool(changes_since(run))


def _going_on(run: Run) -> str:
    if not _is_outdated(run):
        return "Resume goes on from what was saved."
    since = f"Since it began, {changes_since(run)}."
    if not list_checkpoints(run):
        return f"{since} Nothing was saved yet, so it begins again with the changes."
    start = "what it has learned" if improves_on_weights(run) else "the beginning"
    return f"{since} Going on with the changes makes a new run, from {start}."


def _add_steering(view: RunView) -> None:
    def request(run: Run, kind: RequestKind, value: float | None = None) -> None:
        ask(run, kind, value)
        view.app.tell(f"{run.id} will do that after its current step.")

    with gr.Row():
        for label, kind in REQUESTS.items():
            view.on(gr.Button(label, size="sm", min_width=80).click, lambda run, kind=kind: request(run, kind))
    rate = gr.Textbox(label="New peak learning rate", placeholder="0.0001", max_lines=1)
    change = gr.Button("Change it", size="sm")
    view.on([change.click, rate.submit], lambda run, typed: request(run, "learning_rate", _number(typed)), [rate])


def _number(typed: str | None) -> float | None:
    with suppress(ValueError):
        return float(plain_number(typed or ""))
    return None


def state(run: Run) -> str:
    return "waiting its turn" if (status := run.status()) == "queued" else status


def _status_html(project: Project) -> str:
    if run := focus.shown_run(project):
        return _verdict(run) + markup.paragraph(_facts(run), "quiet vk-small")
    if job := focus.waiting_job(project):
        return markup.verdict("Making your voice", MAY_CLOSE) + _phases(0, markup.job_state(job))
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
        outdated = markup.paragraph(_going_on(run), "quiet") if _is_outdated(run) else ""
        return failure_html("Training failed", job, run.recipe) + outdated
    if status == "stopped":
        return markup.verdict("Training is stopped", _going_on(run))
    if status == "interrupted":
        detail = f"It ended without warning, perhaps with the computer. {_going_on(run)}"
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
    waiting += len(jobs_without_run(run.project)) if run.status() in ACTIVE else 0
    if waiting > 0 and run == focus.current_run(run.project):
        facts.append(f"{count(waiting, 'more run')} will follow")
    return " · ".join(facts)
