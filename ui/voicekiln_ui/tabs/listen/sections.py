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
        self._offered = hidden_text(", ".join(str(tab.id) for tab in self._conditions))
        self._listen.draw(self._draw, [self._offered, self._tabs, *self._conditions], [self._offered])

    def add(self, label: str, applies: Callable[[ModelKind], bool] = lambda _: True) -> gr.Tab:
        self._conditions[tab := gr.Tab(label, id=label)] = applies
        tab.select(None, js=_REVEAL)
        return tab

    def _draw(self, voice: NamedVoice, before: str) -> dict[Any, Any]:
        offered = [str(tab.id) for tab, applies in self._conditions.items() if applies(voice.kind)]
        if ", ".join(offered) == before:
            return {}
        shown = {tab: gr.update(visible=tab.id in offered) for tab in self._conditions}
        return shown | {self._offered: ", ".join(offered), self._tabs: gr.update(selected=offered[0])}
