"""The Use tab: the voice in use at work. It never shows a run or a checkpoint."""

import gradio as gr

from voicekiln.project.project import Project
from voicekiln_ui import layout
from voicekiln_ui.context import PageContext
from voicekiln_ui.tabs.use import books, programs, talk


def state(project: Project) -> str:
    return ""


def build(app: PageContext) -> None:
    with layout.sub_tabs(elem_id="use-sections"):
        with gr.Tab("Talk"):
            talk.build(app)
        with gr.Tab("Books"):
            books.build(app)
        with gr.Tab("Other programs"):
            programs.build(app)
