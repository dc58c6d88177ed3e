"""Recording in the browser, a prompt at a time."""

from pathlib import Path
from typing import Any

import gradio as gr

from voicekiln.dataset.editor.microphone import keep_take, take_warnings
from voicekiln.dataset.editor.prompts import prompts, unread_prompts, use_prompts
from voicekiln.errors import InputError
from voicekiln.project.project import Project
from voicekiln.wording import count
from voicekiln_ui import markup
from voicekiln_ui.context import PageContext


def build(app: PageContext) -> None:
    with gr.Accordion("Record here, a sentence at a time", open=False) as section:
        prompt = gr.Textbox(label="Read this aloud", elem_id="record-prompt", interactive=True)
        microphone = gr.Audio(
            sources=["microphone"],
            type="filepath",
            label="Your take",
            editable=False,
            buttons=[],
            elem_id="record-take",
        )
        advice = gr.HTML(elem_id="record-advice", padding=False)
        with gr.Row():
            keep = gr.Button("Keep", variant="primary")
            redo = gr.Button("Redo")
            skip = gr.Button("Skip this sentence")
            own_list = gr.UploadButton("Use my own sentences", file_types=[".txt", ".csv", ".tsv"])

    def judge(_: Project, take: str | None) -> str:
        if not take:
            return ""
        try:
            warnings = take_warnings(Path(take))
        except InputError as problem:
            return markup.paragraph(str(problem), "error")
        fine = markup.paragraph("The level is good. Listen to it, then press Keep or Redo.", "quiet")
        return "".join(markup.paragraph(warning, "warning") for warning in warnings) or fine

    def save(project: Project, take: str | None, text: str) -> Any:
        if not take:
            raise InputError("There is no take yet. Press Record, read the sentence and press Stop.")
        keep_take(project, Path(take), text or "")
        return _next_prompt(project, text)

    def load(project: Project, file: str) -> Any:
        app.tell(f"Using your {count(use_prompts(project, Path(file)), 'sentence')}.")
        return _next_prompt(project)

    def begin(project: Project, shown: str) -> Any:
        return gr.skip() if shown else _next_prompt(project)

    outputs = [prompt, microphone]
    app.on(section.expand, begin, [prompt], outputs)
    app.on(microphone.change, judge, [microphone], [advice], trigger_mode="always_last")
    app.on(keep.click, save, [microphone, prompt], outputs)
    app.on(skip.click, _next_prompt, [prompt], outputs)
    app.on(own_list.upload, load, [own_list], outputs)
    app.on(redo.click, lambda _: None, [], [microphone])


def _next_prompt(project: Project, shown: str | None = None) -> tuple[Any, None]:
    everything, unread = prompts(project), unread_prompts(project)
    later = set(everything[everything.index(shown) + 1 :]) if shown in everything else set()
    upcoming = next((prompt for prompt in unread if prompt in later), unread[0] if unread else "")
    if not upcoming:
        label = "Type a sentence to read, or use a list of your own"
    else:
        label = f"Read this aloud ({len(everything) - len(unread):,} of {len(everything):,} recorded)"
    return gr.update(value=upcoming, label=label), None
