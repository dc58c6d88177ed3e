"""The switch that serves every project's voice to other programs, and the addresses to give them."""

import threading
from typing import Any

import gradio as gr

from voicekiln.project.project import Project
from voicekiln.serving.process import ServerProcess
from voicekiln.serving.service import served_voices
from voicekiln_ui import markup
from voicekiln_ui.context import PageContext, Picker


def build(app: PageContext) -> None:
    server = ServerProcess(app.library)
    threading.Thread(target=server.resume, daemon=True).start()
    with gr.Column():
        switch = gr.Checkbox(label="Serve my voices", info="To programs on this computer.")
        network = gr.Checkbox(label="To other computers too", info="They will need a key.")
        wyoming = gr.Checkbox(label="To Home Assistant too", info="Its protocol has no login.")
        key = gr.Checkbox(label="Ask for a key", info="Web pages and browser extensions are answered only with one.")
        default = Picker("Default voice", info="For the others, type their name in the program.", visible=False)
    with gr.Row(elem_id="serving-addresses"):
        fields = [
            gr.Textbox(label=label, max_lines=1, interactive=False, buttons=["copy"], visible=False)
            for label in ("Address to paste", "API key", "Host and port for Wyoming")
        ]
    remarks = gr.HTML(padding=False)

    def draw(_: Project) -> dict[Any, Any]:
        at = server.serving()
        values = [at.url, at.api_key, at.wyoming] if at else [None] * len(fields)
        drawn: dict[Any, Any] = {
            field: gr.update(value=value, visible=bool(value)) for field, value in zip(fields, values, strict=True)
        }
        chosen, voices = server.choices(), list(served_voices(app.library)) if at else []
        drawn |= {switch: bool(at), network: chosen.network, wyoming: chosen.wyoming, key: chosen.key}
        shown = chosen.voice if chosen.voice in voices else None
        drawn[default.view] = gr.update(choices=voices, value=shown, visible=bool(voices) and voices != [shown])
        warnings = at.warnings if at else filter(None, [server.failure])
        hint = "If the program asks for an API key, type anything."
        notes = [markup.paragraph(hint, "quiet")] if at and not at.api_key else []
        return drawn | {remarks: "".join([*notes, *(markup.paragraph(warning, "warning") for warning in warnings)])}

    def apply(_: Project, *ticked: bool) -> None:
        server.choose(**dict(zip(switches, ticked, strict=True)))

    def set_default(_: Project, voice: str) -> None:
        server.choose(voice=voice or None)

    def signature(_: Project) -> Any:
        """A start that fails changes only the count, and must untick the switch."""
        return server.serving(), server.starts, sorted(app.library.names())

    switches = {"on": switch, "network": network, "wyoming": wyoming, "key": key}
    app.on([each.input for each in switches.values()], apply, list(switches.values()), trigger_mode="always_last")
    app.on(default.chosen.change, set_default, [default.chosen], trigger_mode="always_last")
    app.watch(signature, draw, [*switches.values(), default.view, *fields, remarks])
