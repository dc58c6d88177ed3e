"""A slider through one sentence, from before training to its end."""

from typing import Any

import gradio as gr

from voicekiln.speaking.timeline import moments, sound_at
from voicekiln.speaking.voices import NamedVoice
from voicekiln_ui.tabs.listen.context import ListenContext
from voicekiln_ui.tabs.listen.widgets import playable, player, spectrogram


def build(listen: ListenContext, tab: gr.Tab) -> None:
    with gr.Row(elem_classes="vk-fields"):
        with gr.Column(elem_classes=listen.takes_text):
            text = gr.Textbox(label="Sentence to follow", placeholder="Empty: the samples of training", max_lines=1)
        slider = gr.Slider(0, 1, value=0, step=1, label="From the start of training to its end", elem_id="listen-scrub")
        play = gr.Button("Hear it", scale=0, min_width=120)
    with gr.Row(elem_classes="listen-sound"):
        audio = player("The sentence", autoplay=True, elem_id="listen-moment")
        picture = gr.Plot(show_label=False)
    shown_for = listen.clear_on_change({audio: None})

    def resize(voice: NamedVoice, words: str) -> Any:
        return gr.update(maximum=max(1, len(moments(voice.run, words or "")) - 1))

    def hear(voice: NamedVoice, words: str, place: float) -> tuple[Any, ...]:
        project, labels = voice.run.project, moments(voice.run, words or "")
        index = max(0, min(int(place or 0), len(labels) - 1))
        sound = sound_at(voice.run, listen.speaker, words or "", index)
        label = f"{voice.run.id}, {labels[index]}"
        heard = gr.update(value=playable(project, sound, label), label=label)
        return heard, spectrogram(project, sound), resize(voice, words), voice.source

    listen.draw(resize, [slider], [text], also_on=[text.blur, tab.select])
    outputs = [audio, picture, slider, shown_for]
    listen.on_speaking(
        [slider.input, text.submit, play.click], hear, [text, slider], outputs, trigger_mode="always_last"
    )
