"""What the Listen tab's sections share: the chosen voice, the speaking process, and redrawing."""

import json
import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any
from urllib.parse import quote

import gradio as gr
import soundfile
from gradio.components.plot import PlotData

from voicekiln.audio.decode import resample
from voicekiln.contract.model_kinds import ModelKind
from voicekiln.contract.recipe import Recipe
from voicekiln.contract.registry import all_recipes
from voicekiln.project.project import Project
from voicekiln.runs.exports import export_times
from voicekiln.runs.records import list_runs, recommended_name
from voicekiln.speaking.client import SynthesisClient
from voicekiln.speaking.recordings import LONGEST_PROMPT_S
from voicekiln.speaking.voices import NamedVoice, default_voice, find_voice, list_voices
from voicekiln_ui import markup, plots
from voicekiln_ui.context import PageContext, Picker, hidden_text
from voicekiln_ui.forms import Field, Form, fields_of

SPECTROGRAM_HEIGHT_PX = 230
SPECTROGRAM_S = 30  # of a long recording, only the opening is drawn
_SAVE = """address => {
    if (!address) return;
    Object.assign(document.createElement("a"), { href: address.split("#")[0], download: "" }).click();
}"""


@dataclass(frozen=True)
class Drawing:
    draw: Callable[..., Any]  # returns a value for each output, or a dict of some by component
    outputs: Sequence[Any]
    inputs: Sequence[Any]


class ListenContext:
    def __init__(self, app: PageContext) -> None:
        self.app = app
        self.speaker = SynthesisClient()
        self.picker = Picker(
            "Voice", info="Or an enhancer or encoder. Everything below is about it and its run.", elem_id="listen-voice"
        )
        self.download = hidden_text()  # an output: the browser saves the file that `saving` names
        self.download.change(None, self.download, js=_SAVE)
        self._drawings: list[Drawing] = []
        self._conditions: list[Callable[[Recipe[Any]], bool]] = []
        self._style = gr.HTML(padding=False, elem_classes="vk-hidden")
        self._progress()
        self.draw(lambda voice: gr.update(choices=choices(voice.run.project), value=voice.name), [self.picker.view])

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

    def after(self, event: Any, handler: Callable[..., Any], inputs: Sequence[Any], outputs: Sequence[Any]) -> None:
        """`on`, once another handler has succeeded."""
        done = hidden_text()
        event.success(None, None, done, js="() => String(Math.random())")
        self.on(done.change, handler, inputs, outputs, trigger_mode="always_last")

    def draw(
        self, draw: Callable[..., Any], outputs: Sequence[Any], inputs: Sequence[Any] = (), also_on: Sequence[Any] = ()
    ) -> None:
        """Call `draw(voice, *inputs)` whenever another voice is chosen or the runs have changed, and on `also_on`."""
        self._drawings.append(drawing := Drawing(draw, outputs, inputs))
        if also_on:
            self.app.on(list(also_on), partial(_redraw, [drawing]), [self.picker.chosen, *inputs], outputs)

    def only(self, applies: Callable[[Recipe[Any]], bool]) -> str:
        """A class that hides its part from other recipes. Gradio would forget the state of a part that it hid."""
        self._conditions.append(applies)
        return f"listen-only-{len(self._conditions) - 1}"

    def clear_on_change(self, cleared: dict[Any, Any]) -> gr.Textbox:
        """Write a run's id to the field returned, and these values are set once another run is chosen."""
        shown_for = hidden_text()
        self.draw(lambda voice, run_id: {} if run_id in ("", voice.run.id) else cleared, list(cleared), [shown_for])
        return shown_for

    def start_drawing(self) -> None:
        """Once every section is built. One request serves them all, since each costs the browser dearly."""
        self._style.value = self._hiding(next(iter(all_recipes().values())))
        self.draw(lambda voice: self._hiding(voice.recipe), [self._style])
        inputs = [self.picker.chosen, *(part for drawing in self._drawings for part in drawing.inputs)]
        outputs = [part for drawing in self._drawings for part in drawing.outputs]
        self.app.watch(_runs_state, partial(_redraw, self._drawings), outputs, inputs, [self.picker.chosen.change])

    def _hiding(self, recipe: Recipe[Any]) -> str:
        unwanted = [number for number, applies in enumerate(self._conditions) if not applies(recipe)]
        return f"<style>{''.join(f'#listen-desk .listen-only-{n} {{ display: none; }}' for n in unwanted)}</style>"

    def _progress(self) -> None:
        """What the speaking process is doing, for voices and texts that take a while. It floats over every section."""
        with gr.Row(visible=False, elem_id="listen-busy") as strip:
            bar, stop = gr.HTML(padding=False), gr.Button("Stop", variant="stop", scale=0)

        def draw(project: Project) -> tuple[Any, str]:
            doing = self.speaker.activity(project)
            return gr.update(visible=bool(doing)), markup.bar(*doing) if doing else ""

        self.app.watch(self.speaker.activity, draw, [strip, bar])
        self.app.on(stop.click, self.speaker.stop)


