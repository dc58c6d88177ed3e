"""The box of pronunciations, which is saved as it is typed."""

from typing import Any

import gradio as gr

from voicekiln.errors import InputError
from voicekiln.files import fingerprint
from voicekiln.project.project import Project
from voicekiln.speaking.pronunciations import (
    add_pronunciations,
    as_lines,
    parse,
    read_pronunciations,
    save_pronunciations,
    saved_pronunciations,
)
from voicekiln.wording import count
from voicekiln_ui import layout, markup
from voicekiln_ui.access import uploaded
from voicekiln_ui.context import PageContext, hidden_text

_EXPORT = """lines => {
    const href = URL.createObjectURL(new Blob([lines ?? ""], { type: "text/plain" }));
    Object.assign(document.createElement("a"), { href, download: "pronunciations.txt" }).click();
}"""


class Pronunciations:
    def __init__(self, app: PageContext) -> None:
        self._app = app
        self._box = gr.Textbox(
            label="Pronunciations",
            info="One a line: the name, an equals sign, and a spelling that sounds right.",
            placeholder="Siobhan = shiv-awn",
            lines=3,
            render=False,
        )
        # The box as it was last drawn or saved. An untouched box is never saved over what another window stored.
        self._stored = hidden_text("0")
        self.inputs = [self._box, self._stored]

    def render(self) -> None:
        self._box.render()
        with layout.buttons():
            load = gr.UploadButton("Import a list", size="sm", elem_id="pronunciations-import")
            gr.Button("Export the list", size="sm").click(None, self._box, js=_EXPORT)
        remark = gr.HTML(elem_id="listen-pronounced")

        def save(project: Project, typed: str, stored: str) -> dict[Any, Any]:
            try:
                if not self.apply(project, typed, stored):
                    return {remark: ""}
            except InputError as error:
                return {remark: markup.paragraph(f"Not saved yet. {error}", "warning")}
            saved = markup.paragraph(f"Saved {count(len(parse(typed or '')), 'pronunciation')}.", "quiet")
            return {remark: saved, self._stored: _stamp(typed)}

        def draw(project: Project, typed: str, stored: str) -> Any:
            entries = saved_pronunciations(project)
            if _stamp(typed) != stored or parse(typed or "") == entries:
                return gr.skip()
            return as_lines(entries), _stamp(as_lines(entries))

        def add(project: Project, given: Any, typed: str, stored: str) -> Any:
            self.apply(project, typed, stored)
            if file := uploaded(given):
                add_pronunciations(project, entries := read_pronunciations(file))
                self._app.tell(f"Imported {count(len(entries), 'pronunciation')}.")
            lines = as_lines(saved_pronunciations(project))
            return lines, _stamp(lines)

        self._app.on(load.upload, add, [load, *self.inputs], self.inputs, preprocess=False)
        self._app.on(self._box.change, save, self.inputs, [remark, self._stored], trigger_mode="always_last")
        self._app.watch(saved_pronunciations, draw, self.inputs, self.inputs)

    @staticmethod
    def apply(project: Project, typed: str | None, stored: str) -> bool:
        """Save the values of `inputs`, and say whether they held an edit."""
        if edited := _stamp(typed) != stored:
            save_pronunciations(project, typed or "")
        return edited


def _stamp(typed: str | None) -> str:
    return fingerprint(typed) if typed else "0"
