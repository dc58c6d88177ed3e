"""Taking the voice away: the download, how to use it, another checkpoint's export, and the Hugging Face Hub."""

from typing import Any

import gradio as gr

from voicekiln.contract.recipe import Recipe
from voicekiln.exporting.card import STATEMENT, permission, record_permission, usage
from voicekiln.exporting.hub_upload import upload_export
from voicekiln.exporting.zip import pack
from voicekiln.files import size_bytes
from voicekiln.jobs.launch import submit
from voicekiln.runs.exports import get_export
from voicekiln.runs.storage import check_idle
from voicekiln.scoring.compare import source_of
from voicekiln.speaking.voices import NamedVoice, part_label
from voicekiln.wording import size
from voicekiln_ui import markup
from voicekiln_ui.forms import Field, fields_of
from voicekiln_ui.tabs.listen.context import ListenContext, RecipeForms, saving


def build(listen: ListenContext) -> None:
    app = listen.app
    gr.HTML("<h3>Take it with you</h3>", padding=False)
    about = gr.HTML(padding=False, elem_id="listen-export")
    consent = gr.Checkbox(label=STATEMENT, info="Asked once for the project, and written in the model card.")
    formats = RecipeForms(listen, _export_fields)
    with gr.Row():
        download = gr.Button("Download the voice", variant="primary", visible=False)
        export = gr.Button("Export this checkpoint", visible=False)
    app.follow(["export"], "Stop exporting")
    with gr.Accordion("How to use it in other programs", open=False):
        instructions = gr.Markdown()
    with gr.Accordion("Upload to the Hugging Face Hub", open=False):
        _uploading(listen)

    def draw(voice: NamedVoice) -> tuple[Any, ...]:
        made, stated = get_export(voice.run), permission(voice.run.project)
        again = made and made.voice == source_of(voice)
        return (
            _about(voice) + (markup.paragraph(f"You have stated: {stated}", "quiet") if stated else ""),
            gr.update(visible=not stated),
            gr.update(visible=bool(made), value=f"Download the {voice.kind.noun}"),
            gr.update(
                visible=voice.part != "base",
                value="Export it again" if again else f"Export this checkpoint{' instead' * bool(made)}",
            ),
            usage(voice.run, made) if made else "Export a checkpoint first.",
        )

    def start_export(voice: NamedVoice, *raw: Any) -> None:
        check_idle(voice.run)
        submit(voice.run.project, "export", voice=source_of(voice), changes=formats.values(voice, raw))

    def save(voice: NamedVoice) -> str:
        project = voice.run.project
        return saving(app.offer(project, pack(voice.run), f"{project.name}-{voice.run.id}.zip"))

    listen.draw(draw, [about, consent, download, export, instructions])
    app.on(consent.input, record_permission, [consent])
    listen.on(export.click, start_export, formats.inputs)
    listen.on(download.click, save, outputs=[listen.download])


def _export_fields(recipe: Recipe[Any]) -> list[Field]:
    return [
        field for field in fields_of(recipe.settings) if field.extra("group") == "Export" and not field.extra("path")
    ]


def _about(voice: NamedVoice) -> str:
    run, export = voice.run, get_export(voice.run)
    if not export:
        return markup.paragraph(f"{run.id} has no export yet. One is made when it finishes, or you can make one now.")
    files = [run.project.path(file) for file in export.files]
    names = ", ".join(file.name for file in files[:3]) + (f" and {len(files) - 3} more" if len(files) > 3 else "")
    contents = (
        f"The download is {part_label(export.voice)} of {run.id}: a zip of {size(sum(map(size_bytes, files)))} "
        f"with {names}, and a model card."
    )
    warning = markup.paragraph(export.check.warning, "warning") if export.check.warning else ""
    return markup.paragraph(contents) + (warning or markup.paragraph(export.check.describe(), "quiet"))


def _uploading(listen: ListenContext) -> None:
    with gr.Row():
        repository = gr.Textbox(label="Repository", info="A new name, such as my-voice.", max_lines=1)
        token = gr.Textbox(label="Token", type="password", info="With write access. Used once, and never saved.")
    private = gr.Checkbox(True, label="Private")
    upload = gr.Button("Upload")
    result = gr.HTML(padding=False, min_height=40)

    def send(voice: NamedVoice, name: str, secret: str, hidden: bool) -> tuple[str, str]:
        address = upload_export(voice.run, name or "", secret or "", private=hidden is not False)
        return markup.paragraph(f"Uploaded to {address}"), ""

    listen.on(
        upload.click, send, [repository, token, private], [result, token], show_progress="full", show_progress_on=result
    )
