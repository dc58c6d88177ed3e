"""The ways to begin: the drop area, Record and the practice voice. Each makes a project if none is open."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import gradio as gr

from voicekiln import wording
from voicekiln.contract.registry import get_recipe
from voicekiln.dataset.clips import has_clips
from voicekiln.dataset.import_options import DEFAULT_WHISPER, MULTILINGUAL_WHISPER, WHISPER_BYTES, ImportChoices
from voicekiln.dataset.languages import LANGUAGES, browser_language, language_code, language_name
from voicekiln.dataset.limits import MAX_UPLOAD_BYTES
from voicekiln.library.archive import holds_project
from voicekiln.library.projects import check_language
from voicekiln.project.project import Project
from voicekiln.validation import checked
from voicekiln.workflows import dataset_jobs
from voicekiln.workflows.practice import check_room
from voicekiln_ui import layout
from voicekiln_ui.access import uploaded
from voicekiln_ui.context import QUIETLY, Message, PageContext, hidden_text, scripted
from voicekiln_ui.recipe_form.drafts import chosen_recipe
from voicekiln_ui.tabs.dataset.activity import AWAITED

SCRIPT = Path(__file__).with_suffix(".js")
WELCOME = '<i class="vk-welcome"></i>'  # dataset.css lays the tab out by its presence
AREA = f"""
<div class="vk-drop" data-most-bytes="{MAX_UPLOAD_BYTES}">
  <svg viewBox="0 0 64 32" aria-hidden="true">
    <path d="M4 14v4M12 10v12M20 4v24M28 11v10M36 2v28M44 8v16M52 12v8M60 15v2"/>
  </svg>
  <h2>Drop recordings of one person here</h2>
  <p class="vk-drop-hint">Audio or video files, a folder or a zip. Ten minutes of speech make a good voice.</p>
  <p class="vk-drop-more">Drop more recordings here</p>
  <button type="button" class="vk-choose">Choose files</button>
  <input type="file" multiple hidden>
  <p class="vk-drop-note">Add their text if you have it. If not, it is written for you, after a download of
    {wording.size(WHISPER_BYTES[DEFAULT_WHISPER])} the first time, and
    {wording.size(WHISPER_BYTES[MULTILINGUAL_WHISPER])} more for a language other than English.</p>
  <div class="vk-drop-state" role="status"></div>
</div>"""
CHOICES = ("separator", "columns", "encoding", "speaker", "whisper", "spoken_language")  # as under Import options


@dataclass(frozen=True)
class Start:
    app: PageContext
    language: gr.Dropdown
    chosen: gr.Textbox  # empty while the language is only the browser's
    record: gr.Button
    options: gr.Button

    @property
    def fields(self) -> list[Any]:
        """The inputs whose values `project_for` takes."""
        return [self.language, self.chosen]

    def project_for(self, current: Project | None, names: Sequence[str], language: str | None, chosen: str) -> Project:
        return dataset_jobs.project_for(self.app.library, current, names, language or "en", guessed=not chosen)

    @property
    def openers(self) -> list[Any]:
        """The outputs whose values `opening` gives."""
        return [self.app.project_name, self.app.open_project]

    @staticmethod
    def opening(project: Project, current: Project | None) -> tuple[Any, Any]:
        """The page is loaded afresh only if it has another project to forget."""
        if project == current:
            return gr.skip(), gr.skip()
        return (gr.skip(), project.name) if current else (project.name, gr.skip())


def build(app: PageContext) -> Start:
    app.live(lambda project: "" if has_begun(project) else WELCOME, WELCOME, elem_classes="vk-hidden")
    with gr.Row(elem_classes="vk-start"):
        scripted(AREA, SCRIPT, partial(_take_drop, app), elem_id="dataset-files", apply_default_css=False)
        language = gr.Dropdown(
            list(LANGUAGES), value="English", label="Language", allow_custom_value=True, elem_id="dataset-language"
        )
    with layout.buttons("vk-other-ways"):
        record = gr.Button("Record", elem_id="dataset-record")
        practice = gr.Button("Try with a practice voice")
        options = gr.Button("Import options")
    start = Start(app, language, hidden_text(elem_id="dataset-language-chosen"), record, options)

    def practise(current: Project | None) -> Any:
        project = current or app.library.create_like("Practice voice")
        check_room(project)
        dataset_jobs.start(project, "practice")
        return start.opening(project, current)

    app.on(practice.click, practise, outputs=start.openers, needs_project=False)
    created = hidden_text(elem_id="dataset-created")  # drop_area.js writes a first project's name here
    created.change(None, created, app.project_name, js="name => name")
    _follow_language(app, start)
    return start


def has_begun(project: Project) -> bool:
    """Deleted clips count, so that Undo and Redo stay in view."""
    return bool(dataset_jobs.jobs_at_work(project)) or has_clips(project, "ever added")


def _follow_language(app: PageContext, start: Start) -> None:
    def preset(name: str, request: gr.Request) -> Any:
        return gr.skip() if name else language_name(browser_language(request.headers.get("accept-language", "")))

    def choose(project: Project | None, typed: str | None) -> tuple[str, str]:
        if not (typed or "").strip():
            return language_name(project.language if project else "en"), ""
        code = check_language(language_code(typed or ""))
        if project:
            dataset_jobs.set_language(project, code)
        return language_name(code), "chosen"

    def draw(project: Project) -> str:
        return language_name(project.language)

    gr.on(None, preset, [app.project_name], [start.language], **QUIETLY)
    app.watch(lambda project: project.language, draw, [start.language])
    app.on(
        start.language.input, choose, [start.language], start.fields, needs_project=False, trigger_mode="always_last"
    )


def _take_drop(app: PageContext, drop: Message) -> Message:
    """A project that was deleted or renamed meanwhile is no reason to refuse the files."""
    name = drop["project"]
    current = app.library.open(name) if name and app.library.exists(name) else None
    uploads = [str(uploaded(file)) for file in drop["files"]]
    names = [str(file["name"]) for file in drop["files"]]
    if len(uploads) == 1 and holds_project(Path(uploads[0])):
        return {"is_project": True}
    choices = choices_in(*drop["options"][1:])
    if not current and dataset_jobs.are_transcripts(names):
        return {"waits": AWAITED}
    if dataset_jobs.begins_project(current, names):
        dataset_jobs.check_usable(None, uploads, names, choices)
    project = dataset_jobs.project_for(
        app.library, current, names, drop["language"] or "en", guessed=not drop["chosen"]
    )
    dataset_jobs.start_upload(project, uploads, names, **import_arguments(project, *drop["options"]))
    return {"project": project.name}


def needs_text(project: Project) -> bool:
    """Whether the recipe that the user is working towards does."""
    return get_recipe(chosen_recipe(project)).needs_text


def choices_in(*fields: str | None) -> ImportChoices:
    values: dict[str, Any] = dict(zip(CHOICES, fields, strict=False))
    values["columns"] = re.findall(r"\w+", (values.get("columns") or "").lower())
    values["encoding"] = (values.get("encoding") or "").strip()
    return checked(ImportChoices, {name: value for name, value in values.items() if value}, "choice")


def import_arguments(project: Project | None, no_text: bool = False, *fields: str | None) -> dict[str, Any]:
    transcribe = not no_text and (not project or needs_text(project))
    return {"choices": choices_in(*fields).model_dump(exclude_none=True), "needs_text": transcribe}
