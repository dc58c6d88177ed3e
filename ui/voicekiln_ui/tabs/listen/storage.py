"""Each run's disk use, and deleting versions or a run."""

import json
from typing import Any

import gradio as gr

from voicekiln.errors import InputError
from voicekiln.files import size_bytes
from voicekiln.runs.checkpoints import list_checkpoints
from voicekiln.runs.records import list_runs
from voicekiln.runs.storage import delete_checkpoints, delete_run, disk_use, protected, spare_checkpoints
from voicekiln.speaking.voices import NamedVoice, label_of, part_label
from voicekiln.wording import size
from voicekiln_ui import markup
from voicekiln_ui.context import hidden_text
from voicekiln_ui.tabs.listen.context import ListenContext

# The button that had the focus gives way to the question.
_FOCUS_CANCEL = """asked => {
    if (asked) setTimeout(() => document.querySelector(".listen-with-question button").focus(), 100);
}"""


def build(listen: ListenContext, tab: gr.Tab) -> None:
    table = gr.HTML(elem_id="listen-disk")
    with gr.Column(elem_id="listen-deleting"):
        spare = gr.CheckboxGroup([], label="Versions that this run can spare", interactive=True, elem_id="listen-spare")
        with gr.Row(elem_classes=["listen-buttons", "listen-without-question"]):
            ticked = gr.Button("Delete the ticked versions…", size="md", elem_id="listen-delete-ticked")
            whole = gr.Button("Delete this whole run…", size="md")
        question = gr.HTML(elem_id="listen-confirmation")
        with gr.Row(elem_classes=["listen-buttons", "listen-with-question"]):
            cancel, confirm = gr.Button("Cancel", size="md"), gr.Button("Yes, delete", size="md", variant="stop")
    pending = hidden_text()  # what the question named

    def draw(voice: NamedVoice, names: list[str] | None) -> tuple[str, Any]:
        offered = [(f"{label_of(c.name)} ({size(size_bytes(c.folder))})", c.name) for c in spare_checkpoints(voice.run)]
        still_ticked = [name for _, name in offered if name in (names or [])]
        return _usage(voice), gr.update(choices=offered, value=still_ticked)

    def ask(voice: NamedVoice, names: list[str] | None) -> tuple[str, str]:
        """Without names, of the whole run."""
        if names == []:
            raise InputError("Tick the versions to delete first.")
        run = voice.run
        everything = f"{run.id}, with all its versions{f' and its exported {voice.kind.noun}' * bool(run.exports)}"
        what = f"{', '.join(map(part_label, names))} of {run.id}" if names else everything
        warning = markup.paragraph(f"Delete {what}? This cannot be undone. Your recordings stay.", "error")
        return warning, _subject(voice, names)

    def delete(voice: NamedVoice, names: list[str] | None, asked: str) -> tuple[str, str]:
        if asked == _subject(voice, None):
            listen.app.tell(f"Freed {size(delete_run(voice.run))}.")
        elif names and asked == _subject(voice, names):
            listen.app.tell(f"Freed {size(delete_checkpoints(voice.run, names))}.")
        elif asked:
            listen.app.tell("Nothing was deleted, since the choice has changed. Press Delete again.")
        return "", ""

    ticks = hidden_text("[]")  # a redraw reads this, as Gradio would check the boxes against choices that it forgot
    spare.change(None, spare, ticks, js="names => JSON.stringify(names ?? [])")
    listen.draw(lambda voice, names: draw(voice, json.loads(names)), [table, spare], [ticks], also_on=[tab.select])
    listen.on(ticked.click, lambda voice, names: ask(voice, names or []), [spare], [question, pending])
    listen.on(whole.click, lambda voice: ask(voice, None), outputs=[question, pending])
    listen.on(confirm.click, delete, [spare, pending], [question, pending])
    pending.change(None, pending, js=_FOCUS_CANCEL)
    withdrawals = [cancel.click, ticks.change, listen.picker.chosen.change]
    gr.on(withdrawals, None, None, [question, pending], js="() => ['', '']")


def _subject(voice: NamedVoice, names: list[str] | None) -> str:
    return json.dumps([voice.run.id, voice.run.created_at, names and sorted(names)])


def _usage(voice: NamedVoice) -> str:
    rows = []
    for run in list_runs(voice.run.project):
        use = disk_use(run)
        rows.append([run.id, *map(size, [sum(use.values()), *use.values()]), run.recipe])
    reasons = protected(voice.run)
    kept = [
        f"{label_of(c.name)} stays, since {reasons[c.name]}." for c in list_checkpoints(voice.run) if c.name in reasons
    ]
    headers = ["Run", "In all", "Versions", "Export", "The rest", "Recipe"]
    return markup.table(headers, rows) + markup.paragraph("\n".join(kept), "quiet")
