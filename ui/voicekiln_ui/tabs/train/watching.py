"""Watching the run in focus: its state, curves, samples and log."""

import json
import time
from collections.abc import Callable, Sequence
from typing import Any

import gradio as gr

from voicekiln.jobs.queue import ACTIVE, log_tail
from voicekiln.project.project import Project
from voicekiln.runs.history import samples, samples_revision
from voicekiln.runs.records import Run, list_runs
from voicekiln_ui import markup, plots
from voicekiln_ui.context import PageContext, Picker
from voicekiln_ui.tabs.train import describing

REDRAW_EVERY_S = 6  # drawing takes processor time from training


class RunView:
    def __init__(self, app: PageContext, picker: Picker) -> None:
        self.app, self.picker = app, picker

    def watch(
        self, signature: Callable[[Run], Any], draw: Callable[..., Any], outputs: Sequence[Any], *pickers: Picker
    ) -> None:
        """`PageContext.watch` for the run in focus: calls `draw(run, *choices)`, also when a picker is used."""

        def signatures(project: Project) -> Any:
            return [(run.id, run.status(), signature(run)) for run in list_runs(project)]

        def draw_run(project: Project, chosen: str, *choices: str) -> Any:
            runs = list_runs(project)
            return draw(describing.in_focus(runs, chosen), *choices) if runs else gr.skip()

        inputs = [picker.chosen for picker in (self.picker, *pickers)]
        self.app.watch(signatures, draw_run, outputs, inputs, also_on=[chosen.change for chosen in inputs])

    def on(
        self, event: Any, handler: Callable[..., Any], inputs: Sequence[Any] = (), outputs: Sequence[Any] = ()
    ) -> None:
        """Call `handler(run, *inputs)` for the run in focus."""

        def call(project: Project, chosen: str, *values: Any) -> Any:
            return handler(describing.in_focus(list_runs(project), chosen), *values)

        (self.app.on_form if inputs else self.app.on)(event, call, [self.picker.chosen, *inputs], outputs)

    def add_status(self, section: gr.Column) -> None:
        self.picker.view.render()
        self.app.live(_focused(describing.status_html), pickers=[self.picker], elem_id="run-status")

        def draw_choices(run: Run) -> tuple[Any, Any]:
            runs = list_runs(run.project)
            choices = [(f"{other.id} ({other.recipe}, {describing.state(other)})", other.id) for other in runs]
            return gr.update(visible=True), gr.update(choices=choices, value=run.id, visible=len(runs) > 1)

        self.watch(lambda _: None, draw_choices, [section, self.picker.view])

    def add_curves(self) -> None:
        with gr.Row():
            chart, stage = Picker("Chart"), Picker("Stage", visible=False)
        plots.LivePlot("run-curves")

        def focus(run: Run, metric: str, chosen_stage: str) -> tuple[str, str]:
            stages = run.stages()
            shown = next(name for name in (chosen_stage, run.stage, stages[0]) if name in stages)
            return shown, metric if metric in plots.chart_names(run, shown) else "loss"

        def draw_choices(run: Run, *choices: str) -> tuple[Any, Any]:
            shown, metric = focus(run, *choices)
            charts = [(plots.chart_title(name), name) for name in plots.chart_names(run, shown)]
            return (
                gr.update(choices=charts, value=metric),
                gr.update(choices=run.stages(), value=shown, visible=len(run.stages()) > 1),
            )

        def names(run: Run) -> Any:
            return run.stage and not run.finished and (run.stage, plots.chart_names(run, run.stage))

        def draw(run: Run, *choices: str) -> str:
            return json.dumps(plots.curves(run, *focus(run, *choices)))

        self.watch(names, draw_choices, [chart.view, stage.view], chart, stage)
        self.app.poll_for(_focused(_ticking), _focused(draw), [self.picker, chart, stage], "run-curves")

    def add_samples(self) -> None:
        with gr.Row(visible=False, elem_id="run-samples") as row:
            sample = Picker("Sample")
            player = gr.Audio(label="How it sounds", interactive=False, buttons=["download"], scale=2)

        def draw(run: Run, chosen: str) -> Any:
            made = samples(run)
            if not made:
                return {row: gr.update(visible=False)}
            staged = len(run.stages()) > 1
            labelled = {f"{item.stage + ', ' if staged else ''}step {item.step:,}: {item.label}": item for item in made}
            newest = next(item for item in made if (item.stage, item.step) == (made[-1].stage, made[-1].step))
            choices = [("The newest", "newest"), *reversed(labelled)]
            shown = labelled.get(chosen, newest)
            label = next(label for label, item in labelled.items() if item == shown)
            return {
                row: gr.update(visible=True),
                sample.view: gr.update(choices=choices, value=chosen if chosen in labelled else "newest"),
                player: gr.update(value=self.app.offer(run.project, shown.audio), label=f"Sample, {label}"),
            }

        self.watch(samples_revision, draw, [row, sample.view, player], sample)

    def add_details(self) -> None:
        with gr.Accordion("Log, settings and all runs", open=False):
            log = gr.Textbox(label="Log", lines=6, max_lines=16, interactive=False, buttons=["copy"], elem_id="run-log")
            tables = gr.HTML()

        def tail(run: Run) -> str:
            job = run.job()
            return log_tail(run.project, job.id) if job else ""

        def draw(run: Run) -> tuple[str, str]:
            queue = describing.runs_table(list_runs(run.project))
            return tail(run), queue + markup.paragraph("") + describing.settings_table(run)

        self.watch(lambda run: run.status() in ACTIVE and (tail(run), run.steps // 100), draw, [log, tables])


def _focused(function: Callable[..., Any]) -> Callable[..., Any]:
    """`function(run, *choices)`, as a function of the project and the chosen run."""

    def call(project: Project, chosen: str, *choices: str) -> Any:
        runs = list_runs(project)
        return function(describing.in_focus(runs, chosen), *choices) if runs else ""

    return call


def _ticking(run: Run, *_: str) -> Any:
    status = run.status()
    return run.id, status, status == "running" and (run.steps > 0, time.time() // REDRAW_EVERY_S)
