"""Where the run stands, and what the user can do about it."""

from contextlib import suppress

import gradio as gr

from voicekiln.contract.amounts import plain_number
from voicekiln.contract.registry import get_recipe
from voicekiln.contract.settings import BUDGET_UNITS
from voicekiln.dataset.clips import revision
from voicekiln.jobs.queue import ACTIVE, request_stop
from voicekiln.project.project import Project
from voicekiln.project.read_cache import cached_per_poll
from voicekiln.runs.checkpoints import list_checkpoints
from voicekiln.runs.history import RequestKind, ask
from voicekiln.runs.project_json import changed_settings
from voicekiln.runs.proposal import clips_changed_since, stop_run
from voicekiln.runs.records import Run
from voicekiln.scoring.advice import QUIETER_ROOM, RECORD_MORE
from voicekiln.workflows.making import make_better, try_again
from voicekiln_ui.context import hidden_text
from voicekiln_ui.recipe_form import drafts
from voicekiln_ui.recipe_form.labels import names_a_setting
from voicekiln_ui.tabs.train import describing, focus, making
from voicekiln_ui.tabs.train.run_view import RunView

REQUESTS: dict[str, RequestKind] = {"Save now": "save", "Sample now": "sample", "Evaluate now": "evaluate"}
RESUME, RETRY, SETTINGS, DATASET = "Resume", "Try again", "Change the settings", "Go to Dataset"
UNFOLD_SETTINGS = "() => { document.querySelector('#train-settings > button:not(.open)')?.click(); }"


def build(view: RunView) -> None:
    app = view.app
    app.live(describing.status_html, elem_id="run-status")
    app.on(gr.Button("Stop", elem_classes=app.when(_can_stop)).click, _stop)
    with gr.Column(elem_classes=view.when(lambda run: run.finished)):
        _add_next_steps(view)
    _add_remedies(view)
    training = view.when(lambda run: run.status() == "running" and not run.trained)
    with gr.Accordion("Steer it", open=False, elem_classes=training):
        _add_steering(view)
    another = gr.Button("Set up a new run", size="sm")
    app.on(another.click, lambda project: focus.choose(project, focus.FORM))


def _can_stop(project: Project) -> bool:
    return run.status() in ACTIVE if (run := focus.shown_run(project)) else bool(focus.waiting_job(project))


def _stop(project: Project) -> None:
    if run := focus.shown_run(project):
        stop_run(run)
    elif job := focus.waiting_job(project):
        request_stop(project, job.id)


def _add_next_steps(view: RunView) -> None:
    listen, better = gr.Button("Listen", variant="primary"), gr.Button("Make it better")
    view.live(lambda run: making.improvement_html(run) if run.finished else "", _clips_and_ending)
    wants_recordings = view.when(lambda run: run.scores.get("advice", "").startswith((RECORD_MORE, QUIETER_ROOM)))
    view.app.link("Add more recordings", "dataset", size="sm", elem_classes=wants_recordings)
    run_id = hidden_text()
    opening = "id => { window.vkListenTo = id; voicekiln.show('listen'); }"
    view.on(listen.click, lambda run: run.id, outputs=[run_id]).success(None, run_id, js=opening)
    view.on(better.click, lambda run: making.announce(view.app, run.project, make_better(run)))


def _clips_and_ending(run: Run) -> object:
    return run.finished and revision(run.project)


def _add_remedies(view: RunView) -> None:
    def again(run: Run) -> None:
        try_again(run)
        focus.choose(run.project, "")

    def change_settings(run: Run) -> None:
        drafts.take_settings_of(run)
        focus.choose(run.project, focus.FORM)

    def button(label: str, *, first: bool) -> gr.Button:
        places = slice(0, 1) if first else slice(1, None)
        seen = view.when(lambda run: label in _remedies(run.project)[places])
        return gr.Button(label, variant="primary" if first else "secondary", elem_classes=seen)

    firsts = {label: button(label, first=True) for label in (RESUME, RETRY, SETTINGS, DATASET)}
    seconds = {label: button(label, first=False) for label in (RESUME, RETRY, SETTINGS)}
    view.on([buttons[label].click for buttons in (firsts, seconds) for label in (RESUME, RETRY)], again)
    view.on([firsts[SETTINGS].click, seconds[SETTINGS].click], change_settings).success(None, js=UNFOLD_SETTINGS)
    firsts[DATASET].click(None, js="() => { voicekiln.show('dataset'); }")


@cached_per_poll
def _remedies(project: Project) -> list[str]:
    """For a run that ended unfinished: the buttons to offer, with first the one most likely to help."""
    run = focus.shown_run(project)
    if not run or run.finished or not (job := run.job()) or job.active:
        return []
    if job.status != "failed":
        return [RESUME]
    has_saved = bool(list_checkpoints(run))
    onward, error = RESUME if has_saved else RETRY, job.error or ""
    if "Dataset tab" in error and not has_saved:
        return [onward, SETTINGS] if clips_changed_since(run) else [DATASET, SETTINGS]
    has_own_settings = not has_saved and set(changed_settings(run)) - set(BUDGET_UNITS)
    if job.input_at_fault and (has_own_settings or names_a_setting(error, get_recipe(run.recipe))):
        return [SETTINGS, onward]
    return [onward, SETTINGS]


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
