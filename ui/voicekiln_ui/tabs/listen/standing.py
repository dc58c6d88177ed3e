"""The side pane: which version is chosen, how good it is, and its download."""

import gradio as gr

from voicekiln.scoring.advice import QUIETER_ROOM, RECORD_MORE, TRAIN_LONGER
from voicekiln.scoring.assessment import is_among_best
from voicekiln.speaking.voices import NamedVoice
from voicekiln_ui.results import result_html
from voicekiln_ui.tabs.listen import export
from voicekiln_ui.tabs.listen.context import ListenContext


def build(listen: ListenContext) -> None:
    listen.live(lambda voice: result_html(voice.run, voice.source), elem_id="listen-result")
    listen.picker.view.render()
    with gr.Row(elem_classes="listen-buttons"):
        download = gr.Button("Download the voice", size="md", elem_classes=listen.exported)
        for label, tab, advice in [
            ("Add recordings", "dataset", (RECORD_MORE, QUIETER_ROOM)),
            ("Go to Train", "train", (TRAIN_LONGER,)),
        ]:
            listen.app.link(label, tab, size="md", elem_classes=_advised(listen, advice))
    listen.draw(lambda voice: f"Download the {voice.kind.noun}", [download])
    listen.on(download.click, export.download, outputs=[listen.download])


def _advised(listen: ListenContext, openings: tuple[str, ...]) -> str:
    def holds(voice: NamedVoice) -> bool:
        return is_among_best(voice.run, voice.source) and voice.run.scores.get("advice", "").startswith(openings)

    return listen.when(holds)
