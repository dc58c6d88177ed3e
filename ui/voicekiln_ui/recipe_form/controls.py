"""Puts the draft's controls in the page. They are plain HTML, which controls.js saves and fills.

As Gradio components, the hundreds of settings would slow every call, and report no paste or Backspace.
"""

import json
from collections.abc import Callable, Sequence
from html import escape
from pathlib import Path
from typing import Any

import gradio as gr

from voicekiln.contract.recipe import Recipe
from voicekiln.contract.registry import get_recipe
from voicekiln.errors import InputError
from voicekiln.project.project import Project
from voicekiln.project.read_cache import cached_per_poll
from voicekiln_ui.context import Message, PageContext, scripted
from voicekiln_ui.recipe_form import drafts
from voicekiln_ui.recipe_form.labels import on_screen

SCRIPT = Path(__file__).with_name("controls.js")
ONCE_SAVED = "async (...values) => { await window.vkDraft?.saved(); return values; }"


def draft_controls(app: PageContext, html: Callable[[Project, Recipe[Any]], str], **options: Any) -> gr.HTML:
    """`html(project, chosen recipe)` holds the defaults and no drafted value, so that typing never redraws it."""

    def controls(project: Project) -> str:
        return html(project, get_recipe(drafts.chosen_recipe(project)))

    def save(request: Message) -> Message:
        project = app.library.open(request["project"])
        for edit in request["edits"]:
            drafts.save_edit(project, edit["recipe"], edit["name"], edit["value"])
        return {"saved": True}

    return scripted(
        f'<form class="vk-live vk-draft" id="{app.poll_for(controls, controls)}"></form>'
        f'<div class="vk-live vk-draft-values" id="{app.poll_for(_values, _values)}" hidden>{{}}</div>',
        SCRIPT,
        save,
        **options,
    )


def on_draft(
    app: PageContext, event: Any, handler: Callable[..., Any], inputs: Sequence[Any] = (), outputs: Sequence[Any] = ()
) -> Any:
    """`app.on` for a handler that reads the draft. It waits for unsaved edits, and its messages name the labels."""

    def call(project: Project, *values: Any) -> Any:
        try:
            return handler(project, *values)
        except InputError as error:
            raise InputError(on_screen(str(error), get_recipe(drafts.chosen_recipe(project)))) from None

    return app.on(event, call, inputs, outputs, js=ONCE_SAVED)


@cached_per_poll
def _values(project: Project) -> str:
    recipe = get_recipe(drafts.chosen_recipe(project))
    amount, unit = drafts.budget_of(drafts.draft(project, recipe.name))
    changed = {name: shown for name, (_, shown) in drafts.changed_fields(project, recipe).items()}
    return escape(json.dumps({drafts.RECIPE: recipe.name, drafts.AMOUNT: amount, drafts.UNIT: unit} | changed))
