"""Typing a text and hearing it: the voice, its base and the real speaker."""

from typing import Any

import gradio as gr

from voicekiln.contract.recipe import SynthesisOptions
from voicekiln.errors import InputError
from voicekiln.project.project import Project
from voicekiln.runs.test_sentences import real_recording, unseen_sentences
from voicekiln.speaking.client import as_mp3, read_seed
from voicekiln.speaking.pronunciations import as_lines, save_pronunciations, saved_pronunciations
from voicekiln.speaking.recordings import read_prompt
from voicekiln.speaking.synthesize import SPEEDS, VARIATIONS
from voicekiln.speaking.text import MOST_CHARACTERS, words_said
from voicekiln.speaking.voices import NamedVoice
from voicekiln.wording import count
from voicekiln_ui import markup
from voicekiln_ui.access import uploaded
from voicekiln_ui.context import hidden_text
from voicekiln_ui.tabs.listen.context import ListenContext, RecipeForms, player, prompt_field, saving, speech_fields


def build(listen: ListenContext) -> None:
    app = listen.app
    text = gr.Textbox(label="Text to speak", lines=2, max_lines=10, info=f"Up to {MOST_CHARACTERS:,} characters.")
    prompt = prompt_field(listen, "listen-prompt")
    with gr.Accordion("Speed, variation and pronunciations", open=False):
        with gr.Row():
            speed = gr.Slider(*SPEEDS, value=1, step=0.05, label="Speed", info="Not every recipe can change it.")
            variation = gr.Slider(*VARIATIONS, value=1, step=0.05, label="Variation", info="Lower is steadier.")
            seed = gr.Textbox(label="Seed", max_lines=1, info="Repeats a take. Not every recipe can.")
        options = RecipeForms(listen, lambda recipe: speech_fields(recipe) if recipe.kind.takes_text else [])
        _pronunciations(listen)
    with gr.Row():
        speak = gr.Button("Speak", variant="primary", scale=3)
        show_words = gr.Button("Show the words it will say")
    words_shown = gr.HTML(padding=False, elem_id="listen-words")
    remark = gr.HTML(padding=False)
    with gr.Row():
        with gr.Column(min_width=260):
            tuned = player("Your voice", autoplay=True, elem_id="listen-tuned")
            with gr.Row():
                wav, mp3 = (gr.Button(f"Save as {kind}", size="sm", min_width=100) for kind in ("WAV", "MP3"))
        with gr.Column(min_width=260):
            base = player("The base, before training", elem_id="listen-base")
        with gr.Column(min_width=260):
            real = player("A real recording", elem_id="listen-real")
            real_text = gr.HTML(padding=False)
    spoken = hidden_text()

    def recording(voice: NamedVoice, words: str) -> dict[Any, Any]:
        clip = real_recording(voice.run, words)
        if not clip or not voice.run.project.path(clip.audio).exists():
            return {real: None, real_text: ""}
        caption = markup.paragraph(f"“{clip.text}”" if clip.text else "", "quiet")
        return {real: app.offer(voice.run.project, clip.audio), real_text: caption}

    def delivery_of(
        voice: NamedVoice, pace: float, spread: float, take: str, imitated: Any, *raw: Any
    ) -> SynthesisOptions:
        wanted = read_prompt(voice.run, uploaded(imitated)) if voice.recipe.takes_prompt else None
        return SynthesisOptions(pace, spread, read_seed(take), options.values(voice, raw), wanted)

    def say(voice: NamedVoice, words: str, *manner: Any) -> dict[Any, Any]:
        speech = listen.speaker.say(voice, words, delivery_of(voice, *manner))
        return recording(voice, words) | {
            tuned: gr.update(value=app.offer(voice.run.project, speech.audio), label=voice.label),
            base: None,
            spoken: speech.audio,
            remark: markup.paragraph(speech.warning, "warning") if speech.warning else "",
        }

    def say_as_before(voice: NamedVoice, words: str, *manner: Any) -> Any:
        speech = listen.speaker.say(
            NamedVoice(voice.run, "base"), words, delivery_of(voice, *manner), opening_only=True
        )
        label = f"The base, before training{' (the opening only)' * speech.shortened}"
        return gr.update(value=app.offer(voice.run.project, speech.audio), label=label)

    def list_words(voice: NamedVoice, words: str) -> str:
        said = words_said(words, voice.run.language, saved_pronunciations(voice.run.project))
        return "".join(markup.paragraph(line, "quiet") for line in said)

    def suggest(voice: NamedVoice, words: str) -> dict[Any, Any]:
        if words or not voice.kind.takes_text:
            return {}
        first = next((sentence.text for sentence in unseen_sentences(voice.run)), "")
        return {text: first} | recording(voice, first)

    def save(project: Project, audio: str, kind: str) -> str:
        if not audio:
            raise InputError("There is nothing to save yet. Press Speak first.")
        return saving(app.offer(project, as_mp3(project, audio) if kind == "mp3" else audio, f"{project.name}.{kind}"))

    inputs = [text, speed, variation, seed, prompt, *options.inputs]
    said = listen.on([speak.click, text.submit], say, inputs, [tuned, base, real, real_text, remark, spoken])
    listen.after(said, say_as_before, inputs, [base])  # the voice is heard at once, while the base is still at work
    listen.on([show_words.click], list_words, [text], [words_shown])
    text.change(None, None, words_shown, js="() => ''")
    listen.draw(suggest, [text, real, real_text], [text])
    app.on(wav.click, lambda project, audio: save(project, audio, "wav"), [spoken], [listen.download])
    app.on(mp3.click, lambda project, audio: save(project, audio, "mp3"), [spoken], [listen.download])


def _pronunciations(listen: ListenContext) -> None:
    lines = gr.Textbox(
        label="Pronunciations",
        info="One a line: the name, an equals sign, and a spelling that sounds right. Used here and by --say.",
        placeholder="Siobhan = shiv-awn",
        lines=3,
    )

    def save(project: Project, typed: str) -> None:
        listen.app.tell(f"Saved {count(len(save_pronunciations(project, typed or '')), 'pronunciation')}.")

    listen.app.on(gr.Button("Save pronunciations", size="sm").click, save, [lines])
    listen.app.watch(saved_pronunciations, lambda project: as_lines(saved_pronunciations(project)), [lines])
