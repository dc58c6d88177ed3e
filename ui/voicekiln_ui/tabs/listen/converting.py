"""Giving a model a recording: hearing and seeing it before and after, or seeing what an encoder finds in it."""

from typing import Any

import gradio as gr

from voicekiln.contract.recipe import Analysis, SynthesisOptions
from voicekiln.speaking.recordings import read_prompt, read_recording
from voicekiln.speaking.voices import NamedVoice
from voicekiln.wording import duration
from voicekiln_ui import markup, plots
from voicekiln_ui.access import uploaded
from voicekiln_ui.tabs.listen.context import (
    SPECTROGRAM_HEIGHT_PX,
    ListenContext,
    RecipeForms,
    player,
    plot,
    prompt_field,
    recording_field,
    spectrogram,
    speech_fields,
)


def build(listen: ListenContext) -> None:
    app = listen.app
    advice = gr.HTML(padding=False)
    with gr.Row():
        recording = recording_field("Your recording", "listen-recording")
        prompt = prompt_field(listen, "listen-voice-prompt")
    options = RecipeForms(listen, lambda recipe: [] if recipe.kind.takes_text else speech_fields(recipe))
    go = gr.Button("Try it", variant="primary")
    findings = gr.HTML(padding=False, elem_id="listen-findings")
    with gr.Row(elem_id="listen-converted", visible=False) as results:
        with gr.Column():
            before, before_picture = player("Before", elem_id="listen-before"), gr.Plot(show_label=False)
        with gr.Column():
            with gr.Column(elem_classes=listen.only(lambda recipe: recipe.kind.gives_sound)):
                after = player("After", autoplay=True, elem_id="listen-after")
            after_picture = gr.Plot(show_label=False)
    shown_for = listen.clear_on_change({findings: "", results: gr.update(visible=False)})

    def draw(voice: NamedVoice) -> tuple[str, str]:
        use = voice.kind
        text = (
            f"Give a recording of up to {duration(use.longest_input_s or 0)}, or leave it empty to try a held-out clip"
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
            offered = app.offer(project, made, f"{project.name}.wav")
            outcome = {
                after: gr.update(value=offered, label=f"After: {voice.label}"),
                after_picture: spectrogram(project, made),
                findings: "",
            }
        else:
            kept, found = listen.speaker.analyse(voice, source)
            _, at_first = listen.speaker.analyse(NamedVoice(voice.run, "base"), source)
            outcome = {after: None, after_picture: _picture(found), findings: _findings(voice, found, at_first)}
        return outcome | {
            results: gr.update(visible=True),
            before: gr.update(
                value=app.offer(project, kept), label="Before" if voice.kind.gives_sound else "The recording"
            ),
            before_picture: spectrogram(project, kept),
            shown_for: voice.run.id,
        }

    listen.draw(draw, [advice, go])
    outputs = [results, findings, before, before_picture, after, after_picture, shown_for]
    listen.on(go.click, convert, [recording, prompt, *options.inputs], outputs)


def _findings(voice: NamedVoice, found: Analysis, at_first: Analysis) -> str:
    rows = [(name, value, at_first.facts[name]) for name, value in found.facts.items()]
    warning = markup.paragraph(found.warning, "warning") if found.warning else ""
    table = markup.table(["", voice.label, "Before training"], rows)
    return warning + table + markup.paragraph(found.explanation, "quiet")


def _picture(found: Analysis) -> Any:
    heatmap = {"type": "heatmap", "z": found.picture, "dx": found.frame_s, "x0": 0, "colorscale": "Viridis"}
    heatmap |= {"showscale": False, "hovertemplate": "%{x:.2f} s, %{y}<extra></extra>"}
    return plot({"data": [heatmap], "layout": plots.layout_of("Seconds", found.rows)}, 2 * SPECTROGRAM_HEIGHT_PX)
