"""Sub-tabs, of which only those that apply to the chosen version are offered."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import gradio as gr

from voicekiln.contract.model_kinds import ModelKind
from voicekiln.project.project import Project
from voicekiln.speaking.voices import NamedVoice, nearest_voice
from voicekiln_ui.context import hidden_text
from voicekiln_ui.tabs.listen.context import ListenContext

# The row lies low in the window, so what the user opens would be mostly out of sight.
_REVEAL = """() => {
    const sections = document.activeElement?.closest("#listen-sections");
    if (sections) setTimeout(() => sections.scrollIntoView({ block: "nearest" }), 100);
}"""


@dataclass(frozen=True)
class Condition:
    of_kind: Callable[[ModelKind], bool]
    always: Callable[[Project], object]  # whichever version is chosen, and with none


class Sections:
    def __init__(self, listen: ListenContext, tabs: gr.Tabs) -> None:
        self._listen, self._tabs = listen, tabs
        self._conditions: dict[gr.Tab, Condition] = {}

    def __enter__(self) -> Self:
        self._tabs.__enter__()
        return self

    def __exit__(self, *raised: Any) -> None:
        self._tabs.__exit__(*raised)
        app, picker = self._listen.app, self._listen.picker
        app.live(self._hiding, pickers=[picker], elem_classes="vk-hidden")  # `visible` leaves a tab's button in the row
        self._offered = hidden_text(", ".join(str(tab.id) for tab in self._conditions))
        self._listen.draw_always(self._select, [self._offered, self._tabs], [self._offered])

    def add(
        self,
        label: str,
        applies: Callable[[ModelKind], bool] = lambda _: True,
        always: Callable[[Project], object] = lambda _: False,
    ) -> gr.Tab:
        tab = gr.Tab(label, id=label, elem_id=f"listen-{label.lower().replace(' ', '-')}-tab")
        self._conditions[tab] = Condition(applies, always)
        tab.select(None, js=_REVEAL)
        return tab

    def _wanted(self, project: Project, voice: NamedVoice | None) -> list[gr.Tab]:
        conditions = self._conditions.items()
        return [tab for tab, when in conditions if (voice and when.of_kind(voice.kind)) or when.always(project)]

    def _hiding(self, project: Project, name: str) -> str:
        wanted = self._wanted(project, nearest_voice(project, name))
        unwanted = [tab.elem_id for tab in self._conditions if tab not in wanted]
        return "".join(f"<style>#{name}, #{name}-button {{ display: none !important; }}</style>" for name in unwanted)

    def _select(self, project: Project, voice: NamedVoice | None, before: str) -> dict[Any, Any]:
        """The first that applies, once the row has changed."""
        offered = [str(tab.id) for tab in self._wanted(project, voice)]
        if not offered or ", ".join(offered) == before:
            return {}
        return {self._offered: ", ".join(offered), self._tabs: gr.update(selected=offered[0])}
