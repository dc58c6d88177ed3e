"""The dataset's jobs: the one at work, those that wait for it, and how the earlier ones ended."""

from collections.abc import Collection

import gradio as gr

from voicekiln.jobs.queue import Job, job_notes, request_stop
from voicekiln.project.project import Project
from voicekiln.wording import count
from voicekiln.workflows import dataset_jobs
from voicekiln.workflows.dataset_jobs import ADDING, awaits_recordings, jobs_at_work, outcomes
from voicekiln_ui import layout, markup
from voicekiln_ui.context import PageContext

TITLES = {
    "practice": "the practice voice",
    "transcribe": "transcribing",
    "check": "the checks",
    "keep-voice": "keeping one voice",
    "export-dataset": "the export",
}
RESULTS = {  # by the key of a job's result: what it counts, and the sentence for it
    "added": ("clip", "Added {}."),
    "known": ("recording", "The project had {} already."),
    "corrected": ("clip", "Updated the text of {}."),
    "transcribed": ("clip", "Wrote the text of {}."),
    "voices": ("voice", "Found {}."),
    "compared": ("clip", "Compared the text of {} with what is said."),
    "excluded": ("clip", "Excluded {} in other voices."),
    "changed": ("clip", "Changed {}."),
    "clips": ("clip", "Packed {}."),
}
AWAITED = "That was text without recordings. Drop the recordings now, and it will be read with them."


def build(app: PageContext) -> None:
    with layout.buttons("vk-work", app.when(jobs_at_work)):
        app.live(_progress)
        stop = gr.Button("Stop", size="sm")
        cancel = gr.Button("Cancel waiting", size="sm", elem_classes=app.when(lambda it: jobs_at_work(it)[1:]))
    ended = app.when(lambda project: any(job.kind in ADDING for job in outcomes(project)))
    with layout.buttons("vk-work", "vk-outcome", ended):
        report(app, ADDING)
        again = gr.Button("Try again", size="sm", elem_classes=app.when(dataset_jobs.worth_another_try))
        dismiss = gr.Button("Dismiss", size="sm")

    def stop_jobs(project: Project, which: slice) -> None:
        for job in jobs_at_work(project)[which]:
            request_stop(project, job.id)

    app.on(stop.click, lambda project: stop_jobs(project, slice(1)))
    app.on(cancel.click, lambda project: stop_jobs(project, slice(1, None)))
    app.on(again.click, dataset_jobs.try_again)
    app.on(dismiss.click, dataset_jobs.dismiss_outcomes)


def is_adding(project: Project) -> bool:
    return any(job.kind in ADDING for job in jobs_at_work(project))


def report(app: PageContext, kinds: Collection[str]) -> None:
    """How the jobs of these kinds ended, beside the control that started them."""
    app.live(lambda project: "".join(_outcome(project, job) for job in outcomes(project) if job.kind in kinds))


def _progress(project: Project) -> str:
    if not (jobs := jobs_at_work(project)):
        return ""
    waiting = ", ".join(_title(job) for job in jobs[1:] if not job.stop_requested)
    return markup.job_state(jobs[0]) + (markup.paragraph(f"Waiting: {waiting}", "quiet") if waiting else "")


def _title(job: Job) -> str:
    if job.kind != "import":
        return TITLES.get(job.kind, "cleaning")
    return "adding " + (count(len(files), "file") if (files := job.arguments.get("uploads")) else "a folder")


def _outcome(project: Project, job: Job) -> str:
    if job.status == "failed" and awaits_recordings(project, job):
        return markup.paragraph(AWAITED, "warning")
    notes, summary = job_notes(project, job.id), _summary(job)
    outcome = markup.job_state(job) if job.status != "finished" else summary and markup.paragraph(summary, "quiet")
    log = markup.log(note.text for note in notes if not note.warning and note.text not in summary)
    return outcome + markup.notes(note for note in notes if note.warning) + log


def _summary(job: Job) -> str:
    result = job.result or {}
    said = [sentence.format(count(result[key], noun)) for key, (noun, sentence) in RESULTS.items() if result.get(key)]
    return " ".join(said) or ("" if job.kind == "try-cleaning" else "Nothing needed changing.")
