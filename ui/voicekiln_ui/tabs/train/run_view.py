"""`PageContext`'s means, for the run that the tab shows."""

from collections.abc import Callable, Sequence
from typing import Any

import gradio as gr

from voicekiln.errors import InputError
from voicekiln.project.project import Project
from voicekiln.runs.records import Run
from voicekiln_ui.context import PageContext, Picker
from voicekiln_ui.tabs.train.focus import shown_run


def of_shown_run(function: Callable[..., Any]) -> Callable[..., Any]:
    """`function(run, *choices)` as a function of the project. Without a run it gives ""."""

    def call(project: Project, *choices: str) -> Any:
        return function(run, *choices) if (run := shown_run(project)) else ""

    return call


class RunView:
    def __init__(self, app: PageContext) -> None:
        self.app = app

    def when(self, holds: Callable[..., object], *pickers: Picker) -> str:
        return self.app.when(of_shown_run(holds), pickers)

    def live(self, html: Callable[[Run], str], signature: Callable[[Run], Any] | None = None, **options: Any) -> None:
        """With `signature`, `html` may be costly: it is called only when that has changed."""
        if signature is None:
            self.app.live(of_shown_run(html), **options)
        else:
            key = self.app.poll_for(_with_identity(signature), of_shown_run(html))
            gr.HTML(f'<div class="vk-live" id="{key}"></div>', **options)

    def watch(
        self, signature: Callable[[Run], Any], draw: Callable[..., Any], outputs: Sequence[Any], *pickers: Picker
    ) -> None:
        """Calls `draw(run, *choices)`, also when a picker is used."""

        def draw_run(project: Project, *choices: str) -> Any:
            return draw(run, *choices) if (run := shown_run(project)) else gr.skip()

        inputs = [picker.chosen for picker in pickers]
        self.app.watch(_with_identity(signature), draw_run, outputs, inputs, [chosen.change for chosen in inputs])

    def on(
        self, event: Any, handler: Callable[..., Any], inputs: Sequence[Any] = (), outputs: Sequence[Any] = ()
    ) -> Any:
        """Calls `handler(run, *inputs)`."""

        def call(project: Project, *values: Any) -> Any:
            if not (run := shown_run(project)):
                raise InputError("That run is no longer the one shown. Choose it again.")
            return handler(run, *values)

        return self.app.on(event, call, inputs, outputs)


def _with_identity(signature: Callable[[Run], Any]) -> Callable[..., Any]:
    # The time, since a deleted run's id may be given out again.
    return of_shown_run(lambda run: (run.id, run.created_at, signature(run)))
