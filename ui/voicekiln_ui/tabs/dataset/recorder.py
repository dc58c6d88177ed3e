"""Recording in the browser, a prompt at a time."""

import json
from pathlib import Path
from typing import Any

import gradio as gr

from voicekiln.dataset.checks.phoneme_coverage import phoneme_coverage
from voicekiln.dataset.editor.microphone import keep_take, take_warnings
from voicekiln.dataset.editor.prompts import (
    first_prompts,
    is_own_prompt,
    prompts,
    read_prompts,
    unread_prompts,
    use_prompts,
)
from voicekiln.dataset.languages import language_code
from voicekiln.errors import InputError
from voicekiln.project.project import Project
from voicekiln.wording import count
from voicekiln_ui import layout, markup
from voicekiln_ui.context import PageContext, hidden_text
from voicekiln_ui.tabs.dataset.drop_area import Start

MOST_SOUNDS = 3
NO_PROMPT = "Type a sentence to read, or use a list of your own"


def build(app: PageContext, start: Start, tab: gr.Tab) -> None:
    prompt = gr.Textbox(label="Read this aloud", elem_id="record-prompt", interactive=True, lines=2)
    microphone = gr.Audio(
        sources=["microphone"], type="filepath", label="Your take", editable=False, buttons=[], elem_id="record-take"
    )
    advice = gr.HTML(elem_id="record-advice")
    with layout.buttons():
        keep = gr.Button("Keep")
        redo = gr.Button("Record it again")
        skip = gr.Button("Skip this sentence", elem_classes="vk-repeats")
        own_list = gr.UploadButton("Use my own sentences", file_types=[".txt", ".csv", ".tsv"])
    skipped = hidden_text("[]")

    def judge(_: Project | None, take: str | None) -> str:
        if not take:
            return ""
        try:
            warnings = take_warnings(Path(take))
        except InputError as problem:
            return markup.paragraph(str(problem), "error")
        fine = markup.paragraph("The level is good. Listen to it, and press Keep if you like it.", "quiet")
        return "".join(markup.paragraph(warning, "warning") for warning in warnings) or fine

    def save(current: Project | None, passed: str, language: str, chosen: str, take: str | None, text: str) -> Any:
        if not take:
            raise InputError("There is no take yet. Press Record, read the sentence and press Stop.")
        take_warnings(Path(take))  # a refusal must leave no empty project behind
        project = start.project_for(current, ["take.wav"], language, chosen)
        keep_take(project, Path(take), text or "")
        return *_next_prompt(project, passed, language), None, *start.opening(project, current)

    def load(current: Project | None, language: str, chosen: str, file: str) -> Any:
        read_prompts(Path(file))  # a refusal must leave no empty project behind
        project = start.project_for(current, [], language, chosen)
        app.tell(f"Using your {count(use_prompts(project, Path(file)), 'sentence')}.")
        return *_next_prompt(project, "[]", language), None, *start.opening(project, current)

    def pass_over(project: Project | None, passed: str, language: str, shown: str) -> Any:
        return *_next_prompt(project, json.dumps([*json.loads(passed), shown]), language), None

    def begin(project: Project | None, passed: str, language: str, shown: str, take: str | None) -> Any:
        """The clips may have changed meanwhile. A sentence that is typed, or has a take, stays."""
        is_ours = not shown or is_own_prompt(shown) or (project is not None and shown in prompts(project))
        return _next_prompt(project, passed, language) if is_ours and not take else gr.skip()

    anyway: dict[str, Any] = {"needs_project": False}
    outputs = [prompt, skipped, microphone]
    openings = [tab.select, start.record.click, start.language.change]
    inputs = [skipped, start.language, prompt]
    app.on(openings, begin, [*inputs, microphone], outputs[:2], trigger_mode="always_last", **anyway)
    app.on(microphone.change, judge, [microphone], [advice], trigger_mode="always_last", **anyway)
    app.on(keep.click, save, [skipped, *start.fields, microphone, prompt], [*outputs, *start.openers], **anyway)
    app.on(skip.click, pass_over, inputs, outputs, **anyway)
    app.on(own_list.upload, load, [*start.fields, own_list], [*outputs, *start.openers], **anyway)
    app.on(redo.click, lambda _: None, [], [microphone], **anyway)


def _next_prompt(project: Project | None, skipped: str, language: str | None) -> tuple[Any, str]:
    """With the sentences that have been skipped, which come again once all the others are read."""
    unread = unread_prompts(project) if project else first_prompts(language_code(language or "en"))
    passed = set(json.loads(skipped))
    if not (fresh := [prompt for prompt in unread if prompt not in passed]):
        fresh, skipped = unread, "[]"
    if not fresh:
        return gr.update(value="", label=NO_PROMPT, info=""), skipped
    total = len(prompts(project)) if project else len(unread)
    label = f"Read this aloud ({total - len(unread):,} of {total:,} recorded)"
    sounds = project and phoneme_coverage(project)
    lacking = ", ".join(sounds.rare[:MOST_SOUNDS]) if sounds else ""
    info = f"First come the sounds that your recordings lack, such as {lacking}." if lacking else ""
    return gr.update(value=fresh[0], label=label, info=info), skipped
