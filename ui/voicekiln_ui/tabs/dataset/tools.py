"""Cleaning the clips that the table lists, and exporting the dataset."""

from typing import Any

import gradio as gr

from voicekiln.dataset.browsing import matching_ids
from voicekiln.dataset.cleaning import LABELS, check_steps
from voicekiln.errors import InputError
from voicekiln.jobs.launch import submit
from voicekiln.jobs.queue import latest_job
from voicekiln.project.project import Project
from voicekiln_ui import markup
from voicekiln_ui.shell import Shell
from voicekiln_ui.tabs.dataset.editor import Selection

ADVICE = (
    "This works on the clips that the table lists, on all of its pages, and Undo takes it back. "
    "Noise reduction also dulls the voice a little: listen first, and keep it for clips flagged as noisy."
)


def build(shell: Shell, selection: Selection) -> None:
    with gr.Accordion("Clean up and export", open=False):
        _cleaning(shell, selection)
        export = gr.Button("Export the dataset as a zip")
        shell.downloads("The included clips, in LJSpeech's layout", _exported)
        shell.live(_state, padding=False)

    def start_export(project: Project) -> None:
        submit(project, "export-dataset")

    shell.on(export.click, start_export)


def _cleaning(shell: Shell, selection: Selection) -> None:
    gr.HTML(markup.paragraph(ADVICE, "quiet"), padding=False)
    choices = [(label, name) for name, label in LABELS.items()]
    steps = gr.CheckboxGroup(choices, value=["trim", "loudness"], label="Cleaning", show_label=False)
    with gr.Row():
        trial = gr.Button("Hear it on the first listed clip")
        apply = gr.Button("Clean all listed clips")
    with gr.Row(visible=False) as players:
        before = gr.Audio(label="Before", interactive=False, buttons=["download"])
        after = gr.Audio(label="After", interactive=False, buttons=["download"])

    def listed(project: Project, chosen: list[str], view: str, search: str | None) -> list[int]:
        check_steps(chosen)
        if ids := matching_ids(project, view or "all", search or ""):
            return ids
        raise InputError("The table lists no clips. Add some, or clear the search.")

    def start_trial(project: Project, chosen: list[str], *listing: str) -> None:
        submit(project, "try-cleaning", steps=chosen, clip_id=listed(project, chosen, *listing)[0])

    def start_cleaning(project: Project, chosen: list[str], *listing: str) -> None:
        submit(project, "clean", steps=chosen, clip_ids=listed(project, chosen, *listing))

    def last_trial(project: Project) -> dict[str, str] | None:
        job = latest_job(project, ["try-cleaning"])
        return job.result if job and job.result and project.path(job.result["after"]).exists() else None

    def draw(project: Project) -> Any:
        if not (heard := last_trial(project)):
            return {players: gr.update(visible=False)}
        return {
            players: gr.update(visible=True),
            before: gr.update(value=shell.offer(project, heard["before"]), label=f"Before: {heard['name']}"),
            after: shell.offer(project, heard["after"]),
        }

    inputs = [steps, selection.view, selection.search]
    shell.on(trial.click, start_trial, inputs)
    shell.on(apply.click, start_cleaning, inputs)
    shell.watch(last_trial, draw, [players, before, after])


def _exported(project: Project) -> list[str]:
    job = latest_job(project, ["export-dataset"])
    return [job.result["file"]] if job and job.result else []


def _state(project: Project) -> str:
    """The job's line stands at the top of the tab too, but that is out of sight from here."""
    job = latest_job(project, ["try-cleaning", "clean", "export-dataset"])
    return markup.job_state(job) if job else ""
