"""The form that sets up a new run, and its short version in the Dataset tab, which is one button."""

from typing import Any

import gradio as gr

from voicekiln.contract.recipe import Recipe
from voicekiln.contract.registry import best_recipe, get_recipe
from voicekiln.contract.settings import BUDGET_UNITS
from voicekiln.dataset.checks.health import LEAST_MINUTES, totals
from voicekiln.dataset.clips import has_clips, revision
from voicekiln.jobs.launch import submit
from voicekiln.jobs.queue import ACTIVE, Job, job_notes, latest_job, request_stop
from voicekiln.project.project import Project
from voicekiln.project.read_cache import cached_per_poll
from voicekiln.runs.plan import Request, changes_since, plan_run
from voicekiln.runs.records import Run, list_runs
from voicekiln.wording import count, duration
from voicekiln.workflows.runs import AlreadyTrained, jobs_changing_clips, start_run
from voicekiln_ui import layout, markup
from voicekiln_ui.context import PageContext, showing
from voicekiln_ui.recipe_form import choices, drafts, fields
from voicekiln_ui.recipe_form.controls import draft_controls, on_draft
from voicekiln_ui.recipe_form.labels import on_screen
from voicekiln_ui.tabs.train import focus, status

MAKE, WORKING, ENDED_EARLY, LISTEN, IMPROVE = "make", "working", "ended early", "listen", "improve"


def build(app: PageContext) -> None:
    main, side = layout.panes(elem_id="train-form")
    with main:
        draft_controls(app, _recipes)
        with gr.Accordion("Advanced settings", open=False, elem_id="train-settings"):
            draft_controls(app, _advanced_settings)
            _add_fetching(app)
    with side:
        app.live(_verdict, elem_id="train-verdict")
        app.link("Add recordings", "dataset", variant="primary", elem_classes=app.when(_has_nothing))
        with gr.Column(elem_classes=app.when(lambda project: not _has_nothing(project))):
            draft_controls(app, lambda _, recipe: choices.budget(recipe))
            app.live(lambda project: markup.paragraph(text, "quiet") if (text := _changes_text(project)) else "")
            with gr.Column(elem_classes=app.when(lambda project: not _duplicated(project))):
                _add_start_buttons(app)
            with gr.Column(elem_classes=app.when(_duplicated)):
                _add_duplicate_buttons(app)
            _add_estimating(app)
        at_work = app.when(lambda project: list_runs(project) or focus.waiting_job(project))
        back = gr.Button("Back to the last run", size="sm", elem_classes=at_work)
    app.on(back.click, _leave)


def _leave(project: Project) -> None:
    drafts.forget_parent(project)
    focus.choose(project, focus.CURRENT)


def _recipes(project: Project, _: Recipe[Any]) -> str:
    return choices.usual_recipes(project) + choices.other_recipes(project) if focus.shows_form(project) else ""


def _advanced_settings(project: Project, recipe: Recipe[Any]) -> str:
    if not focus.shows_form(project):  # or every poll during a run would draw them
        return ""
    groups = fields.settings_groups(project, recipe, lambda field: field.name not in BUDGET_UNITS, "train")
    return fields.of_recipe(recipe, groups + fields.RESET_BUTTON)


def _add_fetching(app: PageContext) -> None:
    def fetch(project: Project) -> None:
        _recipe(project).fetch_suggestions()
        app.tell('"Base", under "Starting point", now lists every published one for this language.')

    seen = app.when(lambda project: _recipe(project).has_online_suggestions)
    on_draft(app, gr.Button("Look online for more bases", size="sm", elem_classes=[seen, "vk-fit"]).click, fetch)


def _add_duplicate_buttons(app: PageContext) -> None:
    show = gr.Button("Show that run", variant="primary")
    again = gr.Button("Train it again anyway")
    app.on(show.click, lambda project: focus.choose(project, _duplicated(project) or focus.CURRENT))
    on_draft(app, again.click, lambda project: _start(app, project, repeat=True))


def _add_estimating(app: PageContext) -> None:
    def begin(project: Project) -> None:
        name, values = drafts.chosen_recipe(project), drafts.values_to_run(project, app.access)
        plan_run(project, Request(name, values))  # so that a mistake is reported at once
        job_id = submit(project, "estimate", recipe_name=name, values=values)
        project.set_value("draft:estimated", [job_id, *_circumstances(project)])

    def stop(project: Project) -> None:
        if job := _estimate_at_work(project):
            request_stop(project, job.id)

    idle = app.when(lambda project: not _estimate_at_work(project))
    on_draft(app, gr.Button("Estimate first", size="sm", elem_classes=idle).click, begin)
    app.live(_estimate_html, elem_id="estimate")
    app.on(gr.Button("Stop the estimate", size="sm", elem_classes=app.when(_estimate_at_work)).click, stop)


@cached_per_poll
def _has_nothing(project: Project) -> bool:
    return not has_clips(project) and not jobs_changing_clips(project)


@cached_per_poll
def _duplicated(project: Project) -> str | None:
    """The finished run that the button was about to repeat."""
    run_id, *then = project.get_value("draft:duplicate", [None])
    return run_id if run_id and then == _circumstances(project) else None


