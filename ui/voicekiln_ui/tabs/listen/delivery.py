"""The Speak sub-tab: how the text is said."""

from typing import Any

import gradio as gr

from voicekiln.contract.recipe import SynthesisOptions
from voicekiln.project.project import Project
from voicekiln.runs.in_use import speed_in_use
from voicekiln.speaking.client import read_seed
from voicekiln.speaking.in_use import save_speed
from voicekiln.speaking.recordings import read_prompt
from voicekiln.speaking.synthesize import SPEEDS, VARIATIONS
from voicekiln.speaking.voices import NamedVoice
from voicekiln_ui.access import uploaded
from voicekiln_ui.context import PageContext, hidden_text
from voicekiln_ui.tabs.listen.context import ListenContext
from voicekiln_ui.tabs.listen.recipe_forms import RecipeForms, speech_fields


class DeliveryForm:
    def __init__(self, listen: ListenContext) -> None:
        with gr.Row(elem_classes="listen-columns"):
            with gr.Column(min_width=320):
                with gr.Row():
                    speed = _speed_slider(listen.app)
                    variation = gr.Slider(*VARIATIONS, 1, step=0.05, label="Variation", info="Lower is steadier.")
                seed = gr.Textbox(label="Seed", max_lines=1, info="A number that repeats a take, if the voice allows.")
            with gr.Column(min_width=320):
                listen.pronunciations.render()
        prompt = listen.prompt_field("listen-prompt")
        self._options = RecipeForms(listen, lambda recipe: speech_fields(recipe) if recipe.kind.takes_text else [])
        self.inputs = [speed, variation, seed, prompt, *self._options.inputs]

    def read(
        self, voice: NamedVoice, speed: float, variation: float, seed: str, prompt: Any, *raw: Any
    ) -> SynthesisOptions:
        """From the values of `inputs`."""
        imitated = read_prompt(voice.run, uploaded(prompt)) if voice.recipe.takes_prompt else None
        return SynthesisOptions(speed, variation, read_seed(seed), self._options.values(voice, raw), imitated)


def _speed_slider(app: PageContext) -> gr.Slider:
    slider = gr.Slider(*SPEEDS, 1, step=0.05, label="Speed", info="Saved, for every use.", elem_id="listen-speed")
    stored = hidden_text("1.0")  # as last drawn or saved, so that neither answers the other

    def save(project: Project, speed: float | None, known: str) -> Any:
        if speed is None or not SPEEDS[0] <= speed <= SPEEDS[1] or speed == float(known):  # perhaps half typed
            return gr.skip()
        save_speed(project, speed)
        return str(speed)

    def draw(project: Project, known: str) -> Any:
        speed = speed_in_use(project)
        return gr.skip() if speed == float(known) else (speed, str(speed))

    app.on(slider.change, save, [slider, stored], [stored], preprocess=False, trigger_mode="always_last")
    app.watch(speed_in_use, draw, [slider, stored], [stored])
    return slider
