"""What the Listen tab's sections share: the chosen version, redrawing when it changes, and their sub-tabs."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any

import gradio as gr

from voicekiln.contract.recipe import ModelKind
from voicekiln.project.project import Project
from voicekiln.runs.exports import export_times
from voicekiln.runs.in_use import kept_versions
from voicekiln.runs.records import list_runs
from voicekiln.speaking.recordings import LONGEST_PROMPT_S
from voicekiln.speaking.voices import NamedVoice, find_voice, list_voices, nearest_voice
from voicekiln_ui import layout
from voicekiln_ui.context import PageContext, Picker, hidden_text, hiding
from voicekiln_ui.tabs.listen.pronunciations import Pronunciations
from voicekiln_ui.tabs.listen.widgets import choices, recording_field

# Another tab names the run that its button leads to.
_ASKED_FOR = "chosen => { const run = window.vkListenTo; window.vkListenTo = ''; return run || chosen; }"

# The sub-tabs lie low in the window, so what the user opens would be mostly out of sight.
_REVEAL = """() => {
    const sections = document.activeElement?.closest("#listen-sections");
    if (sections) setTimeout(() => sections.scrollIntoView({ block: "nearest" }), 100);
}"""


@dataclass(frozen=True)
class Drawing:
    draw: Callable[..., Any]  # of the voice and the inputs: every output's value, or some by dict
    outputs: Sequence[Any]
    inputs: Sequence[Any]


class ListenContext:
    def __init__(self, app: PageContext) -> None:
        self.app = app
        self.speaker = app.speaker
        self.picker = Picker("Version", elem_id="listen-version", render=False)
        self.pronunciations = Pronunciations(app)
        self.takes_text = self.when(lambda voice: voice.kind.takes_text)
        self.gives_sound = self.when(lambda voice: voice.kind.gives_sound)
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
        drawing = Drawing(draw, outputs, inputs)
        self._drawings.append(drawing)
        if also_on:
            redraw = partial(_redraw, [drawing])
            self.app.on(list(also_on), redraw, [self.picker.chosen, *inputs], outputs, trigger_mode="always_last")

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


class Sections:
    """Sub-tabs, of which only those that apply to the chosen version are offered."""

    def __init__(self, listen: ListenContext, elem_id: str) -> None:
        self._tabs = layout.sub_tabs(elem_id=elem_id)
        self._applies: dict[str, Callable[[ModelKind], bool]] = {}  # by the tab's id
        self._drawn_style = hidden_text()
        listen.live(self._style, elem_classes="vk-hidden")
        listen.draw(self._select_first, [self._drawn_style, self._tabs], [self._drawn_style])

    @contextmanager
    def add(self, label: str, applies: Callable[[ModelKind], bool] = lambda _: True) -> Iterator[gr.Tab]:
        name = f"listen-{label.lower().replace(' ', '-')}-tab"
        self._applies[name] = applies
        with self._tabs, gr.Tab(label, id=name, elem_id=name) as tab:
            tab.select(None, js=_REVEAL)
            yield tab

    def _style(self, voice: NamedVoice) -> str:
        """Gradio's `visible` would leave a tab's button in the row."""
        unwanted = [name for name, applies in self._applies.items() if not applies(voice.kind)]
        return "".join(hiding(f"#{name}, #{name}-button") for name in unwanted)

    def _select_first(self, voice: NamedVoice, drawn_style: str) -> Any:
        first = next(name for name, applies in self._applies.items() if applies(voice.kind))
        return {} if self._style(voice) == drawn_style else (self._style(voice), gr.update(selected=first))


def _redraw(drawings: Sequence[Drawing], project: Project, name: str, *values: Any) -> Any:
    if not (voice := nearest_voice(project, name)):
        return gr.skip()
    remaining = iter(values)
    updates: dict[Any, Any] = {}
    for drawing in drawings:
        drawn = drawing.draw(voice, *islice(remaining, len(drawing.inputs)))
        if drawn == {}:
            continue
        if len(drawing.outputs) == 1 and not isinstance(drawn, list):
            drawn = [drawn]
        updates.update(drawn if isinstance(drawn, dict) else zip(drawing.outputs, drawn, strict=True))
    return updates or gr.skip()


def _runs_state(project: Project) -> Any:
    runs = [(run.id, run.scores, run.finished) for run in list_runs(project)]
    voices = [voice.name for voice in list_voices(project)]
    return runs, export_times(project), voices, kept_versions(project)
