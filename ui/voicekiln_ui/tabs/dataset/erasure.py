"""The deleted clips that are still on disk, and erasing them before their time."""

import math
import time

import gradio as gr

from voicekiln.project.project import Project
from voicekiln.project.read_cache import cached_per_poll
from voicekiln.wording import count
from voicekiln.workflows.erase import erase_deleted, erasure_times
from voicekiln_ui import layout, markup
from voicekiln_ui.context import PageContext

EFFECT = (
    "Their sound and text go from this voice's folder, its training runs included, with the samples that "
    "were made from them. This cannot be undone. Versions that are already trained keep what they have learned, and "
    "the files that you added stay where they were."
)

_times = cached_per_poll(erasure_times)


def build(app: PageContext) -> None:
    with gr.Column(elem_classes=["vk-deleted", app.when(_times)]):
        app.live(_waiting)
        button = gr.Button("Erase now…", size="sm", elem_classes="vk-fit")
    button.click(None, js="() => { voicekiln.frame.openDialog('erase'); }")


def add_dialog(app: PageContext) -> None:
    with layout.dialog("erase", "Erase the deleted clips?"):
        gr.HTML(markup.paragraph(EFFECT))
        with gr.Row():
            gr.Button("Not now", elem_classes="vk-close")
            erase = gr.Button("Erase them for good", variant="stop", elem_classes="vk-close")
    app.on(erase.click, lambda project: app.tell(f"Erased {count(erase_deleted(app.library, project), 'clip')}."))


def _waiting(project: Project) -> str:
    if not (times := _times(project)):
        return ""
    left_s = max(times.values()) - time.time()
    when = f"within {count(math.ceil(left_s / 86400), 'day')}" if left_s > 0 else "soon"
    return markup.paragraph(f"{count(len(times), 'deleted clip')} will be erased for good {when}.", "quiet")
