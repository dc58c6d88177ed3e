"""The menu's dialogs about the computer that runs Voicekiln: whether it will do, a shortcut, and Quit."""

from collections.abc import Callable
from typing import Any

import gradio as gr
from starlette.background import BackgroundTask
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from voicekiln import doctor
from voicekiln.jobs.queue import request_stop
from voicekiln.workflows.status import activities
from voicekiln_ui import layout, markup
from voicekiln_ui.context import PageContext
from voicekiln_ui.desktop.shortcut import add_shortcut

CHECKING = markup.verdict("Checking…", "This takes some seconds.")
SHORTCUT = "Start Voicekiln from its icon, among your other applications, with the voices that you have here."


def add_dialogs(app: PageContext, end: Callable[[], None]) -> None:
    _add_check(app)
    if not app.access.exposed:  # a visitor from elsewhere could not start it again
        _add_shortcut(app)
        _add_quit(app, end)


def _add_check(app: PageContext) -> None:
    with layout.dialog("computer", "Can this computer make a voice?"):
        answer = gr.HTML(CHECKING)
        with gr.Accordion("Everything that was found", open=False):
            details = gr.Textbox(label="What was found", lines=3, max_lines=14, interactive=False, buttons=["copy"])
        button = gr.Button("Check again", elem_classes="vk-on-open")

    def check(_: object) -> tuple[str, str]:
        found = doctor.report(app.library.folder)
        return _answer_html(found), doctor.as_text(found)

    button.click(None, None, answer, js=f"() => `{CHECKING}`")
    app.on(button.click, check, [], [answer, details], needs_project=False)


def _answer_html(found: dict[str, Any]) -> str:
    works, reason = found["answer"]["works"], found["answer"]["reason"]
    verdict = markup.verdict("Yes" if works else "No", reason, "good" if works else "error")
    return verdict + "".join(markup.paragraph(advice, "warning") for advice in found["advice"])


def _add_shortcut(app: PageContext) -> None:
    with layout.dialog("shortcut", "Add a shortcut"):
        said = gr.HTML(markup.paragraph(SHORTCUT))
        button = gr.Button("Add the shortcut", variant="primary")

    def add(_: object) -> str:
        place = add_shortcut(app.library.folder)
        return markup.verdict("Voicekiln is among your applications", f"To remove it, delete {place}.", "good")

    app.on(button.click, add, outputs=[said], needs_project=False)


def _add_quit(app: PageContext, end: Callable[[], None]) -> None:
    with layout.dialog("quit", "Quit Voicekiln?"):
        gr.HTML('<div id="vk-quit-text"></div>')
        with gr.Row():
            gr.Button("Cancel", elem_classes="vk-close", min_width=80)
            stop = gr.Button("Stop and quit", elem_id="vk-stop-and-quit", min_width=150)
            leave = gr.Button("Quit", variant="primary", min_width=80)
    stop.click(None, js="() => { voicekiln.frame.quit(true); }")
    leave.click(None, js="() => { voicekiln.frame.quit(false); }")

    def respond(request: Request) -> Response:
        if request.query_params.get("stop") == "true":
            for activity in activities(app.library):
                request_stop(activity.project, activity.job.id)
        return Response(background=BackgroundTask(end))  # once the page has its answer

    app.routes.append(Route("/voicekiln/quit", respond, methods=["POST"]))
