"""The Speak sub-tab: how the text is said."""

from typing import Any

import gradio as gr

from voicekiln.contract.recipe import SynthesisOptions
from voicekiln.speaking.client import read_seed
from voicekiln.speaking.recordings import read_prompt
from voicekiln.speaking.synthesize import SPEEDS, VARIATIONS
from voicekiln.speaking.voices import NamedVoice
from voicekiln_ui.access import uploaded
from voicekiln_ui.tabs.listen.context import ListenContext
from voicekiln_ui.tabs.listen.recipe_forms import RecipeForms, speech_fields


class DeliveryForm:
    def __init__(self, listen: ListenContext) -> None:
        with gr.Row(elem_classes="listen-columns"):
            with gr.Column(min_width=320):
                with gr.Row():
                    speed = gr.Slider(*SPEEDS, 1, step=0.05, label="Speed", info="If the voice allows.")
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
