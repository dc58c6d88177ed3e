"""Giving a model a recording: hearing and seeing it before and after, or seeing what an encoder finds in it."""

from typing import Any

import gradio as gr

from voicekiln.contract.recipe import Analysis, SynthesisOptions
from voicekiln.speaking.recordings import read_prompt, read_recording
from voicekiln.speaking.voices import NamedVoice
from voicekiln.wording import duration
from voicekiln_ui import layout, markup, plots
from voicekiln_ui.access import uploaded
from voicekiln_ui.tabs.listen.context import ListenContext
from voicekiln_ui.tabs.listen.recipe_forms import RecipeForms, speech_fields
from voicekiln_ui.tabs.listen.widgets import (
    SPECTROGRAM_HEIGHT_PX,
    playable,
    player,
    plot,
    recording_field,
    spectrogram,
    version_label,
)


def build(listen: ListenContext) -> None:
    advice = gr.HTML()
    with gr.Row():
        recording = recording_field("Your recording", "listen-recording")
        prompt = listen.prompt_field("listen-voice-prompt")
    with layout.buttons():
        go = gr.Button("Try it", variant="primary", elem_id="listen-convert")
    findings = gr.HTML(elem_id="listen-findings")
    with gr.Row(elem_id="listen-converted", elem_classes="listen-sound"):
        with gr.Column():
            before, before_picture = player("Before", elem_id="listen-before"), gr.Plot(show_label=False)
        with gr.Column():
            after, after_picture = player("After", autoplay=True, elem_id="listen-after"), gr.Plot(show_label=False)
    options = RecipeForms(listen, lambda recipe: [] if recipe.kind.takes_text else speech_fields(recipe))
    shown_for = listen.clear_on_change({findings: "", before: None, after: None})

    def draw(voice: NamedVoice) -> tuple[str, str]:
        use = voice.kind
        text = (
            f"Give a recording of up to {duration(use.longest_input_s or 0)}, or none to try one of your clips"
            f"{' with noise added' * use.restores}."
        )
        remark = "" if use.gives_sound else f"An {use.noun} makes no speech, but it can show what it has learned. "
        return markup.paragraph(remark + text, "quiet"), use.verb

    def convert(voice: NamedVoice, given: Any, imitated: Any, *raw: Any) -> dict[Any, Any]:
        project, source = voice.run.project, read_recording(voice.run, uploaded(given))
        if voice.kind.gives_sound:
            wanted = read_prompt(voice.run, uploaded(imitated)) if voice.recipe.takes_prompt else None
            kept, made = listen.speaker.convert(
                voice, source, SynthesisOptions(options=options.values(voice, raw), prompt=wanted)
            )
            label = version_label(voice)
            outcome = {
                after: gr.update(value=playable(project, made, label), label=f"After: {label}"),
                after_picture: spectrogram(project, made),
                findings: "",
            }
        else:
            kept, found = listen.speaker.analyse(voice, source)
            _, at_first = listen.speaker.analyse(NamedVoice(voice.run, "base"), source)
            outcome = {after: None, after_picture: _picture(found), findings: _findings(voice, found, at_first)}
        return outcome | {
            before: gr.update(
                value=playable(project, kept, "before"), label="Before" if voice.kind.gives_sound else "The recording"
            ),
            before_picture: spectrogram(project, kept),
            shown_for: voice.source,
        }

    listen.draw(draw, [advice, go])
    outputs = [findings, before, before_picture, after, after_picture, shown_for]
    listen.on_speaking([go.click], convert, [recording, prompt, *options.inputs], outputs)


def _findings(voice: NamedVoice, found: Analysis, at_first: Analysis) -> str:
    rows = [(name, value, at_first.facts[name]) for name, value in found.facts.items()]
    warning = markup.paragraph(found.warning, "warning") if found.warning else ""
    table = markup.table(["", version_label(voice), "Before training"], rows)
    return warning + table + markup.paragraph(found.explanation, "quiet")


def _picture(found: Analysis) -> Any:
    return plot(plots.heatmap(found.picture, found.frame_s, found.rows, "%{y}"), 2 * SPECTROGRAM_HEIGHT_PX)
