"""The one question and the one button that make a voice. The Dataset tab shows them; Train's form shares the button."""

from typing import Any

import gradio as gr

from voicekiln.contract.recipe import Recipe
from voicekiln.contract.registry import get_recipe
from voicekiln.dataset.clips import revision
from voicekiln.jobs.queue import ACTIVE, latest_job, request_stop
from voicekiln.project.project import Project
from voicekiln.project.read_cache import cached_per_poll
from voicekiln.runs.building_on import describe_improvement
from voicekiln.runs.proposal import clips_changed_since
from voicekiln.runs.records import Run, list_runs
from voicekiln.workflows.making import AlreadyTrained, jobs_changing_clips, make, make_better
from voicekiln_ui import markup
from voicekiln_ui.context import PageContext
from voicekiln_ui.recipe_form import choices, drafts
from voicekiln_ui.recipe_form.controls import draft_controls, on_draft
from voicekiln_ui.tabs.train import focus

MAKE, WORKING, ENDED_EARLY, LISTEN, IMPROVE = "make", "working", "ended early", "listen", "improve"


def build(app: PageContext) -> None:
    """It shows one primary button, the next step's, and nothing while there are no recordings."""

    def at(step: str) -> gr.Column:
        return gr.Column(elem_classes=["vk-making", app.when(lambda project: _next_step(project) == step)])

    def improve(project: Project) -> None:
        if run := focus.current_run(project):
            announce(app, project, make_better(run))

    def on_current(project: Project, step: str) -> Run | None:
        return focus.current_run(project) if _next_step(project) == step else None

    with at(MAKE):
        draft_controls(app, lambda project, recipe: choices.question(project, also=recipe), elem_classes="vk-compact")
        add_start_buttons(app)
        app.live(lambda project: plan_html(project) if _next_step(project) == MAKE else "")
    with at(WORKING):
        app.link("See how training is going", "train", variant="primary")
    with at(ENDED_EARLY):
        app.link("See where training stopped", "train", variant="primary")
    with at(LISTEN):
        app.link("Listen", "listen", variant="primary")
    with at(IMPROVE):
        better = gr.Button("Make my voice better", variant="primary")
        key = app.poll_for(
            lambda project: (run := on_current(project, IMPROVE)) and (run.id, revision(project)),
            lambda project: improvement_html(run) if (run := on_current(project, IMPROVE)) else "",
        )
        gr.HTML(f'<div class="vk-live" id="{key}"></div>')
    _then_show_train(app.on(better.click, improve))


def add_start_buttons(app: PageContext) -> None:
    """One of the two is seen, by whether the recipe is an answer to the question."""
    for label, declares_use in [("Make my voice", True), ("Start training", False)]:
        seen = app.when(lambda project, wanted=declares_use: bool(_recipe(project).use) == wanted)
        button = gr.Button(label, variant="primary", elem_classes=seen)
        _then_show_train(on_draft(app, button.click, lambda project: start(app, project)))


def start(app: PageContext, project: Project, *, again: bool = False) -> None:
    values = drafts.values_to_run(project, app.access)
    try:
        run = make(project, drafts.chosen_recipe(project), values, again=again)
    except AlreadyTrained as refusal:
        project.set_value("draft:duplicate", [refusal.run.id, *circumstances(project)])
        focus.choose(project, focus.FORM)
        return
    if (estimate := latest_job(project, ["estimate"])) and estimate.active:  # or the run would wait for it
        request_stop(project, estimate.id)
    announce(app, project, run)


def announce(app: PageContext, project: Project, run: Run | None) -> None:
    """Show the work at hand, and say so if the new run has to wait for it."""
    focus.choose(project, "")
    if run and (ahead := focus.current_run(project)) and ahead.id != run.id:
        app.tell(f"{run.id} will start when {ahead.id} is done.")


def circumstances(project: Project) -> list[Any]:
    """What an estimate or a refusal is true of. It is shown only until any of this changes."""
    name = drafts.chosen_recipe(project)
    return [name, drafts.draft(project, name), revision(project), len(list_runs(project))]


def plan_html(project: Project) -> str:
    """What the button will do, so that no setting takes effect unseen."""
    recipe = _recipe(project)
    amount, unit = drafts.budget_of(drafts.draft(project, recipe.name))
    budget = amount if amount.strip()[-1:].isalpha() else f"{amount} {unit}"
    return markup.paragraph(f"It trains for {budget}. {changes_text(project)}", "quiet")


def changes_text(project: Project) -> str:
    changed = [field.label for field, _ in drafts.changed_fields(project, _recipe(project)).values()]
    return f"Changed settings: {', '.join(changed)}." if changed else ""


def improvement_html(run: Run) -> str:
    return markup.paragraph(describe_improvement(run), "quiet")


@cached_per_poll
def has_clips(project: Project) -> bool:
    return bool(project.query("SELECT 1 FROM current_clips WHERE state = 'included' LIMIT 1"))


@cached_per_poll
def _next_step(project: Project) -> str | None:
    run = focus.current_run(project)
    if focus.waiting_job(project) or (run and run.status() in ACTIVE):
        return WORKING
    importing = jobs_changing_clips(project)
    if not importing and not has_clips(project):
        return None
    if not run or run.recipe != drafts.chosen_recipe(project):
        return MAKE
    if importing or clips_changed_since(run):
        return IMPROVE if run.finished else MAKE
    return LISTEN if run.finished else ENDED_EARLY


def _recipe(project: Project) -> Recipe[Any]:
    return get_recipe(drafts.chosen_recipe(project))


def _then_show_train(event: Any) -> None:
    event.success(None, js="() => { voicekiln.show('train'); }")
