"""The Listen tab: hear the voice, see how it scored, compare it with others and take it away."""

import gradio as gr

from voicekiln.contract.registry import get_recipe
from voicekiln.project.project import Project
from voicekiln.runs.records import list_runs
from voicekiln.speaking.voices import list_voices
from voicekiln_ui.context import PageContext
from voicekiln_ui.tabs.listen import (
    blind,
    comparing,
    connecting,
    converting,
    export,
    narrating,
    scores,
    scrubbing,
    speaking,
    storage,
)
from voicekiln_ui.tabs.listen.context import ListenContext


def state(project: Project) -> str:
    return "ready" if any(run.exports for run in list_runs(project)) else ""


def build(app: PageContext) -> None:
    app.guide(_describe)
    # Hidden by a style, since Gradio does not keep the state of what it has not drawn.
    nothing_yet = gr.HTML(_HIDE, padding=False)
    app.watch(_has_voice, lambda project: "" if _has_voice(project) else _HIDE, [nothing_yet])
    with gr.Column(elem_id="listen-empty"):
        app.link("Go to the Train tab", "train")
    with gr.Column(elem_id="listen-desk"):
        listen = ListenContext(app)
        scores.recommendation(listen)
        for_text = listen.only(lambda recipe: recipe.kind.takes_text)
        for_sound = listen.only(lambda recipe: recipe.kind.gives_sound)
        with gr.Column(elem_classes=for_text):
            speaking.build(listen)
        with gr.Column(elem_classes=listen.only(lambda recipe: not recipe.kind.takes_text)):
            converting.build(listen)
        export.build(listen)
        for title, section, shown in [
            ("Narrate a book or a file", narrating.build, for_text),
            ("Serve to other programs", connecting.build, for_text),
            ("Scores of every checkpoint", scores.build, for_sound),
            ("Through training", scrubbing.build, for_sound),
            ("Compare two voices", comparing.build, None),
            ("Blind test", blind.build, for_text),
            ("Disk space", storage.build, None),
        ]:
            with gr.Accordion(title, open=False, elem_classes=shown) as panel:
                section(listen, panel)
        listen.start_drawing()


_HIDE = "<style>#listen-desk { display: none; } #tab-listen #listen-empty { display: flex; }</style>"


def _has_voice(project: Project) -> bool:
    return bool(list_voices(project))


def _describe(project: Project) -> tuple[str, str]:
    runs = list_runs(project)
    if finished := next((run for run in runs if run.exports), None):
        use = get_recipe(finished.recipe).kind
        trial = "Type something and press Speak" if use.takes_text else f"Press {use.verb} to try it"
        return f"{finished.id} has an exported {use.noun}.", f"{trial}, then download the {use.noun}."
    if _has_voice(project):
        return "There are checkpoints, but no export yet.", "Try one now, or let the run finish."
    if runs:
        return f"{runs[0].id} has not saved a checkpoint yet.", "Its voice appears here as soon as it does."
    return "There is no voice yet.", "Train one in the Train tab."
