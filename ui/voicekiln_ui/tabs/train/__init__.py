"""The Train tab: set up a run, watch it, and steer it."""

import gradio as gr

from voicekiln_ui.context import PageContext, Picker
from voicekiln_ui.tabs.train import describing, run_controls, starting, watching


def build(app: PageContext) -> None:
    app.guide(describing.guide)
    picker = Picker("Run", render=False)
    chooser = starting.build(app, picker)
    with gr.Column(visible=False) as section:
        view = watching.RunView(app, picker)
        view.add_status(section)
        run_controls.add_buttons(view)
        view.add_curves()
        view.add_samples()
        run_controls.add_building_on(view, chooser)
        view.add_details()
