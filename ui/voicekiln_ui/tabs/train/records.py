"""What is on record: the project's runs, and the shown one's settings and log."""

from contextlib import suppress
from html import escape

import gradio as gr

from voicekiln.jobs.queue import ACTIVE, log_tail
from voicekiln.project.project import Project
from voicekiln.runs.building_on import changed_rates
from voicekiln.runs.checkpoints import list_checkpoints
from voicekiln.runs.records import Run, get_run, list_runs
from voicekiln.runs.storage import delete_run
from voicekiln.wording import duration, size
from voicekiln_ui import markup
from voicekiln_ui.context import Picker
from voicekiln_ui.forms import fields_of
from voicekiln_ui.tabs.train import describing, focus
from voicekiln_ui.tabs.train.run_view import RunView


def add_runs(view: RunView) -> None:
    view.live(_runs_table, elem_id="run-list")
    asked = Picker("To delete", render=False)  # so that what is deleted is the run that the question named
    offered = view.when(lambda run, run_id: run.status() not in ACTIVE and run.id != run_id, asked)
    delete = gr.Button("Delete the run shown above", size="sm", variant="stop", elem_classes=[offered, "vk-fit"])
    with gr.Column(elem_classes=view.when(lambda run, run_id: run.id == run_id, asked)):
        view.live(lambda run: markup.paragraph(f"Delete {run.id} for good, with all that it made?", "warning"))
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


def add_settings(view: RunView) -> None:
    view.live(_settings_table, lambda run: (run.stored_settings, list_checkpoints(run)), elem_id="run-settings")


def add_log(view: RunView) -> None:
    view.live(_log_html, elem_id="run-log")


def _runs_table(shown: Run) -> str:
    def row(run: Run) -> tuple[object, ...]:
        parent = run.stored_settings.get("continue_from") or run.stored_settings.get("start_from") or ""
        return run.id, run.recipe, describing.state(run), run.clips, duration(run.seconds_used), parent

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
