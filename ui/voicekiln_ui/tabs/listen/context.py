"""What the Listen tab's sections share: the chosen version, the speaking process, and redrawing."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any

import gradio as gr

from voicekiln.project.project import Project
from voicekiln.runs.exports import export_times
from voicekiln.runs.in_use import kept_versions
from voicekiln.runs.records import list_runs
from voicekiln.speaking.recordings import LONGEST_PROMPT_S
from voicekiln.speaking.voices import NamedVoice, find_voice, list_voices, nearest_voice
from voicekiln_ui.context import PageContext, Picker, hidden_text
from voicekiln_ui.tabs.listen.pronunciations import Pronunciations
from voicekiln_ui.tabs.listen.widgets import choices, recording_field

# Another tab names the run that its button leads to.
_ASKED_FOR = "chosen => { const run = window.vkListenTo; window.vkListenTo = ''; return run || chosen; }"


@dataclass(frozen=True)
class Drawing:
    draw: Callable[..., Any]  # of the project, the voice if any and the inputs: every output's value, or some by dict
    outputs: Sequence[Any]
    inputs: Sequence[Any]


class ListenContext:
    def __init__(self, app: PageContext) -> None:
        self.app = app
        self.speaker = app.speaker
        self.picker = Picker("Version", elem_id="listen-version", render=False)
        self.pronunciations = Pronunciations(app)
        self.download = app.download
        self.takes_text = self.when(lambda voice: voice.kind.takes_text)
        self.gives_sound = self.when(lambda voice: voice.kind.gives_sound)
        self.exported = self.when(lambda voice: voice.is_exported)
        self._takes_prompt = self.when(lambda voice: voice.recipe.takes_prompt)
        self._drawings: list[Drawing] = []
        self.draw(lambda voice: gr.update(choices=choices(voice.run.project), value=voice.name), [self.picker.view])
        app.current_tab.change(None, self.picker.chosen, self.picker.chosen, js=_ASKED_FOR)

    def on(
        self,
        events: Any,
        handler: Callable[..., Any],
        inputs: Sequence[Any] = (),
        outputs: Sequence[Any] = (),
        **options: Any,
    ) -> Any:
        """Call `handler(voice, *inputs)`. If the chosen voice has gone, the user is told, and no other stands in."""

        def call(project: Project, name: str, *values: Any) -> Any:
            return handler(find_voice(project, name), *values)

        return self.app.on(events, call, [self.picker.view, *inputs], outputs, preprocess=False, **options)

    def on_speaking(
        self,
        events: list[Any],
        handler: Callable[..., Any],
        inputs: Sequence[Any],
        outputs: Sequence[Any],
        **options: Any,
    ) -> Any:
        """`on`, for a handler that speaks: with the pronunciations as they are typed, saved or not."""

        def call(voice: NamedVoice, typed: str, stored: str, *values: Any) -> Any:
            if voice.kind.takes_text:
                self.pronunciations.apply(voice.run.project, typed, stored)
            return handler(voice, *values)

        return self.on(events, call, [*self.pronunciations.inputs, *inputs], outputs, **options)

    def when(self, holds: Callable[[NamedVoice], object]) -> str:
        """A class for what is seen only while `holds` is true of the chosen version."""

        def of_project(project: Project, name: str) -> object:
            return (voice := nearest_voice(project, name)) and holds(voice)

        return self.app.when(of_project, [self.picker])

    def live(self, html: Callable[[NamedVoice], str], **options: Any) -> None:
        def of_project(project: Project, name: str) -> str:
            return html(voice) if (voice := nearest_voice(project, name)) else ""

        self.app.live(of_project, pickers=[self.picker], **options)

    def draw(
        self, draw: Callable[..., Any], outputs: Sequence[Any], inputs: Sequence[Any] = (), also_on: Sequence[Any] = ()
    ) -> None:
        """Call `draw(voice, *inputs)` whenever another voice is chosen or the runs have changed, and on `also_on`."""
        drawing = Drawing(lambda _, voice, *values: draw(voice, *values) if voice else {}, outputs, inputs)
        self._drawings.append(drawing)
        if also_on:
            redraw = partial(_redraw, [drawing])
            self.app.on(list(also_on), redraw, [self.picker.chosen, *inputs], outputs, trigger_mode="always_last")

    def draw_always(self, draw: Callable[..., Any], outputs: Sequence[Any], inputs: Sequence[Any]) -> None:
        """`draw(project, voice, *inputs)`, with None for the voice where the project has none."""
        self._drawings.append(Drawing(draw, outputs, inputs))

    def clear_on_change(self, cleared: dict[Any, Any]) -> gr.Textbox:
        """Write a voice's `source` to the field returned, and these values are set once another is chosen."""
        shown_for = hidden_text()

        def draw(voice: NamedVoice, source: str) -> dict[Any, Any]:
            return {} if source in ("", voice.source) else cleared | {shown_for: ""}

        self.draw(draw, [*cleared, shown_for], [shown_for])
        return shown_for

    def prompt_field(self, elem_id: str) -> gr.Audio:
        with gr.Column(elem_classes=self._takes_prompt):
            label = f"A voice to imitate (optional; 3 s is enough, {LONGEST_PROMPT_S} s the most)"
            return recording_field(label, elem_id)

    def start_drawing(self) -> None:
        """Once every section is built. One request serves them all, since each costs the browser dearly."""
        inputs = [self.picker.chosen, *(part for drawing in self._drawings for part in drawing.inputs)]
        outputs = [part for drawing in self._drawings for part in drawing.outputs]
        self.app.watch(_runs_state, partial(_redraw, self._drawings), outputs, inputs, [self.picker.chosen.change])


def _redraw(drawings: Sequence[Drawing], project: Project, name: str, *values: Any) -> Any:
    voice, remaining = nearest_voice(project, name), iter(values)
    updates: dict[Any, Any] = {}
    for drawing in drawings:
        drawn = drawing.draw(project, voice, *islice(remaining, len(drawing.inputs)))
        if drawn == {}:
            continue
        if len(drawing.outputs) == 1 and not isinstance(drawn, list):
            drawn = [drawn]
        updates.update(drawn if isinstance(drawn, dict) else zip(drawing.outputs, drawn, strict=True))
    return updates or gr.skip()


def _runs_state(project: Project) -> Any:
    runs = [(run.id, run.scores, run.finished) for run in list_runs(project)]
    voices = [voice.name for voice in list_voices(project)]
    return runs, export_times(project), voices, kept_versions(project), project.get_value("permission")
