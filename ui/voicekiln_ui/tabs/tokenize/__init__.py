"""The Tokenize tab: turn the clips into a recipe's tokens, and look at what became of each."""

from typing import Any

import gradio as gr

from voicekiln.contract.recipe import Recipe
from voicekiln.jobs.launch import submit
from voicekiln.jobs.queue import request_stop
from voicekiln.project.project import Project
from voicekiln.runs.plan import Request, plan_run
from voicekiln_ui import layout, markup
from voicekiln_ui.context import PageContext
from voicekiln_ui.recipe_form import choices, drafts, fields
from voicekiln_ui.recipe_form.controls import draft_controls, on_draft
from voicekiln_ui.tabs.tokenize import preview, status


def build(app: PageContext) -> None:
    main, side = layout.panes()
    with main:
        preview.build(app)
    with side:
        app.live(status.verdict_html, elem_id="tokenize-verdict")
        draft_controls(app, lambda _, recipe: choices.recipe_list() + markup.paragraph(recipe.purpose, "quiet"))
        _add_buttons(app)
        draft_controls(app, _tokenizer_choices)
    app.live(status.skipped_html)
    with gr.Accordion("Models and tokenizer settings", open=False):
        draft_controls(app, _details)


def state(project: Project) -> str:
    if step := {status.WORKING: "working", status.DONE: "done"}.get(status.step(project)):
        return step
    return "failed" if status.has_failed(project) else ""


def _tokenizer_choices(project: Project, recipe: Recipe[Any]) -> str:
    grid = fields.settings_grid(project, recipe, status.is_a_choice_of_tokenizer, "tokenize")
    return fields.of_recipe(recipe, grid)


def _details(project: Project, recipe: Recipe[Any]) -> str:
    return fields.of_recipe(recipe, fields.settings_grid(project, recipe, status.is_a_detail, "tokenize"))


def _add_buttons(app: PageContext) -> None:
    def at(step: str) -> str:
        return app.when(lambda project: status.step(project) == step)

    def tokenize(project: Project) -> None:
        name, values = drafts.chosen_recipe(project), drafts.values_to_run(project, app.access, with_budget=False)
        plan_run(project, Request(name, values))  # so that a mistake is reported at once
        job_id = submit(project, "tokenize", recipe_name=name, values=values)
        status.remember_draft(project, job_id)

    def stop(project: Project) -> None:
        if job := status.job_at_work(project):
            request_stop(project, job.id)

    app.link("Add recordings", "dataset", variant="primary", elem_classes=at(status.EMPTY))
    first = gr.Button("Tokenize", variant="primary", elem_classes=at(status.TO_DO))
    app.link("Go to Train", "train", elem_classes=at(status.TO_DO))
    app.link("Go to Train", "train", variant="primary", elem_classes=at(status.DONE))
    again = gr.Button("Tokenize", elem_classes=at(status.DONE))
    on_draft(app, [first.click, again.click], tokenize)
    app.on(gr.Button("Stop", elem_classes=at(status.WORKING)).click, stop)
