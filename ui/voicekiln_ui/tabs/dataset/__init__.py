"""The Dataset tab: bring recordings in, see how good they are, and mend them."""

import gradio as gr

from voicekiln.dataset.languages import other_language
from voicekiln.project.project import Project
from voicekiln.workflows.adding import ADDING, jobs_at_work, unfinished
from voicekiln_ui import layout
from voicekiln_ui.context import PageContext, Picker
from voicekiln_ui.tabs.dataset import (
    activity,
    checking,
    cleaning,
    dropping,
    editor,
    erasure,
    exporting,
    importing,
    recording,
    standing,
)


def build(app: PageContext) -> None:
    main, side = layout.panes(elem_classes="vk-dataset")
    with main:
        listing = Picker("Listing", visible=False)  # editor.js writes its view and search here
        start = dropping.build(app)
        with gr.Column(elem_id="dataset-activity"):
            activity.build(app)
        with layout.sub_tabs() as tabs:
            with gr.Tab("Clips", id="clips"):
                editor.build(app, listing)
            with gr.Tab("Record", id="record") as record:
                recording.build(app, start, record)
            health = gr.Tab("Health", id="health")
            with gr.Tab("Clean up", id="clean") as clean:
                cleaning.build(app, listing, clean)
            with gr.Tab("Export", id="export"):
                exporting.build(app)
            with gr.Tab("Import options", id="options"):
                options = importing.build(app, start)
            with health:
                checking.build(app, options)
    with side:
        details = standing.build(app, options)
        erasure.build(app)
    for button, name in [(start.record, "record"), (start.options, "options"), (details, "health")]:
        app.on(button.click, lambda _, name=name: gr.Tabs(selected=name), outputs=[tabs], needs_project=False)


def state(project: Project) -> str:
    if any(job.kind in ADDING for job in jobs_at_work(project)):
        return "working"
    if any(job.status == "failed" for job in unfinished(project)):
        return "failed"
    if other_language(project):
        return "wrong language?"
    return "done" if project.query("SELECT 1 FROM current_clips WHERE state = 'included' LIMIT 1") else ""
