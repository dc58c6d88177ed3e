"""Downloading a project as a zip, and opening one. No request stays silent for long, or a proxy would cut it off."""

import json
import uuid
from collections.abc import Generator
from concurrent.futures import Future, ThreadPoolExecutor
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
from voicekiln.library.projects import check_not_packing, is_packing
from voicekiln.progress import Progress
from voicekiln.project.project import Project
from voicekiln.workflows.pack import has_books, zip_blocks
from voicekiln_ui import layout, markup
from voicekiln_ui.access import uploaded
from voicekiln_ui.context import QUIETLY, PageContext, hidden_text

CONTENTS = {
    "It holds": "the clips with their names and text, excluded ones too, your settings, and each training run with "
    "its versions. Whoever has it can hear the recordings and speak with the voice.",
    "It leaves out": "deleted clips, Undo's steps, logs, and where your recordings came from.",
}
DOWNLOAD = """address => { Object.assign(document.createElement("a"), { href: address, download: "" }).click(); }"""


class ZipResponse(StreamingResponse):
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


class Latest(Progress):
    html = markup.bar("Unpacking the project", 0, 0)

    def show(self, activity: str, done: float = 0, total: float = 0) -> None:
        self.html = markup.bar(activity, done, total)


def add_dialogs(app: PageContext) -> None:
    with layout.dialog("pack", "Save this voice as a zip"):
        _add_download(app)
    with layout.dialog("unpack", "Open a voice's zip"):
        _add_opening(app)


def _add_download(app: PageContext) -> None:
    gr.HTML(markup.paragraph("To keep, or to carry on with on another computer.") + markup.facts(CONTENTS))
    books = gr.Checkbox(label="Also the narrated books", container=False, elem_classes=app.when(has_books))
    button, address = gr.Button("Download the zip", variant="primary"), hidden_text()
    under_way = markup.paragraph("Your browser is downloading it. Keep Voicekiln open until that has ended.", "quiet")
    app.live(lambda project: under_way if is_packing(project) else "")

    def start(project: Project, with_books: bool) -> str:
        check_not_packing(project)
        app.tell(f"Look for {project.name}.zip among your browser's downloads.")
        # The last part differs each time, so that the field changes.
        return f"voicekiln/zip?{urlencode({'project': project.name, 'books': int(with_books), 'n': uuid.uuid4().hex})}"

    def respond(request: Request) -> Response:
        try:
            project = app.library.open(request.query_params.get("project", ""))
            check_not_packing(project)
        except InputError as error:
            return PlainTextResponse(str(error), 409)
        return ZipResponse(zip_blocks(project, request.query_params.get("books") == "1"), f"{project.name}.zip")

    app.on(button.click, start, [books], [address])
    address.change(None, address, js=DOWNLOAD)
    app.routes.append(Route("/voicekiln/zip", respond))


def _add_opening(app: PageContext) -> None:
    """There is no project yet to hold a job, so a thread does the work."""
    upload = gr.UploadButton("Choose a zip…", file_types=[".zip"], variant="primary", elem_id="open-zip")
    with gr.Row(elem_classes="vk-fields"):
        path = gr.Textbox(label="Or the zip's path on the computer that runs Voicekiln", max_lines=1, scale=2)
        button = gr.Button("Open", scale=0)
    view, ticket, timer = gr.HTML(visible=False), hidden_text(), gr.Timer(0.5, active=False)
    dropped = hidden_text(elem_id="dropped-zip")  # dropping.js writes an upload here that turned out to be a project
    pool = ThreadPoolExecutor(1)
    openings: dict[str, tuple[Future[Project], Latest]] = {}

    def begin(file: Path) -> tuple[str, Any]:
        key, progress = uuid.uuid4().hex, Latest()
        openings[key] = pool.submit(unpack, app.library, file, progress), progress
        return key, gr.Timer(active=True)

    def check(key: str) -> Any:
        if key not in openings:
            return ended(markup.paragraph("The server restarted while unpacking. Open the zip again.", "error"))
        future, progress = openings[key]
        if not future.done():
            return {view: gr.update(value=progress.html, visible=True)}
        try:
            return ended("") | {app.open_project: future.result().name}
        except InputError as error:
            return ended(markup.paragraph(str(error), "error"))

    def ended(html: str) -> dict[Any, Any]:
        return {view: gr.update(value=html, visible=bool(html)), timer: gr.Timer(active=False)}

    options: dict[str, Any] = {"outputs": [ticket, timer], "needs_project": False}
    app.on(upload.upload, lambda _, file: begin(Path(file)), [upload], **options)
    app.on([button.click, path.submit], lambda _, typed: begin(app.server_path(typed)), [path], **options)
    app.on(dropped.change, lambda _, file: begin(uploaded(json.loads(file)) or Path()), [dropped], **options)
    timer.tick(check, ticket, [view, timer, app.open_project], **QUIETLY)
