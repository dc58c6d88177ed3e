"""Narrating a file, and going through its sentences. narrating.js draws and plays them."""

import json
from contextlib import suppress
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote

import gradio as gr

from voicekiln import wording
from voicekiln.errors import InputError
from voicekiln.jobs.queue import latest_job
from voicekiln.narration.chapters import outline_of
from voicekiln.narration.editing import take_again
from voicekiln.narration.output import AUDIO_SUFFIXES, SUBTITLE_SUFFIXES
from voicekiln.narration.overview import overview
from voicekiln.narration.reading import FORMATS, read_book
from voicekiln.narration.records import Delivery, Narration, list_narrations
from voicekiln.narration.starting import submit_update, submit_upload
from voicekiln.project.project import Project
from voicekiln.runs.in_use import speed_in_use
from voicekiln.speaking.pronunciations import saved_pronunciations
from voicekiln.speaking.voices import label_of, run_in_use, voice_in_use
from voicekiln_ui import markup
from voicekiln_ui.access import uploaded
from voicekiln_ui.context import Picker, hidden_text
from voicekiln_ui.tabs.listen.context import ListenContext
from voicekiln_ui.tabs.listen.widgets import saving

SCRIPT = Path(__file__).with_name("narrating.js")
WORDS_PER_SECOND = 2.6  # at speed 1
SUFFIXES = (*AUDIO_SUFFIXES, *SUBTITLE_SUFFIXES)
CONFIRM = "name => confirm(`{}`) ? JSON.stringify([name, Math.random()]) : ''"
DELETE = CONFIRM.format("Delete the narration of ${name}, with its corrections and files?")
REVOICE = CONFIRM.format("Speak all of ${name} again with the voice in use? Its files are replaced when that is done.")


def build(listen: ListenContext) -> None:
    app = listen.app
    can_begin = app.when(lambda project: not _is_narrating(project) and run_in_use(project))
    with gr.Row(elem_classes=["listen-columns", can_begin]):
        with gr.Column(min_width=320):
            file = gr.File(label=f"A {FORMATS} file, of any length", height=190, elem_id="narration-file")
        with gr.Column(min_width=320):
            with gr.Row():
                audio = gr.Dropdown(AUDIO_SUFFIXES, label="Audio", filterable=False, min_width=100)
                kinds = [("None", ""), *((suffix, suffix) for suffix in SUBTITLE_SUFFIXES)]
                subtitles = gr.Dropdown(kinds, label="Subtitles", filterable=False, min_width=100)
            check = gr.Checkbox(label="Then list the sentences that may have come out wrong (slower)")
            app.live(_new_books_voice, padding=False)
            with gr.Row(elem_classes="listen-buttons"):
                start = gr.Button("Narrate", size="md")
    with gr.Column(elem_classes=can_begin):
        ticks = _chapters(listen, file)
    app.follow(["narrate"], "Stop narrating")
    chosen = _book(listen)

    def narrate(
        project: Project, given: Any, sound: str, text: str, checked: bool, ticked: str, *pronunciations: str
    ) -> Any:
        if not (source := uploaded(given)):
            raise InputError(f"Add the file to narrate first: a {FORMATS}.")
        listen.pronunciations.apply(project, *pronunciations)
        listed_for, numbers = json.loads(ticked or '["", []]')
        if (chapters := ",".join(map(str, numbers)) if listed_for == str(source) else None) == "":
            raise InputError("Tick at least one chapter.")
        known = list_narrations(project)
        if (narration := submit_upload(project, source, [sound, text], checked, chapters)) in known:
            app.tell(f"This is a new version of {narration.name}, which keeps its voice and your corrections.")
        elif narration.name != source.name:
            app.tell(f"Another book is called {source.name}, so this one is {narration.name}.")
        return None, ""

    inputs = [file, audio, subtitles, check, ticks, *listen.pronunciations.inputs]
    app.on(start.click, narrate, inputs, [file, chosen], preprocess=False)


