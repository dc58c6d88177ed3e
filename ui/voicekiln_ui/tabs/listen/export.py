"""Taking the chosen version away: exporting it, its download, how to use it, and the Hugging Face Hub."""

from typing import Any

import gradio as gr

from voicekiln.contract.recipe import Recipe
from voicekiln.exporting.card import STATEMENT, permission, record_permission, usage
from voicekiln.exporting.hub_upload import upload_export
from voicekiln.exporting.zip import check_exported, pack
from voicekiln.files import size_bytes
from voicekiln.jobs.launch import submit
from voicekiln.jobs.queue import active_jobs
from voicekiln.project.project import Project
from voicekiln.runs.exports import get_export
from voicekiln.runs.storage import check_idle, is_idle
from voicekiln.speaking.voices import NamedVoice, part_label
from voicekiln.wording import size
from voicekiln_ui import markup
from voicekiln_ui.access import offer
from voicekiln_ui.forms import Field, fields_of
from voicekiln_ui.tabs.listen.context import ListenContext
from voicekiln_ui.tabs.listen.recipe_forms import RecipeForms
from voicekiln_ui.tabs.listen.widgets import heading, saving


def build(listen: ListenContext) -> None:
    app, exportable = listen.app, listen.when(_can_be_exported)
    heading("As files")
    about = gr.HTML(elem_id="listen-export")
    consent = gr.Checkbox(label=STATEMENT, info="Written into the download. Untick it to withdraw it from later ones.")
    with gr.Column(elem_classes=exportable):
        formats = RecipeForms(listen, _export_fields)
    with gr.Row(elem_classes="listen-buttons"):
        save = gr.Button("Download the zip", size="md", elem_classes=listen.exported)
        export = gr.Button("Export this version", size="md", elem_classes=exportable)
    app.follow(["export"], "Stop exporting")
    with gr.Column(elem_classes=listen.exported):
        with gr.Accordion("How to use it in other programs", open=False):
            instructions = gr.Markdown()
        with gr.Accordion("Upload to the Hugging Face Hub", open=False):
            _uploading(listen)

    def draw(voice: NamedVoice) -> tuple[Any, ...]:
        made, stated = get_export(voice.run), permission(voice.run.project)
        return (
            _about(voice),
            gr.update(value=bool(stated), label=stated or STATEMENT),
            "Export it again" if voice.is_exported else "Export this version",
            usage(voice.run, made) if made else "",
        )

    def start_export(voice: NamedVoice, *raw: Any) -> None:
        check_idle(voice.run)
        submit(voice.run.project, "export", voice=voice.source, changes=formats.values(voice, raw))

    def state_permission(project: Project, ticked: bool) -> None:
        if ticked != bool(permission(project)):
            record_permission(project, ticked)
            app.tell("Your statement is saved." if ticked else "Withdrawn. Copies that you already have still hold it.")

    listen.draw(draw, [about, consent, export, instructions])
    app.on(consent.input, state_permission, [consent], trigger_mode="always_last")
    listen.on(export.click, start_export, formats.inputs)
    listen.on(save.click, download, outputs=[listen.download])


def download(voice: NamedVoice) -> str:
    """For `ListenContext.download`."""
    check_exported(voice)
    project = voice.run.project
    return saving(offer(project, pack(voice.run), f"{project.name}-{voice.run.id}.zip"))


def _can_be_exported(voice: NamedVoice) -> bool:
    exporting = any(job.kind == "export" for job in active_jobs(voice.run.project))
    return voice.part != "base" and is_idle(voice.run) and not exporting


def _export_fields(recipe: Recipe[Any]) -> list[Field]:
    return [
        field for field in fields_of(recipe.settings) if field.extra("group") == "Export" and not field.extra("path")
    ]


def _about(voice: NamedVoice) -> str:
    run, export = voice.run, get_export(voice.run)
    if voice.part == "base":
        return markup.paragraph(f"The {voice.kind.noun} before training cannot be exported. Choose another version.")
    if not export:
        return markup.paragraph(f"{run.id} has no export yet. One is made when it finishes, or once you ask for one.")
    if not voice.is_exported:
        return markup.paragraph(
            f"To download {part_label(voice.name)}, export it first. "
            f"That replaces the export of {part_label(export.voice)}, which you can make again."
        )
    files = [run.project.path(file) for file in export.files]
    names = ", ".join(file.name for file in files[:3]) + (f" and {len(files) - 3} more" if len(files) > 3 else "")
    contents = (
        f"The download is {part_label(export.voice)} of {run.id}: a zip of {size(sum(map(size_bytes, files)))} "
        f"with {names}, and a description."
    )
    warning = markup.paragraph(export.check.warning, "warning") if export.check.warning else ""
    return markup.paragraph(contents) + warning + markup.log([export.check.describe()], "How it was checked")


def _uploading(listen: ListenContext) -> None:
    with gr.Row():
        repository = gr.Textbox(label="Repository", info="A new name, such as my-voice.", max_lines=1)
        token = gr.Textbox(label="Token", type="password", info="With write access. Never saved.")
    private = gr.Checkbox(True, label="Private")
    with gr.Row(elem_classes="listen-buttons"):
        upload = gr.Button("Upload", size="md")
    result = gr.HTML()

    def send(voice: NamedVoice, name: str, secret: str, hidden: bool) -> tuple[str, str]:
        check_exported(voice)
        address = upload_export(voice.run, name or "", secret or "", private=hidden is not False)
        return markup.paragraph(f"Uploaded to {address}"), ""

    upload.click(None, None, result, js=f"() => '{markup.bar('Uploading', 0, 0)}'")
    sent = listen.on(upload.click, send, [repository, token, private], [result, token])
    sent.failure(None, None, result, js="() => ''")
