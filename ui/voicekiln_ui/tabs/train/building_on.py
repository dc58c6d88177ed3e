"""New runs from the shown one: carrying it on, starting from its weights, and repeating it."""

import shlex
import subprocess
import sys
from html import escape
from pathlib import Path
from typing import Any

import gradio as gr

from voicekiln.contract.amounts import read_budget
from voicekiln.contract.registry import get_recipe
from voicekiln.contract.settings import BUDGET_UNITS
from voicekiln.errors import InputError
from voicekiln.runs.building_on import continuation
from voicekiln.runs.checkpoints import list_checkpoints
from voicekiln.runs.project_json import save_project_json
from voicekiln.runs.proposal import clips_changed_since
from voicekiln.runs.records import Run
from voicekiln.workflows.making import make
from voicekiln_ui import markup
from voicekiln_ui.context import Picker
from voicekiln_ui.recipe_form import drafts
from voicekiln_ui.recipe_form.labels import on_screen
from voicekiln_ui.tabs.train import focus, making
from voicekiln_ui.tabs.train.run_view import RunView

WHOLE_RUN = "run"
TOTAL_LABEL = "Total"


def add_continuing(view: RunView) -> None:
    note = "Each makes a new run, and leaves this one as it is. The first two keep its clips and settings."
    gr.HTML(markup.paragraph(note, "quiet"))
    with gr.Row(elem_classes="vk-fields"):
        source = Picker("From", scale=2)
        total = gr.Textbox(label=f"{TOTAL_LABEL}, with what is already trained", max_lines=1, scale=2)
        unit = gr.Dropdown(list(BUDGET_UNITS), label="Counted in", filterable=False, interactive=True)
    with gr.Row():
        longer = gr.Button("Train longer")
        again = gr.Button("Resume from there with the same budget")
        afresh = gr.Button("Set up a new run from there")

    def draw(run: Run, chosen: str) -> Any:
        choices = [(f"{run.id} as it stands", WHOLE_RUN), *reversed(_names(run))]
        return gr.update(choices=choices, value=chosen if chosen in _names(run) else WHOLE_RUN)

    def carry_on(run: Run, chosen: str, budget: dict[str, Any]) -> None:
        try:
            new = make(run.project, run.recipe, continuation(run, _origin(run, chosen), budget))
        except InputError as error:
            message = on_screen(str(error), get_recipe(run.recipe))
            raise InputError(message.replace(f'"{drafts.BUDGET_LABEL}"', f'"{TOTAL_LABEL}"')) from None
        making.announce(view.app, run.project, new)

    def train_longer(run: Run, chosen: str, amount: str | None, counted_in: str) -> None:
        carry_on(run, chosen, read_budget(amount or "", counted_in, TOTAL_LABEL))

    def go_back(run: Run, chosen: str) -> None:
        if _origin(run, chosen) == run.id:
            raise InputError('Choose a checkpoint under "From" first.')
        carry_on(run, chosen, {})

    def set_up(run: Run, chosen: str) -> None:
        for control, value in [("start_from", _origin(run, chosen)), ("continue_from", ""), ("base", "")]:
            drafts.save_edit(run.project, run.recipe, control, value)
        drafts.save_edit(run.project, run.recipe, drafts.RECIPE, run.recipe)
        focus.choose(run.project, focus.FORM)

    view.watch(_names, draw, [source.view], source)
    view.on([longer.click, total.submit], train_longer, [source.chosen, total, unit])
    view.on(again.click, go_back, [source.chosen])
    view.on(afresh.click, set_up, [source.chosen])


def add_repeating(view: RunView) -> None:
    save = gr.Button("Save this run as project.json", elem_classes="vk-fit")
    saved_for = Picker("Saved for", render=False)
    with gr.Column(elem_classes=view.when(lambda run, run_id: run.id == run_id, saved_for)):
        how = gr.HTML(elem_id="run-repeat")
        file = gr.File(label="The file", interactive=False)

    def write(run: Run) -> tuple[str, str, str]:
        path = save_project_json(run, repeat=True)
        text = "In a terminal, in any folder, this command trains it again as a new run."
        if clips_changed_since(run) and not run.settings.continue_from:
            text += " It takes today's clips, which have changed since."
        html = f'{markup.paragraph(text)}<pre class="vk-code" tabindex="0">{escape(_command(run, path))}</pre>'
        return run.id, html, view.app.offer(run.project, path)

    view.on(save.click, write, outputs=[saved_for.chosen, how, file])


def _command(run: Run, project_json: Path) -> str:
    python = Path(sys.executable)
    python = python.with_name(python.name.replace("pythonw", "python"))  # a shortcut's Python has no console
    words = [python, "-m", "voicekiln_ui", "--projects", run.project.folder.parent, "--train", project_json]
    return (subprocess.list2cmdline if sys.platform == "win32" else shlex.join)(list(map(str, words)))


def _names(run: Run) -> list[str]:
    return [checkpoint.name for checkpoint in list_checkpoints(run)]


def _origin(run: Run, chosen: str) -> str:
    if not (names := _names(run)):
        raise InputError(f"{run.id} has no checkpoint yet. Let it train a little, or press Save now.")
    return chosen if chosen in names else run.id
