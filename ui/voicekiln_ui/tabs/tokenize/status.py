"""How far the chosen recipe's tokens are. Nothing here tells of another recipe's."""

from typing import Any

from voicekiln.contract.registry import get_recipe
from voicekiln.dataset.checks.health import totals
from voicekiln.dataset.clips import Clip, has_clips, included_clips
from voicekiln.jobs.queue import LANES, Job, active_jobs, get_job, job_notes, latest_job
from voicekiln.project.project import Project
from voicekiln.project.read_cache import cached_per_poll
from voicekiln.runs.plan import changes_since
from voicekiln.runs.records import list_runs
from voicekiln.wording import count, duration
from voicekiln.workflows.tokenize import Summary, last_summary
from voicekiln_ui import markup
from voicekiln_ui.forms import Field
from voicekiln_ui.recipe_form import drafts
from voicekiln_ui.recipe_form.labels import on_screen
from voicekiln_ui.tabs.train.status import failure_html

EMPTY, TO_DO, WORKING, DONE = "empty", "to do", "working", "done"
MOST_ROWS = 200
GROUPS = ("Tokens", "Augmentation")  # of the settings that change what this tab shows


def is_a_choice_of_tokenizer(field: Field) -> bool:
    return field.extra("group") == "Tokens" and bool(field.choices) and field.info.annotation is not bool


def is_a_detail(field: Field) -> bool:
    return (field.extra("path") or field.extra("group") in GROUPS) and not is_a_choice_of_tokenizer(field)


@cached_per_poll
def summary_of(project: Project) -> Summary | None:
    return last_summary(project, drafts.chosen_recipe(project))


@cached_per_poll
def last_job(project: Project) -> Job | None:
    return latest_job(project, LANES["tokens"], recipe_name=drafts.chosen_recipe(project))


def has_failed(project: Project) -> bool:
    return bool((job := last_job(project)) and job.kind == "tokenize" and job.went_wrong)


def job_at_work(project: Project) -> Job | None:
    """Of any recipe, since the next would wait for it."""
    return next((job for job in active_jobs(project) if job.kind in LANES["tokens"]), None)


def remember_draft(project: Project, job_id: int) -> None:
    project.set_value(f"draft:{drafts.chosen_recipe(project)}:tokenized", [job_id, _token_settings(project)])


@cached_per_poll
def step(project: Project) -> str:
    if job_at_work(project):
        return WORKING
    summary = summary_of(project)
    if (summary and summary.tokenized and not _outdated(project, summary)) or _left_to_a_run(project):
        return DONE
    return TO_DO if has_clips(project) else EMPTY


def verdict_html(project: Project) -> str:
    recipe = get_recipe(drafts.chosen_recipe(project))
    if job := job_at_work(project):
        return markup.verdict(f"Working with {get_recipe(job.arguments['recipe_name']).title}") + markup.job_state(job)
    job = last_job(project)
    notes = job_notes(project, job.id) if job else []
    warnings = "".join(markup.paragraph(on_screen(note.text, recipe), "warning") for note in notes if note.warning)
    log = markup.log(note.text for note in notes if not note.warning)
    if job and job.went_wrong:
        return failure_html("That did not work", job, recipe.name) + log
    return _verdict(project) + warnings + log


def skipped_html(project: Project) -> str:
    summary = summary_of(project)
    if not summary or not summary.skipped:
        return ""
    clips, recipe = {clip.id: clip for clip in included_clips(project)}, get_recipe(summary.recipe)
    skipped = [(clips[clip_id], reason) for clip_id, reason in summary.skipped if clip_id in clips]
    rows = [(clip_label(clip), on_screen(reason, recipe)) for clip, reason in skipped[:MOST_ROWS]]
    more = markup.paragraph(f"And {len(skipped) - MOST_ROWS:,} more.", "quiet") if len(skipped) > MOST_ROWS else ""
    return markup.table(["Skipped clip", "Why"], rows) + more if rows else ""


def clip_label(clip: Clip) -> str:
    return f"{clip.id}. {(clip.text or '(no transcript)')[:90]} ({clip.seconds:.1f} s)"


def _verdict(project: Project) -> str:
    if step(project) == EMPTY:
        return markup.verdict("There are no recordings yet", "Add some, and see here what the model makes of them.")
    if _left_to_a_run(project):
        return markup.verdict("Training has done this", "Press Tokenize to see what it made of each clip.", "good")
    if not (summary := summary_of(project)):
        return markup.verdict(
            "You may skip this",
            f"{count(totals(project).clips, 'clip')} in the dataset. Tokenize shows what the model learns from, and "
            "whether any clip cannot be used. Training does it too.",
        )
    if what := _outdated(project, summary):
        return markup.verdict(f"The {what} changed", "Press Tokenize again. Only what changed is done anew.")
    done = f"{count(summary.tokenized, 'clip')} tokenized ({duration(summary.seconds)})."
    if not summary.skipped:
        return markup.verdict("Every clip can be used", done, "good")
    detail = f"{done} The list below says why, and the Dataset tab can mend them."
    headline = f"{count(len(summary.skipped), 'clip')} cannot be used"
    return markup.verdict(headline, detail, "warning" if summary.tokenized else "error")


def _left_to_a_run(project: Project) -> bool:
    """Whether a run has tokenized today's clips, and this tab has nothing of its own to report."""
    recipe_name = drafts.chosen_recipe(project)
    run = next((run for run in list_runs(project) if run.recipe == recipe_name), None)
    return bool(run and run.stage and not changes_since(run) and not last_job(project))


def _outdated(project: Project, summary: Summary) -> str | None:
    if not summary.is_current(project):
        return "clips have"
    if summary.language not in (None, project.language):
        return "language has"
    job_id, settings = project.get_value(f"draft:{summary.recipe}:tokenized", [None, None])
    if job_id is None:
        return None
    # The summary is of the remembered draft only if that job got as far as writing it.
    return None if settings == _token_settings(project) and get_job(project, job_id).result else "settings have"


def _token_settings(project: Project) -> dict[str, Any]:
    changed = drafts.changed_fields(project, get_recipe(drafts.chosen_recipe(project)))
    return {
        name: shown for name, (field, shown) in changed.items() if is_a_detail(field) or is_a_choice_of_tokenizer(field)
    }
