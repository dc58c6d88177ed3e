"""The Train tab: set up a run, watch it, and build on it. It shows either the form or a run."""

import gradio as gr

from voicekiln.jobs.queue import ACTIVE
from voicekiln.project.project import Project
from voicekiln.wording import duration
from voicekiln_ui import layout
from voicekiln_ui.context import PageContext
from voicekiln_ui.tabs.train import building_on, focus, records, run_controls, starting, watching
from voicekiln_ui.tabs.train.run_view import RunView


def build(app: PageContext) -> None:
    with gr.Column(elem_classes=app.when(focus.shows_form)):
        starting.build(app)
    with gr.Column(elem_classes=app.when(lambda project: not focus.shows_form(project))):
        view = RunView(app)
        main, side = layout.panes()
        with main:
            watching.build(view)
        with side:
            watching.add_run_picker(view)
            run_controls.build(view)
        with gr.Column(elem_classes=view.when(lambda run: True)), layout.sub_tabs():
            for title, build_part in [
                ("Runs", records.add_runs),
                ("Train longer", building_on.add_continuing),
                ("Repeat", building_on.add_repeating),
                ("Settings", records.add_settings),
                ("Log", records.add_log),
            ]:
                with gr.Tab(title):
                    build_part(view)


def state(project: Project) -> str:
    run = focus.current_run(project)
    if run and run.status() in ACTIVE:
        return "working" if run.trained or run.seconds_left is None else duration(run.seconds_left)
    if focus.waiting_job(project):
        return "waiting"
    if focus.failed_start(project):
        return "failed"
    return "" if not run else "done" if run.finished else run.status()
