"""A slider through one sentence, from before training to its end."""

from typing import Any

import gradio as gr

from voicekiln.speaking.timeline import moments, sound_at
from voicekiln.speaking.voices import NamedVoice
from voicekiln_ui.tabs.listen.context import ListenContext, player, spectrogram


def build(listen: ListenContext, panel: gr.Accordion) -> None:
    with gr.Column(elem_classes=listen.only(lambda recipe: recipe.kind.takes_text)):
        text = gr.Textbox(
            label="Sentence to follow", info="Leave it empty for the samples that were made in training.", max_lines=1
        )
    slider = gr.Slider(0, 1, value=0, step=1, label="From the start of training to its end", elem_id="listen-scrub")
    with gr.Row():
        audio = player("The sentence", autoplay=True, elem_id="listen-moment")
        picture = gr.Plot(show_label=False)

    def resize(voice: NamedVoice, words: str) -> Any:
        return gr.update(maximum=max(1, len(moments(voice.run, words or "")) - 1))

    def hear(voice: NamedVoice, words: str, place: float) -> tuple[Any, ...]:
        project, labels = voice.run.project, moments(voice.run, words or "")
        index = max(0, min(int(place or 0), len(labels) - 1))
        sound = sound_at(voice.run, listen.speaker, words or "", index)
        heard = gr.update(value=listen.app.offer(project, sound), label=f"{voice.run.id}, {labels[index]}")
        return heard, spectrogram(project, sound), resize(voice, words)

    listen.draw(resize, [slider], [text], also_on=[text.blur, panel.expand])
    listen.on(
        [slider.input, text.submit],
        hear,
        [text, slider],
        [audio, picture, slider],
        trigger_mode="always_last",
    )
