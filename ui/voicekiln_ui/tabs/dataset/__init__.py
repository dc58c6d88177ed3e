"""The Dataset tab: bring recordings in, see how good they are, and mend them."""

import gradio as gr

from voicekiln.dataset.checks.gate import open_questions
from voicekiln.dataset.clips import has_clips
from voicekiln.dataset.languages import other_language
from voicekiln.project.project import Project
from voicekiln.workflows.dataset_jobs import unfinished
from voicekiln_ui import layout
from voicekiln_ui.context import PageContext, Picker
from voicekiln_ui.tabs.dataset import (
    activity,
    cleanup,
    drop_area,
    editor,
    export,
    health,
    import_options,
    recorder,
    side_pane,
)


def build(app: PageContext) -> None:
    main, side = layout.panes(elem_classes="vk-dataset")
    with main:
        listing = Picker("Listing", visible=False)  # editor.js writes its view and search here
        start = drop_area.build(app)
        with gr.Column(elem_id="dataset-activity"):
            activity.build(app)
        with layout.sub_tabs() as tabs:
            with gr.Tab("Clips", id="clips"):
                editor.build(app, listing)
            with gr.Tab("Record", id="record") as record:
                recorder.build(app, start, record)
            health_tab = gr.Tab("Health", id="health")
            with gr.Tab("Clean up", id="clean") as clean:
                cleanup.build(app, listing, clean)
            with gr.Tab("Export", id="export"):
                export.build(app)
            with gr.Tab("Import options", id="options"):
                options = import_options.build(app, start)
            with health_tab:
                health.build(app, options)
    with side:
        details = side_pane.build(app, options)
    for button, name in [(start.record, "record"), (start.options, "options"), (details, "health")]:
        app.on(button.click, lambda _, name=name: gr.Tabs(selected=name), outputs=[tabs], needs_project=False)


def state(project: Project) -> str:
    if activity.is_adding(project):
        return "working"
    if any(job.status == "failed" for job in unfinished(project)):
        return "failed"
    if other_language(project):
        return "wrong language?"
    if open_questions(project):
        return "not ready"
    return "done" if has_clips(project) else ""