class RecipeForms:
    """A form for each recipe that has any of these fields. Only that of the chosen voice's recipe shows."""

    def __init__(self, listen: ListenContext, fields: Callable[[Recipe[Any]], list[Field]]) -> None:
        self._forms: dict[str, Form] = {}
        groups = []
        for name, recipe in all_recipes().items():
            if fields(recipe):
                with gr.Column(visible=False) as group:
                    self._forms[name] = Form(fields(recipe))
                groups.append(group)
        self.inputs = [widget for form in self._forms.values() for widget in form.inputs]

        listen.draw(lambda voice: [gr.update(visible=name == voice.run.recipe) for name in self._forms], groups)

    def values(self, voice: NamedVoice, raw: Sequence[Any]) -> dict[str, Any]:
        """From the values of `inputs`, what the user changed for this voice's recipe."""
        entered = dict(zip(self.inputs, raw, strict=True))
        form = self._forms.get(voice.run.recipe)
        return form.values([entered[widget] for widget in form.inputs]) if form else {}


def speech_fields(recipe: Recipe[Any]) -> list[Field]:
    return fields_of(recipe.speech_options) if recipe.speech_options else []


def choices(project: Project, use: ModelKind | None = None) -> list[tuple[str, str]]:
    voices = list_voices(project)
    mixed = len({voice.run.recipe for voice in voices}) > 1
    return [(_caption(voice, mixed), voice.name) for voice in voices if use in (None, voice.kind)]


def saving(offered: str) -> str:
    """For `ListenContext.download`. The value differs each time, so that a file can be saved twice."""
    return f"gradio_api/file={quote(offered)}#{uuid.uuid4().hex}"


def player(label: str, **options: Any) -> gr.Audio:
    return gr.Audio(label=label, type="filepath", interactive=False, buttons=["download"], **options)


def recording_field(label: str, elem_id: str) -> gr.Audio:
    """Read its value with `uploaded`."""
    sources: Any = ["upload", "microphone"]
    return gr.Audio(sources=sources, type="filepath", label=label, editable=False, buttons=[], elem_id=elem_id)


def prompt_field(listen: ListenContext, elem_id: str) -> gr.Audio:
    with gr.Column(elem_classes=listen.only(lambda recipe: recipe.takes_prompt)):
        return recording_field(f"A voice to imitate (optional; 3 s is enough, {LONGEST_PROMPT_S} s the most)", elem_id)


def plot(figure: plots.Figure, height_px: int) -> PlotData:
    return PlotData(type="plotly", plot=json.dumps(figure | {"layout": figure["layout"] | {"height": height_px}}))


def spectrogram(project: Project, audio: str) -> PlotData:
    with project.path(audio).open("rb") as file, soundfile.SoundFile(file) as sound:
        opening = sound.read(SPECTROGRAM_S * sound.samplerate, "float32")
    # At one rate, so that the same band is the same pitch in every picture.
    return plot(plots.spectrogram(resample(opening, sound.samplerate, 22050), 22050), SPECTROGRAM_HEIGHT_PX)


def _redraw(drawings: Sequence[Drawing], project: Project, name: str, *values: Any) -> Any:
    voices = {voice.name: voice for voice in list_voices(project)}
    if not voices:
        return gr.skip()
    voice, remaining = voices.get(name) or default_voice(project), iter(values)
    updates: dict[Any, Any] = {}
    for drawing in drawings:
        drawn = drawing.draw(voice, *islice(remaining, len(drawing.inputs)))
        if len(drawing.outputs) == 1 and not isinstance(drawn, list):
            drawn = [drawn]
        updates.update(drawn if isinstance(drawn, dict) else zip(drawing.outputs, drawn, strict=True))
    return updates


def _caption(voice: NamedVoice, with_recipe: bool) -> str:
    recommended = " (recommended)" * (voice.name == recommended_name(voice.run))
    return voice.label + recommended + f" · {voice.recipe.title}" * with_recipe


def _runs_state(project: Project) -> Any:
    runs = [(run.id, run.scores, run.finished) for run in list_runs(project)]
    exports = export_times(project)
    return runs, exports, [voice.name for voice in list_voices(project)], project.get_value("permission")
