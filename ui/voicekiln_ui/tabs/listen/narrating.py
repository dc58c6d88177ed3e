"""Narrating a file, and going through its sentences. narrating.js draws and plays them."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any
from urllib.parse import quote

import gradio as gr

from voicekiln.errors import InputError
from voicekiln.jobs.queue import latest_job
from voicekiln.narration.editing import take_again
from voicekiln.narration.output import AUDIO_SUFFIXES, SUBTITLE_SUFFIXES
from voicekiln.narration.overview import overview
from voicekiln.narration.records import Delivery, Narration, list_narrations
from voicekiln.narration.starting import submit_in_project
from voicekiln.project.project import Project
from voicekiln.speaking.synthesize import SPEEDS
from voicekiln.speaking.voices import NamedVoice
from voicekiln_ui import markup
from voicekiln_ui.access import uploaded
from voicekiln_ui.context import Picker, hidden_text
from voicekiln_ui.tabs.listen.context import ListenContext
from voicekiln_ui.tabs.listen.widgets import saving

SCRIPT = Path(__file__).with_name("narrating.js")
CONFIRM = """name => confirm(`Delete the narration of ${name}, with its corrections and files?`)
    ? JSON.stringify([name, Math.random()]) : ''"""


def build(listen: ListenContext) -> None:
    app = listen.app
    with gr.Row(elem_classes=["listen-columns", app.when(lambda project: not _is_narrating(project))]):
        with gr.Column(min_width=320):
            file = gr.File(label="A .txt, .md or .epub file, of any length", height=190, elem_id="narration-file")
        with gr.Column(min_width=320):
            with gr.Row():
                audio = gr.Dropdown(AUDIO_SUFFIXES, label="Audio", filterable=False, min_width=100)
                kinds = [("None", ""), *((suffix, suffix) for suffix in SUBTITLE_SUFFIXES)]
                subtitles = gr.Dropdown(kinds, label="Subtitles", filterable=False, min_width=100)
                speed = gr.Slider(*SPEEDS, value=1, step=0.05, label="Reading speed", scale=2, min_width=220)
            check = gr.Checkbox(label="Then list the sentences that may have come out wrong (slower)")
            with gr.Row(elem_classes="listen-buttons"):
                start = gr.Button("Narrate", size="md")
    app.follow(["narrate"], "Stop narrating")
    chosen = _sentences(listen)

    def narrate(voice: NamedVoice, given: Any, name: str, sound: str, text: str, pace: float, checked: bool) -> Any:
        project = voice.run.project
        if not (source := uploaded(given)) and not list_narrations(project):
            raise InputError("Add the file to narrate first: a .txt, .md or .epub.")
        submit_in_project(
            project, source or _shown(project, name).name, Delivery(voice.name, pace), sound, text, checked
        )
        return None, ""

    listen.on_speaking([start.click], narrate, [file, chosen, audio, subtitles, speed, check], [file, chosen])


def _sentences(listen: ListenContext) -> gr.Textbox:
    """Returns the field that names the narration in view."""
    app = listen.app
    with gr.Column(elem_id="narration"):
        with gr.Row(elem_classes="vk-fields"):
            picker = Picker("Narration", scale=3)
            resume = gr.Button(visible=False, size="md", min_width=120)
            saves = [gr.Button(visible=False, size="md", min_width=120) for _ in ("audio", "subtitles")]
            delete = gr.Button("Delete it", variant="stop", size="md", scale=0, min_width=110)
        summary = gr.HTML(padding=False)
        with gr.Row(elem_classes="vk-fields"):
            search = gr.Textbox(label="Find a sentence", max_lines=1, scale=3)
            doubtful = gr.Checkbox(label="Only doubtful")
        table = gr.HTML('<div class="vk-sentences"></div>', js_on_load=SCRIPT.read_text("utf-8"), padding=False)
    page_number, feed, confirmed = hidden_text("1"), hidden_text(), hidden_text()
    feed.change(None, feed, js="page => { window.vkSentences = page; dispatchEvent(new Event('vk-sentences')); }")

    def draw(project: Project, name: str, words: str | None, only: bool, number: str) -> Any:
        if not (names := [narration.name for narration in list_narrations(project)]):
            return {feed: "", summary: ""}
        narration, job = _shown(project, name), latest_job(project, ["narrate"])
        found = overview(narration, words or "", only, int(number))
        rows = [asdict(row) | {"audio": row.audio and _url(app.offer(project, row.audio))} for row in found.rows]
        labels = [f"Download the {Path(file).suffix}" for file in found.files] + [""] * len(saves)
        return {
            picker.view: gr.update(choices=names, value=narration.name),
            summary: markup.paragraph(found.summary),
            resume: gr.update(value=found.next_step, visible=bool(found.next_step) and not (job and job.active)),
            feed: json.dumps({"rows": rows, "page": found.page, "pages": found.pages}),
        } | {button: gr.update(value=label, visible=bool(label)) for button, label in zip(saves, labels, strict=False)}

    def carry_on(project: Project, name: str) -> None:
        state = _shown(project, name).state()
        delivery = Delivery(**state["delivery"])
        submit_in_project(project, state["name"], delivery, state["format"], state["subtitles"], state["check"])

    def save(place: int) -> Any:
        return lambda project, name: saving(app.offer(project, _shown(project, name).state()["files"][place]))

    def carry_out(project: Project, name: str, command: Any) -> Any:
        """What narrating.js asks for. Returns the page to show."""
        if command.action == "page":
            return str(int(command.value))
        take_again(_shown(project, name), str(command.id), str(command.value), listen.speaker)
        return gr.skip()

    def delete_if_confirmed(project: Project, answer: str) -> Any:
        if not answer:
            return gr.skip()
        _named(project, json.loads(answer)[0]).delete()
        return ""

    listing, outputs = [picker.chosen, search, doubtful], [picker.view, summary, resume, feed, *saves]
    changes = [picker.chosen.change, search.change, doubtful.change]
    app.watch(_state, draw, outputs, [*listing, page_number], also_on=[*changes, page_number.change])
    gr.on(changes, None, None, page_number, js="() => '1'")
    app.on(table.input, carry_out, [picker.chosen], [page_number], event_data=gr.EventData, trigger_mode="multiple")
    app.on(resume.click, carry_on, [picker.chosen])
    for place, button in enumerate(saves):
        app.on(button.click, save(place), [picker.chosen], [listen.download])
    delete.click(None, picker.view, confirmed, js=CONFIRM)
    app.on(confirmed.change, delete_if_confirmed, [confirmed], [picker.chosen])
    return picker.chosen


def _shown(project: Project, name: str) -> Narration:
    """The chosen one, or else the latest."""
    if not (narrations := list_narrations(project)):
        raise InputError("That narration has been deleted. Add its file again.")
    return next((narration for narration in narrations if narration.name == name), narrations[0])


def _named(project: Project, name: str) -> Narration:
    if (narration := _shown(project, name)).name != name:
        raise InputError("That narration has already been deleted.")
    return narration


def _is_narrating(project: Project) -> bool:
    return bool((job := latest_job(project, ["narrate"])) and job.active)


def _state(project: Project) -> Any:
    job = latest_job(project, ["narrate"])
    return job and (job.id, job.status, job.done), [narration.revision() for narration in list_narrations(project)]


def _url(offered: str) -> str:
    return f"gradio_api/file={quote(offered)}"
