"""Adding, changing, deleting and exporting Talk's phrases."""

from typing import Any

import gradio as gr

from voicekiln.dataset.clips import included_clips, revision
from voicekiln.exporting.phrases import export_board, export_wavs
from voicekiln.project.project import Project
from voicekiln.speaking.phrases import DEFAULT_GROUP, Phrase, add_phrase, change_phrase, get_phrase, list_phrases
from voicekiln.workflows.phrases import delete_phrase
from voicekiln_ui import layout, markup
from voicekiln_ui.access import uploaded
from voicekiln_ui.context import PageContext
from voicekiln_ui.tabs.use.downloads import handed_over

LONGEST_LABEL = 80
NO_CLIP = ("None", "")


def build(app: PageContext) -> None:
    with gr.Accordion("Add a phrase", open=False) as fold:
        _addition(app, fold)
    with gr.Column(elem_classes=app.when(list_phrases)):
        with gr.Accordion("Change or delete a phrase", open=False) as fold:
            _change(app, fold)
        with gr.Accordion("Export the phrases", open=False):
            _export(app)


def _addition(app: PageContext, fold: gr.Accordion) -> None:
    with gr.Row():
        text = gr.Textbox(label="Words", max_lines=1, scale=3)
        group = gr.Textbox(label="Group", placeholder=DEFAULT_GROUP, max_lines=1)
    gr.HTML(markup.paragraph("The voice speaks it, unless you give it a recording of your own or a clip.", "quiet"))
    sources: Any = ["microphone", "upload"]
    recording = gr.Audio(sources=sources, label="Your recording", editable=False, buttons=[], elem_id="phrase-take")
    clip = gr.Dropdown([NO_CLIP], label="Or one of your clips", info="If you delete the clip, the phrase goes too.")
    with layout.buttons():
        save = gr.Button("Save the phrase", size="md")

    def add(project: Project, words: str | None, group_name: str | None, take: Any, clip_id: str | None) -> Any:
        chosen = int(clip_id) if clip_id else None
        phrase = add_phrase(project, words or "", group_name or "", recording=uploaded(take), clip_id=chosen)
        app.tell(f'Saved in "{phrase.group_name}".')
        return "", None, ""

    def draw(project: Project) -> Any:
        clips = [(clip.text or f"Clip {clip.id}, without text", str(clip.id)) for clip in included_clips(project)]
        return gr.update(choices=[NO_CLIP, *clips])

    inputs = [text, group, recording, clip]
    app.on([save.click, text.submit, group.submit], add, inputs, [text, recording, clip], preprocess=False)
    app.watch(revision, draw, [clip], also_on=[fold.expand])


def _change(app: PageContext, fold: gr.Accordion) -> None:
    chosen = gr.Dropdown([], label="Phrase", interactive=True)
    with gr.Row():
        text = gr.Textbox(label="New words", max_lines=1, scale=3)
        group = gr.Textbox(label="New group", max_lines=1)
    with layout.buttons():
        save, delete = gr.Button("Save the change", size="md"), gr.Button("Delete the phrase", size="md")

    def fill(project: Project, phrase_id: int | None) -> tuple[str, str]:
        phrase = get_phrase(project, phrase_id)
        return phrase.text, phrase.group_name

    def change(project: Project, phrase_id: int | None, words: str | None, group_name: str | None) -> None:
        change_phrase(project, phrase_id, words or "", group_name or "")
        app.tell("Saved.")

    def remove(project: Project, phrase_id: int | bool | None) -> Any:
        if phrase_id is False:  # not confirmed
            return gr.skip()
        delete_phrase(app.library, project, phrase_id)
        app.tell("Deleted.")
        return None, "", ""

    def draw(project: Project) -> Any:
        return gr.update(choices=[(_label(phrase), phrase.id) for phrase in list_phrases(project)])

    question = "Delete this phrase for good, with its recording if it has one?"
    confirmed = f"(project, phrase) => [project, !phrase || confirm('{question}') ? phrase : false]"
    app.on(chosen.select, fill, [chosen], [text, group], preprocess=False, trigger_mode="always_last")
    app.on([save.click, text.submit, group.submit], change, [chosen, text, group], preprocess=False)
    app.on(delete.click, remove, [chosen], [chosen, text, group], preprocess=False, js=confirmed)
    app.watch(list_phrases, draw, [chosen], also_on=[fold.expand])


def _label(phrase: Phrase) -> str:
    return f"{phrase.group_name}: {phrase.text[:LONGEST_LABEL]}" + " (recording)" * bool(phrase.recording)


def _export(app: PageContext) -> None:
    about = "For a communication aid. Some, such as Cboard, read a board's words but not its sounds."
    gr.HTML(markup.paragraph(about, "quiet"))
    with layout.buttons():
        wavs, board = gr.Button("Download as WAV files", size="md"), gr.Button("Download as an .obz board", size="md")

    def save_wavs(project: Project) -> str:
        return handed_over(project, export_wavs(app.speaker, project), f"{project.name}-phrases.zip")

    def save_board(project: Project) -> str:
        return handed_over(project, export_board(app.speaker, project), f"{project.name}-phrases.obz")

    app.on(wavs.click, save_wavs, outputs=[app.download])
    app.on(board.click, save_board, outputs=[app.download])
