"""Which project the page opens, and the dialogs that rename and delete it."""

from collections.abc import Mapping

import gradio as gr

from voicekiln.errors import InputError
from voicekiln.library.projects import Library
from voicekiln.project.project import Project
from voicekiln.workflows.delete import delete_project
from voicekiln_ui import layout, markup
from voicekiln_ui.context import PageContext

ANY_PROJECT = "/"  # no project has this name, so the page opens the most recent one


def asked_for(library: Library, address: Mapping[str, str]) -> tuple[str, str]:
    """The name of the project to open, if any, and what the user must be told about it."""
    name = "" if address.get("new") else address.get("project") or next(iter(library.names()), "")
    if not name:
        return "", ""
    try:
        project = library.open(name)
        return project.name, project.restoration_notice() or ""
    except InputError as error:
        return "", str(error)


def add_dialogs(app: PageContext) -> None:
    with layout.dialog("rename", "Rename this voice"), gr.Row(elem_classes="vk-fields"):
        new_name = gr.Textbox(label="New name", max_lines=1)
        confirm = gr.Button("Rename", variant="primary", scale=0)

    def rename(project: Project, name: str) -> str:
        return name.strip() if name.strip() == project.name else app.library.rename(project.name, name).name

    app.project_name.change(None, app.project_name, new_name, js="name => name")
    app.on([confirm.click, new_name.submit], rename, [new_name], [app.open_project])

    with layout.dialog("delete", "Delete this voice?"):
        app.live(_what_deleting_does)
        with gr.Row():
            gr.Button("Keep it", elem_classes="vk-close")
            delete = gr.Button("Delete it for good", variant="stop")

    def remove(project: Project) -> str:
        delete_project(app.library, project.name)
        return ANY_PROJECT

    app.on(delete.click, remove, outputs=[app.open_project])


def _what_deleting_does(project: Project) -> str:
    return markup.paragraph(
        f'"{project.name}" goes with all its clips, training and versions, and what you recorded in Voicekiln. '
        "This cannot be undone. The files that you added stay where they were on your computer."
    )
