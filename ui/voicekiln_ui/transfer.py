"""Downloading a project as a zip, and opening one. Neither waits inside a request, which a proxy would cut off."""

import uuid
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import gradio as gr

from voicekiln.errors import InputError
from voicekiln.jobs.launch import submit
from voicekiln.jobs.queue import latest_job
from voicekiln.library.archive import unpack
from voicekiln.progress import Progress
from voicekiln.project.project import Project
from voicekiln_ui import layout, markup
from voicekiln_ui.context import QUIETLY, PageContext, hidden_text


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
    def start(project: Project) -> None:
        submit(project, "pack")

    def packed(project: Project) -> list[str]:
        job = latest_job(project, ["pack"])
        return job.result["files"] if job and job.result else []

    gr.HTML(markup.paragraph("The zip holds its clips and training, to keep or to carry on with on another computer."))
    app.on(gr.Button("Make the zip", variant="primary").click, start)
    app.follow(["pack"], "Stop packing")
    app.downloads("The voice as it was when the zip was made", packed)


def _add_opening(app: PageContext) -> None:
    """There is no project yet to hold a job, so a thread does the work."""
    upload = gr.UploadButton("Choose a zip…", file_types=[".zip"], variant="primary", elem_id="open-zip")
    with gr.Row(elem_classes="vk-fields"):
        path = gr.Textbox(label="Or the zip's path on the computer that runs Voicekiln", max_lines=1, scale=2)
        button = gr.Button("Open", scale=0)
    view, ticket, timer = gr.HTML(visible=False), hidden_text(), gr.Timer(0.5, active=False)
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
    timer.tick(check, ticket, [view, timer, app.open_project], **QUIETLY)
