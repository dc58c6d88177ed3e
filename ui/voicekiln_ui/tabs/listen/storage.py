"""Each run's disk use, and deleting checkpoints or a run."""

import json
from typing import Any

import gradio as gr

from voicekiln.errors import InputError
from voicekiln.files import size_bytes
from voicekiln.project.project import Project
from voicekiln.runs.checkpoints import list_checkpoints
from voicekiln.runs.records import get_run, list_runs
from voicekiln.runs.storage import delete_checkpoints, delete_run, disk_use, protected, spare_checkpoints
from voicekiln.speaking.voices import NamedVoice, label_of
from voicekiln.wording import count, size
from voicekiln_ui import markup
from voicekiln_ui.context import hidden_text
from voicekiln_ui.tabs.listen.context import ListenContext


def build(listen: ListenContext, panel: gr.Accordion) -> None:
    table = gr.HTML(padding=False, elem_id="listen-disk")
    spare = gr.CheckboxGroup([], label="Checkpoints that this run can spare", interactive=True)
    with gr.Row():
        ticked, whole = gr.Button("Delete the ticked checkpoints…"), gr.Button("Delete this whole run…")
    with gr.Column(visible=False) as confirmation:
        question = gr.HTML(padding=False)
        with gr.Row():
            cancel, confirm = gr.Button("Cancel"), gr.Button("Yes, delete", variant="stop")
    pending = hidden_text()  # what the question named, whatever is chosen by the time that it is answered

    def draw(voice: NamedVoice) -> tuple[str, Any]:
        offered = [(f"{label_of(c.name)} ({size(size_bytes(c.folder))})", c.name) for c in spare_checkpoints(voice.run)]
        return _usage(voice), gr.update(choices=offered, value=[])

    def ask(voice: NamedVoice, names: list[str] | None) -> tuple[Any, ...]:
        if names == []:
            raise InputError("Tick the checkpoints to delete first.")
        what = (
            f"{count(len(names), 'checkpoint')} of {voice.run.id}"
            if names
            else f"{voice.run.id} and its exported {voice.kind.noun}"
        )
        warning = markup.paragraph(f"Delete {what}? This cannot be undone. Your clips stay.", "error")
        return gr.update(visible=True), warning, json.dumps([voice.run.id, names])

    def delete(project: Project, asked: str) -> tuple[Any, str]:
        if asked:
            run_id, names = json.loads(asked)
            run = get_run(project, run_id)
            listen.app.tell(f"Freed {size(delete_run(run) if names is None else delete_checkpoints(run, names))}.")
        return gr.update(visible=False), ""

    listen.draw(draw, [table, spare], also_on=[panel.expand])
    listen.on(ticked.click, lambda voice, names: ask(voice, names or []), [spare], [confirmation, question, pending])
    listen.on(whole.click, lambda voice: ask(voice, None), outputs=[confirmation, question, pending])
    listen.app.on(cancel.click, lambda project: delete(project, ""), outputs=[confirmation, pending])
    listen.app.on(confirm.click, delete, [pending], [confirmation, pending])


def _usage(voice: NamedVoice) -> str:
    rows = []
    for run in list_runs(voice.run.project):
        use = disk_use(run)
        rows.append([run.id, run.recipe, *map(size, [*use.values(), sum(use.values())])])
    reasons = protected(voice.run)
    kept = [
        f"{label_of(c.name)} stays, since {reasons[c.name]}." for c in list_checkpoints(voice.run) if c.name in reasons
    ]
    headers = ["Run", "Recipe", "Checkpoints", "Export", "Samples and the rest", "In all"]
    return markup.table(headers, rows) + markup.paragraph("\n".join(kept), "quiet")