def _verdict(project: Project) -> str:
    if not focus.shows_form(project):
        return ""
    recipe = _recipe(project)
    if run_id := _duplicated(project):
        detail = f"{run_id} was trained on these clips with these settings. Change either for a different result."
        return markup.verdict("You have made this already", detail)
    if jobs_changing_clips(project):
        return markup.verdict("The recordings are being read", "You can start now: training waits for them.")
    if job := focus.failed_start(project):
        return status.failure_html("Training did not begin", job, recipe.name)
    if not (total := totals(project)).clips:
        return markup.verdict("There are no recordings yet", "A voice learns from a few minutes of them.")
    if refusal := recipe.refuses(project.language):
        return markup.verdict(f"{recipe.title} will not do", refusal, "error")
    amount = f"{count(total.clips, 'clip')} ({duration(total.seconds)}) to learn from, with {recipe.title}."
    sentence, tone = choices.fitness(project, recipe)
    if tone == "good" and total.seconds < LEAST_MINUTES * 60:
        sentence, tone = "That is too little for a good likeness.", "warning"
    return markup.verdict("Ready to train", amount if tone == "good" else f"{amount} {sentence}", tone)


@cached_per_poll
def _estimate_at_work(project: Project) -> Job | None:
    job = latest_job(project, ["estimate"])
    return job if job and job.active else None


def _estimate_html(project: Project) -> str:
    job = focus.shows_form(project) and latest_job(project, ["estimate"])
    if not job or not (job.active or project.get_value("draft:estimated") == [job.id, *_circumstances(project)]):
        return ""
    recipe = get_recipe(job.arguments["recipe_name"])
    if job.result:
        outcome = markup.paragraph(job.result["summary"], "strong")
    elif job.error and job.input_at_fault:
        outcome = markup.paragraph(on_screen(job.error, recipe), "error")
    else:
        outcome = markup.job_state(job)
    warnings = [on_screen(note.text, recipe) for note in job_notes(project, job.id) if note.warning]
    return outcome + "".join(markup.paragraph(text, "warning") for text in warnings)


def add_next_step(app: PageContext) -> None:
    """For the Dataset tab: one primary button, the next step's, and nothing while there are no recordings."""

    def at(step: str) -> gr.Column:
        return gr.Column(elem_classes=["vk-making", app.when(lambda project: _next_step(project) == step)])

    def improve(project: Project) -> None:
        if run := focus.current_run(project):
            status.improve(run)

    def to_improve(project: Project) -> Run | None:
        return focus.current_run(project) if _next_step(project) == IMPROVE else None

    with at(MAKE):
        _add_start_buttons(app)
        app.live(lambda project: _plan_html(project) if _next_step(project) == MAKE else "")
    with at(WORKING):
        app.link("See how training is going", "train", variant="primary")
    with at(ENDED_EARLY):
        app.link("See where training stopped", "train", variant="primary")
    with at(LISTEN):
        app.link("Listen", "listen", variant="primary")
    with at(IMPROVE):
        better = gr.Button("Make my voice better", variant="primary")
        app.live(
            lambda project: status.improvement_html(run) if (run := to_improve(project)) else "",
            signature=lambda project: (run := to_improve(project)) and (run.id, revision(project), project.language),
        )
    app.on(better.click, improve).success(None, js=showing("train"))


def _add_start_buttons(app: PageContext) -> None:
    """One of the two is seen, by whether the recipe is one that Make my voice chooses among."""
    for label, is_usual in [("Make my voice", True), ("Start training", False)]:
        seen = app.when(lambda project, wanted=is_usual: bool(_recipe(project).priority) == wanted)
        button = gr.Button(label, variant="primary", elem_classes=seen)
        on_draft(app, button.click, lambda project: _start(app, project)).success(None, js=showing("train"))


def _start(app: PageContext, project: Project, *, repeat: bool = False) -> None:
    values = drafts.values_to_run(project, app.access)
    if _next_step(project) == WORKING and not focus.shows_form(project):
        return  # a second click, on a button that is about to be hidden
    try:
        request = Request(drafts.chosen_recipe(project), values, repeat)
        run = start_run(project, request, any_recipe=drafts.takes_any_recipe(project))
    except AlreadyTrained as refusal:
        project.set_value("draft:duplicate", [refusal.run.id, *_circumstances(project)])
        focus.choose(project, focus.FORM)
        return
    if (estimate := latest_job(project, ["estimate"])) and estimate.active:  # or the run would wait for it
        request_stop(project, estimate.id)
    focus.show_started(project, run)


def _circumstances(project: Project) -> list[Any]:
    """What an estimate or a refusal is true of. It is shown only until any of this changes."""
    name = drafts.chosen_recipe(project)
    return [name, drafts.draft(project, name), revision(project), project.language, len(list_runs(project))]


def _plan_html(project: Project) -> str:
    """What the button will do, so that no setting takes effect unseen."""
    recipe = _recipe(project)
    amount, unit = drafts.budget_of(drafts.draft(project, recipe.name))
    budget = amount if amount.strip()[-1:].isalpha() else f"{amount} {unit}"
    subject = "It" if recipe is best_recipe(project.language) else recipe.title
    return markup.paragraph(f"{subject} trains for {budget}. {_changes_text(project)}", "quiet")


def _changes_text(project: Project) -> str:
    changed = [field.label for field, _ in drafts.changed_fields(project, _recipe(project)).values()]
    return f"Changed settings: {', '.join(changed)}." if changed else ""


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
    if importing or changes_since(run):
        return IMPROVE if run.finished else MAKE
    return LISTEN if run.finished else ENDED_EARLY


def _recipe(project: Project) -> Recipe[Any]:
    return get_recipe(drafts.chosen_recipe(project))