def _chapters(listen: ListenContext, file: gr.File) -> gr.Textbox:
    """Lists the chapters of the file that is added. Returns a field with that file and the ticked numbers, as JSON."""
    with gr.Accordion(open=False, visible=False) as folded:
        boxes = gr.CheckboxGroup([], show_label=False, container=False, interactive=True)
    listed_for, ticks = hidden_text(), hidden_text()

    def draw(project: Project, given: Any) -> Any:
        if not (source := uploaded(given)):
            return gr.update(visible=False), gr.skip(), "", ""
        chapters, pace = outline_of(read_book(source)).chapters, WORDS_PER_SECOND * speed_in_use(project)
        choices = [(f"{c.number}. {c.title} ({wording.duration(c.words / pace)})", c.number) for c in chapters]
        ticked = [chapter.number for chapter in chapters if chapter.included]
        matter = f", of which {len(chapters) - len(ticked):,} found to be front or back matter" * (
            len(ticked) < len(chapters)
        )
        label = f"Choose the chapters ({len(chapters):,}{matter})"
        return gr.update(label=label, visible=True), gr.update(choices=choices, value=ticked), str(source), ""

    listen.app.on(file.change, draw, [file], [folded, boxes, listed_for, ticks], preprocess=False)
    boxes.input(None, [listed_for, boxes], ticks, js="(file, numbers) => JSON.stringify([file, numbers ?? []])")
    return ticks


def _book(listen: ListenContext) -> gr.Textbox:
    """Returns the field that names the narration in view."""
    app = listen.app
    with gr.Column(elem_id="narration"):
        with gr.Row(elem_classes="vk-fields"):
            picker = Picker("Narration", scale=3)
            resume = gr.Button(visible=False, size="md", min_width=120)
            revoice = gr.Button("Change its voice", visible=False, size="md", min_width=120)
            delete = gr.Button("Delete it", variant="stop", size="md", scale=0, min_width=110)
        summary = gr.HTML(padding=False)
        with gr.Row(elem_classes="listen-buttons"):
            saves = {suffix: gr.Button(visible=False, size="md") for suffix in SUFFIXES}
        with gr.Row(elem_classes=["listen-buttons", app.when(lambda project: not _is_narrating(project))]):
            makes = {suffix: gr.Button(f"Make a {suffix}", visible=False, size="sm") for suffix in SUFFIXES}
        with gr.Row(elem_classes="vk-fields"):
            search = gr.Textbox(label="Find a sentence", max_lines=1, scale=3)
            doubtful = gr.Checkbox(label="Only doubtful")
        table = gr.HTML('<div class="vk-sentences"></div>', js_on_load=SCRIPT.read_text("utf-8"), padding=False)
    page_number, feed, deleting, revoicing = hidden_text("1"), hidden_text(), hidden_text(), hidden_text()
    feed.change(None, feed, js="page => { window.vkSentences = page; dispatchEvent(new Event('vk-sentences')); }")

    def draw(project: Project, name: str, words: str | None, only: bool, number: str) -> Any:
        if not (names := [narration.name for narration in list_narrations(project)]):
            return {feed: "", summary: ""}
        narration, idle = _shown(project, name), not _is_narrating(project)
        found = overview(narration, words or "", only, int(number))
        rows = [asdict(row) | {"audio": row.audio and _url(app.offer(project, row.audio))} for row in found.rows]
        voice, can_change = _voice_of(narration)
        drawn = {
            picker.view: gr.update(choices=names, value=narration.name),
            summary: markup.paragraph(f"{found.summary} {voice}"),
            resume: gr.update(value=found.next_step, visible=bool(found.next_step) and idle),
            revoice: gr.update(visible=can_change and idle),
            feed: json.dumps({"rows": rows, "page": found.page, "pages": found.pages}),
        }
        current = {file.suffix: is_current for file, is_current in found.files.items()}
        for suffix in SUFFIXES:
            label = f"Download the {'' if current.get(suffix) else 'earlier '}{suffix}"
            drawn[saves[suffix]] = gr.update(value=label, visible=suffix in current)
            drawn[makes[suffix]] = gr.update(visible=suffix not in current)
        return drawn

    def update(suffix: str, project: Project, name: str, *pronunciations: str) -> None:
        listen.pronunciations.apply(project, *pronunciations)
        submit_update(_named(project, name), suffix)

    def save(suffix: str, project: Project, name: str) -> str:
        return saving(app.offer(project, _named(project, name).file(suffix)))

    def carry_out(project: Project, name: str, typed: str, stored: str, command: Any) -> Any:
        """What narrating.js asks for. Returns the page to show."""
        if command.action == "page":
            return str(int(command.value))
        listen.pronunciations.apply(project, typed, stored)
        take_again(_named(project, name), str(command.id), str(command.value), listen.speaker)
        return gr.skip()

    def delete_if_confirmed(project: Project, answer: str) -> Any:
        if not answer:
            return gr.skip()
        _named(project, json.loads(answer)[0]).delete()
        return ""

    def revoice_if_confirmed(project: Project, answer: str) -> None:
        if answer:
            submit_update(_named(project, json.loads(answer)[0]), revoice=True)

    listing = [picker.chosen, search, doubtful, page_number]
    outputs = [picker.view, summary, resume, revoice, feed, *saves.values(), *makes.values()]
    changes = [picker.chosen.change, search.change, doubtful.change]
    app.watch(_state, draw, outputs, listing, also_on=[*changes, page_number.change])
    gr.on(changes, None, None, page_number, js="() => '1'")
    # The book in view, and not the latest, which another window may have begun since.
    speaking = [picker.view, *listen.pronunciations.inputs]
    app.on(
        table.input,
        carry_out,
        speaking,
        [page_number],
        event_data=gr.EventData,
        trigger_mode="multiple",
        preprocess=False,
    )
    app.on(resume.click, partial(update, ""), speaking, preprocess=False)
    for suffix in SUFFIXES:
        app.on(makes[suffix].click, partial(update, suffix), speaking, preprocess=False)
        app.on(saves[suffix].click, partial(save, suffix), [picker.view], [listen.download], preprocess=False)
    delete.click(None, picker.view, deleting, js=DELETE)
    app.on(deleting.change, delete_if_confirmed, [deleting], [picker.chosen])
    revoice.click(None, picker.view, revoicing, js=REVOICE)
    app.on(revoicing.change, revoice_if_confirmed, [revoicing])
    return picker.chosen


