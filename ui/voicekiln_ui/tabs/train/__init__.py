"""The Train tab: set up a run, watch it, and build on it. It shows either the form or a run."""

import gradio as gr

from voicekiln.jobs.queue import ACTIVE
from voicekiln.project.project import Project
from voicekiln.wording import duration
from voicekiln_ui import layout
from voicekiln_ui.context import PageContext
from voicekiln_ui.tabs.train import curves, focus, form, status, sub_tabs
from voicekiln_ui.tabs.train.focus import RunView


def build(app: PageContext) -> None:
    with gr.Column(elem_classes=app.when(focus.shows_form)):
        form.build(app)
    with gr.Column(elem_classes=app.when(lambda project: not focus.shows_form(project))):
        view = RunView(app)
        main, side = layout.panes()
        with main:
            curves.build(view)
        with side:
            curves.add_run_picker(view)
            status.build(view)
        sub_tabs.build(view)


def state(project: Project) -> str:
    run = focus.current_run(project)
    if run and run.status() in ACTIVE:
        return "working" if run.trained or run.seconds_left is None else duration(run.seconds_left)
    if focus.waiting_job(project):
        return "waiting"
    if focus.failed_start(project):
        return "failed"
    return "" if not run else "done" if run.finished else run.status()
