"""Typing a text and hearing it: the voice, its base and the real speaker."""

import json
import uuid
from typing import Any

import gradio as gr

from voicekiln.project.project import Project
from voicekiln.runs.test_sentences import real_recording, unseen_sentences
from voicekiln.speaking.client import take_as
from voicekiln.speaking.pronunciations import saved_pronunciations
from voicekiln.speaking.text import words_shown
from voicekiln.speaking.voices import NamedVoice
from voicekiln_ui import layout, markup
from voicekiln_ui.context import hidden_text, saving
from voicekiln_ui.tabs.listen.context import ListenContext
from voicekiln_ui.tabs.listen.delivery import DeliveryForm
from voicekiln_ui.tabs.listen.widgets import playable, player, recording_caption, version_label


def build(listen: ListenContext, delivery: DeliveryForm) -> None:
    app = listen.app
    text = gr.Textbox(label="Text to speak", lines=3, max_lines=8, elem_id="listen-text")
    with layout.buttons():
        speak = gr.Button("Speak", variant="primary", elem_id="listen-speak", interactive=False)
        show_words = gr.Button("Show the words it will say", size="md")
    word_list, remark = gr.HTML(elem_id="listen-words", max_height=170), gr.HTML()
    with gr.Row(elem_id="listen-voices"):
        with gr.Column(min_width=220, elem_classes="listen-sound"):
            tuned = player("Your voice", autoplay=True, elem_id="listen-tuned")
            with layout.buttons():
                wav, mp3 = (gr.Button(f"Save as {kind}", size="sm") for kind in ("WAV", "MP3"))
        with gr.Column(min_width=220, elem_classes="listen-sound"):
            base, base_text = player("Before training", elem_id="listen-base"), gr.HTML()
        with gr.Column(min_width=220, elem_classes="listen-sound"):
            real, real_text = player("Your recording", elem_id="listen-real"), gr.HTML(elem_id="listen-real-text")
    spoken = hidden_text()  # JSON: the take in the first player, and what it says
    shown_for = listen.clear_on_change({tuned: None, base: None, remark: "", spoken: ""})

    def recording(voice: NamedVoice, words: str) -> dict[Any, Any]:
        project, clip = voice.run.project, real_recording(voice.run, words)
        if not clip or not project.path(clip.audio).exists():
            return {real: None}
        caption = recording_caption(clip.text, words)
        return {real: playable(project, clip.audio, "recording"), real_text: caption}

    def say(voice: NamedVoice, words: str, *manner: Any) -> dict[Any, Any]:
        speech = listen.speaker.say(voice, words, delivery.read(voice, *manner), to_save=True)
        offered = playable(voice.run.project, speech.audio, version_label(voice))
        return recording(voice, words) | {
            tuned: gr.update(value=offered, label="Before training" if voice.part == "base" else "Your voice"),
            base: None,
            spoken: json.dumps({"audio": speech.audio, "text": words, "press": uuid.uuid4().hex}),
            shown_for: voice.source,
            remark: markup.paragraph(speech.warning, "warning") if speech.warning else "",
        }

    def say_as_before(voice: NamedVoice, take: str, *manner: Any) -> Any:
        if not take or voice.part == "base" or not voice.kind.takes_text:
            return gr.skip()
        before, words = NamedVoice(voice.run, "base"), json.loads(take)["text"]
        speech = listen.speaker.say(before, words, delivery.read(voice, *manner), opening_only=True)
        caption = "The voice that it started from" + (", on the opening only." if speech.shortened else ".")
        return playable(voice.run.project, speech.audio, version_label(before)), markup.paragraph(caption, "quiet")

    def list_words(voice: NamedVoice, words: str) -> str:
        return markup.paragraph(words_shown(words, voice, saved_pronunciations(voice.run.project)), "quiet")

    def suggest(voice: NamedVoice, words: str, run_id: str) -> dict[Any, Any]:
        if run_id == voice.run.id or not voice.kind.takes_text:
            return {}
        if words:
            return recording(voice, words) | {suggested_for: voice.run.id}
        texts = [sentence.text for sentence in unseen_sentences(voice.run)]
        first = next(filter(None, [*texts, *(clip.text for clip in voice.run.snapshot()["train"])]), "")
        return recording(voice, first) | {text: first, suggested_for: voice.run.id}

    def save(project: Project, take: str, suffix: str) -> str:
        audio = take_as(project, json.loads(take)["audio"] if take else "", suffix)
        return saving(app.offer(project, audio, project.name + suffix))

    suggested_for = hidden_text()
    outputs = [tuned, base, real, real_text, remark, spoken, shown_for]
    listen.on_speaking([speak.click, text.submit], say, [text, *delivery.inputs], outputs)
    # A second call, so that the voice is heard while the base is still at work.
    listen.on(spoken.change, say_as_before, [spoken, *delivery.inputs], [base, base_text], trigger_mode="always_last")
    listen.on_speaking([show_words.click], list_words, [text], [word_list])
    text.change(None, None, word_list, js="() => ''")
    listen.draw(lambda _: gr.update(interactive=True), [speak])  # once the version and the text are there
    listen.draw(suggest, [text, real, real_text, suggested_for], [text, suggested_for])
    app.on(wav.click, lambda project, take: save(project, take, ".wav"), [spoken], [app.download])
    app.on(mp3.click, lambda project, take: save(project, take, ".mp3"), [spoken], [app.download])
