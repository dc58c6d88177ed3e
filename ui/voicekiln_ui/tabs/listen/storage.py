"""The project's disk use, and deleting versions or a run."""

import json
from typing import Any

import gradio as gr

from voicekiln.errors import InputError
from voicekiln.files import size_bytes
from voicekiln.project.project import Project
from voicekiln.runs.checkpoints import list_checkpoints
from voicekiln.runs.records import list_runs
from voicekiln.runs.storage import (
    delete_checkpoints,
    delete_run,
    disk_use,
    disk_use_beside_runs,
    kept_for_a_book,
    protected,
    spare_checkpoints,
    succession_notice,
)
from voicekiln.speaking.voices import NamedVoice, label_of, part_label
from voicekiln.wording import size
from voicekiln_ui import layout, markup
from voicekiln_ui.context import hidden_text
from voicekiln_ui.tabs.listen.context import ListenContext

BESIDE_RUNS = {"recordings": "Recordings and their tokens", "books": "Books", "other": "Everything else"}
# The button that had the focus gives way to the question.
_FOCUS_CANCEL = """asked => {
    if (asked) setTimeout(() => document.querySelector(".listen-with-question button").focus(), 100);
}"""


def build(listen: ListenContext, tab: gr.Tab) -> None:
    with gr.Column(elem_id="listen-disk"):
        table, reasons = gr.HTML(), gr.HTML()
    with gr.Column(elem_id="listen-deleting"):
        spare = gr.CheckboxGroup([], label="Versions that this run can spare", interactive=True, elem_id="listen-spare")
        with layout.buttons("listen-without-question"):
            ticked = gr.Button("Delete the ticked versions…", size="md", elem_id="listen-delete-ticked")
            deletable = listen.when(lambda voice: not kept_for_a_book(voice.run))
            whole = gr.Button("Delete this whole run…", size="md", elem_classes=deletable)
        question = gr.HTML(elem_id="listen-confirmation")
        with layout.buttons("listen-with-question"):
            cancel, confirm = gr.Button("Cancel", size="md"), gr.Button("Yes, delete", size="md", variant="stop")
    pending = hidden_text()  # what the question named

    def draw(voice: NamedVoice, names: list[str] | None) -> tuple[str, Any]:
        offered = [(f"{label_of(c.name)} ({size(size_bytes(c.folder))})", c.name) for c in spare_checkpoints(voice.run)]
        still_ticked = [name for _, name in offered if name in (names or [])]
        return _reasons(voice), gr.update(choices=offered, value=still_ticked)

    def ask(voice: NamedVoice, names: list[str] | None) -> tuple[str, str]:
        """Without names, of the whole run."""
        if names == []:
            raise InputError("Tick the versions to delete first.")
        run = voice.run
        everything = f"{run.id}, with all its versions{f' and its exported {voice.kind.noun}' * bool(run.exports)}"
        what = f"{', '.join(map(part_label, names))} of {run.id}" if names else everything
        consequence = "" if names else succession_notice(run)
        warning = markup.paragraph(f"Delete {what}? {consequence}This cannot be undone. Your recordings stay.", "error")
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
    listen.draw(lambda voice, names: draw(voice, json.loads(names)), [reasons, spare], [ticks], also_on=[tab.select])
    listen.on(ticked.click, lambda voice, names: ask(voice, names or []), [spare], [question, pending])
    listen.on(whole.click, lambda voice: ask(voice, None), outputs=[question, pending])
    listen.on(confirm.click, delete, [spare, pending], [question, pending])
    # Only on request, since it reads the whole folder.
    listen.app.on([tab.select, pending.change], _usage, outputs=[table], trigger_mode="always_last")
    pending.change(None, pending, js=_FOCUS_CANCEL)
    withdrawals = [cancel.click, ticks.change, listen.picker.chosen.change]
    gr.on(withdrawals, None, None, [question, pending], js="() => ['', '']")


def _subject(voice: NamedVoice, names: list[str] | None) -> str:
    return json.dumps([voice.run.id, voice.run.created_at, names and sorted(names)])


def _usage(project: Project) -> str:
    """In one unit, and rounded before they are added, so that every row and column adds up."""
    parts = {f"{run.id} ({run.recipe})": list(disk_use(run).values()) for run in list_runs(project)}
    parts |= {BESIDE_RUNS[name]: [0, 0, used] for name, used in disk_use_beside_runs(project).items() if used}
    tenths = {title: [round(used / 1e5) for used in row] for title, row in parts.items()}
    tenths["The whole project"] = [sum(column) for column in zip(*tenths.values(), strict=True)]
    rows = [[title, *(f"{each / 10:,.1f}" for each in [*row, sum(row)])] for title, row in tenths.items()]
    return markup.table(["In MB", "Versions", "Export", "The rest", "In all"], rows)


def _reasons(voice: NamedVoice) -> str:
    reasons = protected(voice.run)
    names = [checkpoint.name for checkpoint in list_checkpoints(voice.run) if checkpoint.name in reasons]
    lines = [*(f"{label_of(name)} stays, since {reasons[name]}." for name in names), kept_for_a_book(voice.run)]
    return markup.paragraph("\n".join(filter(None, lines)), "quiet")
