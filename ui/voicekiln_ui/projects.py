"""Which project the page opens, and the dialogs that rename it, delete it, and carry it as a zip."""

import json
import uuid
from collections.abc import Callable, Generator, Mapping
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

import gradio as gr
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response, StreamingResponse
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from voicekiln.errors import InputError
from voicekiln.library.archive import unpack
from voicekiln.library.projects import Library, check_not_packing, is_packing
from voicekiln.progress import Progress
from voicekiln.project.project import Project
from voicekiln.workflows.deletion import delete_project
from voicekiln.workflows.pack import has_books, zip_blocks
from voicekiln_ui import layout, markup
from voicekiln_ui.access import uploaded
from voicekiln_ui.context import PageContext, hidden_text

ANY_PROJECT = "/"  # no project has this name, so the page opens the most recent one
CONTENTS = {
    "It holds": "the clips with their names and text, excluded ones too, your settings, and each training run with "
    "its versions. Whoever has it can hear the recordings and speak with the voice.",
    "It leaves out": "deleted clips, Undo's steps, logs, and where your recordings came from.",
}


def asked_for(library: Library, address: Mapping[str, str]) -> tuple[str, str]:
    """The name of the project to open, if any, and what the user must be told about it."""
    name = "" if address.get("new") else address.get("project") or next(iter(library.names()), "")
    if not name:
        return "", ""
    try:
        project = library.open(name)
        return project.name, project.restoration_notice() or ""
    except InputError as error:
        return "", str(error)


def add_dialogs(app: PageContext) -> None:
    for name, title, add_content in [
        ("rename", "Rename this voice", _add_rename),
        ("delete", "Delete this voice?", _add_delete),
        ("pack", "Save this voice as a zip", _add_download),
        ("unpack", "Open a voice's zip", _add_opening),
    ]:
        with layout.dialog(name, title):
            add_content(app)


def _add_rename(app: PageContext) -> None:
    with gr.Row(elem_classes="vk-fields"):
        new_name = gr.Textbox(label="New name", max_lines=1)
        confirm = gr.Button("Rename", variant="primary", scale=0)

    def rename(project: Project, name: str) -> str:
        return name.strip() if name.strip() == project.name else app.library.rename(project.name, name).name

    app.project_name.change(None, app.project_name, new_name, js="name => name")
    app.on([confirm.click, new_name.submit], rename, [new_name], [app.open_project])


def _add_delete(app: PageContext) -> None:
    app.live(_what_deleting_does)
    with gr.Row():
        gr.Button("Keep it", elem_classes="vk-close")
        delete = gr.Button("Delete it for good", variant="stop")

    def remove(project: Project) -> str:
        delete_project(app.library, project.name)
        return ANY_PROJECT

    app.on(delete.click, remove, outputs=[app.open_project])


def _what_deleting_does(project: Project) -> str:
    return markup.paragraph(
        f'"{project.name}" goes with all its clips, training and versions, and what you recorded in Voicekiln. '
        "This cannot be undone. The files that you added stay where they were on your computer."
    )


class ZipResponse(StreamingResponse):
    """Sent as it is packed, since a proxy cuts off a request that stays silent."""

    def __init__(self, blocks: Generator[bytes, None, None], name: str) -> None:
        disposition = f"attachment; filename*=utf-8''{quote(name, safe='')}"
        headers = {"Content-Disposition": disposition, "Cache-Control": "no-store"}
        super().__init__(blocks, headers=headers, media_type="application/zip")
        self._blocks = blocks

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await super().__call__(scope, receive, send)
        finally:
            self._blocks.close()  # a cancelled download lets go of the project at once


class GradioProgress(Progress):
    def show(self, activity: str, done: float = 0, total: float = 0) -> None:
        gr.Progress()(done / total if total else 0, activity)


def _add_download(app: PageContext) -> None:
    gr.HTML(markup.paragraph("To keep, or to carry on with on another computer.") + markup.facts(CONTENTS))
    books = gr.Checkbox(label="Also the narrated books", container=False, elem_classes=app.when(has_books))
    button = gr.Button("Download the zip", variant="primary")
    under_way = markup.paragraph("Your browser is downloading it. Keep Voicekiln open until that has ended.", "quiet")
    app.live(lambda project: under_way if is_packing(project) else "")

    def start(project: Project, with_books: bool) -> str:
        check_not_packing(project)
        app.tell(f"Look for {project.name}.zip among your browser's downloads.")
        return f"voicekiln/zip?{urlencode({'project': project.name, 'books': int(with_books)})}#{uuid.uuid4().hex}"

    def respond(request: Request) -> Response:
        try:
            project = app.library.open(request.query_params.get("project", ""))
            check_not_packing(project)
        except InputError as error:
            return PlainTextResponse(str(error), 409)
        return ZipResponse(zip_blocks(project, request.query_params.get("books") == "1"), f"{project.name}.zip")

    app.on(button.click, start, [books], [app.download])
    app.routes.append(Route("/voicekiln/zip", respond))


def _add_opening(app: PageContext) -> None:
    """There is no project yet to hold a job, so Gradio's queue does the work."""
    upload = gr.UploadButton("Choose a zip…", file_types=[".zip"], variant="primary", elem_id="open-zip")
    with gr.Row(elem_classes="vk-fields"):
        path = gr.Textbox(label="Or the zip's path on the computer that runs Voicekiln", max_lines=1, scale=2)
        button = gr.Button("Open", scale=0)
    problem = gr.HTML()
    dropped = hidden_text(elem_id="dropped-zip")  # drop_area.js writes an upload here that turned out to be a project

    def open_zip(locate: Callable[[str], Path], _: Project | None, given: str) -> tuple[str, Any]:
        try:
            return "", unpack(app.library, locate(given), GradioProgress()).name
        except InputError as error:
            return markup.paragraph(str(error), "error"), gr.skip()

    options: dict[str, Any] = {"needs_project": False, "show_progress": "full", "show_progress_on": path}
    options |= {"concurrency_id": "unpack", "concurrency_limit": 1}  # or two zips could take the same name
    sources: list[tuple[Any, Any, Callable[[str], Path]]] = [
        (upload.upload, upload, Path),
        ([button.click, path.submit], path, app.server_path),
        (dropped.change, dropped, lambda file: uploaded(json.loads(file)) or Path()),
    ]
    for events, field, locate in sources:
        app.on(events, partial(open_zip, locate), [field], [problem, app.open_project], **options)
