"""The switch that serves every project's voice to other programs, and the addresses to give them."""

from typing import Any

import gradio as gr

from voicekiln.project.project import Project
from voicekiln.serving.process import ServerProcess
from voicekiln_ui import markup
from voicekiln_ui.tabs.listen.context import ListenContext
from voicekiln_ui.tabs.listen.widgets import heading

ABOUT = (
    "Chat programs such as Open WebUI and SillyTavern, and Home Assistant, can speak with your exported voices while "
    "Voicekiln is open. In the program, choose OpenAI's speech, paste the address, and give the name at the top "
    "of this page as the voice."
)


def build(listen: ListenContext) -> None:
    app, server = listen.app, ServerProcess(listen.app.library)
    heading("Served to other programs", ABOUT)
    with gr.Column():
        switch = gr.Checkbox(label="Serve my voices", info="To programs on this computer.")
        network = gr.Checkbox(label="To other computers too", info="They will need a key.")
        wyoming = gr.Checkbox(label="To Home Assistant too", info="If it runs elsewhere, tick both. It has no login.")
    with gr.Row(elem_id="serving-addresses"):
        fields = [
            gr.Textbox(label=label, max_lines=1, interactive=False, buttons=["copy"], visible=False)
            for label in ("Address to paste", "API key", "Host and port for Wyoming")
        ]
    remarks = gr.HTML(padding=False)

    def draw(_: Project) -> dict[Any, Any]:
        at = server.serving()
        values = [at.url, at.api_key, at.wyoming] if at else [None] * len(fields)
        drawn = {
            field: gr.update(value=value, visible=bool(value)) for field, value in zip(fields, values, strict=True)
        }
        if not at:
            return drawn | {switch: False, remarks: ""}
        key = "" if at.api_key else markup.paragraph("If the program asks for an API key, type anything.", "quiet")
        warnings = "".join(markup.paragraph(warning, "warning") for warning in at.warnings)
        return drawn | {switch: True, network: at.network, wyoming: bool(at.wyoming), remarks: key + warnings}

    def apply(_: Project, on: bool, to_network: bool, to_home_assistant: bool) -> None:
        if on:
            server.start(network=to_network, wyoming=to_home_assistant)
        else:
            server.stop()

    choices = [switch, network, wyoming]
    app.on([choice.input for choice in choices], apply, choices, trigger_mode="always_last")
    # A start that fails changes only the count, and must untick the switch.
    app.watch(lambda _: (server.serving(), server.starts), draw, [*choices, *fields, remarks])
