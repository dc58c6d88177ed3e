"""The Listen tab: hear the voice, see how it scored, compare it with others and take it away."""

import gradio as gr

from voicekiln.contract.registry import get_recipe
from voicekiln.project.project import Project
from voicekiln.runs.records import list_runs
from voicekiln.speaking.voices import list_voices
from voicekiln_ui.context import Shell
from voicekiln_ui.tabs.listen import blind, comparing, converting, export, scores, scrubbing, speaking, storage
from voicekiln_ui.tabs.listen.context import Desk


def build(shell: Shell) -> None:
    shell.guide(_describe)
    # Hidden by a style, since Gradio does not keep the state of what it has not drawn.
    nothing_yet = gr.HTML(_HIDE, padding=False)
    shell.watch(_has_voice, lambda project: "" if _has_voice(project) else _HIDE, [nothing_yet])
    with gr.Column(elem_id="listen-empty"):
        shell.link("Go to the Train tab", "train")
    with gr.Column(elem_id="listen-desk"):
        desk = Desk(shell)
        scores.recommendation(desk)
        for_text = desk.only(lambda recipe: recipe.use.takes_text)
        for_sound = desk.only(lambda recipe: recipe.use.gives_sound)
        with gr.Column(elem_classes=for_text):
            speaking.build(desk)
        with gr.Column(elem_classes=desk.only(lambda recipe: not recipe.use.takes_text)):
            converting.build(desk)
        export.build(desk)
        for title, section, shown in [
            ("Scores of every checkpoint", scores.build, for_sound),
            ("Through training", scrubbing.build, for_sound),
            ("Compare two voices", comparing.build, None),
            ("Blind test", blind.build, for_text),
            ("Disk space", storage.build, None),
        ]:
            with gr.Accordion(title, open=False, elem_classes=shown) as panel:
                section(desk, panel)
        desk.start_drawing()


_HIDE = "<style>#listen-desk { display: none; } #tab-listen #listen-empty { display: flex; }</style>"


def _has_voice(project: Project) -> bool:
    return bool(list_voices(project))


def _describe(project: Project) -> tuple[str, str]:
    runs = list_runs(project)
    if finished := next((run for run in runs if run.exports), None):
        use = get_recipe(finished.recipe).use
        trial = "Type something and press Speak" if use.takes_text else f"Press {use.verb} to try it"
        return f"{finished.id} has an exported {use.noun}.", f"{trial}, then download the {use.noun}."
    if _has_voice(project):
        return "There are checkpoints, but no export yet.", "Try one now, or let the run finish."
    if runs:
        return f"{runs[0].id} has not saved a checkpoint yet.", "Its voice appears here as soon as it does."
    return "There is no voice yet.", "Train one in the Train tab."
