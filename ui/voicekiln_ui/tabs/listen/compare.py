"""Comparing versions: by their scores, two side by side, and one sentence through training."""

import json
from html import escape
from typing import Any

import gradio as gr

from voicekiln.contract.recipe import SynthesisOptions
from voicekiln.jobs.launch import submit
from voicekiln.jobs.queue import active_jobs
from voicekiln.runs.history import curve
from voicekiln.runs.records import Run, recommended_name
from voicekiln.runs.storage import check_idle, is_idle
from voicekiln.runs.test_sentences import unseen_sentences
from voicekiln.scoring.grades import Grade, grades_of
from voicekiln.scoring.measures import INPUT, REAL, scorecards
from voicekiln.scoring.tables import caveats, compare_scores, differing_settings, measures_of, method_note, score_rows
from voicekiln.speaking.recordings import read_recording
from voicekiln.speaking.timeline import moments, sound_at
from voicekiln.speaking.voices import NamedVoice, find_voice, list_voices, part_label
from voicekiln_ui import layout, markup, plots
from voicekiln_ui.context import Picker, hidden_text
from voicekiln_ui.tabs.listen.context import ListenContext
from voicekiln_ui.tabs.listen.widgets import choices, playable, player, spectrogram, version_label

COLOURS = ("#f97316", "#3b82f6")


def add_scores(listen: ListenContext) -> None:
    listen.draw(_scores, [gr.HTML(elem_id="listen-scores")])
    with layout.buttons(listen.when(_can_be_scored)):
        score = gr.Button("Score this run", size="md")
    listen.app.follow(["score"], "Stop scoring")
    listen.on(score.click, _score)


def _can_be_scored(voice: NamedVoice) -> bool:
    return is_idle(voice.run) and all(job.kind != "score" for job in active_jobs(voice.run.project))


def _score(voice: NamedVoice) -> None:
    check_idle(voice.run)
    submit(voice.run.project, "score", run_id=voice.run.id)


def _scores(voice: NamedVoice) -> str:
    run = voice.run
    if not run.scores:
        return markup.paragraph(f"{run.id} has not been scored. That takes a few minutes, once training has ended.")
    best = run.scores.get("recommended")
    reason = markup.paragraph(f"Recommended: {part_label(best['checkpoint'])}. {best['reason']}") if best else ""
    warnings = "".join(markup.paragraph(text, "warning") for text in run.scores["warnings"])
    meanings = [f"{measure.title}: {measure.meaning}" for measure in measures_of(run).values()]
    return reason + _scores_table(voice) + warnings + markup.log([*meanings, method_note(run)], "What the scores mean")


def _scores_table(voice: NamedVoice) -> str:
    """On a phone, listen.css turns each row into a card, whose cells are titled by `data-title`."""
    run, cards = voice.run, scorecards(voice.run)
    measures = measures_of(run)
    rows = []
    for (name, card), (label, *figures, remark) in zip(cards.items(), score_rows(run), strict=True):
        grades = {} if name in (REAL, INPUT, f"{run.id}/base") else grades_of(run, cards, card)
        remarks = " · ".join(filter(None, [remark, "Chosen above" * (name == voice.source)]))
        cells = "".join(
            f'<td data-title="{measure.title}"><span>{escape(figure)}</span>{_grade(grades.get(key))}</td>'
            for (key, measure), figure in zip(measures.items(), figures, strict=True)
            if key in run.scores["methods"]
        )
        style = "recommended" * (name == recommended_name(run))
        title = f'<th scope="row">{escape(label.capitalize())}<small>{escape(remarks)}</small></th>'
        rows.append(f'<tr class="{style}">{title}{cells}</tr>')
    head = "".join(
        f'<th scope="col">{measure.title}<small>{"Higher" if measure.direction > 0 else "Lower"} is better</small></th>'
        for key, measure in measures.items()
        if key in run.scores["methods"]
    )
    return (
        f'<table class="listen-scores"><thead><tr><th scope="col">{escape(run.id)}</th>{head}</tr></thead>'
        f"<tbody>{''.join(rows)}</tbody></table>"
    )


def _grade(grade: Grade | None) -> str:
    return f'<small class="vk-grade {grade.tone}">{escape(grade.word)}</small>' if grade else ""


def rival_picker(listen: ListenContext, label: str) -> Picker:
    """The voice to set against the chosen one: its base, until the user picks another."""
    picker = Picker(label)
    listen.draw(
        lambda voice, name: gr.update(choices=choices(voice.run.project, voice.kind), value=_rival(voice, name).name),
        [picker.view],
        [picker.chosen],
    )
    return picker


def add_side_by_side(listen: ListenContext, tab: gr.Tab) -> None:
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
        return _differences(voice, other), json.dumps(_overlay(voice.run, other.run))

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


def _differences(one: NamedVoice, other: NamedVoice) -> str:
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


def add_timeline(listen: ListenContext, tab: gr.Tab) -> None:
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
