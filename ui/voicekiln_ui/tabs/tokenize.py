"""The Tokenize tab: turn the clips into a recipe's tokens, and look at what became of each."""

import json
from typing import Any

import gradio as gr

from voicekiln.audio.decode import read_audio
from voicekiln.contract.registry import all_recipes, get_recipe
from voicekiln.dataset.clips import Clip, included_clips, revision
from voicekiln.errors import InputError
from voicekiln.jobs.kinds import LANES
from voicekiln.jobs.launch import submit
from voicekiln.jobs.queue import latest_job
from voicekiln.project.project import Project
from voicekiln.runs.proposal import propose
from voicekiln.tokenizers.cache import Preview
from voicekiln.wording import count, duration
from voicekiln.workflows.tokenize import Summary, last_summary, stored_preview
from voicekiln_ui import markup, plots
from voicekiln_ui.context import PageContext, Picker
from voicekiln_ui.forms import Field
from voicekiln_ui.recipe_form import RecipeChooser, chosen_recipe

MOST_ROWS = 200
MOST_CHOICES = 2000
GROUPS = ("Tokens", "Augmentation")  # of the settings that change what this tab shows


def build(app: PageContext) -> None:
    app.guide(_guide)
    with gr.Row(elem_classes="vk-fields"):
        chooser = RecipeChooser(app)
        start = gr.Button("Tokenize", variant="primary")
        app.link("Go to Train", "train")
    chooser.add_descriptions()
    chooser.add_forms(_is_a_choice_of_tokenizer)
    with gr.Accordion("Models and tokenizer settings", open=False):
        chooser.add_forms(_is_a_detail)
    app.follow(LANES["tokens"])
    app.live(_skipped)
    _examining(app, chooser)
    chooser.connect()

    def tokenize(project: Project, recipe_name: str, *raw: Any) -> None:
        values = chooser.read(project, recipe_name, *raw)
        propose(project, recipe_name, values)  # so that a mistake is reported at once
        submit(project, "tokenize", recipe_name=recipe_name, values=values)

    app.on_form(start.click, tokenize, chooser.inputs)


def _is_a_choice_of_tokenizer(field: Field) -> bool:
    return field.extra("group") == "Tokens" and bool(field.choices)


def _is_a_detail(field: Field) -> bool:
    return (field.extra("path") or field.extra("group") in GROUPS) and not _is_a_choice_of_tokenizer(field)


def _summary(project: Project) -> Summary | None:
    return last_summary(project, chosen_recipe(project))


def _guide(project: Project) -> tuple[str, str]:
    clips, summary = included_clips(project), _summary(project)
    if not clips:
        return "There are no clips yet.", "Add recordings in the Dataset tab."
    if not summary:
        return (
            f"{count(len(clips), 'clip')} in the dataset.",
            "Press Tokenize to turn them into what the model learns from, and to see if any cannot be used. "
            "You may skip this: training does it too.",
        )
    done = (
        f"{count(summary.tokenized, 'clip')} tokenized ({duration(summary.seconds)}), {len(summary.skipped)} skipped."
    )
    if not summary.is_current(project):
        return f"{done} The clips have changed since.", "Press Tokenize again. Only what changed is done anew."
    if not summary.tokenized:
        return done, "Mend the clips listed below in the Dataset tab, then press Tokenize again."
    return done, "Look at a clip below if you like, then go to Train."


def _skipped(project: Project) -> str:
    summary = _summary(project)
    if not summary or not summary.skipped:
        return ""
    clips = {clip.id: clip for clip in included_clips(project)}
    rows = [(_label(clips[clip_id]), reason) for clip_id, reason in summary.skipped if clip_id in clips]
    more = markup.paragraph(f"And {len(rows) - MOST_ROWS:,} more.", "quiet") if len(rows) > MOST_ROWS else ""
    return markup.table(["Skipped clip", "Why"], rows[:MOST_ROWS]) + more if rows else ""


def _label(clip: Clip) -> str:
    return f"{clip.id}. {(clip.text or '(no transcript)')[:90]} ({clip.seconds:.1f} s)"


def _usable(project: Project) -> list[Clip]:
    summary = _summary(project)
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


def _examining(app: PageContext, chooser: RecipeChooser) -> None:
    with gr.Column(visible=False) as section:
        picker = Picker("Clip", filterable=True)
        tokens = gr.HTML(elem_id="clip-tokens")
        with gr.Row():
            recording = gr.Audio(label="The recording", interactive=False, buttons=["download"])
            decoded = gr.Audio(label=Preview.caption, interactive=False, buttons=["download"], visible=False)
        plot = plots.LivePlot("clip-spectrogram")
        _actions(app, chooser, picker)

    def signature(project: Project) -> Any:
        job = latest_job(project, ["tokenize", "preview"])
        return chosen_recipe(project), job and not job.active and job.id, revision(project)

    def draw(project: Project, chosen: str) -> Any:
        clips, summary = _usable(project), _summary(project)
        if not clips:
            return {section: gr.update(visible=False)}
        clip = _picked(clips, chosen)
        preview = summary and stored_preview(project, summary, clip) or {"text": {}, "audio": None}
        audio, heard = app.offer(project, clip.audio), preview["audio"] and app.offer(project, preview["audio"])
        return {
            section: gr.update(visible=True),
            picker.view: gr.update(choices=[(_label(clip), str(clip.id)) for clip in clips], value=str(clip.id)),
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
        clip, summary = _picked(_usable(project), chosen), _summary(project)
        if summary and not stored_preview(project, summary, clip):
            submit(project, "preview", recipe_name=summary.recipe, clip_id=clip.id)

    outputs = [section, picker.view, tokens, recording, decoded, plot.feed]
    app.watch(signature, draw, outputs, [picker.chosen], also_on=[picker.chosen.change])
    app.on(picker.chosen.change, make_preview, [picker.chosen])


def _actions(app: PageContext, chooser: RecipeChooser, picker: Picker) -> None:
    def runner(action: str) -> Any:
        def run(project: Project, chosen: str, recipe_name: str, *raw: Any) -> None:
            values, clip = chooser.read(project, recipe_name, *raw), _picked(_usable(project), chosen)
            submit(project, "action", recipe_name=recipe_name, values=values, action=action, clip_id=clip.id)
            app.tell(f"Started: {get_recipe(recipe_name).actions[action].label}. Its files will appear below.")

        return run

    for name, recipe in all_recipes().items():
        with chooser.panel(name):
            for key, action in recipe.actions.items():
                with gr.Row(equal_height=True):
                    app.on_form(gr.Button(action.label).click, runner(key), [picker.chosen, *chooser.inputs])
                    gr.HTML(markup.paragraph(action.description, "quiet"), scale=3)
    app.downloads("Made by the last action", _action_files)


def _action_files(project: Project) -> list[str]:
    job = latest_job(project, ["action"])
    return job.result["files"] if job and job.result and job.arguments["recipe_name"] == chosen_recipe(project) else []
