"""The dataset as a zip, which is offered only while it matches the clips."""

from functools import lru_cache

import gradio as gr

from voicekiln.dataset.clips import revision
from voicekiln.dataset.editor.ljspeech import export_contents
from voicekiln.jobs.queue import latest_job
from voicekiln.project.project import Project
from voicekiln.workflows.dataset_jobs import start
from voicekiln_ui import markup
from voicekiln_ui.context import PageContext
from voicekiln_ui.tabs.dataset import activity

ABOUT = "The clips in use, as a zip that other tools read. To change many texts, correct its list and drop that here."
OUTDATED = "The clips have changed since the last export. Export them again to download them."


def build(app: PageContext) -> None:
    gr.HTML(markup.paragraph(ABOUT, "quiet"))
    export = gr.Button("Export the dataset as a zip", elem_classes="vk-fit")
    gr.HTML(markup.paragraph(OUTDATED, "warning"), elem_classes=app.when(_is_outdated))
    with gr.Column(elem_classes=app.when(lambda project: not _is_outdated(project))):
        activity.report(app, ["export-dataset"])
        app.downloads("The clips in use, in LJSpeech's layout", _exported)

    def start_export(project: Project) -> None:
        start(project, "export-dataset")

    app.on(export.click, start_export)


def _exported(project: Project) -> list[str]:
    job = latest_job(project, ["export-dataset"])
    return [job.result["file"]] if job and job.result and not _is_outdated(project) else []


def _is_outdated(project: Project) -> bool:
    job = latest_job(project, ["export-dataset"])
    return bool(
        job and job.result and job.result.get("contents") != _contents(project, job.created_at, revision(project))
    )


@lru_cache(maxsize=16)
def _contents(project: Project, *_version: float) -> str:
    return export_contents(project)
