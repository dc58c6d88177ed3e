"""The bar above the tabs: creating, opening, carrying, renaming and deleting projects."""

from typing import Any

import gradio as gr

from voicekiln.errors import InputError
from voicekiln.project.project import Project
from voicekiln.workflows.delete import delete_project
from voicekiln_ui import markup, transfer
from voicekiln_ui.context import QUIETLY, PageContext

LANGUAGES = {
    "English": "en", "English (British)": "en_GB", "Afrikaans": "af", "Albanian": "sq", "Arabic": "ar",
    "Armenian": "hy", "Basque": "eu", "Bengali": "bn", "Bulgarian": "bg", "Catalan": "ca", "Chinese": "zh",
    "Czech": "cs", "Danish": "da", "Dutch": "nl", "Dutch (Belgium)": "nl_BE", "Estonian": "et", "Finnish": "fi",
    "French": "fr", "Georgian": "ka", "German": "de", "Greek": "el", "Gujarati": "gu", "Hebrew": "he", "Hindi": "hi",
    "Hungarian": "hu", "Icelandic": "is", "Indonesian": "id", "Italian": "it", "Japanese": "ja", "Kannada": "kn",
    "Kazakh": "kk", "Korean": "ko", "Kurdish": "ku", "Latvian": "lv", "Lithuanian": "lt", "Luxembourgish": "lb",
    "Malayalam": "ml", "Marathi": "mr", "Nepali": "ne", "Norwegian": "no", "Persian": "fa", "Polish": "pl",
    "Portuguese": "pt", "Portuguese (Portugal)": "pt_PT", "Romanian": "ro", "Russian": "ru", "Serbian": "sr",
    "Sinhala": "si", "Slovak": "sk", "Slovenian": "sl", "Spanish": "es", "Spanish (Argentina)": "es_AR",
    "Spanish (Mexico)": "es_MX", "Swahili": "sw", "Swedish": "sv", "Tamil": "ta", "Telugu": "te", "Thai": "th",
    "Turkish": "tr", "Ukrainian": "uk", "Urdu": "ur", "Uzbek": "uz", "Vietnamese": "vi", "Welsh": "cy",
}  # fmt: skip
TITLE = '<h1 class="vk-title">Voicekiln</h1>' + markup.paragraph(
    "A few minutes of recordings in, a voice out.", "quiet"
)
ANY_PROJECT = "/"  # no project has this name, so the page opens the most recent one


def build(app: PageContext, page: gr.Blocks) -> Any:
    """Returns the event after which the page knows its project."""
    with gr.Row(equal_height=True):
        gr.HTML(TITLE)
        picker = gr.Dropdown([], label="Project", interactive=True, filterable=False, visible=False)
    notice = gr.HTML(visible=False)
    with gr.Accordion("Projects: new, open, download, rename, delete", open=False) as panel:
        _creating(app)
        transfer.add_opening(app)
        with gr.Column(visible=False) as existing:
            transfer.add_download(app)
            _renaming_and_deleting(app)

    def greet(request: gr.Request) -> tuple[Any, ...]:
        names = app.library.names()
        name, problem = request.query_params.get("project") or next(iter(names), ""), ""
        try:
            if name:
                project = app.library.open(name)
                name, problem = project.name, project.restoration_notice() or ""
        except InputError as error:
            name, problem = "", str(error)
        return (
            name,
            gr.update(choices=names, value=name or None, visible=bool(names)),
            gr.update(value=markup.paragraph(problem, "error"), visible=bool(problem)),
            gr.skip() if name else gr.update(open=True),  # never shut it on a user who was quicker
            gr.update(visible=bool(name)),
        )

    picker.input(None, [picker, app.project_name], js="(name, open) => name === open || voicekiln.open(name)")
    return page.load(greet, None, [app.project_name, picker, notice, panel, existing], **QUIETLY)


def _creating(app: PageContext) -> None:
    with gr.Row(elem_classes="vk-fields"):
        name = gr.Textbox(label="Name of a new project", placeholder="The speaker's first name", max_lines=1)
        language = gr.Dropdown(
            list(LANGUAGES), value="English", label="Language (or type its code)", allow_custom_value=True
        )
        create = gr.Button("Create", variant="primary", scale=0)

    def make(_: Project | None, name: str, language: str | None) -> str:
        return app.library.create(name, LANGUAGES.get(language or "English", language or "")).name

    app.on([create.click, name.submit], make, [name, language], [app.open_project], needs_project=False)


def _renaming_and_deleting(app: PageContext) -> None:
    with gr.Row(elem_classes="vk-fields"):
        new_name = gr.Textbox(label="New name for this project", max_lines=1)
        rename = gr.Button("Rename", scale=0)
        delete = gr.Button("Delete…", scale=0)
    with gr.Column(visible=False) as confirmation:
        question = gr.HTML()
        with gr.Row():
            keep = gr.Button("Keep it")
            confirm = gr.Button("Delete it for good", variant="stop")

    def ask(project: Project) -> tuple[Any, str]:
        text = f'Delete "{project.name}" with its clips, runs and voices? This cannot be undone.'
        return gr.update(visible=True), markup.paragraph(
            f"{text} Your original recordings stay where they are.", "error"
        )

    def remove(project: Project) -> str:
        delete_project(app.library, project.name)
        return ANY_PROJECT

    app.on(
        [rename.click, new_name.submit],
        lambda project, name: app.library.rename(project.name, name).name,
        [new_name],
        [app.open_project],
    )
    app.on(delete.click, ask, outputs=[confirmation, question])
    app.on(keep.click, lambda _: gr.update(visible=False), outputs=[confirmation])
    app.on(confirm.click, remove, outputs=[app.open_project])
