"""The fields that only some recipes have."""

from collections.abc import Callable, Sequence
from typing import Any

import gradio as gr

from voicekiln.contract.recipe import Recipe
from voicekiln.contract.registry import all_recipes
from voicekiln.speaking.voices import NamedVoice
from voicekiln_ui.forms import Field, Form, fields_of
from voicekiln_ui.tabs.listen.context import ListenContext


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
