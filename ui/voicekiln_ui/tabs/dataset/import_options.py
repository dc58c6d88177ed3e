"""Import options: a path, a preview that the user can correct, and how files are read and transcribed."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_args

import gradio as gr

from voicekiln import wording
from voicekiln.dataset.editor.ljspeech import held_clips
from voicekiln.dataset.import_options import DEFAULT_WHISPER, MULTILINGUAL_WHISPER, WHISPER_BYTES, Column
from voicekiln.dataset.ingest.uploads import SHOWN, Preview, names_at, preview
from voicekiln.errors import InputError
from voicekiln.jobs.queue import latest_job
from voicekiln.project.project import Project
from voicekiln.workflows import dataset_jobs
from voicekiln_ui import markup
from voicekiln_ui.context import PageContext, Picker
from voicekiln_ui.tabs.dataset.drop_area import Start, choices_in, has_begun, import_arguments

SEPARATORS = [("Automatic", ""), ("Pipe |", "|"), ("Comma ,", ","), ("Semicolon ;", ";"), ("Tab", "tab")]
MOST_SPEAKERS = 500
MISREAD = "If a drop was misread: undo it under Clips, press Preview, correct the reading and add it again."


@dataclass(frozen=True)
class Options:
    size: gr.Dropdown
    language: gr.Dropdown

    def starts(self, app: PageContext, button: gr.Button, kind: str) -> None:
        """Let the button start a job that uses Whisper."""

        def start(project: Project, size: str | None, language: str | None) -> None:
            dataset_jobs.start(project, kind, size=size or None, language=language or None)

        app.on(button.click, start, [self.size, self.language])


def build(app: PageContext, start: Start) -> Options:
    with gr.Row(equal_height=True):
        uploads = gr.File(
            label="Files to preview first", file_count="multiple", height=150, elem_id="dataset-trial-files"
        )
        with gr.Column():
            path = gr.Textbox(
                label="Or the path of a file, folder or zip", placeholder="Paste a path and press Enter", max_lines=1
            )
            with gr.Row():
                look = gr.Button("Preview", min_width=100)
                add = gr.Button("Add to the project", min_width=100)
    gr.HTML(markup.paragraph(MISREAD, "quiet"), elem_classes=app.when(_last_upload))
    shown = gr.HTML(elem_id="dataset-preview")
    with gr.Row(elem_classes="vk-fields"):
        separator = gr.Dropdown(SEPARATORS, value="", label="Separator", filterable=False)
        encoding = gr.Textbox(label="Encoding", placeholder="Automatic, or such as cp1251", max_lines=1)
        speaker = Picker("Speaker")
    kinds = f"From the left: {', '.join(get_args(Column))}"
    columns = gr.Textbox(label="Columns", placeholder="Automatic", info=kinds, max_lines=1)
    options = _whisper_fields()
    with gr.Row(elem_classes="vk-fields"):
        later = gr.Checkbox(label="Do not transcribe now", info="For recipes that need no text, such as the enhancer")
        again = gr.Button("Transcribe again", scale=0, elem_classes=app.when(has_begun))
    fields: list[Any] = [separator, columns, encoding, speaker.chosen, options.size, options.language]
    inputs = [uploads, path, *fields]

    def source(project: Project | None, files: list[str] | None, typed: str | None) -> dict[str, Any]:
        typed = (typed or "").strip()
        if files and typed:
            raise InputError("There are both files and a path. Clear one of them, and add it afterwards.")
        if typed:
            return {"path": str(app.server_path(typed)), "uploads": [], "names": [], "confined": app.access.exposed}
        if files:
            given = {"uploads": list(map(str, files)), "names": [Path(file).name for file in files]}
        elif project and (last := _last_upload(project)):
            given = last
        else:
            raise InputError('Put some recordings under "Files to preview first", or give their path.')
        return {"path": None, "confined": True, **given}

    def show(project: Project | None, files: list[str] | None, typed: str, *raw: str) -> Any:
        held = held_clips(project) if project else {}
        found = preview(choices=choices_in(*raw), held=held, **source(project, files, typed))
        names = [(f"{name} ({clips:,})", name) for name, clips in list(found.speakers.items())[:MOST_SPEAKERS]]
        return _html(found), gr.update(choices=[("All", ""), *names], value=raw[3] or "")

    def show_again(project: Project | None, earlier: str, files: list[str] | None, typed: str, *raw: str) -> Any:
        is_wanted = files or typed or (earlier and project and _last_upload(project))
        return show(project, files, typed, *raw) if is_wanted else ("", gr.skip())

    def begin(
        current: Project | None, language: str, chosen: str, no_text: bool, files: list[str], typed: str, *raw: str
    ) -> Any:
        given, choices = source(current, files, typed), choices_in(*raw)
        names = given["names"] or names_at(Path(given["path"]))
        if dataset_jobs.begins_project(current, names):
            dataset_jobs.check_usable(choices=choices, **given)
        project = start.project_for(current, names, language, chosen)
        dataset_jobs.start(project, "import", **given, **import_arguments(project, no_text, *raw))
        return *start.opening(project, current), None, "", "", "", "", "", "", gr.update(choices=[], value=None)

    drawn = [shown, speaker.view]
    cleared = [uploads, path, separator, columns, encoding, speaker.chosen, *drawn]
    changes = [uploads.change, separator.input, columns.submit, encoding.submit, speaker.chosen.change]
    app.on([look.click, path.submit], show, inputs, drawn, needs_project=False, show_progress="minimal")
    app.on(changes, show_again, [shown, *inputs], drawn, needs_project=False, trigger_mode="always_last")
    app.on(add.click, begin, [*start.fields, later, *inputs], [*start.openers, *cleared], needs_project=False)
    for_drops = "(...values) => { window.vkImportOptions = values; }"  # for drop_area.js
    gr.on([field.change for field in (later, *fields)], None, [later, *fields], js=for_drops)
    options.starts(app, again, "transcribe")
    return options


def _whisper_fields() -> Options:
    sizes = [(f"{size}, a download of {wording.size(needed)}", size) for size, needed in WHISPER_BYTES.items()]
    languages = [("The project's language", ""), ("Detect it for each clip", "auto")]
    with gr.Row(elem_classes="vk-fields"):
        return Options(
            gr.Dropdown(
                [(f"Default ({DEFAULT_WHISPER} for English, else {MULTILINGUAL_WHISPER})", ""), *sizes],
                value="",
                label="Whisper size",
                info="It writes missing text. Larger is more accurate and slower",
                filterable=False,
            ),
            gr.Dropdown(languages, value="", label="Spoken language", filterable=False),
        )


def _last_upload(project: Project) -> dict[str, Any] | None:
    job = latest_job(project, ["import"])
    uploads = job.arguments.get("uploads") if job else None
    if not job or not uploads:
        return None
    return {"uploads": uploads, "names": job.arguments.get("names") or [Path(file).name for file in uploads]}


def _html(found: Preview) -> str:
    parts = [markup.paragraph(found.summary, "strong"), *(markup.paragraph(note, "warning") for note in found.notes)]
    if table := found.table:
        separator = {"\t": "a tab", " ": "a space"}.get(table.separator, table.separator)
        advice = "If that is wrong, set Separator and Columns below."
        parts.append(markup.paragraph(f"{table.file} is divided at {separator} into these columns. {advice}", "quiet"))
        parts.append(markup.table(table.columns, [[cell[:200] for cell in row] for row in table.rows]))
    elif found.examples:
        parts.append(markup.table(["Recording", "Speaker", "Text"], found.examples))
    if found.rejected:
        rows = [(each.source, each.reason) for each in found.rejected[:SHOWN]]
        parts.append(markup.table([f"Will be left out ({len(found.rejected):,})", "Why"], rows))
    return "".join(parts)
