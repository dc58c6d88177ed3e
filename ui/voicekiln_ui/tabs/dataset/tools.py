"""Cleaning the clips that the table lists, and exporting the dataset."""

from collections.abc import Callable
from functools import partial
from typing import Any

import gradio as gr

from voicekiln.dataset.cleaning import LABELS, check_steps
from voicekiln.dataset.editor.table import matching_ids
from voicekiln.errors import InputError
from voicekiln.jobs.launch import submit
from voicekiln.jobs.queue import latest_job
from voicekiln.project.project import Project
from voicekiln.workflows.enhancers import enhancers_for, enhancers_in, find_enhancer
from voicekiln_ui import markup
from voicekiln_ui.context import PageContext, Picker
from voicekiln_ui.tabs.dataset.editor import Selection

ADVICE = (
    "This works on the clips that the table lists, on all of its pages, and Undo takes it back. "
    "Noise reduction also dulls the voice a little: listen first, and keep it for clips flagged as noisy."
)
NO_ENHANCER = (
    'An enhancer copes with more kinds of noise. Train one on clean speech, in any project, with the recipe "Enhancer".'
)


def build(app: PageContext, selection: Selection) -> None:
    with gr.Accordion("Clean up and export", open=False) as panel:
        gr.HTML(markup.paragraph(ADVICE, "quiet"), padding=False)
        _steps(app, selection)
        _enhancing(app, selection, panel)
        _trial(app)
        export = gr.Button("Export the dataset as a zip")
        app.downloads("The included clips, in LJSpeech's layout", _exported)
        app.live(_state, padding=False)

    def start_export(project: Project) -> None:
        submit(project, "export-dataset")

    app.on(export.click, start_export)


def _steps(app: PageContext, selection: Selection) -> None:
    choices = [(label, name) for name, label in LABELS.items()]
    steps = gr.CheckboxGroup(choices, value=["trim", "loudness"], label="Cleaning", show_label=False)

    def work(_: Project, chosen: list[str]) -> dict[str, Any]:
        check_steps(chosen)
        return {"steps": chosen}

    with gr.Row():
        _buttons(app, selection, ("Hear it on the first listed clip", "Clean all listed clips"), steps, work)


def _enhancing(app: PageContext, selection: Selection, panel: gr.Accordion) -> None:
    def work(project: Project, chosen: str) -> dict[str, Any]:
        run = find_enhancer(project, chosen).run
        return {"steps": [], "enhancer": f"{run.project.name}/{run.id}"}

    hint = gr.HTML(padding=False)
    with gr.Row(elem_classes="vk-fields", visible=False) as row:
        picker = Picker("Enhancer", scale=2)
        labels = ("Hear this enhancer first", "Clean up with this enhancer")
        _buttons(app, selection, labels, picker.chosen, work)

    def draw(project: Project, chosen: str) -> Any:
        offered = enhancers_for(project)
        choices = [(f"{voice.run.project.name}: {voice.label}", name) for name, voice in offered.items()]
        shown = chosen if chosen in offered else next(iter(offered), "")
        return (
            "" if offered else markup.paragraph(NO_ENHANCER, "quiet"),
            gr.update(visible=bool(offered)),
            gr.update(choices=choices, value=shown or None),
            shown,  # so that the one in view is used, even if another project finishes a newer one meanwhile
        )

    def own(project: Project) -> list[str]:
        return [voice.name for voice in enhancers_in(project).values()]

    app.watch(own, draw, [hint, row, picker.view, picker.chosen], [picker.chosen], also_on=[panel.expand])


def _buttons(
    app: PageContext, selection: Selection, labels: tuple[str, str], field: Any, work: Callable[[Project, Any], Any]
) -> None:
    """To hear and to apply the cleaning whose arguments `work` makes from the field's value."""

    def start(trial: bool, project: Project, chosen: Any, view: str, search: str | None) -> None:
        arguments = work(project, chosen)
        if not (ids := matching_ids(project, view or "all", search or "")):
            raise InputError("The table lists no clips. Add some, or clear the search.")
        if trial:
            submit(project, "try-cleaning", clip_id=ids[0], **arguments)
        else:
            submit(project, "clean", clip_ids=ids, **arguments)

    for label, trial in zip(labels, (True, False), strict=True):
        app.on(gr.Button(label).click, partial(start, trial), [field, selection.view, selection.search])


def _trial(app: PageContext) -> None:
    with gr.Row(visible=False) as players:
        before = gr.Audio(label="Before", interactive=False, buttons=["download"])
        after = gr.Audio(label="After", interactive=False, buttons=["download"])

    def last_trial(project: Project) -> dict[str, str] | None:
        job = latest_job(project, ["try-cleaning"])
        return job.result if job and job.result and project.path(job.result["after"]).exists() else None

    def draw(project: Project) -> Any:
        if not (heard := last_trial(project)):
            return {players: gr.update(visible=False)}
        return {
            players: gr.update(visible=True),
            before: gr.update(value=app.offer(project, heard["before"]), label=f"Before: {heard['name']}"),
            after: app.offer(project, heard["after"]),
        }

    app.watch(last_trial, draw, [players, before, after])


def _exported(project: Project) -> list[str]:
    job = latest_job(project, ["export-dataset"])
    return [job.result["file"]] if job and job.result else []


def _state(project: Project) -> str:
    """The job's line stands at the top of the tab too, but that is out of sight from here."""
    job = latest_job(project, ["try-cleaning", "clean", "export-dataset"])
    return markup.job_state(job) if job else ""
