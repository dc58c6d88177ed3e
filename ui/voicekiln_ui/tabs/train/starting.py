"""Setting up a new run."""

from typing import Any

import gradio as gr

from voicekiln.contract.settings import BUDGET_UNITS
from voicekiln.dataset.clips import revision
from voicekiln.jobs.launch import submit
from voicekiln.jobs.queue import job_notes, latest_job
from voicekiln.project.project import Project
from voicekiln.runs.proposal import propose, start_run
from voicekiln.runs.records import Run, list_runs
from voicekiln_ui import markup
from voicekiln_ui.context import PageContext, Picker
from voicekiln_ui.recipe_form import RecipeChooser, chosen_recipe, draft
from voicekiln_ui.tabs.train.describing import in_focus


def build(app: PageContext, picker: Picker) -> RecipeChooser:
    with gr.Row(elem_classes="vk-fields"):
        chooser = RecipeChooser(app)
        chooser.add_budget()
        start = gr.Button("Start training", variant="primary", min_width=170)
        estimate = gr.Button("Estimate first", min_width=150)
    chooser.add_descriptions(presets=True)
    with gr.Accordion("Advanced settings", open=False):
        chooser.add_forms(lambda field: field.name not in BUDGET_UNITS, folded=True)
        chooser.add_reset()
    app.live(_estimate_html, elem_id="estimate")
    chooser.connect()

    def begin(project: Project, recipe_name: str, *raw: Any) -> str:
        return announce(app, start_run(project, recipe_name, chooser.read(project, recipe_name, *raw)))

    def rehearse(project: Project, recipe_name: str, *raw: Any) -> None:
        values = chooser.read(project, recipe_name, *raw)
        propose(project, recipe_name, values)  # so that a mistake is reported at once
        job_id = submit(project, "estimate", recipe_name=recipe_name, values=values)
        project.set_value("draft:estimated", [job_id, *_circumstances(project)])

    app.on_form(start.click, begin, chooser.inputs, [picker.chosen])
    app.on_form(estimate.click, rehearse, chooser.inputs)
    return chooser


def announce(app: PageContext, run: Run) -> str:
    """Say so if the run has to wait. Returns the run picker's value, which is to follow whichever run is at work."""
    ahead = in_focus(list_runs(run.project))
    if ahead.id != run.id:
        app.tell(f"{run.id} will start when {ahead.id} is done.")
    return ""


def _circumstances(project: Project) -> list[Any]:
    """What an estimate is true of. It is shown only until any of this changes."""
    recipe_name = chosen_recipe(project)
    return [recipe_name, draft(project, recipe_name), revision(project), len(list_runs(project))]


def _estimate_html(project: Project) -> str:
    job = latest_job(project, ["estimate"])
    if not job or not (job.active or project.get_value("draft:estimated") == [job.id, *_circumstances(project)]):
        return ""
    outcome = markup.paragraph(job.result["summary"], "strong") if job.result else markup.job_state(job)
    return outcome + markup.notes(job_notes(project, job.id))
