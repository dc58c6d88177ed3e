"""One clip beside its tokens, and what the recipe can do with it."""

import json
from typing import Any

import gradio as gr

from voicekiln.audio.decode import read_audio
from voicekiln.contract.registry import all_recipes
from voicekiln.dataset.clips import Clip, has_clips, included_clips, revision
from voicekiln.errors import InputError
from voicekiln.jobs.launch import submit
from voicekiln.jobs.queue import latest_job
from voicekiln.project.project import Project
from voicekiln.tokenizers.cache import Preview
from voicekiln.workflows.tokenize import stored_preview
from voicekiln_ui import markup, plots
from voicekiln_ui.context import PageContext, Picker
from voicekiln_ui.recipe_form.controls import on_draft
from voicekiln_ui.recipe_form.drafts import chosen_recipe, values_to_run
from voicekiln_ui.tabs.tokenize.status import clip_label, summary_of

MOST_CHOICES = 2000
NO_CLIPS = f'<div class="vk-placeholder">{markup.paragraph("A clip and its tokens will appear here.", "quiet")}</div>'


def build(app: PageContext) -> None:
    gr.HTML(NO_CLIPS, elem_classes=app.when(lambda project: not has_clips(project)))
    with gr.Column(visible=False) as section:
        picker = Picker("Clip", filterable=True)
        tokens = gr.HTML(elem_id="clip-tokens")
        plot = plots.LivePlot("clip-spectrogram")
        with gr.Row(elem_id="clip-players"):
            recording = gr.Audio(label="The recording", interactive=False, buttons=["download"])
            decoded = gr.Audio(label=Preview.caption, interactive=False, buttons=["download"], visible=False)
        _add_actions(app, picker)

    def signature(project: Project) -> Any:
        job = latest_job(project, ["tokenize", "preview"])
        return chosen_recipe(project), job and not job.active and job.id, revision(project)

    def draw(project: Project, chosen: str) -> Any:
        clips, summary = _usable(project), summary_of(project)
        if not clips:
            return {section: gr.update(visible=False)}
        clip = _picked(clips, chosen)
        preview = summary and stored_preview(project, summary, clip) or {"text": {}, "audio": None}
        audio, heard = app.offer(project, clip.audio), preview["audio"] and app.offer(project, preview["audio"])
        return {
            section: gr.update(visible=True),
            picker.view: gr.update(choices=[(clip_label(clip), str(clip.id)) for clip in clips], value=str(clip.id)),
            tokens: markup.facts({"Text": clip.text or "(none)"} | preview["text"]),
            recording: audio,
            decoded: gr.update(value=heard, label=preview.get("caption", Preview.caption), visible=bool(heard)),
            plot.feed: json.dumps(
                plots.overlaid(*read_audio(heard), preview["overlay"])
                if preview.get("overlay")
                else _spectrograms(audio, heard)
            ),
        }

    def make_preview(project: Project, chosen: str) -> None:
        clip, summary = _picked(_usable(project), chosen), summary_of(project)
        if summary and not stored_preview(project, summary, clip):
            submit(project, "preview", recipe_name=summary.recipe, clip_id=clip.id)

    outputs = [section, picker.view, tokens, recording, decoded, plot.feed]
    app.watch(signature, draw, outputs, [picker.chosen], also_on=[picker.chosen.change])
    app.on(picker.chosen.change, make_preview, [picker.chosen])


def _usable(project: Project) -> list[Clip]:
    summary = summary_of(project)
    skipped = {clip_id for clip_id, _ in summary.skipped} if summary else set()
    return [clip for clip in included_clips(project) if clip.id not in skipped][:MOST_CHOICES]


def _picked(clips: list[Clip], chosen: str) -> Clip:
    if not clips:
        raise InputError("There is no clip to work on. Add recordings in the Dataset tab.")
    return next((clip for clip in clips if str(clip.id) == chosen), clips[0])


def _spectrograms(recording: str, decoded: str | None) -> plots.Figure:
    """Each below its player, and at one rate, so that the same band is the same pitch in both."""
    samples, rate = read_audio(recording)
    figure = plots.spectrogram(samples, rate)
    if decoded:
        axis = figure["layout"]["xaxis"]
        figure["data"].append(plots.spectrogram(*read_audio(decoded, rate))["data"][0] | {"xaxis": "x2"})
        figure["layout"] |= {"xaxis": axis | {"domain": [0, 0.48]}, "xaxis2": axis | {"domain": [0.52, 1]}}
    return figure


def _add_actions(app: PageContext, picker: Picker) -> None:
    def runner(recipe_name: str, action: str, label: str) -> Any:
        def run(project: Project, chosen: str) -> None:
            if chosen_recipe(project) != recipe_name:
                raise InputError(f'"{label}" belongs to another recipe. Choose that under "Recipe" first.')
            values, clip = values_to_run(project, app.access, with_budget=False), _picked(_usable(project), chosen)
            submit(project, "action", recipe_name=recipe_name, values=values, action=action, clip_id=clip.id)
            app.tell(f"Started: {label}. Its files will appear below.")

        return run

    for name, recipe in all_recipes().items():
        for key, action in recipe.actions.items():
            seen = app.when(lambda project, name=name: chosen_recipe(project) == name)
            with gr.Row(equal_height=True, elem_classes=seen):
                on_draft(app, gr.Button(action.label).click, runner(name, key, action.label), [picker.chosen])
                gr.HTML(markup.paragraph(action.description, "quiet"), scale=2)
    app.downloads("Made by the last action", _action_files)


def _action_files(project: Project) -> list[str]:
    job = latest_job(project, ["action"])
    return job.result["files"] if job and job.result and job.arguments["recipe_name"] == chosen_recipe(project) else []
