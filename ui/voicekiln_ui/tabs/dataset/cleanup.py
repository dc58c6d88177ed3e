"""Cleaning the clips that are listed under Clips."""

from collections.abc import Callable
from functools import partial
from typing import Any

import gradio as gr

from voicekiln.dataset.cleaning import LABELS, check_steps
from voicekiln.dataset.clips import is_listed_audio, revision
from voicekiln.errors import InputError
from voicekiln.jobs.queue import latest_job
from voicekiln.project.project import Project
from voicekiln.wording import count
from voicekiln.workflows import dataset_jobs
from voicekiln.workflows.clean import enhancers_for, enhancers_in, find_enhancer
from voicekiln_ui import markup
from voicekiln_ui.context import PageContext, Picker
from voicekiln_ui.tabs.dataset import activity
from voicekiln_ui.tabs.dataset.editor import listed_ids

ADVICE = "Noise reduction also dulls the voice a little: listen first, and keep it for clips flagged as noisy."
NO_ENHANCER = (
    'An enhancer copes with more kinds of noise. Train one on clean speech, in any project, with the recipe "Enhancer".'
)


def build(app: PageContext, listing: Picker, tab: gr.Tab) -> None:
    def scope(project: Project, listed: str) -> str:
        clips = count(len(listed_ids(project, listed)), "clip")
        where = f"This works on the {clips} listed under Clips, and Undo there takes it back."
        return markup.paragraph(where, "strong") + markup.paragraph(ADVICE, "quiet")

    app.live(scope, pickers=[listing], signature=lambda project, _: revision(project))
    _steps(app, listing)
    _enhancing(app, listing, tab)
    activity.report(app, ["try-cleaning", "clean"])
    _trial(app)


def _steps(app: PageContext, listing: Picker) -> None:
    choices = [(label, name) for name, label in LABELS.items()]
    steps = gr.CheckboxGroup(choices, value=["trim", "loudness"], label="Cleaning", show_label=False)

    def work(_: Project, chosen: list[str]) -> dict[str, Any]:
        check_steps(chosen)
        return {"steps": chosen}

    with gr.Row():
        _buttons(app, listing, ("Hear it on the first listed clip", "Clean all listed clips"), steps, work)


def _enhancing(app: PageContext, listing: Picker, tab: gr.Tab) -> None:
    def work(project: Project, chosen: str) -> dict[str, Any]:
        run = find_enhancer(project, chosen).run
        return {"steps": [], "enhancer": f"{run.project.name}/{run.id}"}

    hint = gr.HTML()
    with gr.Row(elem_classes="vk-fields", visible=False) as row:
        picker = Picker("Enhancer", scale=2)
        labels = ("Hear this enhancer first", "Clean up with this enhancer")
        _buttons(app, listing, labels, picker.chosen, work)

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

    app.watch(own, draw, [hint, row, picker.view, picker.chosen], [picker.chosen], also_on=[tab.select])


def _buttons(
    app: PageContext, listing: Picker, labels: tuple[str, str], field: Any, work: Callable[[Project, Any], Any]
) -> None:
    """To hear and to apply the cleaning whose arguments `work` makes from the field's value."""

    def start(trial: bool, project: Project, chosen: Any, listed: str) -> None:
        arguments = work(project, chosen)
        if not (ids := listed_ids(project, listed)):
            raise InputError("No clip is listed under Clips. Add some, or clear Search there.")
        if trial:
            dataset_jobs.start(project, "try-cleaning", clip_id=ids[0], **arguments)
        else:
            dataset_jobs.start(project, "clean", clip_ids=ids, **arguments)

    for label, trial in zip(labels, (True, False), strict=True):
        app.on(gr.Button(label).click, partial(start, trial), [field, listing.chosen])


def _trial(app: PageContext) -> None:
    with gr.Row(visible=False) as players:
        before = gr.Audio(label="Before", interactive=False, buttons=["download"])
        after = gr.Audio(label="After", interactive=False, buttons=["download"])

    def last_trial(project: Project) -> dict[str, str] | None:
        job = latest_job(project, ["try-cleaning"])
        if not job or not job.result or not project.path(job.result["after"]).exists():
            return None
        return job.result if is_listed_audio(project, job.result["before"]) else None

    def draw(project: Project) -> Any:
        if not (heard := last_trial(project)):
            return {players: gr.update(visible=False)}
        return {
            players: gr.update(visible=True),
            before: gr.update(value=app.offer(project, heard["before"]), label=f"Before: {heard['name']}"),
            after: app.offer(project, heard["after"]),
        }

    app.watch(last_trial, draw, [players, before, after])
