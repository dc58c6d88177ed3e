"""The Listen tab: hear the voice, see how good it is, compare it with others and take it away."""

import gradio as gr

from voicekiln.jobs.queue import ACTIVE
from voicekiln.narration.records import list_narrations
from voicekiln.project.project import Project
from voicekiln.runs.records import list_runs
from voicekiln.speaking.voices import list_voices
from voicekiln_ui import layout, markup
from voicekiln_ui.context import PageContext
from voicekiln_ui.tabs.listen import (
    blind,
    comparing,
    connecting,
    converting,
    export,
    narrating,
    scores,
    scrubbing,
    speaking,
    standing,
    storage,
)
from voicekiln_ui.tabs.listen.context import ListenContext
from voicekiln_ui.tabs.listen.delivery import DeliveryForm
from voicekiln_ui.tabs.listen.sections import Sections


def state(project: Project) -> str:
    return "ready" if any(run.exports for run in list_runs(project)) else ""


def build(app: PageContext) -> None:
    with gr.Column(elem_id="listen-empty", elem_classes=app.when(lambda project: not list_voices(project))):
        app.live(_nothing_yet)
        app.link("Go to the Train tab", "train", variant="primary")
    with gr.Column(elem_id="listen-voice"):
        listen = ListenContext(app)
        with gr.Column(elem_classes=app.when(list_voices)):
            main, side = layout.panes()
        with side:
            standing.build(listen)
        delivery = _sub_tabs(listen)
        with main:
            with gr.Column(elem_classes=listen.takes_text):
                speaking.build(listen, delivery)
            with gr.Column(elem_classes=listen.when(lambda voice: not voice.kind.takes_text)):
                converting.build(listen)
        listen.start_drawing()


def _sub_tabs(listen: ListenContext) -> DeliveryForm:
    with Sections(listen, layout.sub_tabs(elem_id="listen-sections")) as sections:
        with sections.add("Speak", lambda kind: kind.takes_text):
            delivery = DeliveryForm(listen)
        with sections.add("Narrate", lambda kind: kind.takes_text, always=list_narrations):
            narrating.build(listen)
        with sections.add("Compare"), Sections(listen, layout.sub_tabs(elem_id="listen-comparisons")) as comparisons:
            with comparisons.add("Scores", lambda kind: bool(kind.measures)):
                scores.build(listen)
            with comparisons.add("Side by side") as tab:
                comparing.build(listen, tab)
            with comparisons.add("Through training", lambda kind: kind.gives_sound) as tab:
                scrubbing.build(listen, tab)
            with comparisons.add("Blind test", lambda kind: kind.takes_text) as tab:
                blind.build(listen, tab)
        # The server speaks for every project, so its switch stays whatever this one holds.
        with sections.add("Use elsewhere", always=lambda _: True), gr.Row(elem_classes="listen-columns"):
            with gr.Column(min_width=320, elem_classes=listen.app.when(list_voices)):
                export.build(listen)
            with gr.Column(min_width=320):
                connecting.build(listen)
        with sections.add("Storage") as tab:
            storage.build(listen, tab)
    return delivery


def _nothing_yet(project: Project) -> str:
    runs = list_runs(project)
    if any(run.status() in ACTIVE for run in runs):
        return markup.verdict("Your voice is being made", "You can hear it here as soon as its first version is saved.")
    if runs:
        return markup.verdict("There is no voice yet", "Training ended before it saved a version. See why in Train.")
    return markup.verdict("There is no voice yet", "Once it is made, you can hear it here and take it with you.")
