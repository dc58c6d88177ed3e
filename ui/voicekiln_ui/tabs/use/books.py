"""Books: the form that adds one, the shelf, and the sentences of one. books_sentences.js draws and plays those."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from html import escape
from pathlib import Path
from typing import Any

import gradio as gr

from voicekiln import wording
from voicekiln.errors import InputError
from voicekiln.jobs.queue import active_jobs
from voicekiln.narration.chapters import Outline, outline_of
from voicekiln.narration.formats import FORMATS, read_book
from voicekiln.narration.output import AUDIO_SUFFIXES, CHAPTERS_SUFFIX, SUBTITLE_SUFFIXES
from voicekiln.narration.overview import PAGE_LENGTH, ShelfEntry, sentence_page, shelf_entry
from voicekiln.narration.preview import speak_opening, speak_word, unusual_words
from voicekiln.narration.records import find_narration, list_narrations
from voicekiln.narration.requests import PAGE_SUFFIXES, Changes, Request, submit_update, submit_upload
from voicekiln.narration.takes import take_again
from voicekiln.project.project import Project
from voicekiln.runs.in_use import speed_in_use
from voicekiln.speaking.pronunciations import add_pronunciations, saved_pronunciations
from voicekiln.speaking.voices import run_in_use
from voicekiln.text.respelling import entry_key
from voicekiln_ui import layout, markup
from voicekiln_ui.access import uploaded
from voicekiln_ui.context import PageContext, hidden_text, saving

WORDS_PER_SECOND = 2.6  # at speed 1
SENTENCES = Path(__file__).with_name("books_sentences.js")
# For lists of any length, which Gradio's own buttons cannot make. The shelf may be redrawn between press and release.
ACTIONS = """
const send = ({ dataset: { action, id, value, confirm: question } }, box) =>
    (!question || confirm(question)) && trigger("input", { action, id, value: box ? box.value : value });
