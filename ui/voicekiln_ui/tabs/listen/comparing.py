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
from voicekiln_ui.context import Picker, hidden_text
from voicekiln_ui.tabs.listen.context import ListenContext
from voicekiln_ui.tabs.listen.widgets import choices, playable, player, spectrogram, version_label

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


def build(listen: ListenContext, tab: gr.Tab) -> None:
    with gr.Row(elem_classes="vk-fields"):
        rival = rival_picker(listen, "Compare the chosen version with")
        with gr.Column(elem_classes=listen.takes_text):
            text = gr.Textbox(label="Sentence for both", placeholder="Empty: one that it did not learn", max_lines=1)
        hear = gr.Button("Hear both", scale=0, min_width=140, elem_classes=listen.gives_sound)
    players, pictures = [], []
    with gr.Row(elem_id="listen-pair", elem_classes=listen.gives_sound):
        for side in ("first", "second"):
            with gr.Column(elem_classes="listen-sound"):
                players.append(player(f"The {side} version", elem_id=f"listen-{side}"))
                pictures.append(gr.Plot(show_label=False))
    tables = gr.HTML(elem_id="listen-comparison")
    curves = plots.LivePlot("listen-curves")
    shown_for = hidden_text()  # the pair in the players

    def clear(voice: NamedVoice, name: str, heard: str) -> dict[Any, Any]:
        return {} if heard in ("", _pair(voice, _rival(voice, name))) else dict.fromkeys(players) | {shown_for: ""}

    def draw(voice: NamedVoice, name: str) -> tuple[str, str]:
        other = _rival(voice, name)
        return _tables(voice, other), json.dumps(_overlay(voice.run, other.run))

    def say(voice: NamedVoice, name: str, words: str) -> dict[Any, Any]:
        project, other = voice.run.project, find_voice(voice.run.project, name)
        shown: dict[Any, Any] = {shown_for: _pair(voice, other)}
        words = (words or "").strip() or next((sentence.text for sentence in unseen_sentences(voice.run)), "")
        for side, view, picture in zip((voice, other), players, pictures, strict=True):
            if side.kind.takes_text:
                audio = listen.speaker.say(side, words, SynthesisOptions(seed=0), opening_only=True).audio
            else:
                _, audio = listen.speaker.convert(side, read_recording(voice.run, None), SynthesisOptions(seed=0))
            label = version_label(side)
            shown[view] = gr.update(value=playable(project, audio, label), label=label)
            shown[picture] = spectrogram(project, audio)
        return shown

    listen.draw(draw, [tables, curves.feed], [rival.chosen], also_on=[rival.chosen.change, tab.select])
    # Also once a pair arrives, since the choice may have changed while it was spoken.
    listen.draw(clear, [*players, shown_for], [rival.chosen, shown_for], [rival.chosen.change, shown_for.change])
    listen.on_speaking([hear.click, text.submit], say, [rival.view, text], [*players, *pictures, shown_for])


def _rival(voice: NamedVoice, name: str) -> NamedVoice:
    voices = [other for other in list_voices(voice.run.project) if other.kind == voice.kind]
    return next((other for other in voices if other.name == name), NamedVoice(voice.run, "base"))


def _pair(one: NamedVoice, other: NamedVoice) -> str:
    return f"{one.source} {other.source}"


def _tables(one: NamedVoice, other: NamedVoice) -> str:
    scores = compare_scores(one, other)
    html = markup.table(["", one.label, other.label, "Better"], scores) if scores else ""
    html += "".join(markup.paragraph(text, "warning") for text in caveats(one.run, other.run))
    if settings := differing_settings(one.run, other.run):
        return html + markup.table(["Settings that differ", one.run.id, other.run.id], settings)
    same = markup.paragraph("They were trained with the same settings.", "quiet")
    return html + same * (one.run.id != other.run.id)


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
