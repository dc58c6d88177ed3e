"""Below the shown run: all runs, its settings and log, and new runs that carry it on or repeat it."""

import shlex
import subprocess
import sys
from contextlib import suppress
from html import escape
from pathlib import Path
from typing import Any

import gradio as gr

from voicekiln.contract.amounts import read_budget
from voicekiln.contract.registry import get_recipe
from voicekiln.contract.settings import BUDGET_UNITS
from voicekiln.dataset.languages import language_name
from voicekiln.errors import InputError
from voicekiln.jobs.queue import ACTIVE, log_tail
from voicekiln.project.project import Project
from voicekiln.runs.checkpoints import list_checkpoints
from voicekiln.runs.parent_runs import changed_rates, continuation
from voicekiln.runs.plan import Request, clips_differ
from voicekiln.runs.records import Run, get_run, list_runs
from voicekiln.runs.storage import delete_run, kept_for_a_book, succession_notice
from voicekiln.wording import duration, size
from voicekiln.workflows.runs import start_run
from voicekiln.workflows.spec import save_project_json
from voicekiln_ui import layout, markup
from voicekiln_ui.context import Picker
from voicekiln_ui.forms import fields_of
from voicekiln_ui.recipe_form import drafts
from voicekiln_ui.recipe_form.labels import on_screen
from voicekiln_ui.tabs.train import focus, status
from voicekiln_ui.tabs.train.focus import RunView

WHOLE_RUN = "run"
TOTAL_LABEL = "Total"


def build(view: RunView) -> None:
    with gr.Column(elem_classes=view.when(lambda run: True)), layout.sub_tabs():
        for title, add_part in [
            ("Runs", _add_runs),
            ("Train longer", _add_continuing),
            ("Repeat", _add_repeating),
            ("Settings", _add_settings),
            ("Log", _add_log),
        ]:
            with gr.Tab(title):
                add_part(view)


def _add_runs(view: RunView) -> None:
    view.live(_runs_table, elem_id="run-list")
    asked = Picker("To delete", render=False)  # so that what is deleted is the run that the question named
    offered = view.when(lambda run, run_id: _can_delete(run) and run.id != run_id, asked)
    view.live(lambda run: markup.paragraph(reason, "quiet") if (reason := kept_for_a_book(run)) else "")
    delete = gr.Button("Delete the run shown above", size="sm", variant="stop", elem_classes=[offered, "vk-fit"])
    with gr.Column(elem_classes=view.when(lambda run, run_id: run.id == run_id, asked)):
        view.live(_question)
        with gr.Row():
            confirm = gr.Button("Yes, delete it", size="sm", variant="stop", elem_classes="vk-fit")
            keep = gr.Button("Keep it", size="sm", elem_classes="vk-fit")

    def remove(project: Project, run_id: str) -> str:
        freed = delete_run(get_run(project, run_id))
        focus.choose(project, focus.CURRENT)
        view.app.tell(f"Deleted {run_id}, which freed {size(freed)}.")
        return ""

    view.on(delete.click, lambda run: run.id, outputs=[asked.chosen])
    view.app.on(confirm.click, remove, [asked.chosen], [asked.chosen])
    keep.click(None, None, asked.chosen, js="() => ''")


def _can_delete(run: Run) -> bool:
    return run.status() not in ACTIVE and not kept_for_a_book(run)


def _question(run: Run) -> str:
    return markup.paragraph(f"{succession_notice(run)}Delete {run.id} for good, with all that it made?", "warning")


def _add_settings(view: RunView) -> None:
    view.live(_settings_table, lambda run: (run.stored_settings, list_checkpoints(run)), elem_id="run-settings")


def _add_log(view: RunView) -> None:
    view.live(_log_html, elem_id="run-log")


def _runs_table(shown: Run) -> str:
    def row(run: Run) -> tuple[object, ...]:
        parent = run.stored_settings.get("continue_from") or run.stored_settings.get("start_from") or ""
        return run.id, run.recipe, status.state(run), run.clips, duration(run.seconds_used), parent

    headers = ["Run", "Recipe", "State", "Clips", "Trained for", "Built on"]
    return markup.table(headers, map(row, list_runs(shown.project)))


def _settings_table(run: Run) -> str:
    values = {name: value for name, value in run.settings if value is not None}
    with suppress(OSError, ValueError, KeyError, TypeError):  # a damaged checkpoint
        last = [saved[-1] for stage in run.stages() if (saved := list_checkpoints(run, stage))]
        if rates := changed_rates(last):
            now = ", ".join(f"{rate:g}" + f" in {stage}" * (len(run.stages()) > 1) for stage, rate in rates.items())
            values["learning_rate"] = f"{now}, changed while training from {run.settings.learning_rate:g}"
    labels = {field.name: field.label for field in fields_of(type(run.settings))}
    return markup.table([f"Setting of {run.id}", "Value"], [(labels[name], value) for name, value in values.items()])


def _log_html(run: Run) -> str:
    job = run.job()
    notes = "".join(markup.paragraph(note.text, "quiet") for note in run.notes())
    tail = log_tail(run.project, job.id) if job else ""
    return notes + f'<div class="vk-tail" tabindex="0"><pre class="vk-code">{escape(tail)}</pre></div>' * bool(tail)


def _add_continuing(view: RunView) -> None:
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
            new = start_run(run.project, Request(run.recipe, continuation(run, _origin(run, chosen), budget)))
        except InputError as error:
            message = on_screen(str(error), get_recipe(run.recipe))
            raise InputError(message.replace(f'"{drafts.BUDGET_LABEL}"', f'"{TOTAL_LABEL}"')) from None
        focus.show_started(run.project, new)

    def train_longer(run: Run, chosen: str, amount: str | None, counted_in: str) -> None:
        carry_on(run, chosen, read_budget(amount or "", counted_in, TOTAL_LABEL))

    def go_back(run: Run, chosen: str) -> None:
        if _origin(run, chosen) == run.id:
            raise InputError('Choose a checkpoint under "From" first.')
        carry_on(run, chosen, {})

    def set_up(run: Run, chosen: str) -> None:
        drafts.start_from(run, _origin(run, chosen))
        focus.choose(run.project, focus.FORM)

    view.watch(_names, draw, [source.view], source)
    view.on([longer.click, total.submit], train_longer, [source.chosen, total, unit])
    view.on(again.click, go_back, [source.chosen])
    view.on(afresh.click, set_up, [source.chosen])


def _add_repeating(view: RunView) -> None:
    save = gr.Button("Save this run as project.json", elem_classes="vk-fit")
    saved_for = Picker("Saved for", render=False)
    with gr.Column(elem_classes=view.when(lambda run, run_id: run.id == run_id, saved_for)):
        how = gr.HTML(elem_id="run-repeat")
        file = gr.File(label="The file", interactive=False)

    def write(run: Run) -> tuple[str, str, str]:
        path = save_project_json(run, repeat=True)
        text = "In a terminal, in any folder, this command trains it again as a new run."
        if run.settings.start_from or run.settings.continue_from:
            text += " It needs no earlier run: it starts from the base, and trains for as long as they did together."
        if clips_differ(run.project, run.data):
            text += " It takes today's clips, which have changed since."
        if run.language != run.project.language:
            text += f" It sets the project's language back to {language_name(run.language)}."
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
