"""The side pane: which version is chosen, how good it is, taking it into use, and its download."""

import gradio as gr

from voicekiln.runs.in_use import versions_in_use
from voicekiln.scoring.advice import QUIETER_ROOM, RECORD_MORE, TRAIN_LONGER
from voicekiln.scoring.assessment import is_among_best
from voicekiln.speaking.in_use import use_voice
from voicekiln.speaking.voices import NamedVoice, label_of
from voicekiln_ui import markup
from voicekiln_ui.results import result_html
from voicekiln_ui.tabs.listen import export
from voicekiln_ui.tabs.listen.context import ListenContext


def build(listen: ListenContext) -> None:
    listen.live(lambda voice: result_html(voice.run, voice.source), elem_id="listen-result")
    listen.picker.view.render()
    listen.live(_place, elem_id="listen-in-use")
    with gr.Row(elem_classes="listen-buttons"):
        use = gr.Button("Use this version", size="md", elem_classes=listen.when(_can_be_used))
        download = gr.Button("Download the voice", size="md", elem_classes=listen.exported)
        for label, tab, advice in [
            ("Add recordings", "dataset", (RECORD_MORE, QUIETER_ROOM)),
            ("Go to Train", "train", (TRAIN_LONGER,)),
        ]:
            listen.app.link(label, tab, size="md", elem_classes=_advised(listen, advice))
    listen.draw(lambda voice: f"Download the {voice.kind.noun}", [download])
    listen.on(download.click, export.download, outputs=[listen.download])
    listen.on(use.click, _use)


def _place(voice: NamedVoice) -> str:
    if not voice.kind.gives_sound or not (version := versions_in_use(voice.run.project).get(voice.kind)):
        return ""
    which = "This is" if version == voice.source else f"{label_of(version)} is"
    return markup.paragraph(f"{which} the {voice.kind.noun} in use.", "quiet")


def _can_be_used(voice: NamedVoice) -> bool:
    in_use = versions_in_use(voice.run.project).get(voice.kind)
    return voice.kind.gives_sound and voice.part != "base" and voice.source != in_use


def _use(voice: NamedVoice) -> None:
    use_voice(voice.run.project, voice.name)


def _advised(listen: ListenContext, openings: tuple[str, ...]) -> str:
    def holds(voice: NamedVoice) -> bool:
        return is_among_best(voice.run, voice.source) and voice.run.scores.get("advice", "").startswith(openings)

    return listen.when(holds)
