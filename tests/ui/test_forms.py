from typing import Literal

import gradio as gr
import pytest
from pydantic import BaseModel

from voicekiln.contract.registry import all_recipes
from voicekiln.validation import checked
from voicekiln_ui.forms import Form, fields_of


class Odd(BaseModel):
    limit: float | None = 15.0
    rate: float = 1e-4
    level: Literal[0, 1, 2] = 1
    maybe: bool | None = None
    layers: list[int] = [1, 2]
    parts: list[Literal["a", "b"]] = ["a"]


def form_of(model):
    with gr.Blocks(analytics_enabled=False):
        return Form(fields_of(model), folded=True)


@pytest.mark.parametrize("recipe", all_recipes().values(), ids=all_recipes())
def test_a_form_has_every_setting_and_gives_back_presets(recipe):
    form = form_of(recipe.settings)
    assert sorted(form.names) == sorted(recipe.settings.model_fields)
    assert form.values([widget.value for widget in form.inputs]) == {}
    for values in [{"steps": 7, "zero_stage": 2, "trackers": ["wandb"], "tf32": False}, *recipe.presets.values()]:
        assert checked(recipe.settings, form.values(form.shown(values)), "setting") == recipe.settings(**values)


def test_an_empty_box_means_none_or_else_the_default():
    form = form_of(Odd)
    assert form.values(["", " ", "1", "automatic", "1,2", ["a"]]) == {"limit": None}
    typed = form.values(["2", " 3e-5 ", "0", "False", "4, 5,", []])
    assert Odd(**typed) == Odd(limit=2, rate=3e-5, level=0, maybe=False, layers=[4, 5], parts=[])
