"""Sub-tabs, of which only those that apply to the chosen version are offered."""

from collections.abc import Callable
from typing import Any, Self

import gradio as gr

from voicekiln.contract.model_kinds import ModelKind
from voicekiln.speaking.voices import NamedVoice
from voicekiln_ui.context import hidden_text
from voicekiln_ui.tabs.listen.context import ListenContext

# The row lies low in the window, so what the user opens would be mostly out of sight.
_REVEAL = """() => {
    const sections = document.activeElement?.closest("#listen-sections");
    if (sections) setTimeout(() => sections.scrollIntoView({ block: "nearest" }), 100);
}"""


class Sections:
    def __init__(self, listen: ListenContext, tabs: gr.Tabs) -> None:
        self._listen, self._tabs = listen, tabs
        self._conditions: dict[gr.Tab, Callable[[ModelKind], bool]] = {}

    def __enter__(self) -> Self:
        self._tabs.__enter__()
        return self

    def __exit__(self, *raised: Any) -> None:
        self._tabs.__exit__(*raised)
        self._listen.live(self._hiding, elem_classes="vk-hidden")  # Gradio's `visible` leaves a tab's button in the row
        self._offered = hidden_text(", ".join(str(tab.id) for tab in self._conditions))
        self._listen.draw(self._select, [self._offered, self._tabs], [self._offered])

    def add(self, label: str, applies: Callable[[ModelKind], bool] = lambda _: True) -> gr.Tab:
        tab = gr.Tab(label, id=label, elem_id=f"listen-{label.lower().replace(' ', '-')}-tab")
        self._conditions[tab] = applies
        tab.select(None, js=_REVEAL)
        return tab

    def _hiding(self, voice: NamedVoice) -> str:
        unwanted = [tab.elem_id for tab, applies in self._conditions.items() if not applies(voice.kind)]
        return "".join(f"<style>#{name}, #{name}-button {{ display: none !important; }}</style>" for name in unwanted)

    def _select(self, voice: NamedVoice, before: str) -> dict[Any, Any]:
        """The first that applies, once the row has changed."""
        offered = [str(tab.id) for tab, applies in self._conditions.items() if applies(voice.kind)]
        if ", ".join(offered) == before:
            return {}
        return {self._offered: ", ".join(offered), self._tabs: gr.update(selected=offered[0])}
