"""Two voices side by side: scores, settings, curves, sound and spectrograms."""

import json
from typing import Any

import gradio as gr

from voicekiln.contract.recipe import SynthesisOptions
from voicekiln.runs.history import curve
from voicekiln.runs.records import Run
from voicekiln.runs.test_sentences import unseen_sentences
from voicekiln.scoring.compare import caveats, compare_scores, differing_settings
from voicekiln.speaking.recordings import read_recording
from voicekiln.speaking.voices import NamedVoice, find_voice, list_voices
from voicekiln_ui import markup, plots
from voicekiln_ui.context import Picker
from voicekiln_ui.tabs.listen.context import ListenContext, choices, player, spectrogram

COLOURS = ("#f97316", "#3b82f6")


def rival_picker(listen: ListenContext, label: str) -> Picker:
    """The voice to set against the chosen one: its base, until the user picks another."""
    picker = Picker(label)
    listen.draw(
        lambda voice, name: gr.update(choices=choices(voice.run.project, voice.kind), value=_rival(voice, name).name),
        [picker.view],
        [picker.chosen],
    )
    return picker


def build(listen: ListenContext, panel: gr.Accordion) -> None:
    rival = rival_picker(listen, "Compare the voice above with")
    tables = gr.HTML(padding=False, elem_id="listen-comparison")
    curves = plots.LivePlot("listen-curves")
    for_sound = listen.only(lambda recipe: recipe.kind.gives_sound)
    with gr.Row(elem_classes=["vk-fields", for_sound]):
        with gr.Column(scale=4, elem_classes=listen.only(lambda recipe: recipe.kind.takes_text)):
            text = gr.Textbox(label="Sentence for both", placeholder="Empty: a held-out sentence", max_lines=1)
        hear = gr.Button("Hear both")
    outputs: list[Any] = []
    with gr.Row(elem_id="listen-pair", elem_classes=for_sound):
        for side in ("first", "second"):
            with gr.Column():
                outputs += [player(f"The {side} voice", elem_id=f"listen-{side}"), gr.Plot(show_label=False)]

    def draw(voice: NamedVoice, name: str) -> tuple[str, str]:
        other = _rival(voice, name)
        return _tables(voice, other), json.dumps(_overlay(voice.run, other.run))

    def say(voice: NamedVoice, name: str, words: str) -> list[Any]:
        project, shown = voice.run.project, []
        words = (words or "").strip() or next((sentence.text for sentence in unseen_sentences(voice.run)), "")
        for side in (voice, find_voice(project, name)):
            if side.kind.takes_text:
                audio = listen.speaker.say(side, words, SynthesisOptions(seed=0), opening_only=True).audio
            else:
                _, audio = listen.speaker.convert(side, read_recording(voice.run, None), SynthesisOptions(seed=0))
            shown += [gr.update(value=listen.app.offer(project, audio), label=side.label), spectrogram(project, audio)]
        return shown

    listen.draw(draw, [tables, curves.feed], [rival.chosen], also_on=[rival.chosen.change, panel.expand])
    listen.on([hear.click, text.submit], say, [rival.view, text], outputs)


def _rival(voice: NamedVoice, name: str) -> NamedVoice:
    voices = [other for other in list_voices(voice.run.project) if other.kind == voice.kind]
    return next((other for other in voices if other.name == name), NamedVoice(voice.run, "base"))


def _tables(one: NamedVoice, other: NamedVoice) -> str:
    scores = compare_scores(one, other)
    html = markup.table(["", one.label, other.label, "Better"], scores) if scores else ""
    html += "".join(markup.paragraph(text, "warning") for text in caveats(one.run, other.run))
    if settings := differing_settings(one.run, other.run):
        return html + markup.table(["Settings that differ", one.run.id, other.run.id], settings)
    return html + markup.paragraph("They were trained with the same settings.", "quiet")


def _overlay(one: Run, other: Run) -> plots.Figure:
    """Each run's losses in its own colour, with its stages end to end."""
    traces = []
    styles: dict[str, dict[str, Any]] = {
        "train": {"opacity": 0.35, "mode": "lines"},
        "validation": {"mode": "lines+markers"},
    }
    for run, colour in zip({one.id: one, other.id: other}.values(), COLOURS, strict=False):
        for source, style in styles.items():
            xs: list[int | None] = []
            ys: list[float | None] = []
            start = 0
            for stage in run.stages():
                steps, values = curve(run, stage, f"{source}/loss")
                xs += [*(start + step for step in steps), None]
                ys += [*values, None]
                start += max(curve(run, stage, "train/loss")[0], default=0)
            name = f"{run.id} {'training' if source == 'train' else source}"
            traces.append({"type": "scatter", "name": name, "x": xs, "y": ys, "line": {"color": colour}} | style)
    return {"data": traces, "layout": plots.layout_of("Step", "Loss") | {"uirevision": f"{one.id}/{other.id}"}}
