"""Adding files: a preview that the user can correct, then the import."""

import re
from dataclasses import dataclass
from typing import Any, get_args

import gradio as gr

from voicekiln.contract.registry import get_recipe
from voicekiln.dataset.editor.corrections import held_clips
from voicekiln.dataset.import_options import DEFAULT_WHISPER, WHISPER_SIZES, Column, ImportChoices
from voicekiln.dataset.ingest.preview import SHOWN, Preview, preview
from voicekiln.errors import InputError
from voicekiln.jobs.launch import submit
from voicekiln.project.project import Project
from voicekiln.validation import checked
from voicekiln.workflows.practice import check_room
from voicekiln_ui import markup
from voicekiln_ui.context import PageContext, Picker
from voicekiln_ui.recipe_form import chosen_recipe

SEPARATORS = [("Automatic", ""), ("Pipe |", "|"), ("Comma ,", ","), ("Semicolon ;", ";"), ("Tab", "tab")]
MOST_SPEAKERS = 500


@dataclass(frozen=True)
class WhisperFields:
    size: gr.Dropdown
    language: gr.Dropdown


def needs_text(project: Project) -> bool:
    """Whether the recipe that the user is working towards does."""
    return get_recipe(chosen_recipe(project)).needs_text


def build(app: PageContext) -> WhisperFields:
    with gr.Row(equal_height=True):
        uploads = gr.File(
            label="Recordings, with their text if you have it",
            file_count="multiple",
            height=170,
            elem_id="dataset-files",
        )
        with gr.Column():
            path = gr.Textbox(
                label="Or the path of a file, folder or zip", placeholder="Paste a path and press Enter", max_lines=1
            )
            with gr.Row():
                look = gr.Button("Preview", min_width=100)
                add = gr.Button("Add to the project", variant="primary", min_width=100)
            practice = gr.Button("Try with a practice voice", size="md")
    shown = gr.HTML(elem_id="dataset-preview", padding=False)
    with gr.Accordion("How files are read and transcribed", open=False):
        with gr.Row(elem_classes="vk-fields"):
            separator = gr.Dropdown(SEPARATORS, value="", label="Separator", filterable=False)
            columns = gr.Textbox(
                label="Columns",
                placeholder="Automatic",
                info=f"From the left: {', '.join(get_args(Column))}",
                max_lines=1,
            )
            encoding = gr.Textbox(label="Encoding", placeholder="Automatic", info="Such as cp1251", max_lines=1)
            speaker = Picker("Speaker")
        with gr.Row(elem_classes="vk-fields"):
            sizes = [(f"Default ({DEFAULT_WHISPER})", ""), *((size, size) for size in WHISPER_SIZES)]
            languages = [("The project's language", ""), ("Detect it for each clip", "auto")]
            whisper = WhisperFields(
                gr.Dropdown(
                    sizes, value="", label="Whisper size", info="Larger is more accurate and slower", filterable=False
                ),
                gr.Dropdown(languages, value="", label="Spoken language", filterable=False),
            )
        later = gr.Checkbox(
            label="Do not transcribe now",
            info="For recipes that need no text, such as the enhancer. Choosing one does the same.",
        )
    fields = [separator, columns, encoding, speaker.chosen, whisper.size, whisper.language]
    inputs = [uploads, path, *fields]

    def source(files: list[str] | None, typed: str | None) -> dict[str, Any]:
        if files and typed and typed.strip():
            raise InputError("There are both uploads and a path. Clear one of them, and add it afterwards.")
        if not files and not (typed or "").strip():
            raise InputError("Drop some recordings on the left, or give their path.")
        where = None if files else str(app.server_path(typed or ""))
        return {"path": where, "uploads": [str(file) for file in files or []], "confined": app.access.exposed}

    def show(project: Project, files: list[str] | None, typed: str, *raw: str) -> Any:
        found = preview(choices=_choices(*raw), held=held_clips(project), **source(files, typed))
        names = [(f"{name} ({clips:,})", name) for name, clips in list(found.speakers.items())[:MOST_SPEAKERS]]
        return _html(found), gr.update(choices=[("All", ""), *names], value=raw[3] or "")

    def show_again(project: Project | None, files: list[str] | None, typed: str, *raw: str) -> Any:
        return show(project, files, typed, *raw) if project and (files or typed) else ("", gr.skip())

    def start(project: Project, no_text: bool, files: list[str] | None, typed: str, *raw: str) -> Any:
        choices = _choices(*raw).model_dump(exclude_none=True)
        submit(
            project, "import", choices=choices, needs_text=needs_text(project) and not no_text, **source(files, typed)
        )
        return None, "", "", "", "", "", "", gr.update(choices=[], value=None)

    def start_practice(project: Project) -> None:
        check_room(project)
        submit(project, "practice")

    drawn = [shown, speaker.view]
    app.on([look.click, path.submit], show, inputs, drawn, show_progress="minimal")
    changes = [uploads.change, separator.input, columns.submit, encoding.submit, speaker.chosen.change]
    app.on(changes, show_again, inputs, drawn, needs_project=False, trigger_mode="always_last")
    app.on(add.click, start, [later, *inputs], [uploads, path, separator, columns, encoding, speaker.chosen, *drawn])
    app.on(practice.click, start_practice)
    return whisper


def _choices(separator: str, columns: str, encoding: str, speaker: str, whisper: str, language: str) -> ImportChoices:
    values = {
        "separator": separator,
        "columns": re.findall(r"\w+", (columns or "").lower()),
        "encoding": (encoding or "").strip(),
        "speaker": speaker,
        "whisper": whisper,
        "spoken_language": language,
    }
    return checked(ImportChoices, {name: value for name, value in values.items() if value}, "choice")


def _html(found: Preview) -> str:
    parts = [markup.paragraph(found.summary, "strong"), *(markup.paragraph(note, "warning") for note in found.notes)]
    if table := found.table:
        separator = {"\t": "a tab", " ": "a space"}.get(table.separator, table.separator)
        advice = 'If that is wrong, open "How files are read and transcribed".'
        parts.append(markup.paragraph(f"{table.file} is divided at {separator} into these columns. {advice}", "quiet"))
        parts.append(markup.table(table.columns, [[cell[:200] for cell in row] for row in table.rows]))
    elif found.examples:
        parts.append(markup.table(["Recording", "Speaker", "Text"], found.examples))
    if found.rejected:
        rows = [(each.source, each.reason) for each in found.rejected[:SHOWN]]
        parts.append(markup.table([f"Will be left out ({len(found.rejected):,})", "Why"], rows))
    return "".join(parts)