const press = ({ target }) => target.matches("button") && send(target, target.closest("li")?.querySelector("input"));
element.addEventListener("mousedown", event => event.button || press(event));
element.addEventListener("click", event => event.detail || press(event));
element.addEventListener("change", ({ target }) => send(target, target));
"""
AS_ASKED: dict[str, Any] = {"event_data": gr.EventData, "trigger_mode": "multiple", "preprocess": False}


def build(app: PageContext) -> None:
    chosen = hidden_text()  # the book whose sentences are shown; if empty, the latest
    with gr.Column(elem_classes=app.when(run_in_use)):
        _new_book(app, chosen)
    with gr.Column(elem_classes=app.when(list_narrations)):
        _shelf(app, chosen)
        _sentences(app, chosen)


def _new_book(app: PageContext, chosen: gr.Textbox) -> None:
    file = gr.File(label=f"A book or subtitles: {FORMATS}", height=130, elem_id="book-file")
    with gr.Column(visible=False) as form:
        with gr.Row():
            title, author, narrator = (gr.Textbox(label=name, max_lines=1) for name in ("Title", "Author", "Narrator"))
        with gr.Row():
            kinds = [*((suffix, suffix) for suffix in AUDIO_SUFFIXES), ("An MP3 for each chapter", CHAPTERS_SUFFIX)]
            audio = gr.Dropdown(kinds, label="Audio", filterable=False)
            kinds = [("None", ""), *((suffix, suffix) for suffix in SUBTITLE_SUFFIXES)]
            subtitles = gr.Dropdown(kinds, label="Subtitles", filterable=False)
            dialogue = gr.Dropdown([], label="Voice for dialogue", filterable=False, interactive=True)
        with gr.Accordion(open=False) as folded:
            boxes = gr.CheckboxGroup([], show_label=False, container=False, interactive=True)
        with gr.Accordion("Names and rare words", open=False):
            words = gr.HTML(js_on_load=ACTIONS, padding=False, elem_id="book-words")
        with gr.Accordion("Cover, and checking", open=False):
            cover = gr.File(label="A picture, in place of the book's own cover", height=130, elem_id="book-cover")
            check = gr.Checkbox(label="Then list the sentences that may have come out wrong (slower)")
        with layout.buttons():
            start = gr.Button("Narrate", variant="primary", size="md")
            hear = gr.Button("Hear a sample", size="md")
        sample = gr.Audio(label="Sample", autoplay=True, interactive=False, buttons=[], visible=False)
    ticks, word_sound = hidden_text(), hidden_text()  # `ticks` has the numbers, as the boxes exist only once unfolded
    boxes.input(None, boxes, ticks, js="numbers => (numbers ?? []).join()")
    word_sound.change(None, word_sound, js="address => { new Audio(address).play(); }")

    def draw(project: Project, given: Any) -> Any:
        if not (source := uploaded(given)):
            return {form: gr.update(visible=False)}
        outline = outline_of(book := read_book(source))
        ticked = [chapter.number for chapter in outline.chapters if chapter.included]
        matter = len(outline.chapters) - len(ticked)
        found = f", of which {matter:,} found to be front or back matter" * bool(matter)
        others = [name for name in app.library.names() if name != project.name]
        return {
            form: gr.update(visible=True),
            title: gr.update(value="", placeholder=outline.title),
            author: gr.update(value="", placeholder=book.author or project.name),
            narrator: gr.update(value="", placeholder=project.name),
            dialogue: gr.update(choices=[project.name, *others], value=project.name, visible=bool(others)),
            folded: gr.update(label=f"Choose the chapters ({len(outline.chapters):,}{found})"),
            boxes: gr.update(choices=_chapter_choices(outline, speed_in_use(project)), value=ticked),
            ticks: ",".join(map(str, ticked)),
            words: _word_list(unusual_words(outline), saved_pronunciations(project)),
            cover: None,
            sample: gr.update(value=None, visible=False),
        }

    def pronounce(project: Project, asked: Any) -> Any:
        add_pronunciations(project, {str(asked.id): str(asked.value).strip() or None})
        if asked.action != "play":
            return gr.skip()
        return saving(app.offer(project, speak_word(project, str(asked.id), app.speaker)))

    def play_sample(project: Project, given: Any, ticked: str) -> Any:
        outline = outline_of(read_book(_source(given, ticked)), ticked)
        return gr.update(value=app.offer(project, speak_opening(project, outline, app.speaker)), visible=True)

    def narrate(
        project: Project, given: Any, ticked: str, picture: Any, checked: bool, sound: str, text: str, *details: str
    ) -> Any:
        source, known = _source(given, ticked), list_narrations(project)
        named = dict(zip(("title", "author", "narrator", "dialogue"), details, strict=True))
        changes: dict[str, Any] = {name: value for name, value in named.items() if value}
        request = Request(Changes(cover=uploaded(picture), **changes), ticked, bool(checked))
        if (narration := submit_upload(project, source, [sound, text], request)) in known:
            app.tell(f"This is a new version of {narration.name}, which keeps its voice and your corrections.")
        elif narration.name != source.name:
            app.tell(f"Another book is called {source.name}, so this one is {narration.name}.")
        return None, ""

    drawn = [form, title, author, narrator, dialogue, folded, boxes, ticks, words, cover, sample]
    app.on(file.change, draw, [file], drawn, preprocess=False, trigger_mode="always_last")
    app.on(words.input, pronounce, [], [word_sound], **AS_ASKED)
    app.on(hear.click, play_sample, [file, ticks], [sample], preprocess=False)
    inputs = [file, ticks, cover, check, audio, subtitles, title, author, narrator, dialogue]
    app.on(start.click, narrate, inputs, [file, chosen], preprocess=False)


def _source(given: Any, ticked: str) -> Path:
    if not (source := uploaded(given)):
        raise InputError(f"Add the file to narrate first: a {FORMATS}.")
    if not ticked:
        raise InputError("Tick at least one chapter.")
    return source


def _chapter_choices(outline: Outline, speed: float) -> list[tuple[str, int]]:
    pace = WORDS_PER_SECOND * speed
    return [(f"{c.number}. {c.title} ({wording.duration(c.words / pace)})", c.number) for c in outline.chapters]


def _word_list(counts: Mapping[str, int], pronunciations: Mapping[str, str]) -> str:
    said = {entry_key(word): spoken for word, spoken in pronunciations.items()}
    rows = "".join(
        f'<li><button data-action="play" data-id="{escape(word)}" aria-label="Play {escape(word)}">▶</button>'
        f'<label>{escape(word)} ({count:,}) <input data-action="save" data-id="{escape(word)}" '
        f'value="{escape(said.get(entry_key(word), ""))}" placeholder="A spelling that sounds right"></label></li>'
        for word, count in counts.items()
    )
    return f'<ul class="vk-words">{rows}</ul>' if rows else markup.paragraph("It has none.", "quiet")


def _shelf(app: PageContext, chosen: gr.Textbox) -> None:
    def html(project: Project) -> str:
        return "".join(_card(shelf_entry(narration)) for narration in list_narrations(project))

    def carry_out(project: Project, asked: Any) -> Any:
        narration = find_narration(project, str(asked.id))
        match asked.action:
            case "open":
                return {chosen: narration.name}
            case "save" if asked.value in PAGE_SUFFIXES:
                return {app.download: saving(app.offer(project, narration.file(asked.value)))}
            case "make":
                submit_update(narration, str(asked.value))
            case "revoice":
                submit_update(narration, revoice=True)
            case "stop":
                narration.stop()
            case "delete":
                narration.delete()
        return gr.skip()

    shelf = app.live(html, js_on_load=ACTIONS, padding=False, elem_id="book-shelf")
    app.on(shelf.input, carry_out, [], [chosen, app.download], **AS_ASKED)


def _card(book: ShelfEntry) -> str:
    def button(label: str, action: str, value: str = "", confirm: str = "") -> str:
        data = {"action": action, "id": book.name, "value": value, "confirm": confirm}
        attributes = " ".join(f'data-{name}="{escape(text)}"' for name, text in data.items())
        return f"<button {attributes}>{escape(label)}</button>"

    def noun(suffix: str) -> str:
        return ".zip of chapters" if suffix == CHAPTERS_SUFFIX else suffix

    current, at_work = (
        {file.suffix: is_current for file, is_current in book.files.items()},
        book.job and book.job.active,
    )
    buttons = [button("Stop", "stop")] if at_work else [button(book.next_step, "make")] if book.next_step else []
    buttons += [
        button(f"Download the {'earlier ' * (not new)}{noun(kind)}", "save", kind) for kind, new in current.items()
    ]
    more = [button(f"Make a {noun(suffix)}", "make", suffix) for suffix in PAGE_SUFFIXES if suffix not in current]
    if book.can_change_voice:
        question = f"Speak {book.name} again with the voice in use? Its files are replaced when that is done."
        more.append(button("Change its voice", "revoice", confirm=question))
    more.append(button("Delete it", "delete", confirm=f"Delete {book.name}, with its corrections and files?"))
    cover = f'<img alt="" src="data:image/jpeg;base64,{escape(book.thumbnail)}">' if book.thumbnail else "<i></i>"
    texts = [
        markup.paragraph(" · ".join(filter(None, [book.author, book.name, book.voice])), "quiet"),
        _progress(book),
        *(markup.paragraph(text, "warning") for text in book.warnings),
    ]
    # The page keeps a fold open by its text, so that holds the book's name.
    fold = f"<details><summary>More<span hidden>{escape(book.name)}</span></summary>{''.join(more)}</details>"
    return (
        f'<article class="vk-book">{cover}<div><h3>{escape(book.title)}</h3>{"".join(texts)}'
        f"{''.join(buttons)}{button('Show its sentences', 'open')}{'' if at_work else fold}</div></article>"
    )


def _progress(book: ShelfEntry) -> str:
    if book.job and book.job.status == "queued" and not book.job.stop_requested:
        return markup.paragraph("Waiting for its turn.")
    return (markup.job_state(book.job) if book.job else "") + markup.paragraph(book.summary)


def _sentences(app: PageContext, chosen: gr.Textbox) -> None:
    with gr.Row(elem_classes="vk-fields"):
        search = gr.Textbox(label="Find a sentence", max_lines=1, scale=3)
        doubtful = gr.Checkbox(label="Only doubtful")
    table = gr.HTML('<div class="vk-sentences"></div>', js_on_load=SENTENCES.read_text("utf-8"), padding=False)
    page_number, feed, in_view = hidden_text("1"), hidden_text(), hidden_text()
    feed.change(None, feed, js="page => { window.vkSentences = page; dispatchEvent(new Event('vk-sentences')); }")

    def draw(project: Project, name: str, words: str | None, only: bool, number: str) -> Any:
        if not (narrations := list_narrations(project)):
            return "", "", gr.skip()
        narration = next((each for each in narrations if each.name == name), narrations[0])
        found = sentence_page(narration, words or "", only, int(number))
        rows = [asdict(row) | {"audio": row.audio and _address(app.offer(project, row.audio))} for row in found.rows]
        page = json.dumps({"rows": rows, "page": found.page, "pages": found.pages})
        return page, narration.name, gr.update(label=f"Find a sentence in {narration.name}")

    def carry_out(project: Project, name: str, asked: Any) -> Any:
        """Returns the page to show."""
        if asked.action == "page":
            return str(int(asked.value))
        take_again(find_narration(project, name), str(asked.id), str(asked.value), app.speaker)
        return gr.skip()

    changes, listing = [chosen.change, search.change, doubtful.change], [chosen, search, doubtful, page_number]
    app.watch(_sentences_state, draw, [feed, in_view, search], listing, also_on=[*changes, page_number.change])
    gr.on(changes, None, None, page_number, js="() => '1'")
    chosen.change(None, chosen, js="name => { if (name) document.querySelector('.vk-sentences').scrollIntoView(); }")
    # The book in view, and not the latest, which another window may have begun since.
    app.on(table.input, carry_out, [in_view], [page_number], **AS_ASKED)


def _sentences_state(project: Project) -> Any:
    """Past the first page, it changes only for every few sentences that are spoken."""
    jobs = [job for job in active_jobs(project) if job.kind == "narrate"]
    progress = [(job.id, job.activity, min(job.done, PAGE_LENGTH), job.done // 10) for job in jobs]
    return progress, [narration.revision() for narration in list_narrations(project)]


def _address(offered: str) -> str:
    """The same each time, as a changed one shows that a sentence has a new take."""
    return saving(offered).partition("#")[0]