def _in_use(project: Project) -> tuple[str, float] | None:
    with suppress(InputError):
        return voice_in_use(project, verify=False).source, speed_in_use(project)
    return None


def _described(version: str, speed: float) -> str:
    return f"{label_of(version)}, at speed {speed:g}"


def _new_books_voice(project: Project) -> str:
    in_use = _in_use(project)
    return (
        markup.paragraph(f"A new book is read by the voice in use: {_described(*in_use)}.", "quiet") if in_use else ""
    )


def _voice_of(narration: Narration) -> tuple[str, bool]:
    """In words, and whether the voice in use is another."""
    delivery, in_use = Delivery(**narration.state()["delivery"]), _in_use(narration.project)
    if not narration.voice():
        return "The version that read it is no longer in the project, so it can say nothing new.", bool(in_use)
    own = delivery.voice, delivery.speed
    return f"Read by {_described(*own)}.", in_use not in (None, own)


def _shown(project: Project, name: str) -> Narration:
    """The chosen one, or else the latest."""
    if not (narrations := list_narrations(project)):
        raise InputError("That narration has been deleted. Add its file again.")
    return next((narration for narration in narrations if narration.name == name), narrations[0])


def _named(project: Project, name: str) -> Narration:
    if (narration := _shown(project, name)).name != name:
        raise InputError("That narration has been deleted.")
    return narration


def _is_narrating(project: Project) -> bool:
    return bool((job := latest_job(project, ["narrate"])) and job.active)


def _state(project: Project) -> Any:
    job = latest_job(project, ["narrate"])
    books = [narration.revision() for narration in list_narrations(project)]
    return job and (job.id, job.status, job.done), books, books and (_in_use(project), saved_pronunciations(project))


def _url(offered: str) -> str:
    return f"gradio_api/file={quote(offered)}"
