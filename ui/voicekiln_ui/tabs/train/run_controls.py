"""What the user can do to the run in focus."""

from typing import Any

import gradio as gr

from voicekiln.errors import InputError
from voicekiln.jobs.queue import ACTIVE
from voicekiln.runs.checkpoints import list_checkpoints
from voicekiln.runs.history import RequestKind, ask
from voicekiln.runs.project_json import save_project_json
from voicekiln.runs.proposal import resume_run, start_run, stop_run
from voicekiln.runs.records import Run
from voicekiln_ui import markup
from voicekiln_ui.context import Picker
from voicekiln_ui.recipe_form import Budget, RecipeChooser
from voicekiln_ui.tabs.train.starting import announce
from voicekiln_ui.tabs.train.watching import RunView

REQUESTS: dict[str, RequestKind] = {"Save now": "save", "Sample now": "sample", "Evaluate now": "evaluate"}
WHOLE_RUN = "run"


def add_buttons(view: RunView) -> None:
    app = view.app
    with gr.Row():
        stop = gr.Button("Stop", variant="stop", visible=False, min_width=110)
        requests = {kind: gr.Button(label, visible=False, min_width=140) for label, kind in REQUESTS.items()}
        resume = gr.Button("Resume", variant="primary", visible=False)
        listen = app.link("Go to Listen", "listen", variant="primary", visible=False)
    with (
        gr.Accordion("Change the learning rate", open=False, visible=False) as tuning,
        gr.Row(elem_classes="vk-fields"),
    ):
        rate = gr.Textbox(label="New peak learning rate", placeholder="0.0001", max_lines=1)
        change = gr.Button("Change it", scale=0)

    def draw(run: Run) -> list[Any]:
        active = run.status() in ACTIVE
        training = run.status() == "running" and not run.trained
        shown = [active, not active and not run.finished, run.finished, *[training] * (len(requests) + 1)]
        return [gr.update(visible=visible) for visible in shown]

    def request(run: Run, kind: RequestKind, value: float | None = None) -> None:
        ask(run, kind, value)
        app.tell(f"{run.id} will do that after its current step.")

    def go_on(run: Run) -> None:
        resume_run(run)

    view.watch(lambda run: run.trained, draw, [stop, resume, listen, tuning, *requests.values()])
    view.on(stop.click, stop_run)
    view.on(resume.click, go_on)
    view.on([change.click, rate.submit], lambda run, typed: request(run, "learning_rate", _number(typed)), [rate])
    for kind, button in requests.items():
        view.on(button.click, lambda run, kind=kind: request(run, kind))


def add_building_on(view: RunView, chooser: RecipeChooser) -> None:
    app, focus = view.app, [view.picker.chosen]
    with gr.Accordion("Train longer, go back to a checkpoint, or repeat this run", open=False):
        gr.HTML(markup.paragraph("Each of these makes a new run, and leaves this one as it is.", "quiet"))
        source = Picker("From")
        with gr.Row(elem_classes="vk-fields"):
            total = Budget("Total, with what is already trained", "")
            longer = gr.Button("Train longer")
        with gr.Row():
            again = gr.Button("Resume from there with the same budget")
            afresh = gr.Button("Start from there with the settings above and today's clips")
        save = gr.Button("Save this run as project.json")
        saved = gr.File(label="Repeat it with: python app.py --train project.json", visible=False, interactive=False)

    def names(run: Run) -> list[str]:
        return [checkpoint.name for checkpoint in list_checkpoints(run)]

    def origin(run: Run, chosen: str) -> str:
        if not names(run):
            raise InputError(f"{run.id} has no checkpoint yet. Let it train a little, or press Save now.")
        return chosen if chosen.startswith(f"{run.id}/") else run.id

    def draw(run: Run, chosen: str) -> Any:
        choices = [(f"{run.id} as it stands", WHOLE_RUN), *reversed(names(run))]
        return gr.update(choices=choices, value=chosen if chosen in names(run) else WHOLE_RUN)

    def continued(run: Run, chosen: str, *budget: Any) -> str:
        if budget and not (budget[0] or "").strip():
            raise InputError("Type the new total first. It includes the training already done, so make it larger.")
        if not budget and origin(run, chosen) == run.id:
            raise InputError('Choose a checkpoint under "From" first.')
        values = {"continue_from": origin(run, chosen)} | (total.values(budget) if budget else {})
        return announce(app, start_run(run.project, run.recipe, values))

    def started(run: Run, chosen: str, recipe_name: str, *raw: Any) -> str:
        values = chooser.read(run.project, recipe_name, *raw) | {"start_from": origin(run, chosen)}
        return announce(app, start_run(run.project, recipe_name, values))

    view.watch(lambda run: not run.finished and names(run), draw, [source.view], source)
    view.watch(lambda _: None, lambda run: gr.update(visible=False), [saved])
    view.on(longer.click, continued, [source.chosen, *total.inputs], focus)
    view.on(again.click, continued, [source.chosen], focus)
    view.on(afresh.click, started, [source.chosen, *chooser.inputs], focus)
    view.on(
        save.click,
        lambda run: gr.update(value=app.offer(run.project, save_project_json(run)), visible=True),
        [],
        [saved],
    )


def _number(typed: str) -> float | None:
    try:
        return float(typed)
    except ValueError:
        return None
