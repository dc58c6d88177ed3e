"""The shown run's curve and samples."""

import json
import time
from typing import Any

import gradio as gr

from voicekiln.jobs.queue import ACTIVE
from voicekiln.project.project import Project
from voicekiln.runs.history import samples, samples_revision
from voicekiln.runs.records import Run, list_runs
from voicekiln_ui import markup, plots
from voicekiln_ui.context import Picker
from voicekiln_ui.tabs.train import focus, status
from voicekiln_ui.tabs.train.focus import RunView, of_shown_run

REDRAW_EVERY_S = 6  # drawing takes processor time from training


def build(view: RunView) -> None:
    view.app.live(_placeholder)
    with gr.Column(elem_classes=["vk-card", "vk-figure", view.when(lambda run: run.stage)]):
        _add_curves(view)
    has_samples = view.when(lambda run: samples_revision(run)[0])
    with gr.Column(elem_id="run-samples", elem_classes=["vk-card", "vk-figure", has_samples]):
        _add_samples(view)
    view.live(status.warnings_html, elem_id="run-warnings")


def _placeholder(project: Project) -> str:
    run = focus.shown_run(project)
    if run and run.stage:
        return ""
    ended = run and run.status() not in ACTIVE
    text = "It ended before the first step." if ended else "The curve and a first sample appear here in a moment."
    return f'<div class="vk-placeholder">{markup.paragraph(text, "quiet")}</div>'


def add_run_picker(view: RunView) -> None:
    several = view.app.when(lambda project: len(list_runs(project)) > 1)
    picker = gr.Dropdown([], label="Run", filterable=False, interactive=True, container=False, elem_classes=several)

    def listed(run: Run) -> list[tuple[str, str]]:
        runs = list_runs(run.project)
        return [(f"{other.id} ({other.recipe}, {status.state(other)})", other.id) for other in runs]

    view.watch(
        lambda run: len(choices := listed(run)) > 1 and choices,
        lambda run: gr.update(choices=listed(run), value=run.id),
        [picker],
    )
    view.app.on(picker.input, focus.choose, [picker], preprocess=False, trigger_mode="always_last")


def _add_curves(view: RunView) -> None:
    with gr.Row(elem_classes="vk-figure-head"):
        gr.HTML("<h2>How it is learning <small>A falling loss is good.</small></h2>")
        staged = view.when(lambda run: len(run.stages()) > 1)
        stage, chart = Picker("Stage", container=False, elem_classes=staged), Picker("Chart", container=False)
    plots.LivePlot("run-curves")

    def chosen(run: Run, metric: str, chosen_stage: str) -> tuple[str, str]:
        stages = run.stages()
        shown = next(name for name in (chosen_stage, run.stage, stages[0]) if name in stages)
        return shown, metric if metric in plots.chart_names(run, shown) else "loss"

    def draw_choices(run: Run, *choices: str) -> tuple[Any, Any]:
        shown, metric = chosen(run, *choices)
        charts = [(plots.chart_title(name), name) for name in plots.chart_names(run, shown)]
        return gr.update(choices=charts, value=metric), gr.update(choices=run.stages(), value=shown)

    def draw(run: Run, *choices: str) -> str:
        return json.dumps(plots.curves(run, *chosen(run, *choices))) if run.stage else ""

    def names(run: Run) -> Any:
        return run.stage and not run.finished and (run.stage, plots.chart_names(run, run.stage))

    view.watch(names, draw_choices, [chart.view, stage.view], chart, stage)
    view.app.poll_for(of_shown_run(_ticking), of_shown_run(draw), [chart, stage], "run-curves")


def _add_samples(view: RunView) -> None:
    with gr.Row(elem_classes="vk-figure-head"):
        gr.HTML("<h2>How it sounds</h2>")
        sample = Picker("Sample", container=False)
    player = gr.Audio(label="Sample", interactive=False, buttons=["download"])

    def draw(run: Run, chosen: str) -> Any:
        if not (made := samples(run)):
            return gr.skip(), None
        staged = len(run.stages()) > 1
        labelled = {f"{item.stage + ', ' if staged else ''}step {item.step:,}: {item.label}": item for item in made}
        newest = next(item for item in made if (item.stage, item.step) == (made[-1].stage, made[-1].step))
        choices = [("The newest", "newest"), *reversed(labelled)]
        shown = labelled.get(chosen, newest)
        label = next(label for label, item in labelled.items() if item == shown)
        audio = view.app.offer(run.project, shown.audio, f"{run.project.name}-{run.id}-step-{shown.step}.wav")
        return (
            gr.update(choices=choices, value=chosen if chosen in labelled else "newest"),
            gr.update(value=audio, label=f"Sample, {label}"),
        )

    view.watch(samples_revision, draw, [sample.view, player], sample)


def _ticking(run: Run, *_: str) -> Any:
    state = run.status()
    return run.id, state, run.stage, state == "running" and (run.steps > 0, time.time() // REDRAW_EVERY_S)
